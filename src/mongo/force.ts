// The only code that forces a reconfiguration. A forced one can make two primaries, so the linter lets only
// sidecar/apply.ts import this, and every step has passed membership/check.ts or a person by then.
import { isDeepStrictEqual } from "node:util";
import { compareConfigurations, configurationOf, holdsConfiguration, seesPrimary } from "../membership/mongods.js";
import type { Force, Outcome, Snapshot } from "../membership/types.js";
import type { Connection } from "./connection.js";
import { nextDocument } from "./documents.js";
import { APPLIED, outcomeOf, RECONFIGURE_MS } from "./outcome.js";
import { readConfigDocument, readMongod } from "./read.js";

/** A force can close the connection that sent it, so its result is read back. */
async function tookEffect({ members, version }: Force, local: Connection): Promise<boolean> {
  const config = configurationOf(await readMongod(local));
  return config !== undefined && config.version > version && isDeepStrictEqual(config.members, members);
}

export async function force(step: Force, snapshot: Snapshot, local: Connection): Promise<Outcome> {
  try {
    const { config: stored } = await readConfigDocument(local, false);
    const current = await readMongod(local);
    const planned = configurationOf(snapshot.local);
    if (seesPrimary(current)) return { result: "stale", detail: "a primary has appeared" };
    if (
      !holdsConfiguration(current) ||
      current.config.setId !== planned?.setId ||
      compareConfigurations(current.config, planned) !== 0
    ) {
      return { result: "stale", detail: "the configuration has changed" };
    }
    await local.run(
      { replSetReconfig: nextDocument({ ...stored, version: step.version }, step.members), force: true },
      RECONFIGURE_MS + 2000,
    );
    return APPLIED;
  } catch (error) {
    const outcome = outcomeOf(error);
    return outcome.result === "uncertain" && (await tookEffect(step, local)) ? APPLIED : outcome;
  }
}
