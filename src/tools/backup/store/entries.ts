// Reads a stretch of the oplog out of a backup store's oplog slices, and proves on the way that no entry is missing.
import { pMapIterable } from "p-map";
import type { Slice } from "../decisions/catalog.js";
import { entryOf, positionOf } from "../decisions/oplog.js";
import {
  comparePositions,
  formatWall,
  isSameEntry,
  type OplogTimestamp,
  type Position,
} from "../decisions/position.js";
import type { Repository } from "./repository.js";
import { DamageError } from "./store.js";

const SLICES_READ_AHEAD = 4;

/** Consecutive oplog entries. `previous` is the oplog position of the entry before the first, and `last` that of the last. */
export interface Batch {
  readonly previous: Position;
  readonly entries: readonly Buffer[];
  readonly last: Position;
  /** True if these are the last oplog entries of the range that was asked for. */
  readonly reachesEnd: boolean;
}

export interface Stretch {
  readonly branch: number;
  /** The oplog entry after which the range to be read begins. */
  readonly after: Position;
  readonly until: OplogTimestamp;
}

/**
 * The oplog slice's entries after the entry `previous`, up to the timestamp `until`. Throws if the slice does not go on from `previous`.
 */
function batchOf(slice: Slice, all: readonly Buffer[], previous: Position, until: OplogTimestamp): Batch {
  const positionAt = (index: number): Position => (index < 0 ? slice.from : positionOf(entryOf(all[index] as Buffer)));
  const countUpTo = (limit: OplogTimestamp): number =>
    comparePositions(slice.to, limit) <= 0
      ? all.length
      : all.findIndex((_, index) => comparePositions(positionAt(index), limit) > 0);
  const [start, end] = [countUpTo(previous), countUpTo(until)];
  if (!isSameEntry(positionAt(start - 1), previous))
    throw new DamageError(slice.key, "does not follow on from the base backup or oplog slice before it");
  return {
    previous,
    entries: all.slice(start, end),
    last: positionAt(end - 1),
    reachesEnd: comparePositions(until, slice.to) <= 0,
  };
}

/** Yields the entries of these oplog slices, in order, from the entry after `after` up to `until` or up to the first gap in the oplog. */
export async function* batchesIn(
  repository: Repository,
  slices: readonly Slice[],
  after: Position,
  until: OplogTimestamp,
): AsyncGenerator<Batch> {
  const read = async (slice: Slice): Promise<[Slice, Buffer[]]> => [slice, await repository.readSlice(slice)];
  let tip = after;
  for await (const [slice, entries] of pMapIterable(slices, read, { concurrency: SLICES_READ_AHEAD })) {
    if (comparePositions(tip, slice.from) < 0) return;
    const batch = batchOf(slice, entries, tip, until);
    yield batch;
    tip = batch.last;
  }
}

/**
 * Yields the entries in a range of the oplog, one oplog slice at a time. After a damaged or missing slice the backup store is listed again,
 * since another slice may hold the same entries: small slices are merged, and damaged ones are made again. Throws the error about the
 * damage if there is no such slice.
 */
export async function* batchesOf(repository: Repository, { branch, after, until }: Stretch): AsyncGenerator<Batch> {
  const damage: DamageError[] = [];
  for (let tip = after; comparePositions(tip, until) < 0;) {
    const slices = await repository.findSlices(
      (slice) =>
        slice.branch === branch &&
        comparePositions(tip, slice.to) < 0 &&
        comparePositions(slice.from, until) < 0 &&
        !damage.some(({ key }) => key === slice.key),
    );
    try {
      for await (const batch of batchesIn(repository, slices, tip, until)) {
        yield batch;
        tip = batch.last;
        if (batch.reachesEnd) return;
      }
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      damage.push(error);
      continue;
    }
    throw damage[0] ?? new Error(`The oplog slice after ${formatWall(tip.wall)} has left the store.`);
  }
}
