// The membership diff. It compares the set's members with the pods: each rule in rules/ proposes steps, each step is due only
// once its condition has lasted (hysteresis.ts), and the steps that are safe are offered, most urgent first.
import { hasHealthyMajority } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import type { Proposal } from "../executor/step.js";
import { isReconfiguration } from "../executor/table.js";
import { updateConditions, type Context } from "./conditions.js";
import { isEligible } from "./eligibility.js";
import { planHandover } from "./handover.js";
import { planRedirect } from "./redirect.js";
import type { Decision, PlanningContext } from "./hysteresis.js";
import { announcements, renames } from "./rules/address.js";
import { additions } from "./rules/join.js";
import { evictions, retirements } from "./rules/leave.js";
import { optionUpdates } from "./rules/options.js";
import {
  isArbiterUnheard,
  leavesOneCopy,
  stalledWriteDemotions,
  waitForSecondCopy,
  whyStillStalled,
} from "./rules/stall.js";
import {
  emptiedVoterDemotions,
  evenVoterDemotion,
  leavingVoterDemotion,
  votesToMakeWay,
  staleVoterDemotion,
  toleranceMoves,
} from "./rules/votes.js";

const UNCOMMITTED: Wait = {
  reason: "uncommitted",
  message: "Waiting for a majority to commit the current configuration.",
};

/** Most urgent first: what protects data, then what races a grace period, then what can wait. */
const proposalsOf = (context: Context, handovers: readonly Proposal[]): Proposal[] => [
  ...emptiedVoterDemotions(context),
  ...planRedirect(context.view),
  ...retirements(context),
  ...leavingVoterDemotion(context),
  ...renames(context),
  ...handovers,
  ...announcements(context),
  ...votesToMakeWay(context),
  ...stalledWriteDemotions(context),
  ...staleVoterDemotion(context),
  ...evictions(context),
  ...toleranceMoves(context),
  ...additions(context),
  ...optionUpdates(context),
  ...evenVoterDemotion(context),
];

function keepsMajority({ step: { change } }: Proposal, view: PrimaryView): boolean {
  if (!isReconfiguration(change)) return true;
  const voters = change.members.flatMap(({ id, host, votes }) => {
    const member = view.members.find(({ entry }) => entry.id === id);
    if (votes === 0 || member?.status.uncounted) return [];
    // A member that is new, or at a new address, has just answered there.
    return [{ healthy: member?.entry.host !== host || (member.healthy && !isArbiterUnheard(member)) }];
  });
  return hasHealthyMajority(voters);
}

function describeRest({ members, outsiders }: PrimaryView): Wait {
  const lagging = ({ voting, caughtUp, entry }: MemberView): boolean => !voting && !caughtUp && entry.delay === 0;
  const unsettled = members.filter(
    (member) => !member.healthy || (member.ours && (!isEligible(member) || member.outdated)) || lagging(member),
  );
  const names = [...unsettled, ...outsiders].map(({ name }) => name);
  return names.length === 0
    ? { reason: "steady", message: "The members match the pods." }
    : { reason: "settling", message: `No change is due. Watching ${names.join(", ")}.` };
}

export function diffMembership(view: PrimaryView, time: PlanningContext): Decision {
  const context = updateConditions(view, time);
  const { memory } = context;
  const succession = planHandover(view, time.rules, memory.timers);
  // A primary that stores nothing cannot store a configuration either, and the attempt would hold up the loop.
  const all = proposalsOf(context, succession.handovers).filter(
    ({ step }) => !view.primary.stalled || !isReconfiguration(step.change),
  );
  const proposals = all.filter((proposal) => !leavesOneCopy(proposal, context));
  const safe = proposals.filter((proposal) => keepsMajority(proposal, view));
  // The steps behind one that waits for the commit wait too. A retired primary's successor must hold its removals.
  const waitsForCommit = ({ step: { change }, dueInMs }: Proposal): boolean =>
    dueInMs === 0 &&
    (isReconfiguration(change) || (change.kind === "handover" && view.primary.lifecycle === "retired"));
  const held = view.source.committed ? -1 : safe.findIndex(waitsForCommit);
  if (held >= 0)
    return {
      offer: { proposals: safe.slice(0, held), wait: whyStillStalled(view) ?? UNCOMMITTED, pressing: true },
      memory,
    };

  const unsafe = proposals.find((proposal) => proposal.dueInMs === 0 && !safe.includes(proposal));
  const message = `${unsafe?.message} That waits, since the remaining voters would lack a healthy majority.`;
  const oneCopy = all.find((proposal) => !proposals.includes(proposal) && proposal.dueInMs === 0);
  const wait: Wait = unsafe
    ? { reason: "no-safe-step", message }
    : (succession.blocked ?? (oneCopy && waitForSecondCopy(oneCopy)) ?? describeRest(view));
  return { offer: { proposals: safe, wait }, memory };
}
