// The single-member changes that rules are made of.
import { PRIORITY_TAG, priorityOf, replace, withhold, withVote } from "./members.js";
import type { Seat } from "./roster.js";
import type { Situation } from "./situation.js";
import { votersOf } from "./tolerance.js";
import type { Proposal, Wait } from "./types.js";

export interface Grounds {
  readonly reason: Wait["reason"];
  /** Completes "Remove mongo-2: …". */
  readonly because: string;
  readonly dueInMs?: number;
  readonly illHealth?: boolean;
  readonly tentative?: boolean;
}

function propose(action: string, seat: Seat, grounds: Grounds): Omit<Proposal, "step"> {
  const { reason, because, dueInMs = 0, illHealth, tentative } = grounds;
  return {
    reason,
    dueInMs,
    tentative: tentative && dueInMs > 0,
    message: `${action} ${seat.name}: ${because}.`,
    subjects: [seat.name],
    // A vote that is already withheld may have gone for ill health, under a primary whose records we lack.
    effect: illHealth ? "strike" : seat.member.votes > 0 ? "excuse" : undefined,
  };
}

export function removal({ config }: Situation, seat: Seat, grounds: Grounds): Proposal {
  const members = config.members.filter((member) => member !== seat.member);
  return { ...propose("Remove", seat, grounds), step: { kind: "remove", members } };
}

export function demotion({ config }: Situation, seat: Seat, grounds: Grounds): Proposal {
  const members = replace(config.members, withhold(seat.member));
  return { ...propose("Take the vote of", seat, grounds), step: { kind: "demote", members } };
}

export function promotion({ config, seats }: Situation, seat: Seat, grounds: Grounds): Proposal {
  const { member } = seat;
  const voters = votersOf(seats);
  // Beside one data-bearing voter and an arbiter, the server wants the vote first and the priority in a later step.
  const voteFirst = voters.length === 2 && voters.some((voter) => voter.member.arbiter);
  const promoted = voteFirst
    ? { ...member, votes: 1, tags: { ...member.tags, [PRIORITY_TAG]: String(priorityOf(member)) } }
    : withVote(member);
  return {
    ...propose("Give a vote to", seat, grounds),
    effect: "admit",
    step: { kind: "promote", members: replace(config.members, promoted) },
  };
}
