// The only code that forces a reconfiguration. A forced one can make two primaries, so the linter lets only
// execute.ts import this.
import { isDeepStrictEqual } from "node:util";
import type { MongodClient } from "../model/client.js";
import { configurationOf } from "../model/mongod.js";
import { APPLIED, type Force, type Outcome } from "../model/step.js";

export async function force({ members, version }: Force, target: MongodClient): Promise<Outcome> {
  const outcome = await target.send({ kind: "reconfigure", version: version + 1, members, force: true });
  if (outcome.result !== "uncertain") return outcome;
  // A force can close the connection that sent it, so its result is read back.
  const config = configurationOf(await target.read());
  return config && config.version > version && isDeepStrictEqual(config.members, members) ? APPLIED : outcome;
}
