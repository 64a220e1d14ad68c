// Votes follow health: one moves only to raise tolerance, or by one of the exceptions below.
import { compareNames } from "../discovery/names.js";
import { isOutdated } from "./addresses.js";
import { demotion, promotion, type Grounds } from "./changes.js";
import { remaining, returnDelay } from "./hysteresis.js";
import { isHandSet, isWithheld, MAX_VOTERS, priorityOf, ZONE_TAG } from "./members.js";
import type { Seat } from "./roster.js";
import { isLeaving, retiredIn, type Situation } from "./situation.js";
import { except, hasHealthyMajority, hasVoteToSpare, toleranceOf, votersOf } from "./tolerance.js";
import type { Proposal } from "./types.js";

/** Members that join together catch up within about a heartbeat of each other. */
const ZONE_WAIT_MS = 5000;

interface Move {
  readonly seat: Seat;
  readonly dueInMs: number;
}

/** How many healthy voters share the seat's zone. */
function crowding(seat: Seat, seats: readonly Seat[]): number {
  const zoneOf = ({ pod, member }: Seat): string | undefined => pod?.zone ?? member.tags[ZONE_TAG];
  const zone = zoneOf(seat);
  return zone === undefined
    ? 0
    : seats.filter((other) => other.voting && other.healthy && zoneOf(other) === zone).length;
}

const isMovable = (seat: Seat): boolean =>
  seat.ours && seat.member.votes > 0 && !seat.member.arbiter && !seat.status.self;

const isSpare = (seat: Seat): boolean =>
  seat.ours && seat.eligible && isWithheld(seat.member) && seat.pod?.options.voting !== false;

/** A delayed member looks caught up while the set is idle, and would hold up majority writes once it is not. */
export function mayGainVote(seat: Seat): boolean {
  const { pod, member, mongod } = seat;
  if (!pod || !isSpare(seat) || !seat.caughtUp || member.delay > 0 || isOutdated(member.host, pod)) return false;
  return mongod?.kind !== "stopping" && !seat.empty;
}

/** Members that could gain a vote, best first. */
function spares({ seats, memory, rules }: Situation): Move[] {
  const zoneWait = (seat: Seat): number =>
    seats.some((other) => isSpare(other) && !other.caughtUp && crowding(other, seats) < crowding(seat, seats))
      ? remaining(memory, `well ${seat.name}`, ZONE_WAIT_MS)
      : 0;
  return seats
    .filter(mayGainVote)
    .map((seat) => ({ seat, dueInMs: Math.max(returnDelay(memory, rules, seat.name, true), zoneWait(seat)) }))
    .sort(
      (a, b) =>
        a.dueInMs - b.dueInMs ||
        priorityOf(b.seat.member) - priorityOf(a.seat.member) ||
        crowding(a.seat, seats) - crowding(b.seat, seats) ||
        compareNames(a.seat.name, b.seat.name),
    );
}

/** Voters whose vote could be taken for ill health, soonest first. */
function invalids({ seats, memory, rules }: Situation): Move[] {
  return seats
    .filter((seat) => isMovable(seat) && seat.voting && !seat.healthy)
    .map((seat) => ({ seat, dueInMs: remaining(memory, `unhealthy ${seat.name}`, rules.unhealthyMs) }))
    .sort((a, b) => a.dueInMs - b.dueInMs);
}

function toggle(voters: readonly Seat[], { seat }: Move): Seat[] {
  return seat.voting ? except(voters, seat) : [...voters, seat];
}

function carryOut(situation: Situation, { seat }: Move, grounds: Grounds): Proposal {
  return seat.voting ? demotion(situation, seat, { ...grounds, illHealth: true }) : promotion(situation, seat, grounds);
}

