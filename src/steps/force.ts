// The only code that forces a reconfiguration. A forced one can make two primaries.
import { isDeepStrictEqual } from "node:util";
import { configurationOf } from "../core/mongod.js";
import { formatMark, GIVEN_UP_ANNOTATION } from "../core/names.js";
import { APPLIED, type Outcome } from "../core/outcome.js";
import type { MongodClient } from "../mongo/client.js";
import { checkForce, type Force } from "./force-invariants.js";
import type { Recipients, StepKind } from "./kind.js";

/** The server adds up to this much, at random, to the version of a forced configuration. */
const FORCED_JUMP = 110_000;

async function send({ members, version, outranks, marking }: Force<string>, target: MongodClient): Promise<Outcome> {
  const next = marking?.mark.before ?? version + 1 + (outranks ? FORCED_JUMP : 0);
  const outcome = await target.reconfigure({ version: next, members, force: true });
  if (outcome.result !== "uncertain") return outcome;
  // A force can close the connection that sent it, so its result is read back.
  const config = configurationOf(await target.read());
  return config && config.version > version && isDeepStrictEqual(config.members, members) ? APPLIED : outcome;
}

/** The marks come first, so that no crash leaves a volume that was given up without one. */
async function markAndSend(change: Force<string>, { target, marker }: Recipients): Promise<Outcome> {
  if (!change.marking) return send(change, target);
  const { namespace, mark } = change.marking;
  const claims = change.marking.claims.map(({ name }) => name);
  const marked = await marker.mark(claims, mark);
  const outcome: Outcome =
    marked.result === "uncertain"
      ? { result: "stale", detail: `the claims could not be marked (${marked.detail})` }
      : await send(change, target);
  // Each claim gets back the mark that an earlier recovery gave it, if any.
  if (outcome.result === "stale" || outcome.result === "refused")
    await Promise.all(change.marking.claims.map((claim) => marker.mark([claim.name], claim.mark)));
  if (outcome.result !== "applied" || marked.result !== "refused") return outcome;
  const command = `kubectl -n ${namespace} annotate --overwrite pvc ${claims.join(" ")} ${GIVEN_UP_ANNOTATION}=${formatMark(mark)}`;
  return { ...outcome, advice: `The Role may not patch claims. Mark them before their pods return: ${command}` };
}

export const force: StepKind<Force<"force">> = {
  authority: "self",
  precondition: "no-primary",
  retry: "back-off",
  weight: "grave",
  violations: (change, circumstances) => checkForce(change, circumstances),
  send: markAndSend,
};

/** A person forces. `giveUp` names the pods and hosts that they give up although these may be running. */
export const recovery: StepKind<Force<"recover"> & { readonly giveUp: readonly string[] }> = {
  ...force,
  authority: "person",
  violations: (change, circumstances) => checkForce(change, circumstances, change.giveUp),
  send: markAndSend,
};
