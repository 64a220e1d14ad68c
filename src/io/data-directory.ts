// Whether mongod's data directory is empty, for as long as mongod has not started on it.
import { readdirSync } from "node:fs";
import type { Logger } from "pino";
import { refuses, type Mongod } from "../core/mongod.js";
import { messageOf } from "../core/values.js";

export class DataDirectory {
  #empty = false;

  /** A directory that cannot be read is not known to be empty, and mongod is never held back on it. */
  constructor(path: string | undefined, log: Logger) {
    try {
      this.#empty = path !== undefined && !readdirSync(path).includes("WiredTiger");
    } catch (error) {
      log.warn(
        `MONGO_SIDECAR_DATA_DIR cannot be read (${messageOf(error)}), so mongod starts even if its volume has been emptied. Mount the volume there.`,
      );
    }
  }

  get empty(): boolean {
    return this.#empty;
  }

  /** Once mongod answers, it speaks for its volume itself. */
  isEmptyBeside(local: Mongod): boolean {
    return (this.#empty &&= local.kind === "silent") && refuses(local);
  }
}
