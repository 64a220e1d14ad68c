// Which members can win an election that the sidecar calls, without losing any majority write.
import { compareConfigurations } from "../core/configuration.js";
import { comparePositions, dataOf, ownStatus, positionOf, type Position } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving, mayBePrimary } from "../membership/eligibility.js";

/**
 * The data-bearing members that have no data now, or were seen without data before. A member without data votes for any candidate,
 * however far behind. Even after it has synced, perhaps from a member that lags, it may lack writes that it once acknowledged.
 */
export function emptiedVoters(
  { members, snapshot }: ReplicaSetView,
  seenEmptyBefore: readonly string[] = [],
): string[] {
  const isEmpty = ({ name, entry }: MemberView): boolean =>
    !entry.arbiter && (seenEmptyBefore.includes(name) || dataOf(mongodOf(name, snapshot)) === "empty");
  return members.filter(isEmpty).map(({ name }) => name);
}

/** The highest election term that any member's mongod reports. */
export const latestTermIn = ({ members, snapshot }: ReplicaSetView): number =>
  Math.max(
    ...members
      .map(({ name }) => mongodOf(name, snapshot))
      .map((mongod) => (mongod?.kind === "member" ? mongod.term : 0)),
  );

/**
 * Whether a member can safely win an election. A candidate must be a secondary with the newest configuration, and with all its writes
 * on disk, since it must store its own vote. A majority of the voters must answer, hold their data, not have a stuck durable optime,
 * and have no write newer than the candidate's. The votes of the pods in `uncounted` are left out.
 */
export function canWin(candidate: MemberView, view: ReplicaSetView, uncounted: readonly string[] = []): boolean {
  const mongod = mongodOf(candidate.name, view.snapshot);
  const position = positionOf(mongod);
  if (mongod?.kind !== "member" || ownStatus(mongod)?.state !== "secondary" || !position) return false;
  if (compareConfigurations(mongod.config, view.config) !== 0) return false;
  if (candidate.stalled || comparePositions(mongod.durable ?? position, position) < 0) return false;
  const voters = votersOf(view.members);
  const wouldVoteForCandidate = ({ name, entry, stalled }: MemberView): boolean => {
    const voter = mongodOf(name, view.snapshot);
    const canVote =
      voter?.kind === "member"
        ? voter.config.setId === view.config.setId
        : voter?.kind === "unauthorized" && voter.serving;
    if (!canVote || stalled || uncounted.includes(name)) return false;
    if (entry.arbiter) return true;
    const voterPosition = positionOf(voter);
    return voterPosition !== undefined && comparePositions(voterPosition, position) <= 0;
  };
  return voters.filter(wouldVoteForCandidate).length >= majorityOf(voters.length);
}

/**
 * The candidates for an election: the members whose newest write passes `isNewEnough`, and that can win now without the votes of the
 * pods in `uncounted`. They are sorted by priority, then Ready pods first, then by newest write.
 */
export function electableCandidates(
  view: ReplicaSetView,
  isNewEnough: (position: Position) => boolean,
  uncounted?: readonly string[],
): MemberView[] {
  const electable = votersOf(view.members).flatMap((member) => {
    const position = positionOf(mongodOf(member.name, view.snapshot));
    const mayStand = position && mayBePrimary(member) && member.entry.priority > 0 && !isLeaving(member);
    return mayStand && isNewEnough(position) && canWin(member, view, uncounted) ? [{ member, position }] : [];
  });
  electable.sort(
    (a, b) =>
      b.member.entry.priority - a.member.entry.priority ||
      Number(isEligible(b.member)) - Number(isEligible(a.member)) ||
      comparePositions(b.position, a.position),
  );
  return electable.map(({ member }) => member);
}
