// The conditions under which a base backup may be taken, and counts as complete, and under which a whole set may be restored.
import { compareReleases } from "../../../core/declared.js";
import { InputError } from "../../../core/values.js";
import { type Base, type Catalog, describeSpans, oldestFirst } from "./catalog.js";
import { releaseOf } from "./moment.js";
import { formatWall, isSameEntry, type Position } from "./position.js";

/**
 * A member that is further behind the primary than this is left to catch up before a base backup is taken from it, since `fsyncLock` would
 * put it further behind.
 */
const MAX_LAG_SECONDS = 30;

/** A refusal to take a backup that will end by itself, as when the member to be copied is still syncing. */
export class NotYetError extends InputError {}

/** What the member whose files are to be copied for a base backup says about itself. */
export interface MemberFacts {
  readonly host: string;
  readonly setId: string;
  readonly server: string;
  /** The member's `stateStr` in `replSetGetStatus`, such as SECONDARY. */
  readonly state: string;
  readonly votes: number;
  /** How far the member to be backed up lags behind the primary. Undefined if that member sees no primary. */
  readonly lagSeconds?: number;
  readonly hasStableCheckpoint: boolean;
  /** Whether mongod has the parameter `allowDocumentsGreaterThanMaxUserSize`, without which a large transaction cannot be replayed. */
  readonly canReplayLargeEntries: boolean;
  readonly isShard: boolean;
}

export function requireNoShard(isShard: boolean): void {
  if (isShard)
    throw new InputError(
      "This set is part of a sharded cluster. A backup of one shard would lose transactions across shards, so none is taken. Use a backup tool for the whole cluster.",
    );
}

export function requireLockableMember(member: MemberFacts, setId: string, mayLockVoter: boolean): void {
  const { host, state, lagSeconds } = member;
  requireNoShard(member.isShard);
  if (!member.canReplayLargeEntries)
    throw new InputError(
      `MongoDB ${member.server} cannot replay every oplog entry onto a copy of its files, so no base backup is taken. Upgrade to the newest 6.0, or to a later release.`,
    );
  if (state !== "SECONDARY" && state !== "PRIMARY")
    throw new NotYetError(
      `The base backup waits for ${host} to join the set and copy its data. Its state is ${state}.`,
    );
  if (member.setId !== setId)
    throw new InputError(`${host} is a member of another replica set than the one in the URI.`);
  if (member.votes > 0 && !mayLockVoter)
    throw new InputError(
      `${host} has a vote, so locking it can stop writes. Add a hidden member without a vote, or accept that with --lock-voter.`,
    );
  if (lagSeconds === undefined) throw new NotYetError(`The base backup waits for ${host} to see a primary.`);
  if (lagSeconds > MAX_LAG_SECONDS)
    throw new NotYetError(
      `The base backup waits for ${host}, which lags more than ${MAX_LAG_SECONDS} s behind the primary.`,
    );
  if (!member.hasStableCheckpoint)
    throw new NotYetError(
      `The base backup waits for ${host} to write its first checkpoint of majority-committed data.`,
    );
}

export interface LockFacts {
  readonly isLocked: boolean;
  /** True if another backup process has a connection to the member whose files are to be copied. */
  readonly otherProcessIsConnected: boolean;
  /**
   * The backup store says that a backup process was about to lock the member with `fsyncLock`, and does not say that the process unlocked
   * it.
   */
  readonly isRecordedInStore: boolean;
}

/**
 * Whether the member's `fsyncLock` was left by a backup process that was killed. Throws if somebody else has locked the member, or another
 * backup process is using it.
 */
export function isLockAbandoned(
  host: string,
  { isLocked, otherProcessIsConnected, isRecordedInStore }: LockFacts,
): boolean {
  if (otherProcessIsConnected) throw new NotYetError(`Another base backup is being taken from ${host}.`);
  if (isLocked && !isRecordedInStore)
    throw new NotYetError(`The base backup waits for ${host}, which someone else has locked with fsyncLock.`);
  return isLocked;
}

/**
 * Whether a file, named by its path within mongod's data directory, belongs in a base backup. WiredTiger.backup stands in for
 * WiredTiger.wt.
 */
export const isDataFile = (path: string): boolean =>
  path !== "WiredTiger.wt" &&
  !path.startsWith("_tmp/") &&
  /\.wt$|^(WiredTiger(\.backup)?|storage\.bson|journal\/WiredTigerLog\.\d+)$/.test(path);

/**
 * Whether a base backup's last oplog entry is majority-committed. `firstCommitted` is the set's first majority-committed entry at or after
 * `end`. Throws if that is another entry, because `end` can then never be found committed.
 */
export function isEndCommitted(end: Position, firstCommitted: Position | undefined): boolean {
  if (!firstCommitted) return false;
  if (isSameEntry(firstCommitted, end)) return true;
  throw new Error("The base backup's last write has been rolled back, or has left the oplog.");
}

/** A process that was started without the encryption key must not put unencrypted backups beside encrypted ones. */
export function requireKeyIfEncrypted({ bases }: Catalog, hasKey: boolean): void {
  if (oldestFirst(bases).at(-1)?.encrypted && !hasKey)
    throw new InputError("The store's backups are encrypted. Set MONGO_BACKUP_KEY_FILE, or use another path.");
}

/**
 * `unfinishedTime` is the time in the marker document that a restore into a running set keeps in that set, which has only part of its data
 * meanwhile.
 */
export function requireNoUnfinishedRestore(unfinishedTime: Date | undefined): void {
  if (unfinishedTime) throw new NotYetError("A restore into this set has not finished, so no base backup is taken.");
}

/**
 * The marker of an unfinished restore may belong to a restore that is still running, so only --start-over may delete that restore's data.
 */
export function requireStartOverIfUnfinished(unfinishedTime: Date | undefined, startOver: boolean | undefined): void {
  if (unfinishedTime && !startOver)
    throw new InputError(
      `A restore to ${formatWall(unfinishedTime.getTime())} into this set has not finished. If it no longer runs, use --start-over, which first deletes every collection there.`,
    );
}

/** `contents` are the collections of a set that is to be restored into, or the files of a directory. */
export function requireEmptyTarget(contents: readonly string[], catalog: Catalog): void {
  if (contents.length > 0)
    throw new InputError(
      `The target has data, such as ${contents[0]}. Restore into a new set or directory, or choose a collection with --only. ${describeSpans(catalog)}`,
    );
}

/** Documents and indexes may use the features of their featureCompatibilityVersion, which an older server does not know. */
export function requireTargetNotOlder(targetVersion: string, featureVersion: string): void {
  if (compareReleases(targetVersion, featureVersion) < 0)
    throw new InputError(
      `The backup needs MongoDB ${releaseOf(featureVersion)} or later, and the target runs the older ${targetVersion}.`,
    );
}

/**
 * The base backup from which a restore check replays the oplog slices, to compare the result with the newest base backup. It is the newest
 * earlier base backup that a restore check has covered, or else the oldest, so that every slice is replayed once. `bases` are the base
 * backups that mongod can open in one gapless range of the oplog, oldest first.
 */
export function baseToProveFrom(bases: readonly Base[], { checks }: Catalog): Base | undefined {
  const earlier = bases.slice(0, -1).filter(({ kind }) => kind === "files");
  return earlier.findLast(({ id }) => checks.some(({ base }) => base === id)) ?? earlier[0];
}
