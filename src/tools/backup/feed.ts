// Pipes data into mongorestore.
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { RunningTool } from "./server.js";

/**
 * Pipes `source` into mongorestore. If the source fails, mongorestore is killed before its input is closed, because it would take a
 * closed input for a complete one. After a broken pipe, mongorestore's own error is thrown, since that error gives the cause.
 */
export async function feed(tool: RunningTool, source: AsyncIterable<Buffer>, input: Writable): Promise<void> {
  let failure: unknown;
  async function* stopToolOnFailure(): AsyncGenerator<Buffer> {
    try {
      yield* source;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EPIPE") failure = error;
      tool.stop();
    }
  }
  void pipeline(stopToolOnFailure, input).catch(() => undefined);
  await tool.done.catch((error: unknown) => Promise.reject(failure ?? error));
  if (failure) throw failure;
}
