// `--merge`: adds a restored collection's missing documents and indexes to the live collection, and changes no live document.
import type { Collection, Document } from "mongodb";
import { messageOf } from "../../../core/values.js";
import { type FoundCollection, indexesOf } from "../collections.js";
import type { Server } from "../server.js";
import { textOfOptions } from "./contents.js";
import { copyCollection } from "./copy.js";

const IDS_AT_ONCE = 5000;
/** Reads only `_id`, with each number in the BSON type that it has. */
const ONLY_IDS = { projection: { _id: 1 }, promoteValues: false } as const;

/**
 * Deletes from the restore's private copy of a collection every document whose `_id` the live collection has, and returns how many
 * documents are left.
 */
async function keepOnlyMissing(restored: Collection, live: Collection): Promise<number> {
  const deletePresent = async (documents: readonly Document[]): Promise<void> => {
    const present = await live.find({ _id: { $in: documents.map(({ _id }) => _id) } }, ONLY_IDS).toArray();
    await restored.deleteMany({ _id: { $in: present.map(({ _id }) => _id) } });
  };
  const batch: Document[] = [];
  for await (const document of restored.find({}, ONLY_IDS))
    if (batch.push(document) === IDS_AT_ONCE) await deletePresent(batch.splice(0));
  await deletePresent(batch);
  return restored.countDocuments();
}

async function wouldExpireLiveDocuments(
  live: Collection,
  { key, expireAfterSeconds, partialFilterExpression }: Document,
): Promise<boolean> {
  if (expireAfterSeconds === undefined) return false;
  const expired = { [Object.keys(key)[0] ?? ""]: { $lt: new Date(Date.now() - 1000 * expireAfterSeconds) } };
  return (await live.findOne({ $and: [expired, partialFilterExpression ?? {}] }, ONLY_IDS)) !== null;
}

/** Merges a restored collection into the live collection, and returns sentences that say what was added. */
export async function mergeInto(
  source: Server,
  restored: FoundCollection,
  target: Server,
  live: FoundCollection,
): Promise<string[]> {
  const [from, into] = [restored.db.collection(restored.name), live.db.collection(live.name)];
  const [liveIndexes, addedIndexes, notes] = [await indexesOf(live), [] as string[], [] as string[]];
  for (const index of (await indexesOf(restored)).filter(({ name, clustered }) => name !== "_id_" && !clustered)) {
    const isPresent = liveIndexes.some(
      ({ name, key }) => name === index.name || JSON.stringify(key) === JSON.stringify(index.key),
    );
    const isHarmful = !isPresent && (await wouldExpireLiveDocuments(into, index));
    if (isHarmful) notes.push(`The TTL index ${index.name} was left out, because it would delete live documents.`);
    if (isPresent || isHarmful) await from.dropIndex(index.name);
    else addedIndexes.push(index.name);
  }
  const missing = await keepOnlyMissing(from, into);
  // mongorestore passes over a document that a unique index refuses. It builds the indexes last.
  const failure = await copyCollection(source, restored, target, live.namespace, ["--noOptionsRestore"]).catch(
    messageOf,
  );
  const stillMissing = await keepOnlyMissing(from, into);
  const added = `Added ${missing - stillMissing} documents to ${live.namespace}`;
  if (failure) throw new Error(`${added}, and then ${failure}`);
  if (stillMissing > 0)
    notes.push(
      `${stillMissing} documents are still missing: they clash with live ones in a unique index, or were deleted again. --as NAME restores them all.`,
    );
  if (textOfOptions(live.options) !== textOfOptions(restored.options))
    notes.push(
      "The live collection's options, such as its validator, differ from the backup's, and were left as they are.",
    );
  return [`${added}${addedIndexes.length > 0 ? `, and the indexes ${addedIndexes.join(", ")}` : ""}.`, ...notes];
}
