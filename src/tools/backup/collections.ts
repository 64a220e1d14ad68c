// The collections of a set.
import type { CollectionInfo, Db } from "mongodb";
import type { Server } from "./server.js";

export interface Found extends CollectionInfo {
  readonly db: Db;
}

/** The collections and views that are not the server's own. */
export async function collectionsOf({ client }: Server): Promise<Found[]> {
  const found: Found[] = [];
  for (const { name: database } of (await client.db().admin().listDatabases({ nameOnly: true })).databases) {
    if (database === "local" || database === "config") continue;
    const db = client.db(database);
    for await (const info of db.listCollections({}, { nameOnly: false }))
      if (!info.name.startsWith("system.") || info.name === "system.js") found.push({ ...info, db });
  }
  return found;
}

/** mongorestore replays an oplog under the validators, whatever it is told, and would stop at a write that had bypassed one. */
export async function withoutValidators(target: Server, work: () => Promise<void>): Promise<void> {
  const guarded = (await collectionsOf(target)).filter(({ options }) => options?.validator && !options.timeseries);
  for (const { db, name } of guarded) await db.command({ collMod: name, validationLevel: "off" });
  await work();
  for (const { db, name, info } of guarded.length > 0 ? await collectionsOf(target) : []) {
    const before = guarded.find((each) => each.info?.uuid?.toString("hex") === info?.uuid?.toString("hex"));
    if (before) await db.command({ collMod: name, validationLevel: before.options?.validationLevel ?? "strict" });
  }
}
