// Keeps the members in step with the pods while the set has a primary. The primary's sidecar makes the changes. A secondary's sidecar
// makes them only if the primary's sidecar is not working (see stand-in.ts).
import { isWithheld } from "../core/configuration.js";
import { seesPrimary } from "../core/mongod.js";
import type { Wait } from "../core/reasons.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import { isPrimaryView, type Observation } from "../core/view.js";
import { isEligible } from "./eligibility.js";
import type { Memory, PlanningContext } from "./hysteresis.js";
import { diffMembership } from "./diff.js";
import { chooseStep, type Attempts } from "../executor/back-off.js";
import { followPrimary, standIn, type StandBy } from "./stand-in.js";
import { turnOfDecision, waitWithoutTimers, NOTHING_TO_DO, type Turn } from "./turn.js";

const NOT_FOLLOWING: Wait = {
  reason: "awaiting-admission",
  message: "The set has a primary that this mongod is not following yet.",
};

const DOWN_MEMBER_POLL_MS = 500;

interface MembershipState {
  readonly memory: Memory;
  readonly standBy: StandBy;
}

export function reconcileMembers(
  { view, local }: Observation,
  { memory, standBy, attempts }: MembershipState & { readonly attempts: Attempts },
  time: PlanningContext,
): Turn<Partial<MembershipState>> | ReadRequest {
  if (!view || local.kind === "loading") return NOTHING_TO_DO;
  if (!seesPrimary(local)) return waitWithoutTimers(NOT_FOLLOWING, memory);
  if (!isPrimaryView(view)) return followPrimary(view, standBy, time);
  // The primary may step down before a rollout reaches its pod. Only a successor's own mongod shows that it has finished restarting, so
  // every pod's mongod is queried while any member's pod is not Running and Ready.
  const mayBeRollout = view.members.some((member) => member.ours && !isEligible(member));
  const unread = askToRead(view.snapshot, { probes: mayBeRollout ? view.cluster.pods : [] });
  if (unread) return unread;
  const decision = diffMembership(view, time);
  if (view.source !== local)
    return standIn(decision, chooseStep(decision.offer, attempts, time.now), view, standBy, time);
  // No event wakes the loop when a down member returns, and the set survives fewer failures until that member has its vote back. So the
  // loop polls while a member whose vote the sidecar took away is down.
  const awaitsDownMember = view.members.some(({ entry, down }) => down && isWithheld(entry));
  return { ...turnOfDecision(decision), nextPassInMs: awaitsDownMember ? DOWN_MEMBER_POLL_MS : undefined };
}
