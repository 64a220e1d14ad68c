// Votes follow health: one moves only to raise tolerance, or by one of the exceptions below.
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
import { retiredIn } from "./leave.js";

/** Members that join together catch up within about a heartbeat of each other. */
const ZONE_WAIT_MS = 5000;

interface Move {
  readonly member: MemberView;
  readonly dueInMs: number;
}

/** How many healthy voters share the member's zone. */
function crowdingWarnings(member: MemberView, members: readonly MemberView[]): number {
  const zoneOf = ({ pod, entry }: MemberView): string | undefined => pod?.zone ?? entry.tags[ZONE_TAG];
  const zone = zoneOf(member);
  return zone === undefined
    ? 0
    : members.filter((other) => other.voting && other.healthy && zoneOf(other) === zone).length;
}

const isMovable = (member: MemberView): boolean =>
  member.ours && member.entry.votes > 0 && !member.entry.arbiter && !member.status.self;

/** Members that could gain a vote, best first. */
function spares({ view: { members }, memory, rules }: Context): Move[] {
  const zoneWait = (member: MemberView): number =>
    members.some(
      (other) =>
        isSpare(other) && !other.caughtUp && crowdingWarnings(other, members) < crowdingWarnings(member, members),
    )
      ? remaining(memory.timers, "healthy", member.name, ZONE_WAIT_MS)
      : 0;
  return members
    .filter((member) => !whyNotPromotable(member))
    .map((member) => ({ member, dueInMs: Math.max(voteDelay(memory, rules, member.name), zoneWait(member)) }))
    .sort(
      (a, b) =>
        a.dueInMs - b.dueInMs ||
        priorityOf(b.member.entry) - priorityOf(a.member.entry) ||
        crowdingWarnings(a.member, members) - crowdingWarnings(b.member, members) ||
        compareNames(a.member.name, b.member.name),
    );
}

/** Voters whose vote could be taken for ill health, soonest first. */
function unhealthyVoters({ view: { members }, memory, rules }: Context): Move[] {
  return members
    .filter((member) => isMovable(member) && member.voting && !member.healthy)
    .map((member) => ({ member, dueInMs: remaining(memory.timers, "unhealthy", member.name, rules.unhealthyMs) }))
    .sort((a, b) => a.dueInMs - b.dueInMs);
}

function toggle(voters: readonly MemberView[], { member }: Move): MemberView[] {
  return member.voting ? except(voters, member) : [...voters, member];
}

function carryOut({ view }: Context, { member, dueInMs }: Move, reason: Reason, because: string): Proposal {
  const justification = { reason, because, dueInMs };
  return member.voting
    ? demotion(view, member, { ...justification, illHealth: true })
    : promotion(view, member, justification);
}

/** The first change of each single change or pair that raises tolerance without lowering it on the way. */
export function toleranceMoves(context: Context): Proposal[] {
  const voters = votersOf(context.view.members);
  const [spare, secondSpare] = spares(context);
  const [unhealthy, secondUnhealthy] = unhealthyVoters(context);
  if (!spare && !unhealthy) return [];
  if (spare && voters.filter(({ entry }) => !entry.arbiter).length === 1 && hasVoteToSpare(context.view.members)) {
    return [carryOut(context, spare, "second-voter", "two members with data have two votes")];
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
  return [[spare], [unhealthy], ...pairs].flatMap((course): Proposal[] => {
    const [first, second] = course;
    if (!first || course.includes(undefined)) return [];
    const halfway = toggle(voters, first);
    const end = second ? toggle(halfway, second) : halfway;
    if (!allowed(halfway) || !allowed(end) || toleranceOf(halfway) < tolerance || toleranceOf(end) <= tolerance)
      return [];
    const because = `the set will survive ${Math.max(0, toleranceOf(end))} more failure(s)`;
    const dueInMs = Math.max(first.dueInMs, second?.dueInMs ?? 0);
    return [carryOut(context, { ...first, dueInMs }, "raises-tolerance", because)];
  });
}

/** A voter with a wiped disk has forgotten the writes that it acknowledged, and could elect a peer that lacks them. */
export function emptiedVoterDemotions({ view }: Context): Proposal[] {
  return view.members
    .filter((member) => isMovable(member) && member.data === "empty")
    .map((member) =>
      demotion(view, member, { reason: "empty-disk", because: "its disk is empty until it has synced" }),
    );
}

/** Once one of two voters has exited, the other steps down and can change nothing. */
export function leavingVoterDemotion({ view }: Context): Proposal[] {
  const voters = votersOf(view.members);
  // A retired primary needs the other voter as its successor.
  if (voters.length !== 2 || view.primary.lifecycle === "retired") return [];
  const justification = { reason: "leaving-voter", because: "it is one of two voters, and terminating" } as const;
  return voters
    .filter((voter) => isMovable(voter) && voter.pod?.terminating)
    .map((voter) => demotion(view, voter, justification));
}

/** When a retired voter holds the majority together, the votes are rearranged so that it can go. */
export function votesToMakeWay(context: Context): Proposal[] {
  const voters = votersOf(context.view.members);
  const needed = (member: MemberView): boolean =>
    isMovable(member) && retiredIn(member, context) === 0 && !hasHealthyMajority(except(voters, member));
  if (isLeaving(context.view.primary) || !voters.some(needed)) return [];
  const moves = [...(hasVoteToSpare(context.view.members) ? spares(context) : []), ...unhealthyVoters(context)];
  const because = "a retired voter cannot leave otherwise";
  return moves.map((move) => carryOut(context, move, "making-way", because));
}

export function evenVoterDemotion(context: Context): Proposal[] {
  const { memory, rules, view } = context;
  const { members, config } = view;
  const voters = votersOf(members);
  if (voters.length < 4 || voters.length % 2 === 1 || voters.some(({ entry }) => entry.arbiter)) return [];
  const dueInMs = remaining(memory.timers, "calm", config.version, rules.stableMs);
  // A spare that is still serving its wait will make the number odd again.
  if (dueInMs === Infinity || members.some((member) => !whyNotPromotable(member))) return [];
  const handSet = (member: MemberView): number => Number(isHandSet(member.entry, member.pod));
  const [extra] = voters
    .filter(isMovable)
    .sort(
      (a, b) =>
        handSet(a) - handSet(b) ||
        a.entry.priority - b.entry.priority ||
        crowdingWarnings(b, members) - crowdingWarnings(a, members) ||
        compareNames(b.name, a.name),
    );
  const because = `${voters.length - 1} voters survive as many failures as ${voters.length}`;
  return extra ? [demotion(view, extra, { reason: "even-voters", because, dueInMs })] : [];
}

/** A member that is too stale to catch up votes, but acknowledges nothing. As one of two voters it stops every majority write. */
export function staleVoterDemotion({ view, memory, rules }: Context): Proposal[] {
  const voters = votersOf(view.members);
  const justification = {
    reason: "writes-stalled",
    because: "it is too stale to catch up, and majority writes wait for it",
    illHealth: true,
  } as const;
  return voters
    .filter(
      (voter) =>
        isMovable(voter) &&
        isTooStale(voter, view) &&
        toleranceOf(voters) < 0 &&
        toleranceOf(except(voters, voter)) >= 0,
    )
    .map((voter) =>
      demotion(view, voter, {
        ...justification,
        dueInMs: remaining(memory.timers, "unhealthy", voter.name, rules.unhealthyMs),
      }),
    );
}
