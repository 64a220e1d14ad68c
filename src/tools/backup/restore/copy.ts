// Copies restored collections from the restore's private mongod into another server, with mongodump and mongorestore.
import type { Document } from "mongodb";
import { type FoundCollection, indexesOf } from "../collections.js";
import { feed } from "../feed.js";
import type { Server } from "../server.js";

/** The longest expiry that MongoDB takes for an index, and about the longest for a clustered or time series collection. */
const [LONGEST_INDEX_SECONDS, LONGEST_COLLECTION_SECONDS] = [2 ** 31 - 1, 1_500_000_000];

export async function copy(
  source: Server,
  dumpFlags: readonly string[],
  target: Server,
  restoreFlags: readonly string[],
): Promise<void> {
  const dump = source.start("mongodump", ["--archive", ...dumpFlags]);
  // Without `--bypassDocumentValidation`, a document that is older than its collection's validator could be refused.
  const restore = target.start("mongorestore", ["--archive", "--bypassDocumentValidation", ...restoreFlags]);
  async function* archive(): AsyncGenerator<Buffer> {
    yield* dump.output;
    await dump.done;
  }
  await feed(restore, archive(), restore.input).finally(() => dump.stop());
}

const asPattern = (namespace: string): string => namespace.replace(/[\\*]/g, "\\$&");

export const copyCollection = (
  source: Server,
  { db, name, namespace }: FoundCollection,
  target: Server,
  as: string,
  flags: readonly string[],
): Promise<void> =>
  copy(source, [`--db=${db.databaseName}`, `--collection=${name}`], target, [
    `--nsFrom=${asPattern(namespace)}`,
    `--nsTo=${asPattern(as)}`,
    ...flags,
  ]);

/**
 * Keeps a restored collection's documents from expiring in a copy, so that the copy can be compared with the restored collection.
 * Returns the `collMod` options that set the true expiry again.
 */
export async function suspendExpiry(collection: FoundCollection): Promise<Document[]> {
  const { db, name: collMod, options } = collection;
  const resumptions: Document[] = [];
  for (const { name, expireAfterSeconds, clustered } of await indexesOf(collection)) {
    if (expireAfterSeconds === undefined || clustered) continue;
    await db.command({ collMod, index: { name, expireAfterSeconds: LONGEST_INDEX_SECONDS } });
    resumptions.push({ index: { name, expireAfterSeconds } });
  }
  if (options?.expireAfterSeconds === undefined) return resumptions;
  await db.command({ collMod, expireAfterSeconds: LONGEST_COLLECTION_SECONDS });
  return [...resumptions, { expireAfterSeconds: options.expireAfterSeconds }];
}
