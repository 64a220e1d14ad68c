// The rules that give members votes and take votes away. As a rule, a vote changes only if the set then survives more failures (its
// "tolerance" rises). The functions after `toleranceMoves` in this file are the exceptions, such as taking the vote of a member whose
// volume was wiped.
import { isHandSet, MAX_VOTERS, priorityOf, ZONE_TAG } from "../../core/configuration.js";
import { compareNames } from "../../core/names.js";
import { except, hasHealthyMajority, hasVoteToSpare, toleranceOf, votersOf } from "../../core/quorum.js";
import type { Reason } from "../../core/reasons.js";
import { remaining } from "../../core/timers.js";
import type { MemberView } from "../../core/view.js";
import type { Proposal } from "../../executor/step.js";
import type { Context } from "../conditions.js";
import { isLeaving, isSpare, isTooStale, whyNotPromotable } from "../eligibility.js";
import { voteDelay } from "../hysteresis.js";
import { demotion, promotion } from "../proposals.js";
import { retiredInMs } from "./leave.js";

/**
 * How long a caught-up member waits for its vote while a non-voting member in a zone with fewer voters is still catching up. Members
 * that join together catch up within about one heartbeat of each other.
 */
const ZONE_WAIT_MS = 5000;

interface VoteChange {
  readonly member: MemberView;
  readonly dueInMs: number;
}

/** How many healthy voters are in the member's zone. Zero if the zone is unknown. */
function healthyVotersInZone(member: MemberView, members: readonly MemberView[]): number {
  const zoneOf = ({ pod, entry }: MemberView): string | undefined => pod?.zone ?? entry.tags[ZONE_TAG];
  const zone = zoneOf(member);
  return zone === undefined
    ? 0
    : members.filter((other) => other.voting && other.healthy && zoneOf(other) === zone).length;
}

const mayLoseVote = (member: MemberView): boolean =>
  member.ours && member.entry.votes > 0 && !member.entry.arbiter && !member.status.self;

/** The members that could gain a vote, ordered by how soon the vote is due, then highest priority, then fewest voters in their zone. */
function promotableSpares({ view: { members }, memory, policy }: Context): VoteChange[] {
  const zoneWait = (member: MemberView): number =>
    members.some(
      (other) =>
        isSpare(other) && !other.caughtUp && healthyVotersInZone(other, members) < healthyVotersInZone(member, members),
    )
      ? remaining(memory.timers, "healthy", member.name, ZONE_WAIT_MS)
      : 0;
  return members
    .filter((member) => !whyNotPromotable(member))
    .map((member) => ({ member, dueInMs: Math.max(voteDelay(memory, policy, member.name), zoneWait(member)) }))
    .sort(
      (a, b) =>
        a.dueInMs - b.dueInMs ||
        priorityOf(b.member.entry) - priorityOf(a.member.entry) ||
        healthyVotersInZone(a.member, members) - healthyVotersInZone(b.member, members) ||
        compareNames(a.member.name, b.member.name),
    );
}

/** The unhealthy voters that could lose their vote, ordered by how soon they are due to lose it. */
function unhealthyVoters({ view: { members }, memory, policy }: Context): VoteChange[] {
  return members
    .filter((member) => mayLoseVote(member) && member.voting && !member.healthy)
    .map((member) => ({ member, dueInMs: remaining(memory.timers, "unhealthy", member.name, policy.unhealthyMs) }))
    .sort((a, b) => a.dueInMs - b.dueInMs);
}

function votersAfter(voters: readonly MemberView[], { member }: VoteChange): MemberView[] {
  return member.voting ? except(voters, member) : [...voters, member];
}

function proposeVoteChange(
  { view }: Context,
  { member, dueInMs }: VoteChange,
  reason: Reason,
  because: string,
): Proposal {
  const justification = { reason, because, dueInMs };
  return member.voting
    ? demotion(view, member, { ...justification, illHealth: true })
    : promotion(view, member, justification);
}

/**
 * Tries every single vote change, and every pair. Keeps those that raise the number of failures that the set survives, without lowering
 * it in between, and proposes the first change of each.
 */
