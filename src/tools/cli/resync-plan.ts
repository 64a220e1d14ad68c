// Decides whether the `resync` command may delete a member's volume, so that the member makes a new initial sync.
import { forgottenBefore, mergeNotes, MAX_ENTRIES_PER_KIND, type Note } from "../../report/history/entries.js";
import { majorityOf } from "../../core/quorum.js";
import type { Reason } from "../../core/reasons.js";
import type { Row, Status } from "../../report/status-value.js";

/** The reason codes in the status which mean that a volume holds, or may hold, data that no other volume has. */
const UNIQUE_DATA_REASONS: readonly Reason[] = [
  "given-up",
  "diverged",
  "other-set",
  "other-name",
  "holds-data",
  "data-unknown",
];
const CAUGHT_UP_SECONDS = 10;
/**
 * If a failover happened within this time of a member's last sign of life, that member may have been the old primary, and its volume
 * may hold writes that no other member has.
 */
const NEAR_FAILOVER_MS = 120_000;

/**
 * What the sidecars' history of failovers and rollbacks shows about the volume that the `resync` command would erase, and where that
 * history has gaps. Times are by the wall clock.
 */
interface VolumeHistory {
  /** True if no sidecar gave its history of failovers and rollbacks, so nothing is known about the volume's past. */
  readonly unread: boolean;
  /** True if the member has rolled back writes, which are now only in files on its volume. */
  readonly rolledBack: boolean;
  /**
   * True if the sidecars' history, which keeps only the newest rollbacks, does not reach back to when the volume was created. A
   * rollback of this member may then be missing from it.
   */
  readonly rollbacksForgotten: boolean;
  readonly failovers: readonly number[];
  readonly failoversForgottenBefore?: number;
}

/**
 * Works out what the sidecars' history of failovers and rollbacks shows about a pod's volume. `copies` has the history of each sidecar
 * that answered. `madeAt` is when the pod's oldest volume claim was created.
 */
export function historyOfVolume(copies: readonly (readonly Note[])[], pod: string, madeAt: number): VolumeHistory {
  const notes = mergeNotes(...copies);
  return {
    unread: copies.length === 0,
    rolledBack: notes.some(({ kind, id, at }) => kind === "rollback" && id.split(" ").includes(pod) && at > madeAt),
    rollbacksForgotten: (forgottenBefore(notes, "rollback") ?? -Infinity) > madeAt,
    failovers: notes.filter(({ kind }) => kind === "failover").map(({ at }) => at),
    failoversForgottenBefore: forgottenBefore(notes, "failover"),
  };
}

export interface ResyncRequest extends VolumeHistory {
  readonly pod: string;
  /** True if one of the pod's volume claims has the annotation with which the `recover` command marks a volume as dropped from the set. */
  readonly givenUp: boolean;
  /** The user has passed --discard, and so accepts the loss of data that only this volume holds. */
  readonly discard: boolean;
  /** The current wall-clock time, in milliseconds. */
  readonly now: number;
}

function whyMayHoldOnlyCopy({ findings }: Status, row: Row, request: ResyncRequest): string | undefined {
  const {
    pod,
    givenUp,
    unread,
    rolledBack,
    rollbacksForgotten,
    now,
    failovers,
    failoversForgottenBefore = -Infinity,
  } = request;
  const finding = findings.find((each) => each.pod === pod && UNIQUE_DATA_REASONS.includes(each.reason));
  if (finding) return finding.message;
  if (givenUp) return "Its volume was given up by the recover command.";
  if (rolledBack) return "The member has rolled back writes, which are in the directory rollback of its volume.";
  if (row.state === "arbiter") return undefined;
  if (unread)
    return "The history of failovers and rollbacks could not be read from any sidecar, so nothing shows that the member has not rolled back writes.";
  if (rollbacksForgotten)
    return `The history keeps only the last ${MAX_ENTRIES_PER_KIND} rollbacks, and the member's volume is older than those. Look for a directory rollback on that volume.`;
  // A member that replicates again has already finished any rollback, so a past failover cannot have left writes in its data that the
  // set lacks.
  if (row.state === "secondary" || row.state === "syncing") return undefined;
  const seconds = row.state === "recovering" ? row.lagSeconds : row.absentSeconds;
  const leftAt = seconds === undefined ? undefined : now - 1000 * seconds;
  if (failovers.some((at) => leftAt === undefined || Math.abs(leftAt - at) < NEAR_FAILOVER_MS))
    return "The member has been away since a failover, so it may have been the primary, with writes that had not reached a majority.";
  if (leftAt === undefined || leftAt >= failoversForgottenBefore) return undefined;
  return `The history keeps only the last ${MAX_ENTRIES_PER_KIND} failovers, and the member has been away since before those, so it may have left as the primary.`;
}

export function whyResyncIsRefused(status: Status, request: ResyncRequest): string | undefined {
  const { set, observer, members } = status;
  const { pod } = request;
  if (!set?.primary || observer !== set.primary)
    return "The set has no primary whose sidecar answers, so nothing shows that the data is elsewhere.";
  const row = members.find(({ name }) => name === pod);
  if (!row) return `The set has no pod ${pod}.`;
  if (pod === set.primary) return `${pod} is the primary. Run switchover first.`;
  const isCurrent = ({ state, lagSeconds = Infinity, pod: podCondition }: Row): boolean =>
    podCondition === "eligible" && (state === "primary" || (state === "secondary" && lagSeconds <= CAUGHT_UP_SECONDS));
  const healthyVotersLeft = members.filter((each) => each !== row && each.vote && isCurrent(each)).length;
  if (healthyVotersLeft < majorityOf(set.voters))
    return `Without ${pod}, ${healthyVotersLeft} of ${set.voters} voters would be healthy and have the data, which is no majority. Repair or add members first.`;
  const risk = request.discard ? undefined : whyMayHoldOnlyCopy(status, row, request);
  return risk && `${pod} may hold the only copy of some writes. ${risk} Save what you need, and then add --discard.`;
}
