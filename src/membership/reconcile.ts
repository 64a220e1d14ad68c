// While there is a primary, the sidecar beside it keeps the members in step with the pods. Another does so only as a stand-in.
import { isWithheld } from "../core/configuration.js";
import { seesPrimary } from "../core/mongod.js";
import type { Wait } from "../core/reasons.js";
import { ask, type Ask } from "../core/snapshot.js";
import { isPrimaryView, type Observation } from "../core/view.js";
import { isEligible } from "./eligibility.js";
import type { Memory, PlanningContext } from "./hysteresis.js";
import { diffMembership } from "./diff.js";
import { choose, type Attempts } from "../executor/back-off.js";
import { follow, standIn, type StandBy } from "./stand-in.js";
import { turnOfDecision, waitWithoutTimers, NOTHING_TO_DO, type Turn } from "./turn.js";

const NOT_FOLLOWING: Wait = {
  reason: "awaiting-admission",
  message: "The set has a primary that this mongod is not following yet.",
};

const RETURN_LOOK_MS = 500;

interface Kept {
  readonly memory: Memory;
  readonly standBy: StandBy;
}

export function reconcileMembers(
  { view, local }: Observation,
  { memory, standBy, attempts }: Kept & { readonly attempts: Attempts },
  time: PlanningContext,
): Turn<Partial<Kept>> | Ask {
  if (!view || local.kind === "loading") return NOTHING_TO_DO;
  if (!seesPrimary(local)) return waitWithoutTimers(NOT_FOLLOWING, memory);
  if (!isPrimaryView(view)) return follow(view, standBy, time);
  // A primary may hand over early in a rollout, and only a successor itself shows that it is back.
  const rolling = view.members.some((member) => member.ours && !isEligible(member));
  const unread = ask(view.snapshot, { probes: rolling ? view.cluster.pods : [] });
  if (unread) return unread;
  const decision = diffMembership(view, time);
  if (view.source !== local) return standIn(decision, choose(decision.offer, attempts, time.now), view, standBy, time);
  // Nothing wakes the loop when a member is back, and until it has its vote the set survives fewer failures.
  const awaited = view.members.some(({ entry, down }) => down && isWithheld(entry));
  return { ...turnOfDecision(decision), lookInMs: awaited ? RETURN_LOOK_MS : undefined };
}
