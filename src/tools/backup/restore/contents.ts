// Reads what is compared of a collection to verify a restore: a hash of its documents, its indexes and its options.
import { hash } from "node:crypto";
import { BSON, type Document } from "mongodb";
import { type FoundCollection, indexesOf } from "../collections.js";
import type { Contents } from "../decisions/contents.js";

const HASH_BYTES = 6;

/**
 * The documents' hashes are added up, so their order does not matter. MongoDB's `dbHash` is not used, because it blocks every write
 * to the database while it runs.
 */
async function hashDocuments({ db, name, type }: FoundCollection): Promise<string> {
  let [count, sum] = [0, 0];
  if (type !== "view")
    for await (const bytes of db.collection(name).find<Uint8Array>({}, { raw: true })) {
      count += 1;
      sum = (sum + hash("sha1", bytes, "buffer").readUIntLE(0, HASH_BYTES)) % 2 ** (8 * HASH_BYTES);
    }
  return `${count} ${sum}`;
}

export const countIn = ({ documents }: Contents): number => parseInt(documents);

/** The order of the top-level fields of an index's or a collection's options differs between members, and means nothing. */
export const textOfOptions = (options: Document = {}): string =>
  BSON.EJSON.stringify(Object.entries(options).sort(([a], [b]) => (a < b ? -1 : 1)));

export async function readContents(collection: FoundCollection): Promise<Contents> {
  return {
    documents: await hashDocuments(collection),
    indexes: (await indexesOf(collection)).map(textOfOptions).sort().join(),
    options: textOfOptions(collection.options),
  };
}

/** Like `readContents`, for a copy by mongorestore. Another server version may give indexes and collections other default options. */
export async function readCopiedContents(collection: FoundCollection): Promise<Contents> {
  const names = (await indexesOf(collection)).map(({ name }) => String(name));
  return { documents: await hashDocuments(collection), indexes: names.sort().join(), options: collection.type ?? "" };
}

export async function contentsByNamespace(
  collections: readonly FoundCollection[],
  read: (collection: FoundCollection) => Promise<Contents>,
): Promise<Map<string, Contents>> {
  const contents = new Map<string, Contents>();
  for (const collection of collections) contents.set(collection.namespace, await read(collection));
  return contents;
}