export function toleranceMoves(context: Context): Proposal[] {
  const voters = votersOf(context.view.members);
  const [spare, secondSpare] = promotableSpares(context);
  const [unhealthy, secondUnhealthy] = unhealthyVoters(context);
  if (!spare && !unhealthy) return [];
  if (spare && voters.filter(({ entry }) => !entry.arbiter).length === 1 && hasVoteToSpare(context.view.members)) {
    return [
      proposeVoteChange(context, spare, "second-voter", "a set with two members that hold data needs both to vote"),
    ];
  }
  const tolerance = toleranceOf(voters);
  const uncounted = context.view.members.filter(({ status }) => status.uncounted).length;
  const allowed = (next: readonly MemberView[]): boolean => next.length >= 2 && next.length + uncounted <= MAX_VOTERS;
  const pairs = [
    [spare, secondSpare],
    [spare, unhealthy],
    [unhealthy, spare],
    [unhealthy, secondUnhealthy],
  ];
  return [[spare], [unhealthy], ...pairs].flatMap((sequence): Proposal[] => {
    const [first, second] = sequence;
    if (!first || sequence.includes(undefined)) return [];
    const halfway = votersAfter(voters, first);
    const end = second ? votersAfter(halfway, second) : halfway;
    if (!allowed(halfway) || !allowed(end) || toleranceOf(halfway) < tolerance || toleranceOf(end) <= tolerance)
      return [];
    const because = `the set will survive ${Math.max(0, toleranceOf(end))} more failure(s)`;
    const dueInMs = Math.max(first.dueInMs, second?.dueInMs ?? 0);
    return [proposeVoteChange(context, { ...first, dueInMs }, "raises-tolerance", because)];
  });
}

/**
 * Takes the vote of a member whose volume was wiped. It has forgotten the writes that it acknowledged, and could help elect a
 * member that lacks them.
 */
export function emptiedVoterDemotions({ view }: Context): Proposal[] {
  return view.members
    .filter((member) => mayLoseVote(member) && member.data === "empty")
    .map((member) =>
      demotion(view, member, { reason: "empty-disk", because: "its disk is empty until it has synced" }),
    );
}

/**
 * Takes the vote of a terminating secondary that is one of only two voters. Once that secondary had exited, the primary would
 * step down, and could not be reconfigured.
 */
export function leavingVoterDemotion({ view }: Context): Proposal[] {
  const voters = votersOf(view.members);
  // A scaled-away primary needs the only other voter as its successor, so that voter keeps its vote.
  if (voters.length !== 2 || view.primary.lifecycle === "retired") return [];
  const justification = { reason: "leaving-voter", because: "it is one of two voters, and terminating" } as const;
  return voters
    .filter((voter) => mayLoseVote(voter) && voter.pod?.terminating)
    .map((voter) => demotion(view, voter, justification));
}

/**
 * If the set would have no healthy majority without a scaled-away voter, gives votes to healthy members, or takes them from unhealthy
 * ones, until that voter can be removed.
 */
export function votesToReleaseRetiredVoter(context: Context): Proposal[] {
  const voters = votersOf(context.view.members);
  const isRetiredButNeeded = (member: MemberView): boolean =>
    mayLoseVote(member) && retiredInMs(member, context) === 0 && !hasHealthyMajority(except(voters, member));
  if (isLeaving(context.view.primary) || !voters.some(isRetiredButNeeded)) return [];
  const moves = [
    ...(hasVoteToSpare(context.view.members) ? promotableSpares(context) : []),
    ...unhealthyVoters(context),
  ];
  const because = "a voter that is scaled away cannot be removed otherwise";
  return moves.map((move) => proposeVoteChange(context, move, "making-way", because));
}

export function evenVoterDemotion(context: Context): Proposal[] {
  const { memory, policy, view } = context;
  const { members, config } = view;
  const voters = votersOf(members);
  if (voters.length < 4 || voters.length % 2 === 1 || voters.some(({ entry }) => entry.arbiter)) return [];
  const dueInMs = remaining(memory.timers, "all-healthy", config.version, policy.stableMs);
  // An even number of voters is normally reduced by one. That is not done while a non-voting member is about to get its vote, which
  // will make the number odd again.
  if (dueInMs === Infinity || members.some((member) => !whyNotPromotable(member))) return [];
  const handSet = (member: MemberView): number => Number(isHandSet(member.entry, member.pod));
  const [extra] = voters
    .filter(mayLoseVote)
    .sort(
      (a, b) =>
        handSet(a) - handSet(b) ||
        a.entry.priority - b.entry.priority ||
        healthyVotersInZone(b, members) - healthyVotersInZone(a, members) ||
        compareNames(b.name, a.name),
    );
  const because = `${voters.length - 1} voters survive as many failures as ${voters.length}`;
  return extra ? [demotion(view, extra, { reason: "even-voters", because, dueInMs })] : [];
}

/**
 * Takes the vote of a member that is too stale to catch up, if majority writes wait for it. Such a member votes but
 * acknowledges no write, so as one of two voters it stops every majority write.
 */
export function staleVoterDemotion({ view, memory, policy }: Context): Proposal[] {
  const voters = votersOf(view.members);
  const justification = {
    reason: "writes-stalled",
    because: "it is too stale to catch up, and majority writes wait for it",
    illHealth: true,
  } as const;
  return voters
    .filter(
      (voter) =>
        mayLoseVote(voter) &&
        isTooStale(voter, view) &&
        toleranceOf(voters) < 0 &&
        toleranceOf(except(voters, voter)) >= 0,
    )
    .map((voter) =>
      demotion(view, voter, {
        ...justification,
        dueInMs: remaining(memory.timers, "unhealthy", voter.name, policy.unhealthyMs),
      }),
    );
}
