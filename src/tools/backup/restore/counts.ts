// mongod keeps each collection's document count and size in a table that an oplog replay does not update. Only `validate` corrects them.
import { type FoundCollection, indexesOf } from "../collections.js";

/** Puts one document that MongoDB accepts into an empty collection. */
async function insertPlaceholder({ db, name, options }: FoundCollection): Promise<void> {
  const document = options?.timeseries ? { [options.timeseries.timeField]: new Date() } : {};
  if (name === "system.views") await db.createCollection("restore placeholder", { viewOn: "none", pipeline: [] });
  else
    await db.collection(name.replace(/^system\.buckets\./, "")).insertOne(document, { bypassDocumentValidation: true });
}

/** `validate` passes over an empty collection, so the collection holds one document meanwhile. */
async function correctCountOfEmpty(collection: FoundCollection): Promise<void> {
  const { db, name } = collection;
  // MongoDB checks the documents in its own collections, and does not use their counts.
  if (db.databaseName === "config" || /^system\.(?!views$|js$|buckets\.)/.test(name)) return;
  await insertPlaceholder(collection);
  await db.command({ validate: name });
  await (name === "system.views" ? db.dropCollection("restore placeholder") : db.collection(name).deleteMany());
}

/** A capped collection is always validated, since mongod deletes its documents by the recorded size. */
export async function correctCount(collection: FoundCollection): Promise<void> {
  const { db, name, options } = collection;
  const hasIdIndex = (await indexesOf(collection)).some((index) => index.name === "_id_" && !index.clustered);
  const counted = await db.collection(name).countDocuments({}, hasIdIndex ? { hint: "_id_" } : {});
  const isWrong = counted !== (await db.collection(name).estimatedDocumentCount());
  if (isWrong && counted === 0) await correctCountOfEmpty(collection);
  else if (isWrong || options?.capped) await db.command({ validate: name });
}
