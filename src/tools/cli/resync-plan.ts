// Decides whether `resync` may delete a member's volume, so that the member makes a new initial sync.
import { forgottenBefore, mergeNotes, MAX_ENTRIES_PER_KIND, type Note } from "../../report/history/entries.js";
import { majorityOf } from "../../core/quorum.js";
import type { Reason } from "../../core/reasons.js";
import type { Row, Status } from "../../report/status-value.js";

/** The findings which mean that a volume holds, or may hold, data that no other volume has. */
const UNIQUE_DATA_REASONS: readonly Reason[] = [
  "given-up",
  "diverged",
  "other-set",
  "other-name",
  "holds-data",
  "data-unknown",
];
const CAUGHT_UP_SECONDS = 10;
/** If a failover was this close to a member's last sign of life, that member may have been the old primary. */
const NEAR_FAILOVER_MS = 120_000;

/** What the history says, and cannot say, about one volume. Times are by the wall clock. */
interface VolumeHistory {
  /** No sidecar gave its copy of the history. */
  readonly unread: boolean;
  /** The member has rolled back writes, which are now only in files on its volume. */
  readonly rolledBack: boolean;
  /** A rollback since the volume was created may have been pushed out of the history by later rollbacks. */
  readonly rollbacksForgotten: boolean;
  readonly failovers: readonly number[];
  readonly failoversForgottenBefore?: number;
}

/** `copies` has one history for each sidecar that answered. `madeAt` is when the pod's oldest claim was made. */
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
  /** A claim of the pod has the mark that `recover` leaves. */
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
  if (givenUp) return "Its volume was given up by recover.";
  if (rolledBack) return "The member has rolled back writes, which are in the directory rollback of its volume.";
  if (row.state === "arbiter") return undefined;
  if (unread)
    return "The history could not be read from any sidecar, so nothing shows that the member has not rolled back writes.";
  if (rollbacksForgotten)
    return `The history keeps only the last ${MAX_ENTRIES_PER_KIND} rollbacks, and the member's volume is older than those. Look for a directory rollback on that volume.`;
  // A member that replicates again has already finished any rollback.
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
