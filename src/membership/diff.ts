// Compares the set's members with the pods. Each rule in rules/ proposes changes, such as removing a member. A change is due only once
// its cause has lasted long enough (hysteresis.ts). The changes that are safe are returned, most urgent first.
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
  whyWritesStayStalled,
} from "./rules/stall.js";
import {
  emptiedVoterDemotions,
  evenVoterDemotion,
  leavingVoterDemotion,
  votesToReleaseRetiredVoter,
  staleVoterDemotion,
  toleranceMoves,
} from "./rules/votes.js";

const UNCOMMITTED: Wait = {
  reason: "uncommitted",
  message: "Waiting for a majority to commit the current configuration.",
};

/**
 * The proposals of every rule, most urgent first: steps that protect data, then steps that must finish within a pod's grace
 * period, then steps that can wait.
 */
const proposalsOf = (context: Context, handovers: readonly Proposal[]): Proposal[] => [
  ...emptiedVoterDemotions(context),
  ...planRedirect(context.view),
  ...retirements(context),
  ...leavingVoterDemotion(context),
  ...renames(context),
  ...handovers,
  ...announcements(context),
  ...votesToReleaseRetiredVoter(context),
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
    // When checking that a healthy majority remains, a member that is being added or given a new address counts as healthy: its mongod
    // has just answered there.
    return [{ healthy: member?.entry.host !== host || (member.healthy && !isArbiterUnheard(member)) }];
  });
  return hasHealthyMajority(voters);
}

function describeSteadyOrSettling({ members, outsiders }: PrimaryView): Wait {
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
  const succession = planHandover(view, time.policy, memory.timers);
  // A primary whose disk has stalled cannot store a new configuration, and `replSetReconfig` would block the sidecar's main loop.
  const proposed = proposalsOf(context, succession.handovers).filter(
    ({ step }) => !view.primary.stalled || !isReconfiguration(step.change),
  );
  const proposals = proposed.filter((proposal) => !leavesOneCopy(proposal, context));
  const safe = proposals.filter((proposal) => keepsMajority(proposal, view));
  // Until a majority has committed the current configuration, a due reconfiguration waits, and so does every less urgent step. A
  // scaled-away primary's step-down waits too, because its successor must have the configuration in which it removed members.
  const waitsForCommit = ({ step: { change }, dueInMs }: Proposal): boolean =>
    dueInMs === 0 &&
    (isReconfiguration(change) || (change.kind === "handover" && view.primary.lifecycle === "retired"));
  const firstWaitingForCommit = view.source.committed ? -1 : safe.findIndex(waitsForCommit);
  if (firstWaitingForCommit >= 0)
    return {
      offer: {
        proposals: safe.slice(0, firstWaitingForCommit),
        wait: whyWritesStayStalled(view) ?? UNCOMMITTED,
        alwaysReportWait: true,
      },
      memory,
    };

  const unsafe = proposals.find((proposal) => proposal.dueInMs === 0 && !safe.includes(proposal));
  const message = `${unsafe?.message} This step waits, since the remaining voters would lack a healthy majority.`;
  const oneCopy = proposed.find((proposal) => !proposals.includes(proposal) && proposal.dueInMs === 0);
  const wait: Wait = unsafe
    ? { reason: "no-safe-step", message }
    : (succession.blocked ?? (oneCopy && waitForSecondCopy(oneCopy)) ?? describeSteadyOrSettling(view));
  return { offer: { proposals: safe, wait }, memory };
}
