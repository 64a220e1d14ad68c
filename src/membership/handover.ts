// A primary that is leaving passes on its role while it can still vote.
import { compareNames } from "../discovery/names.js";
import { canBePrimary } from "../discovery/options.js";
import { demotion, promotion } from "./changes.js";
import { priorityOf } from "./members.js";
import { comparePositions } from "./mongods.js";
import type { Seat } from "./roster.js";
import { isLeaving, type Situation } from "./situation.js";
import { except, hasVoteToSpare, majorityOf, votersOf } from "./tolerance.js";
import type { Position, Proposal } from "./types.js";
import { mayGainVote } from "./votes.js";

const ABSTAIN_MARGIN_MS = 30_000;
const BRIEF_ABSTAIN_MS = 10_000;

/** Peers show a healthy SECONDARY while a mongod shuts down and for a heartbeat after, but it no longer votes. */
export function canVote({ voting, healthy, ours, pod, mongod }: Seat): boolean {
  const exited = pod ? pod.terminating && mongod?.kind === "silent" : ours;
  return voting && healthy && mongod?.kind !== "stopping" && !exited;
}

const mayLead = ({ pod, member }: Seat): boolean =>
  pod !== undefined && canBePrimary(pod.options) && priorityOf(member) > 0;

export const couldSucceed = (seat: Seat): boolean => seat.eligible && mayLead(seat);

export function mustHandOver({ primary }: Situation): boolean {
  return isLeaving(primary) || (primary.pod !== undefined && !canBePrimary(primary.pod.options));
}

/** Hands over to the first of the candidates that can win now, and freezes whoever else could. */
function handoverAmong(
  candidates: readonly Seat[],
  { primary, seats }: Situation,
  because: string,
  abstainMs: number,
): Proposal | undefined {
  const successor = candidates.find((seat) => canVote(seat) && seat.caughtUp && seat.member.priority > 0);
  if (!successor) return undefined;
  const freeze = except(seats, primary)
    .filter((seat) => seat.pod && !candidates.includes(seat) && seat.healthy && seat.member.priority > 0)
    .map(({ name }) => name);
  const step = { kind: "handover", successor: successor.name, freeze, abstainMs } as const;
  const message = `Hand the primary role to ${successor.name}: ${because}.`;
  return { step, reason: "handover", message, subjects: [primary.name], dueInMs: 0 };
}

/** Highest priority, then configuration order: the server's own choice on a step-down. */
function heirsOf({ primary, seats }: Situation): Seat[] {
  return except(seats, primary)
    .filter(couldSucceed)
    .sort((a, b) => priorityOf(b.member) - priorityOf(a.member));
}

export function handovers(situation: Situation): Proposal[] {
  if (!mustHandOver(situation)) return [];
  const { primary, seats } = situation;
  const voters = votersOf(seats);
  const others = except(seats, primary);
  const restart = primary.pod?.exclusion === "terminating";
  if (restart && voters.length >= 3 && others.filter(canVote).length < majorityOf(voters.length)) return [];

  const eligible = heirsOf(situation);
  // A retired primary cannot remove itself. A pod that is only restarting can do that first, and then comes back.
  const lastResort = primary.pod?.exclusion === "retired" && eligible.length === 0;
  const candidates = lastResort
    ? others.filter((seat) => seat.pod?.exclusion !== "retired" && mayLead(seat))
    : eligible;
  const why = isLeaving(primary) ? "is leaving" : "declares options that a primary cannot have";
  // With a higher priority it would take the role back, and so restart the timer by which it counts as stuck.
  const abstainMs = (primary.pod?.graceMs ?? 0) + situation.rules.unhealthyMs + ABSTAIN_MARGIN_MS;
  const handover = handoverAmong(candidates, situation, `${primary.name} ${why}`, abstainMs);
  if (handover) return [handover];

  const spare = candidates.find(mayGainVote);
  if (!spare) return [];
  const grounds = { reason: "handover", because: `${spare.name} is to succeed ${primary.name}` } as const;
  if (hasVoteToSpare(seats)) return [promotion(situation, spare, grounds)];
  const leaver = others.find((seat) => seat.ours && seat.voting && !seat.member.arbiter && isLeaving(seat));
  return leaver ? [demotion(situation, leaver, grounds)] : [];
}

/**
 * Without the StatefulSet, a terminating last pod may be the start of a scale-down that takes the primary next.
 * If no election could then be won, the role moves to a lower ordinal while the primary's vote can still elect it.
 */
export function earlyHandovers(situation: Situation): Proposal[] {
  const { primary, seats, cluster } = situation;
  const family = primary.pod?.statefulSet;
  if (family === undefined || isLeaving(primary) || cluster.statefulSets.some(({ name }) => name === family)) return [];
  const siblings = except(seats, primary).filter(({ pod }) => pod?.statefulSet === family);
  const higher = siblings.filter(({ name }) => compareNames(name, primary.name) > 0);
  if (higher.length === 0 || !higher.every(isLeaving)) return [];
  const staying = seats.filter((seat) => canVote(seat) && !isLeaving(seat));
  if (staying.length !== majorityOf(votersOf(seats).length)) return [];

  // From a member of lower priority, the server would give the role straight back.
  const heirs = heirsOf(situation).filter(
    (seat) => siblings.includes(seat) && seat.member.priority >= primary.member.priority,
  );
  const because = `a scale-down would take ${primary.name} next, and leave too few voters to elect`;
  const handover = handoverAmong(heirs, situation, because, BRIEF_ABSTAIN_MS);
  return handover ? [handover] : [];
}

export interface Progress {
  readonly term: number;
  readonly position?: Position;
}

/** Nobody has newer data than the very next primary, once that has the last write of the one that stepped down. */
export function holdsEveryWrite(heir: Progress, former: Progress): boolean {
  if (heir.term !== former.term + 1 || !heir.position || !former.position) return false;
  return comparePositions(heir.position, former.position) >= 0;
}

/** Majority writes stall for up to 2 s when a voter loses the member that it syncs from. */
export function redirects({ seats, primary, memory }: Situation): Proposal[] {
  const secondaries = except(seats, primary).filter((seat) => seat.pod && seat.status.state === "secondary");
  const leaving = secondaries.filter(isLeaving);
  const leavers = leaving.map(({ member }) => member.host);
  const followers = secondaries
    .filter((seat) => canVote(seat) && leaving.some((other) => other !== seat))
    .map(({ name }) => name);
  const occasion = leaving.map(({ pod }) => pod?.uid).join();
  if (followers.length === 0 || memory.redirectedFor === occasion) return [];
  const subjects = leaving.map(({ name }) => name);
  const message = `Have members that sync from ${subjects.join(", ")} sync from the primary.`;
  return [
    {
      step: { kind: "redirect", followers, leavers, occasion },
      reason: "sync-source-leaving",
      message,
      subjects,
      dueInMs: 0,
    },
  ];
}
