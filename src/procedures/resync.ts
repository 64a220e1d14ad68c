// Whether a member's volume may be emptied, so that it copies the set's data afresh.
import { majorityOf } from "../core/quorum.js";
import type { Reason } from "../core/reasons.js";
import type { Row, Status } from "../core/status.js";

/** The volume holds, or may hold, what no other does. */
const HOLDS_ITS_OWN: readonly Reason[] = [
  "given-up",
  "diverged",
  "other-set",
  "other-name",
  "holds-data",
  "data-unknown",
];
const CAUGHT_UP_SECONDS = 10;
/** A failover this near to a member's last sign of life may have been from that member. */
const NEAR_MS = 120_000;

export interface ResyncRequest {
  readonly pod: string;
  /** A claim of the pod has the mark that `recover` leaves. */
  readonly givenUp: boolean;
  /** It has rolled back writes, which are in files on its volume. */
  readonly rolledBack: boolean;
  /** The person accepts the loss of what only this volume holds. */
  readonly discard: boolean;
  /** By the wall clock. */
  readonly now: number;
  readonly failovers: readonly number[];
}

function onlyCopy({ findings }: Status, row: Row, request: ResyncRequest): string | undefined {
  const { pod, givenUp, rolledBack, now, failovers } = request;
  const finding = findings.find((each) => each.pod === pod && HOLDS_ITS_OWN.includes(each.reason));
  if (finding) return finding.message;
  if (givenUp) return "It was given up by recover.";
  if (rolledBack) return "It has rolled back writes, which are in the directory rollback of its volume.";
  // One that has replicated again has rolled back what it had to.
  if (row.state === "secondary" || row.state === "syncing" || row.state === "arbiter") return undefined;
  const seconds = row.state === "recovering" ? row.lagSeconds : row.absentSeconds;
  if (!failovers.some((at) => seconds === undefined || Math.abs(now - 1000 * seconds - at) < NEAR_MS)) return undefined;
  return "It has been away since a failover, so it may have been the primary, with writes that had not reached a majority.";
}

export function whyNotResync(status: Status, request: ResyncRequest): string | undefined {
  const { set, observer, members } = status;
  const { pod } = request;
  if (!set?.primary || observer !== set.primary)
    return "The set has no primary whose sidecar answers, so nothing shows that the data is elsewhere.";
  const row = members.find(({ name }) => name === pod);
  if (!row) return `The set has no pod ${pod}.`;
  if (pod === set.primary) return `${pod} is the primary. Run switchover first.`;
  const isCurrent = ({ state, lagSeconds = Infinity, pod: standing }: Row): boolean =>
    standing === "eligible" && (state === "primary" || (state === "secondary" && lagSeconds <= CAUGHT_UP_SECONDS));
  const left = members.filter((each) => each !== row && each.vote && isCurrent(each)).length;
  if (left < majorityOf(set.voters))
    return `Without ${pod}, ${left} of ${set.voters} voters would be healthy and have the data, which is no majority. Repair or add members first.`;
  const held = request.discard ? undefined : onlyCopy(status, row, request);
  return held && `${pod} may hold the only copy of some writes. ${held} Save what you need, and then add --discard.`;
}
