import type { Logger } from "pino";
import { hasStatus } from "../discovery/api.js";
import type { Journal } from "./journal.js";

const AFTER_FORBIDDEN_MS = 600_000;
const AFTER_FAILURE_MS = 1000;
const MOST_AT_ONCE = 8;

/** Writes to the API that nothing waits for. They are few at a time, and rest after a failure. */
export class Errands {
  readonly #running = new Set<string>();
  #notBefore = 0;

  constructor(
    private readonly permission: string,
    private readonly loss: string,
    private readonly journal: Journal,
    private readonly log: Logger,
  ) {}

  /** Does nothing if it cannot start now: the caller offers the errand again after the next pass. */
  start(key: string, errand: () => Promise<unknown>): void {
    if (this.#running.has(key) || this.#running.size >= MOST_AT_ONCE || performance.now() < this.#notBefore) return;
    this.#running.add(key);
    errand()
      .catch((error: unknown) => {
        const forbidden = hasStatus(error, 403);
        this.#notBefore = performance.now() + (forbidden ? AFTER_FORBIDDEN_MS : AFTER_FAILURE_MS);
        if (forbidden) this.journal.forbidden(this.permission, this.loss);
        else this.log.debug({ err: error }, `Could not ${this.permission}; it will be tried again.`);
      })
      .finally(() => this.#running.delete(key));
  }
}