/** The first change of each single change or pair that raises tolerance without lowering it on the way. */
export function toleranceMoves(situation: Situation): Proposal[] {
  const voters = votersOf(situation.seats);
  const [spare, secondSpare] = spares(situation);
  const [invalid, secondInvalid] = invalids(situation);
  if (!spare && !invalid) return [];
  if (spare && voters.filter(({ member }) => !member.arbiter).length === 1 && hasVoteToSpare(situation.seats)) {
    return [
      carryOut(situation, spare, {
        reason: "second-voter",
        because: "two members with data have two votes",
        dueInMs: spare.dueInMs,
      }),
    ];
  }
  const tolerance = toleranceOf(voters);
  const uncounted = situation.seats.filter(({ status }) => status.uncounted).length;
  const allowed = (next: readonly Seat[]): boolean => next.length >= 2 && next.length + uncounted <= MAX_VOTERS;
  const courses = [
    [spare],
    [invalid],
    [spare, secondSpare],
    [spare, invalid],
    [invalid, spare],
    [invalid, secondInvalid],
  ];
  return courses.flatMap((course): Proposal[] => {
    const [first, second] = course;
    if (!first || course.includes(undefined)) return [];
    const halfway = toggle(voters, first);
    const end = second ? toggle(halfway, second) : halfway;
    if (!allowed(halfway) || !allowed(end) || toleranceOf(halfway) < tolerance || toleranceOf(end) <= tolerance)
      return [];
    const because = `the set will survive ${Math.max(0, toleranceOf(end))} more failure(s)`;
    return [
      carryOut(situation, first, {
        reason: "raises-tolerance",
        because,
        dueInMs: Math.max(first.dueInMs, second?.dueInMs ?? 0),
      }),
    ];
  });
}

/** A voter with a wiped disk has forgotten the writes that it acknowledged, and could elect a peer that lacks them. */
export function emptyVoters(situation: Situation): Proposal[] {
  return situation.seats
    .filter((seat) => isMovable(seat) && seat.empty)
    .map((seat) =>
      demotion(situation, seat, { reason: "empty-disk", because: "its disk is empty until it has synced" }),
    );
}

/** Once one of two voters has exited, the other steps down and can change nothing. */
export function leavingVoter(situation: Situation): Proposal[] {
  const voters = votersOf(situation.seats);
  // A retired primary needs the other voter as its successor.
  if (situation.primary.pod?.exclusion === "retired") return [];
  const leaver = voters.length === 2 ? voters.find((seat) => isMovable(seat) && seat.pod?.terminating) : undefined;
  return leaver
    ? [demotion(situation, leaver, { reason: "leaving-voter", because: "it is one of two voters, and terminating" })]
    : [];
}

/** When a retired voter holds the majority together, the votes are rearranged so that it can go. */
export function makingWay(situation: Situation): Proposal[] {
  const voters = votersOf(situation.seats);
  const needed = (seat: Seat): boolean =>
    isMovable(seat) && retiredIn(seat, situation) === 0 && !hasHealthyMajority(except(voters, seat));
  if (isLeaving(situation.primary) || !voters.some(needed)) return [];
  const moves = [...(hasVoteToSpare(situation.seats) ? spares(situation) : []), ...invalids(situation)];
  const because = "a retired voter cannot leave otherwise";
  return moves.map((move) => carryOut(situation, move, { reason: "making-way", because, dueInMs: move.dueInMs }));
}

export function evenVoters(situation: Situation): Proposal[] {
  const { seats, memory, rules, config } = situation;
  const voters = votersOf(seats);
  if (voters.length < 4 || voters.length % 2 === 1 || voters.some(({ member }) => member.arbiter)) return [];
  const dueInMs = remaining(memory, `calm ${config.version}`, rules.stableMs);
  // A spare that is still serving its wait will make the number odd again.
  if (dueInMs === Infinity || seats.some(mayGainVote)) return [];
  const handSet = (seat: Seat): number => Number(isHandSet(seat.member, seat.pod));
  const [surplus] = voters
    .filter(isMovable)
    .sort(
      (a, b) =>
        handSet(a) - handSet(b) ||
        a.member.priority - b.member.priority ||
        crowding(b, seats) - crowding(a, seats) ||
        compareNames(b.name, a.name),
    );
  const because = `${voters.length - 1} voters survive as many failures as ${voters.length}`;
  return surplus ? [demotion(situation, surplus, { reason: "even-voters", because, dueInMs })] : [];
}
