// The only code that forces a reconfiguration. A forced one can make two primaries, so the linter lets only
// execute.ts import this.
import { isDeepStrictEqual } from "node:util";
import { configurationOf } from "../core/mongod.js";
import { formatMark, GIVEN_UP_ANNOTATION } from "../core/names.js";
import { APPLIED, type Force, type Outcome } from "../core/step.js";
import type { ClaimMarker, MongodClient } from "../mongo/client.js";

/** The server adds up to this much, at random, to the version of a forced configuration. */
const FORCED_JUMP = 110_000;

async function send({ members, version, outranks, marking }: Force, target: MongodClient): Promise<Outcome> {
  const next = marking?.mark.before ?? version + 1 + (outranks ? FORCED_JUMP : 0);
  const outcome = await target.send({ kind: "reconfigure", version: next, members, force: true });
  if (outcome.result !== "uncertain") return outcome;
  // A force can close the connection that sent it, so its result is read back.
  const config = configurationOf(await target.read());
  return config && config.version > version && isDeepStrictEqual(config.members, members) ? APPLIED : outcome;
}

/** The marks come first, so that no crash leaves a volume that was given up without one. */
export async function force(change: Force, target: MongodClient, marker: ClaimMarker): Promise<Outcome> {
  if (!change.marking) return send(change, target);
  const { claims, mark } = change.marking;
  const marked = await marker.mark(claims, mark);
  const outcome: Outcome =
    marked.result === "uncertain"
      ? { result: "stale", detail: `the claims could not be marked (${marked.detail})` }
      : await send(change, target);
  if (outcome.result === "stale" || outcome.result === "refused") await marker.mark(claims);
  if (outcome.result !== "applied" || marked.result !== "refused") return outcome;
  const command = `kubectl annotate --overwrite pvc ${claims.join(" ")} ${GIVEN_UP_ANNOTATION}=${formatMark(mark)}`;
  return { ...outcome, advice: `The Role may not patch claims. Mark them before their pods return: ${command}` };
}
