// The only steps that send replSetReconfig with force: true. A forced reconfiguration can create two primaries.
import { isDeepStrictEqual } from "node:util";
import { configurationOf } from "../../core/mongod.js";
import { formatMark, GIVEN_UP_ANNOTATION } from "../../core/names.js";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import type { MongodClient } from "../../io/mongo/client.js";
import { replSetReconfig } from "../repl-set-reconfig.js";
import { checkForce, type Force } from "./force-invariants.js";
import type { StepClients, StepKind } from "./kind.js";

/** MongoDB adds a random number, up to this much, to the version of a forced configuration. */
const FORCED_JUMP = 110_000;

async function send({ members, version, outranks, marking }: Force<string>, target: MongodClient): Promise<Outcome> {
  const next = marking?.mark.before ?? version + 1 + (outranks ? FORCED_JUMP : 0);
  const outcome = await replSetReconfig(target, { version: next, members, force: true });
  if (outcome.result !== "uncertain") return outcome;
  // A forced reconfiguration can close the connection that sent it, so the configuration is read back to see whether it was applied.
  const config = configurationOf(await target.read());
  return config && config.version > version && isDeepStrictEqual(config.members, members) ? APPLIED : outcome;
}

/**
 * Whether every member that `recover` keeps reports a configuration from before the recovery, which proves that neither this `recover`
 * command nor a concurrent one has taken effect.
 */
async function isUnforced({ marking, version }: Force<string>, { target, reach }: StepClients): Promise<boolean> {
  const clients = [target, ...(marking?.survivors ?? []).map(reach)];
  const held = await Promise.all(clients.map(async (client) => configurationOf(await client?.read())));
  return held.every((config) => config !== undefined && config.version <= version);
}

/**
 * Annotates the volume claims of the pods that are dropped from the set, and then sends the forced reconfiguration. The annotations
 * come first, so that no crash leaves a dropped volume without one. Two `recover` commands can overlap. So the command whose
 * reconfiguration takes effect annotates the claims again, and a command that removes its annotations checks afterwards whether a
 * forced reconfiguration has taken effect after all.
 */
async function markAndSend(change: Force<string>, recipients: StepClients): Promise<Outcome> {
  const { target, marker } = recipients;
  if (!change.marking) return send(change, target);
  const { namespace, mark } = change.marking;
  const claims = change.marking.claims.map(({ name }) => name);
  const marked = await marker.mark(claims, mark);
  const outcome: Outcome =
    marked.result === "uncertain"
      ? { result: "stale", detail: `the claims could not be annotated as given up (${marked.detail})` }
      : await send(change, target);
  if (outcome.result === "stale" || outcome.result === "refused") {
    if (!(await isUnforced(change, recipients))) return outcome;
    // The forced reconfiguration failed, so undo the annotations that mark the volume claims as dropped from the set. A claim gets back the
    // annotation of an earlier `recover` command, if it had one.
    await Promise.all(change.marking.claims.map((claim) => marker.mark([claim.name], claim.mark)));
    if (await isUnforced(change, recipients)) return outcome;
  }
  if (marked.result !== "refused") await marker.mark(claims, mark);
  if (outcome.result !== "applied" || marked.result !== "refused") return outcome;
  const command = `kubectl -n ${namespace} annotate --overwrite pvc ${claims.join(" ")} ${GIVEN_UP_ANNOTATION}=${formatMark(mark)}`;
  return {
    ...outcome,
    advice: `The Role may not patch claims. Annotate them as given up before their pods return: ${command}`,
  };
}

export const force: StepKind<Force<"force">> = {
  authority: "self",
  precondition: "no-primary",
  retry: "back-off",
  weight: "grave",
  history: "force",
  effects: (_change, { result }) => ({ forced: result === "applied" }),
  violations: (change, circumstances) => checkForce(change, circumstances),
  send: markAndSend,
};

/**
 * The forced reconfiguration of the `recover` command. `giveUp` names the pods and hosts that the person drops from the set although
 * they may be running.
 */
export const recovery: StepKind<Force<"recover"> & { readonly giveUp: readonly string[] }> = {
  ...force,
  authority: "person",
  effects: undefined,
  violations: (change, circumstances) => checkForce(change, circumstances, change.giveUp),
  send: markAndSend,
};
