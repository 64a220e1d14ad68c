// Whether an election that the sidecar calls keeps every majority write.
import { compareConfigurations } from "../core/configuration.js";
import { comparePositions, dataOf, ownStatus, positionOf, type Mongod } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";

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
  emptied: readonly string[] = [],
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
    if (!votes || entry.arbiter) return votes;
    const own = positionOf(mongod);
    return own !== undefined && !emptied.includes(name) && comparePositions(own, position) <= 0;
  };
  return voters.filter(backs).length >= majorityOf(voters.length);
}
