// Whether a member can win an election that the sidecar calls, and keep every majority write.
import { compareConfigurations } from "../core/configuration.js";
import { comparePositions, dataOf, ownStatus, positionOf, type Position } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving, mayBePrimary } from "../membership/eligibility.js";

/** An empty voter backs anyone. Once it has synced from a member that lags, it still does not know what it has forgotten. */
export function emptiedVoters({ members, snapshot }: ReplicaSetView, before: readonly string[] = []): string[] {
  const isEmpty = ({ name, entry }: MemberView): boolean =>
    !entry.arbiter && (before.includes(name) || dataOf(mongodOf(name, snapshot)) === "empty");
  return members.filter(isEmpty).map(({ name }) => name);
}

/** The highest term that any member's mongod shows. */
export const latestTermIn = ({ members, snapshot }: ReplicaSetView): number =>
  Math.max(
    ...members
      .map(({ name }) => mongodOf(name, snapshot))
      .map((mongod) => (mongod?.kind === "member" ? mongod.term : 0)),
  );

/**
 * A candidate must be a secondary with the newest configuration, and with all its writes on disk, since it must store its own
 * vote. A majority of the voters must answer, hold their data, store writes, and have nothing newer.
 */
export function canWin(candidate: MemberView, view: ReplicaSetView, uncounted: readonly string[] = []): boolean {
  const mongod = mongodOf(candidate.name, view.snapshot);
  const position = positionOf(mongod);
  if (mongod?.kind !== "member" || ownStatus(mongod)?.state !== "secondary" || !position) return false;
  if (compareConfigurations(mongod.config, view.config) !== 0) return false;
  if (candidate.stalled || comparePositions(mongod.durable ?? position, position) < 0) return false;
  const voters = votersOf(view.members);
  const backs = ({ name, entry, stalled }: MemberView): boolean => {
    const voter = mongodOf(name, view.snapshot);
    const votes =
      voter?.kind === "member"
        ? voter.config.setId === view.config.setId
        : voter?.kind === "unauthorized" && voter.serving;
    if (!votes || stalled || uncounted.includes(name)) return false;
    if (entry.arbiter) return true;
    const own = positionOf(voter);
    return own !== undefined && comparePositions(own, position) <= 0;
  };
  return voters.filter(backs).length >= majorityOf(voters.length);
}

/** The members whose newest write will do, and that can win now without the votes of the `uncounted`. Best first. */
export function ableToStand(
  view: ReplicaSetView,
  willDo: (position: Position) => boolean,
  uncounted?: readonly string[],
): MemberView[] {
  const standing = votersOf(view.members).flatMap((member) => {
    const position = positionOf(mongodOf(member.name, view.snapshot));
    const fit = position && mayBePrimary(member) && member.entry.priority > 0 && !isLeaving(member);
    return fit && willDo(position) && canWin(member, view, uncounted) ? [{ member, position }] : [];
  });
  standing.sort(
    (a, b) =>
      b.member.entry.priority - a.member.entry.priority ||
      Number(isEligible(b.member)) - Number(isEligible(a.member)) ||
      comparePositions(b.position, a.position),
  );
  return standing.map(({ member }) => member);
}
