// Counts votes: the size of a majority, and how many more failures the set can survive.
import { MAX_VOTERS } from "./configuration.js";
import type { MemberView } from "./view.js";

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;

export const votersOf = (members: readonly MemberView[]): MemberView[] => members.filter(({ voting }) => voting);

/** Whether the set has fewer than MongoDB's limit of seven voters. The limit includes votes that are still `newlyAdded`. */
export const hasVoteToSpare = (members: readonly MemberView[]): boolean =>
  members.filter(({ entry }) => entry.votes > 0).length < MAX_VOTERS;

/**
 * The set's tolerance: how many more voters can fail while both an election and a majority write stay possible. Negative when
 * an election or a majority write is already impossible.
 */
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
