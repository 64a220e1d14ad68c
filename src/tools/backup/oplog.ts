// Finds the oplog entries in a slice and in mongodump's archive. Applying the entries is left to mongorestore.
import { BSON, type Timestamp } from "mongodb";
import type { Point } from "./catalog.js";

/** An oplog entry whose `o` and `o2` documents are left as unparsed BSON. */
export interface OplogEntry {
  readonly ts: Timestamp;
  readonly t?: number;
  readonly wall: Date;
  readonly op: string;
  readonly ns: string;
  readonly o: Uint8Array;
  readonly o2?: Uint8Array;
}

export const entryOf = (bytes: Uint8Array): OplogEntry => BSON.deserialize(bytes, { raw: true }) as OplogEntry;

/** The oplog entry that initiates a replica set has no term, and is given term 0 here. */
export const pointOf = ({ ts, t = 0, wall }: OplogEntry): Point => ({
  seconds: ts.t,
  increment: ts.i,
  term: Math.max(0, t),
  wall: wall.getTime(),
});

export function* documentsIn(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length;) yield bytes.subarray(at, (at += bytes.readInt32LE(at)));
}

const [MAGIC_BYTES, LENGTH_BYTES, TERMINATOR] = [4, 4, -1];

/**
 * Reads a mongodump archive chunk by chunk, and finds the last oplog entry that a restore of the archive applies. A `partialTxn` entry
 * does not count, because the start of a transaction is not applied without its end.
 * An archive consists of blocks of BSON documents. Each block ends with a terminator, and each block but the first begins with a header
 * that names a collection.
 */
export class ArchiveEndFinder {
  point?: Point;
  #block: "other" | "header" | "oplog" = "other";
  #skip = MAGIC_BYTES;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #needed = LENGTH_BYTES;

  feed(chunk: Buffer): void {
    const skipped = Math.min(this.#skip, chunk.length);
    this.#skip -= skipped;
    if (skipped === chunk.length) return;
    this.#held.push(chunk.subarray(skipped));
    this.#heldBytes += chunk.length - skipped;
    if (this.#heldBytes < this.#needed) return;
    const bytes = this.#held.length > 1 ? Buffer.concat(this.#held) : chunk.subarray(skipped);
    let at = 0;
    for (this.#needed = LENGTH_BYTES; at + LENGTH_BYTES <= bytes.length;) {
      const length = bytes.readInt32LE(at);
      if (length === TERMINATOR) this.#block = "header";
      else if (length <= LENGTH_BYTES) throw new Error("mongodump wrote an archive of an unknown format");
      else if (this.#block !== "other" && at + length > bytes.length) {
        this.#needed = length;
        break;
      } else if (this.#block !== "other") this.#read(bytes.subarray(at, at + length));
      at += Math.max(LENGTH_BYTES, length);
    }
    this.#skip = Math.max(0, at - bytes.length);
    this.#heldBytes = Math.max(0, bytes.length - at);
    this.#held = this.#heldBytes > 0 ? [bytes.subarray(at)] : [];
  }

  #read(document: Buffer): void {
    if (this.#block === "header") {
      const { db, collection } = BSON.deserialize(document);
      this.#block = db === "" && collection === "oplog" ? "oplog" : "other";
      return;
    }
    const entry = entryOf(document);
    if (entry.op !== "c" || !BSON.deserialize(entry.o, { raw: true }).partialTxn) this.point = pointOf(entry);
  }
}
