// Moves the primary role away from the pod that a rollout or a scale-down will delete next. A StatefulSet does both from the
// highest ordinal down.
import { isIp, parseAddress } from "../core/addresses.js";
import { compareNames } from "../core/names.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { isEligible, isLeaving } from "./eligibility.js";
import type { Proposal } from "../executor/step.js";
import { ABSTAIN_MARGIN_MS, BRIEF_ABSTAIN_MS, handoverAmong, successorsIn, spareVotesIn } from "./succession.js";

/** Whether a rollout has already replaced this member's pod, and has yet to replace the primary's pod. */
export function isUpdated({ pod }: MemberView, { primary: { pod: primaryPod } }: PrimaryView): boolean {
  if (!pod || !primaryPod || pod.statefulSet !== primaryPod.statefulSet) return false;
  return pod.revision !== primaryPod.revision && pod.createdAt >= primaryPod.createdAt;
}

/**
 * Has a primary without a preStop hook step down for an already updated pod, just before a rollout reaches it. Such a primary stops
 * voting as soon as its pod is deleted, and the pod that was replaced before it may not be voting again yet.
 */
function handoverToUpdatedPod(view: PrimaryView, higher: readonly MemberView[]): Proposal[] {
  const { pod, name } = view.primary;
  const pending = higher.filter((member) => !isUpdated(member, view) || !isEligible(member));
  const isBeingReplaced = (member: MemberView): boolean => !member.pod || isLeaving(member) || isUpdated(member, view);
  const goesNext = pending.length > 0 && pending.every(isBeingReplaced);
  if (!pod || pod.hasPreStopHook || !goesNext || spareVotesIn(view) < 0) return [];
  const candidates = successorsIn(view, (member) => isEligible(member) && isUpdated(member, view));
  const abstainMs = pod.graceMs + ABSTAIN_MARGIN_MS;
  return handoverAmong(candidates, view, { reason: "handover", because: `the rollout takes ${name} next`, abstainMs });
}

/**
 * Has the primary step down for a lower ordinal if its pod may be deleted next, and the other voters could not then elect a primary. It
 * steps down now, while it can still vote for its successor.
 */
function handoverToLowerOrdinal(
  view: PrimaryView,
  siblings: readonly MemberView[],
  higher: readonly MemberView[],
): Proposal[] {
  const { primary, cluster } = view;
  const present = higher.filter(({ pod }) => pod);
  if (present.length === 0 || !present.every(isLeaving) || spareVotesIn(view) !== 0) return [];
  // If the StatefulSet cannot be read, a terminating pod with the highest ordinal may be the start of a scale-down, and is treated as
  // one.
  const revision = cluster.statefulSets.find(({ name }) => name === primary.pod?.statefulSet)?.revision;
  const rolloutIsPending = revision !== undefined && revision !== primary.pod?.revision;
  const rolloutWouldCostMajority =
    rolloutIsPending && !primary.pod?.hasPreStopHook && isIp(parseAddress(primary.entry.host).name);
  if (cluster.statefulSetsReadable && !rolloutWouldCostMajority) return [];

  // If the successor had a lower priority, MongoDB's priority takeover would give the role straight back to the old primary.
  const candidates = successorsIn(view, isEligible).filter(
    (member) => siblings.includes(member) && member.entry.priority >= primary.entry.priority,
  );
  const because = `a ${rolloutWouldCostMajority ? "rollout" : "scale-down"} would take ${primary.name} next, and leave too few voters to elect`;
  return handoverAmong(candidates, view, { reason: "handover", because, abstainMs: BRIEF_ABSTAIN_MS });
}

export function earlyHandovers(view: PrimaryView): Proposal[] {
  const { primary, members } = view;
  const statefulSet = primary.pod?.statefulSet;
  if (statefulSet === undefined || members.every(isEligible)) return [];
  const siblings = members.filter(({ name, pod }) =>
    pod ? pod.statefulSet === statefulSet : name.startsWith(`${statefulSet}-`),
  );
  const higher = siblings.filter(({ name }) => compareNames(name, primary.name) > 0);
  return [...handoverToUpdatedPod(view, higher), ...handoverToLowerOrdinal(view, siblings, higher)];
}
