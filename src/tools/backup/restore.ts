// Restores the backups, up to a chosen time, into a replica set that has no data. Every refusal comes before the first write.
import { isDeepStrictEqual } from "node:util";
import type { Document } from "mongodb";
import { RESTORE_MARKER } from "../../core/restore.js";
import { CODE } from "../../io/mongo/codes.js";
import { InputError } from "../../core/values.js";
import { type Catalog, describeSpans, formatWall, type RestorePlan, planRestore } from "./catalog.js";
import { collectionsOf } from "./collections.js";
import { requireNoData, requireNoElection, requireStartOverIfUnfinished, requireTargetNotOlder } from "./guards.js";
import type { Progress } from "./progress.js";
import { ACCOUNT_COLLECTIONS, entriesOf, replaySlices, restoreBase } from "./replay.js";
import { archiveKey, DamageError, type Repository } from "./repository.js";
import type { RestoreMarker, Server } from "./server.js";

const MAJORITY = { writeConcern: { w: "majority" } } as const;

export interface RestoreRequest {
  /** The time to restore, in milliseconds since the epoch. Default: the newest time that can be restored. */
  readonly time?: number;
  /** The id of the base to start from. Default: the newest base from which the time can be reached. */
  readonly base?: string;
  /** Whether to delete the collections, users and roles that an unfinished restore has left in the target. */
  readonly startOver?: boolean;
  /** Called for each damaged archive or slice. Damage makes the restore fail only if no other base leads to the time. */
  readonly onDamage?: (error: DamageError) => void;
}

/**
 * Plans the restore, and verifies every object that the plan needs. After finding a damaged object, plans again without that object,
 * since an older base may also lead to the time.
 */
async function planUndamagedRestore(
  repository: Repository,
  { time: asked, base, onDamage }: RestoreRequest,
  progress: Progress,
): Promise<RestorePlan> {
  const bases = repository.catalog.bases.filter(
    ({ id }) => base === undefined || id.toLowerCase() === base.trim().toLowerCase(),
  );
  if (base !== undefined && bases.length === 0) throw new InputError(`There is no base ${base}. See backup list.`);
  let catalog: Catalog = { ...repository.catalog, bases };
  let plan = planRestore(catalog, asked);
  for (const damage: string[] = []; ;) {
    try {
      await repository.verifyArchive(plan.base);
      for await (const [bytes] of entriesOf(plan, repository)) progress("Reading the slices", bytes.length);
      return plan;
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      onDamage?.(error);
      damage.push(error.message);
      const undamagedBases = catalog.bases.filter(({ id }) => archiveKey(id) !== error.key);
      catalog = { ...catalog, bases: undamagedBases, slices: catalog.slices.filter(({ key }) => key !== error.key) };
    }
    try {
      plan = planRestore(catalog, plan.time);
    } catch {
      throw new InputError(
        `${damage.join(" ")} So ${formatWall(plan.time)} cannot be restored. ${describeSpans(catalog)}`,
      );
    }
  }
}

async function requireSuitableTarget(target: Server, { base }: RestorePlan): Promise<void> {
  const admin = target.client.db("admin");
  const { version } = await admin.command({ buildInfo: 1 });
  requireTargetNotOlder(version, base.server);
  // A no-op `applyOps` tests the login, because the server checks privileges before it finds that there is nothing to apply.
  await admin.command({ applyOps: [{ op: "n", ns: "", o: {} }] }).catch((error: { code?: number }) => {
    if (error.code !== CODE.unauthorized) throw error;
    throw new InputError(
      "MongoDB replays an oplog only for a login with anyAction on anyResource. Use such a user, or set MONGO_SIDECAR_KEYFILE.",
    );
  });
  await target.start("mongorestore", ["--version"]).done;
}

/** The documents of the set's users and roles, keyed by collection name and `_id`, such as "system.users admin.root". */
async function accountsOf({ client }: Server): Promise<Map<string, Document>> {
  const accounts = new Map<string, Document>();
  for (const name of ACCOUNT_COLLECTIONS)
    for await (const account of client.db("admin").collection(name).find())
      accounts.set(`${name} ${String(account._id)}`, account);
  return accounts;
}

/**
 * Writes the target's own users and roles back after a base is restored. The oplog inside a base goes to mongorestore unfiltered, and may
 * overwrite a user or role of the same name.
 */
async function reinstateAccounts(target: Server, ownAccounts: ReadonlyMap<string, Document>): Promise<void> {
  const present = await accountsOf(target);
  for (const [key, account] of [...ownAccounts].filter(
    ([key, account]) => !isDeepStrictEqual(account, present.get(key)),
  )) {
    const collection = target.client.db("admin").collection(key.replace(/ .*/s, ""));
    await collection.replaceOne({ _id: account._id }, account, { upsert: true });
  }
}

async function discardUnfinishedRestore(target: Server, { accounts }: RestoreMarker): Promise<void> {
  for (const { db, name } of await collectionsOf(target)) await db.dropCollection(name);
  for (const added of [...(await accountsOf(target)).keys()].filter((account) => !accounts.includes(account))) {
    const [, kind, database, name] = /^system\.(\w+) ([^.]+)\.(.*)$/s.exec(added) ?? [];
    await target.client.db(database).command({ [kind === "users" ? "dropUser" : "dropRole"]: name });
  }
}

export async function restore(
  target: Server,
  repository: Repository,
  request: RestoreRequest,
  progress: Progress,
): Promise<RestorePlan> {
  const admin = target.client.db("admin");
  const unfinished = await target.marker.findOne();
  requireStartOverIfUnfinished(unfinished, request.startOver);
  if (!unfinished) {
    const namespaces = (await collectionsOf(target)).map(({ db, name }) => `${db.databaseName}.${name}`);
    requireNoData(namespaces, repository.catalog);
  }
  await requireSuitableTarget(target, planRestore(repository.catalog, request.time));
  const plan = await planUndamagedRestore(repository, request, progress);

  const marker: RestoreMarker = unfinished ?? {
    _id: RESTORE_MARKER.id,
    version: 1,
    time: new Date(plan.time),
    accounts: [...(await accountsOf(target)).keys()],
    expiresDocuments: (await admin.command({ getParameter: 1, ttlMonitorEnabled: 1 })).ttlMonitorEnabled,
  };
  await (unfinished ? discardUnfinishedRestore(target, marker) : target.marker.insertOne(marker, MAJORITY));
  // Pause TTL deletion: a document in the base may have expired by now, though a later write in a slice extends its life.
  await admin.command({ setParameter: 1, ttlMonitorEnabled: false });
  const readElectionId = async (): Promise<string> => String((await admin.command({ hello: 1 })).electionId);
  const electionIdBefore = await readElectionId();
  const ownAccounts = await accountsOf(target);
  await restoreBase(target, plan, repository, progress);
  await reinstateAccounts(target, ownAccounts);
  await replaySlices(target, entriesOf(plan, repository), marker.accounts, progress);
  requireNoElection(electionIdBefore, await readElectionId());
  await admin.command({ setParameter: 1, ttlMonitorEnabled: marker.expiresDocuments });
  await target.marker.deleteOne({ _id: marker._id }, MAJORITY);
  return plan;
}
