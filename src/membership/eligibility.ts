// Whether a member can be counted on to vote, can be elected, or can be given a vote. Each `whyNot…` function returns the
// obstacle as the end of a sentence, such as "mongo-2 has no vote", or undefined if there is no obstacle.
import { isWithheld, priorityOf } from "../core/configuration.js";
import { ifKnown } from "../core/fact.js";
import { comparePositions, refusesConnections } from "../core/mongod.js";
import { canBePrimary, podIsLeaving } from "../core/pod.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";

export const isEligible = ({ lifecycle }: MemberView): boolean => lifecycle === "eligible";

export const isLeaving = ({ pod }: MemberView): boolean => pod !== undefined && podIsLeaving(pod);

/**
 * Why the member's vote cannot be counted on. Heartbeats alone are not enough: they show a healthy SECONDARY while its mongod
 * shuts down, and for one heartbeat afterwards, by which time a new pod may have the same name.
 */
export function whyNotVoter({ voting, healthy, ours, pod, mongod, outdated }: MemberView): string | undefined {
  if (!voting) return "has no vote";
  if (!healthy) return "is not healthy";
  if (mongod?.kind === "stopping") return "is shutting down";
  const exited = pod ? pod.terminating && mongod?.kind === "silent" : ours;
  if (exited) return "has exited";
  const starting = mongod?.kind === "loading" || mongod?.kind === "outside" || mongod?.kind === "fresh";
  return starting || refusesConnections(mongod) || (outdated && mongod?.kind === "silent")
    ? "is restarting"
    : undefined;
}

/** The voters that will still be able to vote once the terminating and scaled-away pods have gone. */
export const stayingVoters = ({ members }: ReplicaSetView): MemberView[] =>
  members.filter((member) => !whyNotVoter(member) && !isLeaving(member));

/** Whether the member's priority and its pod's annotations allow the member to be primary, once it has a vote. */
export const mayBePrimary = ({ pod, entry }: MemberView): boolean =>
  pod !== undefined && canBePrimary(pod.options) && priorityOf(entry) > 0;

export function whyNotElectable(member: MemberView): string | undefined {
  if (!mayBePrimary(member) || member.entry.priority === 0) return "has priority 0";
  return whyNotVoter(member) ?? (member.caughtUp ? undefined : "is not caught up");
}

/**
 * Whether the member is a "spare", which can be given a vote when one is needed: its pod is Running and Ready, but the sidecar has
 * taken its vote away or has not given it one yet.
 */
export const isSpare = (member: MemberView): boolean =>
  member.ours && isEligible(member) && isWithheld(member.entry) && member.pod?.options.voting !== false;

export function whyNotPromotable(member: MemberView): string | undefined {
  const { pod, entry, mongod, data } = member;
  if (!pod || !isSpare(member)) return "is no spare";
  // A delayed member is never given a vote. It looks caught up while the set is idle, but as a voter it would hold up majority writes
  // under load.
  if (entry.delay > 0) return "is delayed";
  if (!member.caughtUp || data === "empty") return "is not caught up";
  return member.outdated || mongod?.kind === "stopping" ? "is restarting" : undefined;
}

/** Whether the member is RECOVERING with a last write older than the start of the local oplog, and so cannot catch up. */
export function isTooStale({ status: { state, position } }: MemberView, { snapshot }: ReplicaSetView): boolean {
  const start = ifKnown(snapshot.oplogStart);
  return (
    state === "recovering" && start !== undefined && position !== undefined && comparePositions(position, start) < 0
  );
}
