// Restores into a running replica set that has no data: restores into a scratch directory, copies everything from there, and compares.
import type { Document } from "mongodb";
import { RESTORE_MARKER } from "../../../core/restore.js";
import { collectionsOf } from "../collections.js";
import { firstDifference } from "../decisions/contents.js";
import { requireEmptyTarget, requireStartOverIfUnfinished, requireTargetNotOlder } from "../decisions/guards.js";
import { releaseOf } from "../decisions/moment.js";
import type { RestoreMarker, Server } from "../server.js";
import { VERSION } from "../store/layout.js";
import { accountsOf, dropAccounts } from "./accounts.js";
import { contentsByNamespace, readCopiedContents } from "./contents.js";
import { copy, suspendExpiry } from "./copy.js";
import { type Restored, type Restorer, withScratchRestored } from "./restore.js";
import { recordRestore, type WholeRestore } from "./to-directory.js";

const MAJORITY = { writeConcern: { w: "majority" } } as const;

/**
 * Throws unless the target's server can hold the restored data. A base backup that an earlier release made with mongodump records only the
 * version of its server.
 */
export async function requireSuitableTarget(target: Server, restoredServer: Server, { base }: Restored): Promise<void> {
  const { featureCompatibilityVersion } = await restoredServer.run({ getParameter: 1, featureCompatibilityVersion: 1 });
  const needed = base.kind === "dump" ? releaseOf(base.server) : featureCompatibilityVersion.version;
  requireTargetNotOlder((await target.run({ buildInfo: 1 })).version, needed);
}

/** Returns the marker document of an unfinished restore, if the target set has one. Throws if the target may not be restored into. */
async function inspectTarget(
  target: Server,
  { repository }: Restorer,
  { startOver }: WholeRestore,
): Promise<RestoreMarker | null> {
  const unfinished = await target.readMarker();
  requireStartOverIfUnfinished(unfinished?.time, startOver);
  if (!unfinished)
    requireEmptyTarget(
      (await collectionsOf(target)).map(({ namespace }) => namespace),
      repository.catalog,
    );
  return unfinished;
}

async function discardUnfinishedRestore(target: Server, { accounts }: RestoreMarker): Promise<void> {
  for (const { db, name } of await collectionsOf(target)) await db.dropCollection(name);
  for (const added of (await accountsOf(target)).filter((account) => !accounts.includes(account))) {
    const [, kind, database, name] = /^system\.(\w+) ([^.]+)\.(.*)$/s.exec(added) ?? [];
    await target.client.db(database).command({ [kind === "users" ? "dropUser" : "dropRole"]: name });
  }
}

export async function restoreIntoEmptySet(
  restorer: Restorer,
  request: WholeRestore,
  target: Server,
): Promise<Restored> {
  await inspectTarget(target, restorer, request);
  return withScratchRestored(restorer, request.destination, async (source, restored) => {
    await requireSuitableTarget(target, source, restored);
    await target.start("mongorestore", ["--version"]).done;
    // Fetching the backup may have taken hours, so the target set is checked again for data.
    const unfinished = await inspectTarget(target, restorer, request);
    const marker = unfinished ?? {
      _id: RESTORE_MARKER.id,
      version: VERSION,
      time: new Date(restored.reached.wall),
      accounts: await accountsOf(target),
    };
    await (unfinished
      ? discardUnfinishedRestore(target, marker)
      : target.restoreDocuments<RestoreMarker>().insertOne(marker, MAJORITY));
    await dropAccounts(source, (account) => request.withoutUsers || marker.accounts.includes(account));
    const expiries: [string, Document][] = [];
    for (const collection of await collectionsOf(source))
      for (const options of await suspendExpiry(collection))
        expiries.push([collection.db.databaseName, { collMod: collection.name, ...options }]);

    restorer.progress("Copying into the set");
    await copy(source, [], target, ["--stopOnError"]);
    restorer.progress("Comparing the set with the backup");
    const [expected, found] = await Promise.all(
      [source, target].map(async (server) => contentsByNamespace(await collectionsOf(server), readCopiedContents)),
    );
    const difference = expected && found && firstDifference(expected, found);
    if (difference)
      throw new Error(
        `The set is not as the backup was: ${difference}. Keep applications away from it, and use --start-over.`,
      );
    for (const [database, command] of expiries) await target.client.db(database).command(command);
    await recordRestore(target, request.asked, restored);
    await target.restoreDocuments<RestoreMarker>().deleteOne({ _id: marker._id }, MAJORITY);
    return restored;
  });
}
