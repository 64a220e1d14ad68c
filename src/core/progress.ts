// Tracks whether each member's durable optime advances while it has writes to store, and whether the majority commit point
// advances. A member's state says little about that, since a SECONDARY whose disk hangs goes on answering heartbeats.
import { mayBeLockedForBackup } from "./configuration.js";
import { comparePositions, type MemberStatus, type Mongod, type Position } from "./mongod.js";

/**
 * A member counts as stalled when it has writes waiting to reach its disk, and none has done so for this long. Even a slow disk stores
 * a write within a second or two.
 */
export const STALLED_MS = 5000;

/**
 * A member's durable optime, or the majority commit point, that was behind the newest write when the sidecar first saw it, and has not
 * advanced since.
 */
interface Standstill {
  readonly position: Position;
  readonly since: number;
  /** How long the optime had stood still when it was last reported. Time in which the member does not answer is not counted. */
  readonly forMs: number;
}

/**
 * The optimes that are behind and do not advance, as the local mongod has reported them over successive passes of the sidecar's
 * loop. A set without writes has no entries.
 */
export interface Progress {
  /** The members whose durable optime is behind and does not advance, by member id. */
  readonly members: ReadonlyMap<number, Standstill>;
  /**
   * Set when the majority commit point is behind the primary's newest write and does not advance. Tracked only by the primary's
   * sidecar.
   */
  readonly commit?: Standstill;
}

export const NO_STANDSTILL: Progress = { members: new Map() };

const isBehind = (position: Position, other?: Position): boolean =>
  other !== undefined && comparePositions(position, other) < 0;

function standstillAt(position: Position, previous: Standstill | undefined, now: number, reportAgeMs = 0): Standstill {
  const since = previous && comparePositions(previous.position, position) === 0 ? previous.since : now;
  return { position, since, forMs: Math.max(0, now - reportAgeMs - since) };
}

export function trackProgress(previous: Progress, local: Mongod, now: number): Progress {
  if (local.kind !== "member") return NO_STANDSTILL;
  const { statuses, config, commitPoint } = local;
  const primary = statuses.find(({ state }) => state === "primary");
  // Only a member's own sidecar can tell a backup's lock from a hung disk.
  const mustKeepUp = ({ id, state, superseded, self }: MemberStatus): boolean =>
    (state === "primary" || state === "secondary" || superseded === true) &&
    config.members.some((member) => member.id === id && member.delay === 0 && (self || !mayBeLockedForBackup(member)));
  const members = new Map<number, Standstill>();
  for (const status of statuses) {
    const { id, durable, position, reportAgeMs } = status;
    // A secondary may be unable to fetch writes that the primary has not stored, so a secondary counts as behind only if it is behind
    // the primary's durable optime.
    if (durable && (isBehind(durable, position) || isBehind(durable, primary?.durable)) && mustKeepUp(status))
      members.set(id, standstillAt(durable, previous.members.get(id), now, reportAgeMs));
  }
  const commitIsBehind = primary?.self && commitPoint && isBehind(commitPoint, primary.position);
  return { members, commit: commitIsBehind ? standstillAt(commitPoint, previous.commit, now) : undefined };
}

export const stalledMsOf = ({ members }: Progress, memberId?: number): number =>
  members.get(memberId ?? -1)?.forMs ?? 0;

/**
 * Whether a member's durable optime or the majority commit point has stood still between two checks, so that the sidecar should
 * check again soon.
 */
export const hasStandstill = ({ members, commit }: Progress): boolean =>
  [commit, ...members.values()].some((standstill) => standstill !== undefined && standstill.forMs > 0);
