// A primary that is leaving passes on its role while it can still vote.
import { priorityOf } from "../model/configuration.js";
import {
  isEligible,
  isLeaving,
  mayBePrimary,
  stayingVoters,
  whyNotElectable,
  whyNotPromotable,
  whyNotVoter,
} from "../model/fitness.js";
import { compareNames } from "../model/names.js";
import { canBePrimary } from "../model/pod.js";
import { demotion, onPrimary, promotion } from "../model/proposals.js";
import { except, hasVoteToSpare, majorityOf, votersOf } from "../model/quorum.js";
import type { Wait } from "../model/reasons.js";
import type { Rules } from "../model/snapshot.js";
import { propose, type Proposal } from "../model/step.js";
import type { MemberView, PrimaryView } from "../model/view.js";

const ABSTAIN_MARGIN_MS = 30_000;
const BRIEF_ABSTAIN_MS = 10_000;

const mustHandOver = ({ primary }: PrimaryView): boolean =>
  isLeaving(primary) || (primary.pod !== undefined && !canBePrimary(primary.pod.options));

/** Highest priority, then configuration order: the server's own choice on a step-down. */
function candidatesIn({ primary, members }: PrimaryView, fits: (member: MemberView) => boolean): MemberView[] {
  return except(members, primary)
    .filter((member) => mayBePrimary(member) && fits(member))
    .sort((a, b) => priorityOf(b.entry) - priorityOf(a.entry));
}

/** Hands over to the first of the candidates that can win now, and freezes whoever else could. */
function handoverAmong(candidates: MemberView[], view: PrimaryView, because: string, abstainMs: number): Proposal[] {
  const successor = candidates.find((member) => !whyNotElectable(member));
  if (!successor) return [];
  const freeze = except(view.members, view.primary)
    .filter((member) => member.pod && !candidates.includes(member) && member.healthy && member.entry.priority > 0)
    .map(({ name }) => name);
  const step = onPrimary(view, { kind: "handover", successor: successor.name, freeze, abstainMs });
  return [propose(step, "handover", `Hand the primary role to ${successor.name}: ${because}.`, [view.primary.name])];
}

function leavingHandover(view: PrimaryView, rules: Rules): Proposal[] {
  const { primary, members } = view;
  const voters = votersOf(members).length;
  const others = except(members, primary);
  const othersCanElect = others.filter((member) => !whyNotVoter(member)).length >= majorityOf(voters);
  if (primary.lifecycle === "terminating" && voters >= 3 && !othersCanElect) return [];

  const eligible = candidatesIn(view, isEligible);
  // A retired primary cannot remove itself. A pod that is only restarting can do that first, and then comes back.
  const lastResort = primary.lifecycle === "retired" && eligible.length === 0;
  const candidates = lastResort ? candidatesIn(view, ({ lifecycle }) => lifecycle !== "retired") : eligible;
  const why = isLeaving(primary) ? "is leaving" : "declares options that a primary cannot have";
  // With a higher priority it would take the role back, and so restart the timer by which it counts as stuck.
  const abstainMs = (primary.pod?.graceMs ?? 0) + rules.unhealthyMs + ABSTAIN_MARGIN_MS;
  const handover = handoverAmong(candidates, view, `${primary.name} ${why}`, abstainMs);
  const spare = candidates.find((member) => !whyNotPromotable(member));
  if (handover.length > 0 || !spare) return handover;

  const grounds = { reason: "handover", because: `${spare.name} is to succeed ${primary.name}` } as const;
  if (hasVoteToSpare(members)) return [promotion(view, spare, grounds)];
  const leaver = others.find((member) => member.ours && member.voting && !member.entry.arbiter && isLeaving(member));
  return leaver ? [demotion(view, leaver, grounds)] : [];
}

/**
 * Without the StatefulSet, a terminating last pod may be the start of a scale-down that takes the primary next.
 * If no election could then be won, the role moves to a lower ordinal while the primary's vote can still elect it.
 */
function earlyHandover(view: PrimaryView): Proposal[] {
  const { primary, members, cluster } = view;
  const family = primary.pod?.statefulSet;
  if (family === undefined || cluster.statefulSetsReadable || !members.some(isLeaving)) return [];
  const siblings = members.filter(({ pod }) => pod?.statefulSet === family);
  const higher = siblings.filter(({ name }) => compareNames(name, primary.name) > 0);
  if (higher.length === 0 || !higher.every(isLeaving)) return [];
  if (stayingVoters(view).length !== majorityOf(votersOf(members).length)) return [];

  // From a member of lower priority, the server would give the role straight back.
  const candidates = candidatesIn(view, isEligible).filter(
    (member) => siblings.includes(member) && member.entry.priority >= primary.entry.priority,
  );
  const because = `a scale-down would take ${primary.name} next, and leave too few voters to elect`;
  return handoverAmong(candidates, view, because, BRIEF_ABSTAIN_MS);
}

export function planHandover(view: PrimaryView, rules: Rules): { handovers: Proposal[]; blocked?: Wait } {
  if (!mustHandOver(view)) return { handovers: earlyHandover(view) };
  const message = `${view.primary.name} stays primary until an eligible, caught-up member and a healthy majority can take over.`;
  return { handovers: leavingHandover(view, rules), blocked: { reason: "no-successor", message } };
}
