// Whether an election that the sidecar calls keeps every majority write.
import { compareConfigurations } from "../core/configuration.js";
import { comparePositions, dataOf, ownStatus, positionOf, type Mongod, type Position } from "../core/mongod.js";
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

/** Whether a secondary has the newest configuration, and a majority of the voters answer, hold their data, and have nothing newer. */
export function isBacked(
  candidate: Mongod | undefined,
  view: ReplicaSetView,
  uncounted: readonly string[] = [],
): boolean {
  const position = positionOf(candidate);
  if (candidate?.kind !== "member" || ownStatus(candidate)?.state !== "secondary" || !position) return false;
  if (compareConfigurations(candidate.config, view.config) !== 0) return false;
  const voters = votersOf(view.members);
  const backs = ({ name, entry }: MemberView): boolean => {
    const mongod = mongodOf(name, view.snapshot);
    const votes =
      mongod?.kind === "member"
        ? mongod.config.setId === view.config.setId
        : mongod?.kind === "locked" && mongod.serving;
    if (!votes || uncounted.includes(name)) return false;
    if (entry.arbiter) return true;
    const own = positionOf(mongod);
    return own !== undefined && comparePositions(own, position) <= 0;
  };
  return voters.filter(backs).length >= majorityOf(voters.length);
}

/** The members whose newest write will do, and that could win now without the votes of the `uncounted`. Best first. */
export function ableToStand(
  view: ReplicaSetView,
  willDo: (position: Position) => boolean,
  uncounted?: readonly string[],
): MemberView[] {
  const standing = votersOf(view.members).flatMap((member) => {
    const mongod = mongodOf(member.name, view.snapshot);
    const position = positionOf(mongod);
    const fit = position && mayBePrimary(member) && member.entry.priority > 0 && !isLeaving(member);
    return fit && willDo(position) && isBacked(mongod, view, uncounted) ? [{ member, position }] : [];
  });
  standing.sort(
    (a, b) =>
      b.member.entry.priority - a.member.entry.priority ||
      Number(isEligible(b.member)) - Number(isEligible(a.member)) ||
      comparePositions(b.position, a.position),
  );
  return standing.map(({ member }) => member);
}
