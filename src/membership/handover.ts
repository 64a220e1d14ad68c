// A primary that is leaving, or that clients can no longer reach, passes on its role while it can still vote.
import { isIp, parseAddress } from "../core/addresses.js";
import { canBePrimary } from "../core/pod.js";
import { except, hasVoteToSpare, majorityOf, votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import type { Rules } from "../core/snapshot.js";
import { remaining, type Timers } from "../core/timers.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { deletionOf } from "./conditions.js";
import { isEligible, isLeaving, whyNotElectable, whyNotPromotable, whyNotVoter } from "./eligibility.js";
import { demotion, promotion } from "./proposals.js";
import type { Proposal } from "../executor/step.js";
import { earlyHandovers, isUpdated } from "./rollout.js";
import {
  ABSTAIN_MARGIN_MS,
  BRIEF_ABSTAIN_MS,
  handoverAmong,
  successorsIn,
  votesToSpare,
  type Occasion,
} from "./succession.js";

const mustHandOver = ({ primary }: PrimaryView): boolean =>
  isLeaving(primary) || (primary.pod !== undefined && !canBePrimary(primary.pod.options));

/** A pod that the rollout has replaced will not have to hand over again. */
function preferUpdated(candidates: MemberView[], view: PrimaryView): MemberView[] {
  const electable = candidates.filter((member) => !whyNotElectable(member));
  const updated = electable.filter(
    (member) => isUpdated(member, view) && member.entry.priority === electable[0]?.entry.priority,
  );
  return updated.length > 0 ? updated : candidates;
}

/** A client that dialled a restarted pod at its old IP waits 30 s for an answer, and finds a primary there only afterwards. */
const CLIENT_DIAL_MS = 31_000;
/** Of the grace period, mongod's 15 s of quiesce and its shutdown need this much. */
const SHUTDOWN_MS = 25_000;

/** The server counts a peer's uptime from when its name led there again. */
function clientsFindInMs({ entry, status }: MemberView): number {
  const byName = !isIp(parseAddress(entry.host).name);
  return byName ? Math.max(0, CLIENT_DIAL_MS - 1000 * (status.uptimeSeconds ?? Infinity)) : 0;
}

/** The hook holds the primary until clients have found its successor. Where there is no time for that, one that they know comes first. */
function toKnownSuccessor(
  candidates: MemberView[],
  view: PrimaryView,
  timers: Timers,
  attemptKey: Occasion,
): Proposal[] {
  const { pod } = view.primary;
  const spareMs =
    pod?.hooked && pod.terminating ? remaining(timers, "terminating", deletionOf(pod), pod.graceMs - SHUTDOWN_MS) : 0;
  const preferred = preferUpdated(candidates, view);
  const rank = candidates.find((member) => !whyNotElectable(member))?.entry.priority;
  const inTime = (members: MemberView[], ms: number): MemberView[] =>
    members.filter(
      (member) => !whyNotElectable(member) && member.entry.priority === rank && clientsFindInMs(member) <= ms,
    );
  const [found] = [inTime(preferred, 0), inTime(preferred, spareMs), inTime(candidates, 0)].filter(
    (each) => each.length > 0,
  );
  const [first] = found ?? preferred.filter((member) => !whyNotElectable(member));
  const dueInMs = first ? Math.min(spareMs, clientsFindInMs(first)) : 0;
  return handoverAmong(found ?? preferred, view, { ...attemptKey, dueInMs });
}

function leavingHandover(view: PrimaryView, rules: Rules, timers: Timers): Proposal[] {
  const { primary, members } = view;
  const voters = votersOf(members).length;
  const others = except(members, primary);
  const othersCanElect = others.filter((member) => !whyNotVoter(member)).length >= majorityOf(voters);
  if (primary.lifecycle === "terminating" && voters >= 3 && !othersCanElect) return [];

  const eligible = successorsIn(view, isEligible);
  // A retired primary cannot remove itself. A pod that is only restarting can do that first, and then comes back.
  const lastResort = primary.lifecycle === "retired" && eligible.length === 0;
  const candidates = lastResort ? successorsIn(view, ({ lifecycle }) => lifecycle !== "retired") : eligible;
  const because = `${primary.name} ${isLeaving(primary) ? "is leaving" : "declares options that a primary cannot have"}`;
  // With a higher priority it would take the role back, and so restart the timer by which it counts as stuck.
  const abstainMs = (primary.pod?.graceMs ?? 0) + rules.unhealthyMs + ABSTAIN_MARGIN_MS;
  const handover = toKnownSuccessor(candidates, view, timers, { reason: "handover", because, abstainMs });
  const spare = candidates.find((member) => !whyNotPromotable(member));
  if (handover.length > 0 || !spare) return handover;

  const justification = { reason: "handover", because: `${spare.name} is to succeed ${primary.name}` } as const;
  if (hasVoteToSpare(members)) return [promotion(view, spare, justification)];
  const leaver = others.find((member) => member.ours && member.voting && !member.entry.arbiter && isLeaving(member));
  return leaver ? [demotion(view, leaver, justification)] : [];
}

/** Services send no clients to a pod that is not Ready. Its timer runs only while most pods are eligible. */
function unreadyHandover(view: PrimaryView, rules: Rules, timers: Timers): Proposal[] {
  const { primary } = view;
  if (primary.lifecycle !== "excluded" || votesToSpare(view) < 0) return [];
  const candidates = successorsIn(view, isEligible);
  // With a higher priority it would take the role back, so it abstains until it has lost its vote. Two others must be able to stand meanwhile.
  const able = candidates.filter((member) => !whyNotElectable(member));
  const outranks = able.every(({ entry }) => entry.priority < primary.entry.priority);
  if (outranks && able.length < 2) return [];
  return handoverAmong(candidates, view, {
    reason: "primary-not-ready",
    because: `${primary.name} has not been Ready for ${rules.unhealthyMs / 1000} s`,
    abstainMs: outranks ? rules.deadMs + ABSTAIN_MARGIN_MS : BRIEF_ABSTAIN_MS,
    dueInMs: remaining(timers, "out-of-service", primary.name, rules.unhealthyMs),
  });
}

export function planHandover(
  view: PrimaryView,
  rules: Rules,
  timers: Timers,
): { handovers: Proposal[]; blocked?: Wait } {
  if (!mustHandOver(view)) return { handovers: [...earlyHandovers(view), ...unreadyHandover(view, rules, timers)] };
  const message = `${view.primary.name} stays primary until an eligible, caught-up member and a healthy majority can take over.`;
  return { handovers: leavingHandover(view, rules, timers), blocked: { reason: "no-successor", message } };
}
