// Lists a server's collections and views.
import type { CollectionInfo, Db, Document } from "mongodb";
import type { Server } from "./server.js";

export interface FoundCollection extends CollectionInfo {
  readonly db: Db;
  /** The database and the collection, such as shop.orders. */
  readonly namespace: string;
}

/** Every collection and view that is replicated: all but those of `local`, and the profiler's. */
export async function replicatedCollectionsOf({ client }: Server): Promise<FoundCollection[]> {
  const found: FoundCollection[] = [];
  for (const { name: database } of (await client.db().admin().listDatabases({ nameOnly: true })).databases) {
    if (database === "local") continue;
    const db = client.db(database);
    for await (const info of db.listCollections({}, { nameOnly: false, bsonRegExp: true }))
      if (info.name !== "system.profile") found.push({ ...info, db, namespace: `${database}.${info.name}` });
  }
  return found;
}

/** The collections and views that hold users' data: none from `config`, and no `system.` collection except `system.js`. */
export const collectionsOf = async (server: Server): Promise<FoundCollection[]> =>
  (await replicatedCollectionsOf(server)).filter(
    ({ db, name }) => db.databaseName !== "config" && (!name.startsWith("system.") || name === "system.js"),
  );

/**
 * The collections that store documents themselves, and so can be counted and validated. On most MongoDB versions a time series collection
 * is only a view of a `system.buckets.` collection.
 */
export async function storingCollectionsOf(server: Server): Promise<FoundCollection[]> {
  const all = await replicatedCollectionsOf(server);
  const namespaces = new Set(all.map(({ namespace }) => namespace));
  return all.filter(
    ({ db, name, type }) => type !== "view" && !namespaces.has(`${db.databaseName}.system.buckets.${name}`),
  );
}

export const indexesOf = async ({ db, name, type }: FoundCollection): Promise<Document[]> =>
  type === "view" ? [] : db.collection(name).listIndexes().toArray();
