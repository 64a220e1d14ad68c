// Reads what the backups need to know about an oplog entry. An entry's bytes are stored and replayed as the server wrote them.
import { BSON, type Document, type Timestamp } from "mongodb";
import { compareReleases } from "../../../core/declared.js";
import { InputError } from "../../../core/values.js";
import { formatWall, type Position } from "./position.js";

/** An oplog entry whose `o` and `o2` documents are left as unparsed BSON. */
export interface OplogEntry {
  readonly ts: Timestamp;
  readonly t?: number;
  readonly wall: Date;
  readonly op: string;
  readonly ns: string;
  readonly o: Uint8Array;
  readonly o2?: Uint8Array;
  /** Set for a retryable write, such as `deleteOne`, and for a transaction. */
  readonly txnNumber?: unknown;
}

/** Parses a document's top-level fields, and leaves its nested documents as bytes. MongoDB stores text that is not valid UTF-8. */
export const topLevelOf = (bytes: Uint8Array): Document =>
  BSON.deserialize(bytes, { raw: true, bsonRegExp: true, validation: { utf8: false } });

export const entryOf = (bytes: Uint8Array): OplogEntry => topLevelOf(bytes) as OplogEntry;

/** The oplog entry that initiates a replica set has no term, and is given term 0 here. */
export const positionOf = ({ ts, t = 0, wall }: OplogEntry): Position => ({
  seconds: ts.t,
  increment: ts.i,
  term: Math.max(0, t),
  wall: wall.getTime(),
});

export function documentsIn(bytes: Buffer): Buffer[] {
  const documents: Buffer[] = [];
  for (let at = 0; at < bytes.length;) documents.push(bytes.subarray(at, (at += bytes.readInt32LE(at))));
  return documents;
}

const REFUSED_FIELDS = ["prepare\0", "targetVersion\0"].map((name) => Buffer.from(name));

/** Whether `requireReplayable` could refuse this entry. Searching its bytes is many times quicker than parsing them. */
export const mayBeRefused = (bytes: Buffer): boolean => REFUSED_FIELDS.some((field) => bytes.includes(field));

/** Throws if a mongod of this version would replay the entry wrongly, or not at all. */
export function requireReplayable({ op, ns, o, wall }: OplogEntry, mongodVersion: string): void {
  if (op === "c" && topLevelOf(o).prepare)
    throw new InputError("These backups are of a shard, whose transactions across shards cannot be restored.");
  const { targetVersion } = ns === "admin.system.version" ? topLevelOf(o) : {};
  if (targetVersion && compareReleases(targetVersion, mongodVersion) > 0)
    throw new InputError(
      `The set's featureCompatibilityVersion became ${targetVersion} at ${formatWall(wall.getTime())}, and the mongod here is ${mongodVersion}. Restore with MongoDB ${targetVersion}, or choose an earlier time.`,
    );
}
