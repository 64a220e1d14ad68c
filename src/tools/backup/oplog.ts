// Finds the oplog's entries in a slice and in mongodump's archive. Their contents are mongorestore's business.
import { BSON, type Timestamp } from "mongodb";
import type { Point } from "./catalog.js";

/** Its documents are left as bytes. */
export interface Entry {
  readonly ts: Timestamp;
  readonly t?: number;
  readonly wall: Date;
  readonly op: string;
  readonly ns: string;
  readonly o: Uint8Array;
  readonly o2?: Uint8Array;
}

export const entryOf = (bytes: Uint8Array): Entry => BSON.deserialize(bytes, { raw: true }) as Entry;

/** The entry with which a set is initiated has no term. */
export const pointOf = ({ ts, t = 0, wall }: Entry): Point => ({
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
 * An archive is blocks of documents. Each but the first begins with one that names a collection, and each ends with a terminator.
 * Fed an archive, this finds the last entry that a restore of it applies: the start of a transaction is not applied without its end.
 */
export class ArchiveEnd {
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
