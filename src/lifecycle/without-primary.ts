// What the sidecar does in a set without a primary: mostly it waits and reports. By default it forces a reconfiguration only to give
// the same voters their new addresses.
import { isIp, parseAddress } from "../core/addresses.js";
import type { Configuration } from "../core/configuration.js";
import { dataOf, holdsConfiguration, ownStatus, refusesConnections, seesPrimary } from "../core/mongod.js";
import { wantedNames } from "../core/names.js";
import { majorityOf } from "../core/quorum.js";
import type { Reason, Wait } from "../core/reasons.js";
import type { ReadRequest, Policy } from "../core/snapshot.js";
import { remaining, type Timers } from "../core/timers.js";
import type { MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { describeBothSets, otherSets } from "../identity/two-sets.js";
import { advanceMemory, type Memory, type PlanningContext } from "../membership/hysteresis.js";
import { offerOf, propose, waitFor, type Offer } from "../executor/step.js";
import type { ChangeOf } from "../executor/table.js";
import {
  askForRecovery,
  forceStep,
  newestSurvivor,
  planRecover,
  withCurrentAddresses,
  survivorsOf,
  type Survivor,
} from "./drop-voters.js";
import { isUnderNewNames, whyCopied, whyNotRenamed } from "./renaming.js";
import { turnOfDecision, NOTHING_TO_DO, type Turn } from "../membership/turn.js";

const voterIdsOf = ({ members }: Configuration): number[] =>
  members.filter(({ votes }) => votes > 0).map(({ id }) => id);

/**
 * Plans the only forced reconfiguration that can lose no write: the same voters, on the same volumes, at new addresses. `forcedBy`
 * is the pod whose sidecar must send it.
 */
function planAddressChange(
  view: ReplicaSetView,
  survivors: Survivor[],
): { change: ChangeOf<"force">; forcedBy: string } | undefined {
  const { config, snapshot } = view;
  const voterIds = voterIdsOf(config);
  const majority = majorityOf(voterIds.length);
  const votersInOwnConfig = survivors.filter(({ mongod }) => voterIds.includes(ownStatus(mongod)?.id ?? -1));
  if (votersInOwnConfig.length >= majority || whyCopied(view)) return undefined;
  // When every member's volume is seen on a running pod, no newer configuration can exist anywhere else.
  const firstElectable = view.members.find(({ entry }) => entry.priority > 0);
  if (firstElectable && view.members.some(({ moved }) => moved) && !whyNotRenamed(view)) {
    const members = view.members.map((member) => withCurrentAddresses(member, view));
    return { change: { kind: "force", members, version: config.version }, forcedBy: firstElectable.name };
  }

  const holders = survivors.filter(
    ({ member, mongod, pod }) =>
      member?.entry.votes &&
      !member.moved &&
      (member.entry.arbiter || member.data === "present") &&
      snapshot.probes.get(pod.name)?.resolves &&
      !pod.terminating &&
      mongod.kind !== "loading" &&
      // A mongod with an older configuration that differs only in the members' addresses has the same voters. So that mongod still
      // counts towards the majority that a forced reconfiguration needs.
      voterIdsOf(mongod.config).join() === voterIds.join(),
  );
  // A voter that does not answer may hold a forced configuration that never spread, and that would one day override this one. So in
  // that case only the sidecar of the first voter in the configuration's member list forces a reconfiguration, with a version higher
  // than any other sidecar could have forced.
  const voters = view.members.filter(({ ours, moved, entry }) => ours && !moved && entry.votes > 0);
  const outranks = voters.some(({ mongod }) => !holdsConfiguration(mongod) && dataOf(mongod) !== "empty");
  const first = holders.find(({ member }) => !outranks || member === voters[0]);
  if (!first || holders.length < majority) return undefined;
  const members = view.members.map((member) => (member.moved ? member.entry : withCurrentAddresses(member, view)));
  if (new Set(members.map(({ host }) => host)).size < members.length) return undefined;
  return { change: { kind: "force", members, version: config.version, outranks }, forcedBy: first.pod.name };
}

/** The shortest wait before a forced reconfiguration to new addresses, so that pods which start together are seen together. */
const GATHER_MS = 1000;
/** An idle primary writes a no-op at least this often. */
const IDLE_WRITE_MS = 20_000;

/**
 * How long until a reconfiguration to new addresses may be forced. MongoDB gets time to elect a primary first, if the voters at their
 * old addresses could do so. The time for which their mongods have been up without a write counts towards this wait, so a sidecar's
 * restart does not begin the wait again.
 */
function forceDueIn(
  { members, config }: ReplicaSetView,
  survivors: readonly Survivor[],
  timers: Timers,
  { unhealthyMs }: Policy,
): number {
  const dueAfter = (windowMs: number): number => remaining(timers, "no-primary", config.version, windowMs);
  const voters = members.filter(({ entry }) => entry.votes > 0);
  const isRenamed = ({ moved, outdated, entry }: MemberView): boolean =>
    moved !== undefined || (outdated && !isIp(parseAddress(entry.host).name));
  // If a volume has no identity stamp (the record of its set and member), the only sign that it is a copy is that the original member
  // still answers at its old address. So the sidecar tries the old addresses for longer before it forces new ones.
  if (voters.some(isRenamed) || survivors.some(({ mongod }) => mongod.kind === "outside" && !mongod.stamp))
    return dueAfter(unhealthyMs);
  const mayVote = ({ outdated, healthy, mongod }: MemberView): boolean =>
    mongod?.kind !== "stopping" &&
    !refusesConnections(mongod) &&
    (!outdated || (healthy && !holdsConfiguration(mongod)));
  const msWithoutPrimary = survivors.flatMap(({ mongod }) =>
    mongod.kind === "member"
      ? Math.min(1000 * (ownStatus(mongod)?.uptimeSeconds ?? 0), (mongod.writeAgeMs ?? 0) - IDLE_WRITE_MS)
      : [],
  );
  const canElect = voters.filter(mayVote).length >= majorityOf(voters.length);
  const electionTimeLeft = canElect
    ? unhealthyMs - (msWithoutPrimary.length > 0 ? Math.min(...msWithoutPrimary) : 0)
    : 0;
  return Math.min(dueAfter(unhealthyMs), Math.max(dueAfter(GATHER_MS), electionTimeLeft));
}

const NO_MATCHING_STAMP = "no volume has an identity stamp that shows it to be that of a member";

function needsRecover(view: ReplicaSetView, survivors: readonly Survivor[]): Wait {
  const { config, snapshot, members } = view;
  if (survivors.every(({ member }) => member?.entry.arbiter)) {
    const others = members.filter(({ entry, data }) => !entry.arbiter && data !== "empty").map(({ name }) => name);
    const message = `There is no primary, and no pod that answers holds the set's data. Bring back ${others.join(", ") || "the volumes"}: scale up if they were scaled away.`;
    return { reason: "needs-recover", message };
  }
  const recoverIn = newestSurvivor(survivors) ?? snapshot.self;
  const command = `run \`mongo-k8s-sidecar recover\` in the sidecar of ${recoverIn}`;
  const doubt =
    whyCopied(view) ??
    (members.some(({ moved }) => moved) ? whyNotRenamed(view) : isUnderNewNames(view) ? NO_MATCHING_STAMP : undefined);
  if (doubt) {
    const message =
      `There is no primary: the volumes hold ${config.name} under other addresses. The sidecar does not change those addresses by itself, since ${doubt}. ` +
      `To start a set from these volumes, ${command}, or set MONGO_SIDECAR_RECOVERY=restore.`;
    return { reason: "needs-recover", message, recoverIn };
  }
  const voters = config.members.filter(({ votes }) => votes > 0).length;
  const answering = survivors.filter(({ member }) => member?.entry.votes).length;
  const advice =
    answering < majorityOf(voters)
      ? "Bring the others back; if they are gone for good"
      : "Check that they can reach each other; if no election follows";
  const unread = survivors.filter(
    ({ member, mongod }) => !member?.entry.arbiter && mongod.kind !== "loading" && dataOf(mongod) === "unknown",
  );
  const caveat = ` The oplog of ${unread.map(({ pod }) => pod.name).join(", ")} cannot be read, so what it holds is unknown: the login needs find on local.oplog.rs.`;
  const message =
    `There is no primary, and ${answering} of ${voters} voters answer from here. ${advice}, ` +
    `${command} to see what forcing would lose.${unread.length > 0 ? caveat : ""}`;
  return { reason: "needs-recover", message, recoverIn };
}

/**
 * Whether the mongod of every pod that exists, or that a StatefulSet should have, has shown what is on its volume. A pod that has not
 * started yet may have the newest of the restored volumes.
 */
function isEveryVolumeSeen({ cluster, snapshot }: ReplicaSetView): boolean {
  const names = [...cluster.pods.map(({ name }) => name), ...cluster.statefulSets.flatMap(wantedNames)];
  return names.every((name) => ["outside", "fresh"].includes(snapshot.probes.get(name)?.mongod.kind ?? ""));
}

function chooseRecovery(view: ReplicaSetView, timers: Timers, policy: Policy): Offer {
  const { self } = view.snapshot;
  const survivors = survivorsOf(view);
  const dueAfter = (windowMs: number): number => remaining(timers, "no-primary", view.config.version, windowMs);
  const offerForce = (change: ChangeOf<"force">, reason: Reason, message: string, dueInMs: number): Offer =>
    offerOf(propose(forceStep(view, change), reason, message, [self], dueInMs));
  const noPrimary = (why: string): Offer => waitFor({ reason: "no-primary", message: `There is no primary. ${why}` });

  const { claims } = view.snapshot;
  if (claims.kind === "unknown")
    return noPrimary(`Nothing is forced while the volume claims cannot be read (${claims.detail}).`);
  // Nothing is forced while other pods hold a replica set that is in use. Forcing would revive these volumes as a second set, and the
  // sidecars might then keep the set in use from having a primary.
  const live = otherSets(view).find(
    ({ config, holders }) => config.name === view.config.name && holders.some(({ mongod }) => seesPrimary(mongod)),
  );
  if (live)
    return waitFor({
      reason: "two-sets",
      message: `The volume of ${self} holds a set without a primary, and another set among the pods has one, so nothing is forced. ${describeBothSets(live, view)}`,
    });
  const addressChange = policy.recovery === "manual" ? undefined : planAddressChange(view, survivors);
  if (addressChange && addressChange.forcedBy !== self)
    return noPrimary(`The addresses changed, and ${addressChange.forcedBy} will rewrite them.`);
  const why = "too few find themselves in the configuration to elect";
  if (addressChange)
    return offerForce(
      addressChange.change,
      "forced-addresses",
      `Force the same voters at their new addresses: ${why}.`,
      forceDueIn(view, survivors, timers, policy),
    );

  const allowed = policy.recovery === "available" || policy.recovery === "restore";
  const recovery = allowed && newestSurvivor(survivors) === self ? planRecover(view) : undefined;
  if (recovery?.kind === "recovery" && recovery.unconfirmed.length === 0) {
    const dropped = recovery.dropped.map(({ entry }) => entry.host).join(", ") || "nobody";
    const message = `Force a configuration that drops ${dropped}, as MONGO_SIDECAR_RECOVERY=available allows. Acknowledged writes may be lost.`;
    if (policy.recovery === "available")
      return offerForce(recovery.change, "forced-recovery", message, dueAfter(policy.deadMs));
    if (recovery.separate && isEveryVolumeSeen(view)) {
      const restoreMessage = `Start a set from these volumes at the pods' own addresses, as MONGO_SIDECAR_RECOVERY=restore allows. That drops ${dropped}.`;
      return offerForce(recovery.change, "forced-restore", restoreMessage, dueAfter(policy.unhealthyMs));
    }
  }
  return dueAfter(policy.unhealthyMs) === 0
    ? waitFor(needsRecover(view, survivors))
    : noPrimary("Waiting for an election.");
}

export function recoverWithoutPrimary(
  { view, local }: Observation,
  _state: unknown,
  time: PlanningContext,
): Turn<{ memory: Memory }> | ReadRequest {
  if (!view || view.primarySeenBy || local.kind === "loading") return NOTHING_TO_DO;
  const unread = askForRecovery(view);
  if (unread) return unread;
  const memory = advanceMemory(time, "no-primary", [{ kind: "no-primary", subject: view.config.version }]);
  return turnOfDecision({ offer: chooseRecovery(view, memory.timers, time.policy), memory });
}
