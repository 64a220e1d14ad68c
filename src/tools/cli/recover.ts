// The `recover` command: shows what a forced reconfiguration would lose, and forces it only with --yes.
import { givenUpIn } from "../../core/configuration.js";
import { positionOf, type Position } from "../../core/mongod.js";
import type { ReplicaSetView } from "../../core/view.js";
import { execute } from "../../executor/execute.js";
import { CLAIMS_RULE, possibleClaims } from "../../identity/claims.js";
import { commandPlanner } from "../../lifecycle/command-plan.js";
import {
  askForRecovery,
  forceStep,
  planRecover,
  survivorsOf,
  type Recovery,
  type Survivor,
} from "../../lifecycle/drop-voters.js";
import { whyNoStepIsTaken } from "../../membership/turn.js";
import { formatMembers } from "../../report/text.js";
import type { Environment } from "../../io/settings/environment.js";
import { readSettings } from "../../io/settings/settings.js";
import { notConfirmed, observerFor, refuse, say } from "./in-pod.js";
import { observeFully } from "./observe.js";
import { alignColumns } from "./table.js";

function formatPosition(position?: Position): string {
  return position
    ? `${new Date(position.seconds * 1000).toISOString()} #${position.increment}, term ${position.term}`
    : "unknown";
}

function describeSurvivors(survivors: readonly Survivor[]): string[] {
  const rows = survivors.map((survivor) => [
    survivor.pod.name,
    `version ${survivor.mongod.config.version}`,
    formatPosition(positionOf(survivor.mongod)),
  ]);
  return alignColumns([["SURVIVOR", "CONFIGURATION", "LAST WRITE"], ...rows]);
}

/** Tells the user how the members that the `recover` command drops are kept from electing a second primary, should their pods return. */
function describeVolumes({ change }: Recovery, { cluster, snapshot }: ReplicaSetView): string {
  const marked = change.marking?.claims.map(({ name }) => name) ?? [];
  const paused = whyNoStepIsTaken(cluster) ? " That needs the pause to be ended." : "";
  if (marked.length > 0)
    return `The claims ${marked.join(", ")} would be marked as given up. Their data stays, and their pods are fenced if they return.${paused}`;
  const givenUp = givenUpIn(change.members);
  const claims = possibleClaims(cluster).filter((claim) => givenUp.some((name) => claim.endsWith(`-${name}`)));
  const remedy =
    snapshot.claims.kind === "forbidden"
      ? `The Role may not read claims, so they cannot be fenced. Save what you need from ${claims.join(", ") || "their claims"}, and delete those claims before their pods return. Or first add ${CLAIMS_RULE} to the Role's rules.`
      : "Make sure that their mongods stay stopped, and save what you need before you delete those volumes.";
  return `Their volumes must not come back: they could elect a second primary. ${remedy}`;
}

function describeLoss(recovery: Recovery, view: ReplicaSetView): string[] {
  const { dropped, separate } = recovery;
  const separateSetNotice =
    "These volumes become a set at the pods' own addresses. A set that still runs under the old ones is not contacted, and goes on apart.";
  const hosts = dropped.map(({ entry: { host, tags } }) => (tags.sidecarPod ? `${tags.sidecarPod} (${host})` : host));
  const lost = `May be lost: every write after ${formatPosition(positionOf(view.snapshot.local))} that only other volumes hold, acknowledged ones included.`;
  if (dropped.length === 0)
    return ["No member would be dropped: only addresses change.", lost, ...(separate ? [separateSetNotice] : [])];
  return [
    `Would drop, with their options: ${hosts.join(", ")}.`,
    lost,
    separate ? separateSetNotice : describeVolumes(recovery, view),
  ];
}

export interface RecoverOptions {
  readonly yes?: boolean;
  readonly giveUp?: readonly string[];
}

export async function recover(env: Environment, { yes, giveUp: typed = [] }: RecoverOptions): Promise<number> {
  const settings = readSettings(env);
  const observer = observerFor(settings);
  const planner = commandPlanner(
    (view) => (view.primarySeenBy ? undefined : askForRecovery(view)) ?? planRecover(view),
  );
  const { observation: snapshot, result: recovery } = await observeFully(observer, planner);
  const survivors = snapshot.view && !snapshot.view.primarySeenBy ? survivorsOf(snapshot.view) : [];
  if (survivors.length > 0) process.stdout.write(`${describeSurvivors(survivors).join("\n")}\n\n`);
  if (recovery.kind === "refusal") return refuse(recovery.refusal);
  const view = snapshot.view as ReplicaSetView;
  const { change, unconfirmed } = recovery;
  say(...describeLoss(recovery, view), `New configuration: ${formatMembers(change.members)}`, "");

  const giveUp = typed.flatMap((text) => text.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const droppable = [...unconfirmed, ...givenUpIn(change.members)].map((name) => name.toLowerCase());
  const notDroppable = giveUp.filter((name) => !droppable.includes(name));
  if (notDroppable.length > 0) return refuse(`--give-up names ${notDroppable.join(", ")}, which would not be dropped.`);
  const unnamed = unconfirmed.filter((name) => !giveUp.includes(name.toLowerCase()));
  const warning =
    `${unnamed.join(", ")} cannot be reached from here, but Kubernetes does not say that they are gone. If this pod is the one that is cut off, ` +
    "they may have a primary, and forcing loses every write that it has taken. Run status in one of them first. " +
    `To drop them all the same, use --yes --give-up ${unconfirmed.join(",")}`;
  if (!yes) {
    say(
      `Nothing was changed. ${unnamed.length > 0 ? warning : "To force this configuration, run the command again with --yes."}`,
    );
    return 0;
  }
  if (unnamed.length > 0) return refuse(warning);
  if (settings.dryRun) return refuse("MONGO_SIDECAR_DRY_RUN is set.");

  const outcome = await execute(
    forceStep(view, { ...change, kind: "recover", giveUp }),
    snapshot,
    settings.policy,
    observer,
  );
  if (outcome.result !== "applied") return notConfirmed(outcome);
  say("Forced. The survivors now elect a primary.", ...(outcome.advice ? [outcome.advice] : []));
  return 0;
}
