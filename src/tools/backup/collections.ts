// Lists a replica set's collections, and turns their validators off while an oplog is replayed.
import type { CollectionInfo, Db } from "mongodb";
import type { Server } from "./server.js";

export interface FoundCollection extends CollectionInfo {
  readonly db: Db;
}

/** The collections and views that hold users' data: none from `local` or `config`, and no `system.` collection except `system.js`. */
export async function collectionsOf({ client }: Server): Promise<FoundCollection[]> {
  const found: FoundCollection[] = [];
  for (const { name: database } of (await client.db().admin().listDatabases({ nameOnly: true })).databases) {
    if (database === "local" || database === "config") continue;
    const db = client.db(database);
    for await (const info of db.listCollections({}, { nameOnly: false }))
      if (!info.name.startsWith("system.") || info.name === "system.js") found.push({ ...info, db });
  }
  return found;
}

/**
 * Runs `work` with every collection's validation turned off. mongorestore applies validators when it replays an oplog, even with
 * `--bypassDocumentValidation`, and would stop at a write that had bypassed a validator.
 */
export async function withoutValidators(target: Server, work: () => Promise<void>): Promise<void> {
  const validated = (await collectionsOf(target)).filter(({ options }) => options?.validator && !options.timeseries);
  for (const { db, name } of validated) await db.command({ collMod: name, validationLevel: "off" });
  await work();
  for (const { db, name, info } of validated.length > 0 ? await collectionsOf(target) : []) {
    const before = validated.find((each) => each.info?.uuid?.toString("hex") === info?.uuid?.toString("hex"));
    if (before) await db.command({ collMod: name, validationLevel: before.options?.validationLevel ?? "strict" });
  }
}
