import type { Logger } from "pino";
import { hasStatus } from "../io/kube/error.js";
import type { SidecarLog } from "./sidecar-log.js";

const FIRST_REST_MS = 500;
const LONGEST_REST_MS = 10_000;
const LONGEST_FORBIDDEN_REST_MS = 600_000;
const MOST_AT_ONCE = 8;

/** Writes to the API that nothing waits for. They are few at a time, and rest longer after each failure. */
export class BackgroundWrites {
  readonly #running = new Set<string>();
  #notBefore = 0;
  #restMs = 0;

  constructor(
    private readonly permission: string,
    private readonly loss: string,
    private readonly sidecarLog: SidecarLog,
    private readonly log: Logger,
  ) {}

  /** Does nothing if it cannot start now: the caller offers the write again after the next pass. */
  start(key: string, write: () => Promise<unknown>): void {
    if (this.#running.has(key) || this.#running.size >= MOST_AT_ONCE || performance.now() < this.#notBefore) return;
    this.#running.add(key);
    write()
      .then(() => (this.#restMs = 0))
      .catch((error: unknown) => {
        const forbidden = hasStatus(error, 403);
        this.#restMs = Math.min(
          2 * this.#restMs || FIRST_REST_MS,
          forbidden ? LONGEST_FORBIDDEN_REST_MS : LONGEST_REST_MS,
        );
        this.#notBefore = performance.now() + this.#restMs;
        if (forbidden) this.sidecarLog.forbidden(this.permission, this.loss);
        else this.log.debug({ err: error }, `Could not ${this.permission}; it will be tried again.`);
      })
      .finally(() => this.#running.delete(key));
  }
}
