// Copies a replica set's majority-committed oplog entries into the backup store, as oplog slices.
import { type FindCursor, Timestamp } from "mongodb";
import { entryOf, positionOf } from "../decisions/oplog.js";
import { isSameEntry, type OplogTimestamp, type Position } from "../decisions/position.js";
import { FULL_SLICE_BYTES } from "../decisions/retention.js";
import type { Server } from "../server.js";
import type { Repository } from "../store/repository.js";

/** Reads the oplog with read concern majority, so no entry that is returned can be rolled back. */
function committedOplog({ client }: Server, from?: OplogTimestamp): FindCursor<Uint8Array> {
  const oplog = client.db("local").collection("oplog.rs", { readConcern: { level: "majority" } });
  const filter = from ? { ts: { $gte: new Timestamp({ t: from.seconds, i: from.increment }) } } : {};
  return oplog.find<Uint8Array>(filter, { raw: true });
}

async function firstPositionIn(cursor: FindCursor<Uint8Array>): Promise<Position | undefined> {
  const [first] = await cursor.limit(1).toArray();
  return first && positionOf(entryOf(first));
}

export const firstCommittedFrom = (set: Server, from: OplogTimestamp): Promise<Position | undefined> =>
  firstPositionIn(committedOplog(set, from));

export const lastCommitted = (set: Server): Promise<Position | undefined> =>
  firstPositionIn(committedOplog(set).sort({ $natural: -1 }));

/**
 * Writes one oplog slice, if any oplog entry after `from` is majority-committed. Returns "behind" if the slice reached its size limit, and
 * "ended" if the oplog does not have the entry `from`.
 */
export async function writeSlice(
  set: Server,
  repository: Repository,
  branch: number,
  from: Position,
): Promise<"current" | "behind" | "ended"> {
  const entries: Uint8Array[] = [];
  let [bytes, isFirst] = [0, true];
  for await (const raw of committedOplog(set, from)) {
    if (isFirst && !isSameEntry(positionOf(entryOf(raw)), from)) return "ended";
    if (!isFirst) bytes += raw.length;
    if (!isFirst) entries.push(raw);
    isFirst = false;
    if (bytes > FULL_SLICE_BYTES) break;
  }
  const last = entries.at(-1);
  if (last) await repository.addSlice({ branch, from, to: positionOf(entryOf(last)) }, entries);
  return bytes > FULL_SLICE_BYTES ? "behind" : "current";
}
