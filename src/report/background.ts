// Runs writes to the Kubernetes API, such as Events and role labels, that the reconcile loop does not wait for.
import type { Logger } from "pino";
import { hasStatus } from "../io/kube/error.js";
import type { SidecarLog } from "./sidecar-log.js";

const FIRST_BACK_OFF_MS = 500;
const LONGEST_BACK_OFF_MS = 10_000;
const LONGEST_FORBIDDEN_BACK_OFF_MS = 600_000;
const MAX_CONCURRENT_WRITES = 8;

/** Limits how many writes to the Kubernetes API run at once, and backs off for longer after each failed write. */
export class BackgroundWrites {
  readonly #running = new Set<string>();
  #notBefore = 0;
  #backOffMs = 0;

  constructor(
    private readonly permission: string,
    private readonly consequence: string,
    private readonly sidecarLog: SidecarLog,
    private readonly log: Logger,
  ) {}

  /** Skips a Kubernetes API write that cannot start now: the caller asks for it again after the reconcile loop's next pass. */
  start(key: string, write: () => Promise<unknown>): void {
    if (this.#running.has(key) || this.#running.size >= MAX_CONCURRENT_WRITES || performance.now() < this.#notBefore)
      return;
    this.#running.add(key);
    write()
      .then(() => (this.#backOffMs = 0))
      .catch((error: unknown) => {
        const forbidden = hasStatus(error, 403);
        this.#backOffMs = Math.min(
          2 * this.#backOffMs || FIRST_BACK_OFF_MS,
          forbidden ? LONGEST_FORBIDDEN_BACK_OFF_MS : LONGEST_BACK_OFF_MS,
        );
        this.#notBefore = performance.now() + this.#backOffMs;
        if (forbidden) this.sidecarLog.logForbidden(this.permission, this.consequence);
        else this.log.debug({ err: error }, `Could not ${this.permission}; the request will be tried again.`);
      })
      .finally(() => this.#running.delete(key));
  }
}
