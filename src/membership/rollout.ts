// Keeps the primary role away from the pod that a rollout or a scale-down takes next. Both go from the highest ordinal down.
import { isIp, parseAddress } from "../core/addresses.js";
import { compareNames } from "../core/names.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { isEligible, isLeaving } from "./eligibility.js";
import type { Proposal } from "../executor/step.js";
import { ABSTAIN_MARGIN_MS, BRIEF_ABSTAIN_MS, handoverAmong, successorsIn, votesToSpare } from "./succession.js";

/** Whether a rollout that has yet to take the primary has already replaced this member's pod. */
export function isUpdated({ pod }: MemberView, { primary: { pod: own } }: PrimaryView): boolean {
  if (!pod || !own || pod.statefulSet !== own.statefulSet) return false;
  return pod.revision !== own.revision && pod.createdAt >= own.createdAt;
}

/** Without the hook, a deleted primary stops voting at once, and the pod before it may not have its vote back yet. */
function toUpdatedPod(view: PrimaryView, higher: readonly MemberView[]): Proposal[] {
  const { pod, name } = view.primary;
  const pending = higher.filter((member) => !isUpdated(member, view) || !isEligible(member));
  const isBeingReplaced = (member: MemberView): boolean => !member.pod || isLeaving(member) || isUpdated(member, view);
  const goesNext = pending.length > 0 && pending.every(isBeingReplaced);
  if (!pod || pod.hooked || !goesNext || votesToSpare(view) < 0) return [];
  const candidates = successorsIn(view, (member) => isEligible(member) && isUpdated(member, view));
  const abstainMs = pod.graceMs + ABSTAIN_MARGIN_MS;
  return handoverAmong(candidates, view, { reason: "handover", because: `the rollout takes ${name} next`, abstainMs });
}

/** If no election could be won once the primary is deleted, the role moves down while its vote can still elect. */
function toLowerOrdinal(view: PrimaryView, siblings: readonly MemberView[], higher: readonly MemberView[]): Proposal[] {
  const { primary, cluster } = view;
  const present = higher.filter(({ pod }) => pod);
  if (present.length === 0 || !present.every(isLeaving) || votesToSpare(view) !== 0) return [];
  // Without the StatefulSet, any terminating last pod may be the start of a scale-down.
  const revision = cluster.statefulSets.find(({ name }) => name === primary.pod?.statefulSet)?.revision;
  const rolling = revision !== undefined && revision !== primary.pod?.revision;
  const exposed = rolling && !primary.pod?.hooked && isIp(parseAddress(primary.entry.host).name);
  if (cluster.statefulSetsReadable && !exposed) return [];

  // From a member of lower priority, the server would give the role straight back.
  const candidates = successorsIn(view, isEligible).filter(
    (member) => siblings.includes(member) && member.entry.priority >= primary.entry.priority,
  );
  const because = `a ${exposed ? "rollout" : "scale-down"} would take ${primary.name} next, and leave too few voters to elect`;
  return handoverAmong(candidates, view, { reason: "handover", because, abstainMs: BRIEF_ABSTAIN_MS });
}

export function earlyHandovers(view: PrimaryView): Proposal[] {
  const { primary, members } = view;
  const family = primary.pod?.statefulSet;
  if (family === undefined || members.every(isEligible)) return [];
  const siblings = members.filter(({ name, pod }) =>
    pod ? pod.statefulSet === family : name.startsWith(`${family}-`),
  );
  const higher = siblings.filter(({ name }) => compareNames(name, primary.name) > 0);
  return [...toUpdatedPod(view, higher), ...toLowerOrdinal(view, siblings, higher)];
}
