// Tells whether mongod's data directory is empty, during the time before mongod has started on that directory.
import { readdirSync } from "node:fs";
import type { Logger } from "pino";
import { refusesConnections, type Mongod } from "../core/mongod.js";
import { messageOf } from "../core/values.js";

export class DataDirectory {
  #empty = false;

  /** A data directory that cannot be read does not count as empty, so it never delays mongod's start. */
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

  /**
   * Whether the data directory is empty and the local mongod's port still refuses connections. Once mongod has answered, the directory
   * never counts as empty again: from then on, mongod's own replies say what the volume holds.
   */
  isEmptyAndMongodDown(local: Mongod): boolean {
    return (this.#empty &&= local.kind === "silent") && refusesConnections(local);
  }
}
