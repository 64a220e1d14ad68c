// Copies a replica set's majority-committed oplog entries into the backup store, as slices.
import { type FindCursor, Timestamp } from "mongodb";
import { InputError } from "../../core/values.js";
import { type Catalog, isSamePoint, type Point } from "./catalog.js";
import { isRestoreStart, requireBasesOfSet } from "./guards.js";
import { entryOf, pointOf } from "./oplog.js";
import type { Repository } from "./repository.js";
import type { Server } from "./server.js";

/** A slice is built in memory, so it ends with the oplog entry that takes its size past this limit. */
const FULL_SLICE_BYTES = 8 * 1024 * 1024;

/** Reads the oplog from the given entry on, with read concern majority, so no entry that is returned can be rolled back. */
export function committedOplogFrom({ client }: Server, { seconds, increment }: Point): FindCursor<Uint8Array> {
  const oplog = client.db("local").collection("oplog.rs", { readConcern: { level: "majority" } });
  return oplog.find<Uint8Array>({ ts: { $gte: new Timestamp({ t: seconds, i: increment }) } }, { raw: true });
}

/**
 * Returns an id for the replica set, and throws if the store holds the bases of another set. The `backup` role may not read
 * `replicaSetId`, so the id is the UUID of `admin.system.version`, which is the same on every member from the day the set was made.
 */
export async function requireOwnStore({ client }: Server, catalog: Catalog): Promise<string> {
  const admin = client.db("admin");
  if (!(await admin.command({ hello: 1 })).setName)
    throw new InputError("Backups need a replica set, and this server is in none.");
  const [first] = await admin.listCollections({ name: "system.version" }, { nameOnly: false }).toArray();
  if (!first?.info?.uuid) throw new InputError("The login may not list collections. Give it the role backup.");
  const setId = first.info.uuid.toString("hex");
  requireBasesOfSet(setId, catalog);
  return setId;
}

/**
 * Writes one slice, if any oplog entry after `from` is majority-committed. Returns "behind" if the slice was full, and "ended" if the
 * chain of slices cannot go on: the oplog no longer has the entry `from`, or the next entry begins a restore into this set.
 */
export async function writeSlice(
  set: Server,
  repository: Repository,
  from: Point,
): Promise<"current" | "behind" | "ended"> {
  const entries: Uint8Array[] = [];
  let [to, bytes, isFirst] = [from, 0, true];
  for await (const raw of committedOplogFrom(set, from)) {
    const entry = entryOf(raw);
    if (isFirst && !isSamePoint(pointOf(entry), from)) return "ended";
    if (isRestoreStart(entry)) {
      if (entries.length === 0) return "ended";
      break;
    }
    if (!isFirst) entries.push(raw);
    [to, bytes, isFirst] = [pointOf(entry), bytes + raw.length, false];
    if (bytes > FULL_SLICE_BYTES && entries.length > 0) break;
  }
  if (entries.length > 0) await repository.addSlice(from, to, entries);
  return bytes > FULL_SLICE_BYTES && entries.length > 0 ? "behind" : "current";
}
