// A primary that is leaving passes on its role while it can still vote.
import { canBePrimary } from "../discovery/options.js";
import { demotion, promotion } from "./changes.js";
import { priorityOf } from "./members.js";
import type { Seat } from "./roster.js";
import { isLeaving, type Situation } from "./situation.js";
import { except, hasVoteToSpare, majorityOf, votersOf } from "./tolerance.js";
import type { Proposal } from "./types.js";
import { mayGainVote } from "./votes.js";

const ABSTAIN_MARGIN_MS = 30_000;

/** Peers show a mongod that is shutting down as a healthy SECONDARY, but it no longer votes. */
export const canVote = (seat: Seat): boolean => seat.voting && seat.healthy && seat.mongod?.kind !== "stopping";

export function couldSucceed({ pod, eligible, member }: Seat): boolean {
  return pod !== undefined && eligible && canBePrimary(pod.options) && priorityOf(member) > 0;
}

export function mustHandOver({ primary }: Situation): boolean {
  return isLeaving(primary) || (primary.pod !== undefined && !canBePrimary(primary.pod.options));
}

export function handovers(situation: Situation): Proposal[] {
  if (!mustHandOver(situation)) return [];
  const { primary, seats } = situation;
  const voters = votersOf(seats);
  const others = except(seats, primary);
  const restart = primary.pod?.exclusion === "terminating";
  if (restart && voters.length >= 3 && others.filter(canVote).length < majorityOf(voters.length)) return [];

  // Highest priority, then configuration order: the server's own choice on a step-down.
  const candidates = others.filter(couldSucceed).sort((a, b) => priorityOf(b.member) - priorityOf(a.member));
  const successor = candidates.find((seat) => canVote(seat) && seat.caughtUp && seat.member.priority > 0);
  if (successor) {
    const freeze = others
      .filter((seat) => seat.pod && !couldSucceed(seat) && seat.healthy && seat.member.priority > 0)
      .map(({ name }) => name);
    const why = isLeaving(primary) ? "is leaving" : "declares options that a primary cannot have";
    const message = `Hand the primary role to ${successor.name}: ${primary.name} ${why}.`;
    // With a higher priority it would take the role back, and so restart the timer by which it counts as stuck.
    const abstainMs = (primary.pod?.graceMs ?? 0) + situation.rules.unhealthyMs + ABSTAIN_MARGIN_MS;
    const step = { kind: "handover", successor: successor.name, freeze, abstainMs } as const;
    return [{ step, reason: "handover", message, subjects: [primary.name], dueInMs: 0 }];
  }

  const spare = candidates.find(mayGainVote);
  if (!spare) return [];
  const grounds = { reason: "handover", because: `${spare.name} is to succeed ${primary.name}` } as const;
  if (hasVoteToSpare(seats)) return [promotion(situation, spare, grounds)];
  const leaver = others.find((seat) => seat.ours && seat.voting && !seat.member.arbiter && isLeaving(seat));
  return leaver ? [demotion(situation, leaver, grounds)] : [];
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
