// Copies the majority-committed oplog into the store.
import { type FindCursor, Timestamp } from "mongodb";
import { InputError } from "../../core/values.js";
import { type Catalog, isSame, type Point } from "./catalog.js";
import { isRestoreStart, requireBasesOfSet } from "./guards.js";
import { entryOf, pointOf } from "./oplog.js";
import type { Repository } from "./repository.js";
import type { Server } from "./server.js";

/** A slice is held in memory, so it ends with the entry that takes it past this. */
const FULL_BYTES = 8 * 1024 * 1024;

export function committedFrom({ client }: Server, { seconds, increment }: Point): FindCursor<Uint8Array> {
  const oplog = client.db("local").collection("oplog.rs", { readConcern: { level: "majority" } });
  return oplog.find<Uint8Array>({ ts: { $gte: new Timestamp({ t: seconds, i: increment }) } }, { raw: true });
}

/**
 * Gives what tells this set from others, since two in one store would delete each other's backups.
 * The `backup` role may not read the set's own id, but every member has one collection from the day on which the set was made.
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
 * Writes one slice, if anything has been committed after `from`.
 * The chain has "ended" if the oplog no longer has that entry, or a restore into this set comes next.
 */
export async function writeSlice(
  set: Server,
  repository: Repository,
  from: Point,
): Promise<"current" | "behind" | "ended"> {
  const entries: Uint8Array[] = [];
  let [to, bytes, isFirst] = [from, 0, true];
  for await (const raw of committedFrom(set, from)) {
    const entry = entryOf(raw);
    if (isFirst && !isSame(pointOf(entry), from)) return "ended";
    if (isRestoreStart(entry)) {
      if (entries.length === 0) return "ended";
      break;
    }
    if (!isFirst) entries.push(raw);
    [to, bytes, isFirst] = [pointOf(entry), bytes + raw.length, false];
    if (bytes > FULL_BYTES && entries.length > 0) break;
  }
  if (entries.length > 0) await repository.addSlice(from, to, entries);
  return bytes > FULL_BYTES && entries.length > 0 ? "behind" : "current";
}
