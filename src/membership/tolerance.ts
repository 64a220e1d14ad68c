import { MAX_VOTERS } from "./members.js";
import type { Seat } from "./roster.js";

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;

export const votersOf = (seats: readonly Seat[]): Seat[] => seats.filter(({ voting }) => voting);

/** The limit takes in the votes that the server does not count yet. */
export const hasVoteToSpare = (seats: readonly Seat[]): boolean =>
  seats.filter(({ member }) => member.votes > 0).length < MAX_VOTERS;

/** How many more failures leave both an election and a majority write possible. Negative when one already is not. */
export function toleranceOf(voters: readonly Seat[]): number {
  const majority = majorityOf(voters.length);
  const bearers = voters.filter(({ member }) => !member.arbiter);
  const healthy = (seats: readonly Seat[]): number => seats.filter((seat) => seat.healthy).length;
  return Math.min(healthy(voters) - majority, healthy(bearers) - Math.min(majority, bearers.length));
}

export function hasHealthyMajority(voters: readonly Pick<Seat, "healthy">[]): boolean {
  return voters.filter(({ healthy }) => healthy).length >= majorityOf(voters.length);
}

export const except = (seats: readonly Seat[], seat: Seat): Seat[] => seats.filter((other) => other !== seat);
