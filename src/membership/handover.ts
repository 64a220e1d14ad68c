// Plans handovers. In a handover, a primary whose pod is terminating, scaled away or not Ready steps down for a chosen successor, while
// the old primary can still vote in the election.
import { isIp, parseAddress } from "../core/addresses.js";
import { canBePrimary } from "../core/pod.js";
import { except, hasVoteToSpare, majorityOf, votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import type { Policy } from "../core/snapshot.js";
import { remaining, type Timers } from "../core/timers.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { deletionTimerKey } from "./conditions.js";
import { isEligible, isLeaving, whyNotElectable, whyNotPromotable, whyNotVoter } from "./eligibility.js";
import { demotion, promotion } from "./proposals.js";
import type { Proposal } from "../executor/step.js";
import { earlyHandovers, isUpdated } from "./rollout.js";
import {
  ABSTAIN_MARGIN_MS,
  BRIEF_ABSTAIN_MS,
  handoverAmong,
  successorsIn,
  spareVotesIn,
  type HandoverTerms,
} from "./succession.js";

const mustHandOver = ({ primary }: PrimaryView): boolean =>
  isLeaving(primary) || (primary.pod !== undefined && !canBePrimary(primary.pod.options));

/** Prefers, as the next primary, pods that the rollout has already replaced, because they will not have to step down again. */
function preferUpdated(candidates: MemberView[], view: PrimaryView): MemberView[] {
  const electable = candidates.filter((member) => !whyNotElectable(member));
  const updated = electable.filter(
    (member) => isUpdated(member, view) && member.entry.priority === electable[0]?.entry.priority,
  );
  return updated.length > 0 ? updated : candidates;
}

/**
 * How long clients need to find a restarted pod. A client that dialled the pod at its old IP waits 30 s for an answer, and only then
 * tries the new IP.
 */
const CLIENT_DIAL_MS = 31_000;
/** The part of a pod's grace period that mongod needs for its 15 s of quiesce and its shutdown. */
const SHUTDOWN_MS = 25_000;

/**
 * How long until clients can be expected to reach a restarted member by its DNS name. `replSetGetStatus` counts a peer's uptime
 * from when the peer became reachable under that name again.
 */
function clientsFindInMs({ entry, status }: MemberView): number {
  const byName = !isIp(parseAddress(entry.host).name);
  return byName ? Math.max(0, CLIENT_DIAL_MS - 1000 * (status.uptimeSeconds ?? Infinity)) : 0;
}

/**
 * Has the primary step down for a successor that clients can reach. The preStop hook keeps the old primary running until clients have
 * found the successor's new pod. If the grace period is too short for that, a member that clients already know is preferred.
 */
function handoverToReachableSuccessor(
  candidates: MemberView[],
  view: PrimaryView,
  timers: Timers,
  terms: HandoverTerms,
): Proposal[] {
  const { pod } = view.primary;
  const graceLeftMs =
    pod?.hasPreStopHook && pod.terminating
      ? remaining(timers, "terminating", deletionTimerKey(pod), pod.graceMs - SHUTDOWN_MS)
      : 0;
  const preferred = preferUpdated(candidates, view);
  const topPriority = candidates.find((member) => !whyNotElectable(member))?.entry.priority;
  const reachableWithin = (members: MemberView[], ms: number): MemberView[] =>
    members.filter(
      (member) => !whyNotElectable(member) && member.entry.priority === topPriority && clientsFindInMs(member) <= ms,
    );
  const [found] = [
    reachableWithin(preferred, 0),
    reachableWithin(preferred, graceLeftMs),
    reachableWithin(candidates, 0),
  ].filter((each) => each.length > 0);
  const [first] = found ?? preferred.filter((member) => !whyNotElectable(member));
  const dueInMs = first ? Math.min(graceLeftMs, clientsFindInMs(first)) : 0;
  return handoverAmong(found ?? preferred, view, { ...terms, dueInMs });
}

function leavingPrimaryHandover(view: PrimaryView, policy: Policy, timers: Timers): Proposal[] {
  const { primary, members } = view;
  const voters = votersOf(members).length;
  const others = except(members, primary);
  const othersCanElect = others.filter((member) => !whyNotVoter(member)).length >= majorityOf(voters);
  if (primary.lifecycle === "terminating" && voters >= 3 && !othersCanElect) return [];

  const eligible = successorsIn(view, isEligible);
  // A scaled-away primary cannot remove itself from the set. So as a last resort it steps down for a pod that is only restarting, which
  // can remove the old primary before it restarts.
  const lastResort = primary.lifecycle === "retired" && eligible.length === 0;
  const candidates = lastResort ? successorsIn(view, ({ lifecycle }) => lifecycle !== "retired") : eligible;
  const because = `${primary.name} ${isLeaving(primary) ? "is leaving" : "declares options that a primary cannot have"}`;
  // The old primary must not stand for election while its pod terminates. With a higher priority it would be elected again, and that
  // election would restart the wait after which a pod counts as stuck in Terminating.
  const abstainMs = (primary.pod?.graceMs ?? 0) + policy.unhealthyMs + ABSTAIN_MARGIN_MS;
  const handover = handoverToReachableSuccessor(candidates, view, timers, { reason: "handover", because, abstainMs });
  const spare = candidates.find((member) => !whyNotPromotable(member));
  if (handover.length > 0 || !spare) return handover;

  const justification = { reason: "handover", because: `${spare.name} is to succeed ${primary.name}` } as const;
  if (hasVoteToSpare(members)) return [promotion(view, spare, justification)];
  const leaver = others.find((member) => member.ours && member.voting && !member.entry.arbiter && isLeaving(member));
  return leaver ? [demotion(view, leaver, justification)] : [];
}

/**
 * A primary whose pod stays not Ready steps down, because Services send no clients to that pod. Time in which most pods are not Ready
 * does not count towards the wait before that step-down.
 */
function unreadyPrimaryHandover(view: PrimaryView, policy: Policy, timers: Timers): Proposal[] {
  const { primary } = view;
  if (primary.lifecycle !== "excluded" || spareVotesIn(view) < 0) return [];
  const candidates = successorsIn(view, isEligible);
  // An old primary with the highest priority would be elected again, so it must not stand for election until the sidecar has taken its
  // vote away. Two other members must be electable during that time.
  const electable = candidates.filter((member) => !whyNotElectable(member));
  const outranks = electable.every(({ entry }) => entry.priority < primary.entry.priority);
  if (outranks && electable.length < 2) return [];
  return handoverAmong(candidates, view, {
    reason: "primary-not-ready",
    because: `${primary.name} has not been Ready for ${policy.unhealthyMs / 1000} s`,
    abstainMs: outranks ? policy.deadMs + ABSTAIN_MARGIN_MS : BRIEF_ABSTAIN_MS,
    dueInMs: remaining(timers, "out-of-service", primary.name, policy.unhealthyMs),
  });
}

export function planHandover(
  view: PrimaryView,
  policy: Policy,
  timers: Timers,
): { handovers: Proposal[]; blocked?: Wait } {
  if (!mustHandOver(view))
    return { handovers: [...earlyHandovers(view), ...unreadyPrimaryHandover(view, policy, timers)] };
  const message = `${view.primary.name} stays primary until an eligible, caught-up member and a healthy majority can take over.`;
  return { handovers: leavingPrimaryHandover(view, policy, timers), blocked: { reason: "no-successor", message } };
}
