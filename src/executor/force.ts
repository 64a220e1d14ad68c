// The only code that forces a reconfiguration. A forced one can make two primaries, so the linter lets only
// execute.ts import this.
import { isDeepStrictEqual } from "node:util";
import type { MongodClient } from "../model/client.js";
import { configurationOf } from "../model/mongod.js";
import { APPLIED, type Force, type Outcome } from "../model/step.js";

/** The server adds up to this much, at random, to the version of a forced configuration. */
const FORCED_JUMP = 110_000;

export async function force({ members, version, outranks }: Force, target: MongodClient): Promise<Outcome> {
  const next = version + 1 + (outranks ? FORCED_JUMP : 0);
  const outcome = await target.send({ kind: "reconfigure", version: next, members, force: true });
  if (outcome.result !== "uncertain") return outcome;
  // A force can close the connection that sent it, so its result is read back.
  const config = configurationOf(await target.read());
  return config && config.version > version && isDeepStrictEqual(config.members, members) ? APPLIED : outcome;
}
