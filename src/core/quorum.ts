import { MAX_VOTERS } from "./configuration.js";
import type { MemberView } from "./view.js";

// Counting votes.

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;

export const votersOf = (members: readonly MemberView[]): MemberView[] => members.filter(({ voting }) => voting);

/** The limit takes in the votes that the server does not count yet. */
export const hasVoteToSpare = (members: readonly MemberView[]): boolean =>
  members.filter(({ entry }) => entry.votes > 0).length < MAX_VOTERS;

/** How many more failures leave both an election and a majority write possible. Negative when one already is not. */
export function toleranceOf(voters: readonly MemberView[]): number {
  const majority = majorityOf(voters.length);
  const withData = voters.filter(({ entry }) => !entry.arbiter);
  const healthy = (members: readonly MemberView[]): number => members.filter((member) => member.healthy).length;
  return Math.min(healthy(voters) - majority, healthy(withData) - Math.min(majority, withData.length));
}

export function hasHealthyMajority(voters: readonly Pick<MemberView, "healthy">[]): boolean {
  return voters.filter(({ healthy }) => healthy).length >= majorityOf(voters.length);
}

export const except = (members: readonly MemberView[], member: MemberView): MemberView[] =>
  members.filter((other) => other !== member);
