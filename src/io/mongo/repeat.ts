// Sends one command to a mongod repeatedly, in the background, while the sidecar's passes of the reconcile loop go on.
import { setTimeout as sleep } from "node:timers/promises";
import type { Outcome } from "../../core/outcome.js";
import type { Repetition } from "./client.js";
import { runOn } from "./commands.js";
import type { Connection } from "./connection.js";

const COMMAND_MS = 1000;
const UNTIL_EVERY_MS = 1000;

/**
 * Sends a command and returns the outcome of that first attempt. If the first attempt succeeded, repeats the command until `forMs` has
 * passed, `until` returns true, or the mongod refuses the command.
 */
export async function repeatOn(
  connection: Connection,
  command: object,
  { everyMs, forMs, until }: Repetition,
): Promise<Outcome> {
  const first = await runOn(connection, command, COMMAND_MS);
  let endsAt = first.result === "applied" ? performance.now() + forMs : 0;
  const every = async (ms: number, isDone: () => Promise<boolean>): Promise<void> => {
    while (performance.now() < endsAt) {
      if (await isDone()) endsAt = 0;
      await sleep(ms, undefined, { ref: false });
    }
  };
  void every(everyMs, async () => (await runOn(connection, command, COMMAND_MS)).result === "refused");
  void every(UNTIL_EVERY_MS, until);
  return first;
}
