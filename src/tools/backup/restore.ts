// Restores a time into a set that has no data. All that can be refused is refused before anything is written.
import { isDeepStrictEqual } from "node:util";
import type { Document } from "mongodb";
import { RESTORE_MARKER } from "../../core/restore.js";
import { CODE } from "../../io/mongo/codes.js";
import { InputError } from "../../core/values.js";
import { type Catalog, describeSpans, formatWall, type Plan, planRestore } from "./catalog.js";
import { collectionsOf } from "./collections.js";
import { requireNoData, requireNoElection, requireStartOverIfUnfinished, requireTargetNotOlder } from "./guards.js";
import type { Progress } from "./progress.js";
import { ACCOUNTS, entriesOf, replaySlices, restoreBase } from "./replay.js";
import { archiveKey, DamageError, type Repository } from "./repository.js";
import type { Marker, Server } from "./server.js";

const MAJORITY = { writeConcern: { w: "majority" } } as const;

export interface Request {
  /** Default: the newest. */
  readonly time?: number;
  /** The id of the base to start from. Default: the newest that leads to the time. */
  readonly base?: string;
  /** Discards what an unfinished restore has left. */
  readonly startOver?: boolean;
  /** Is told of each object that cannot be used. That is a refusal only if no other base leads to the time. */
  readonly onDamage?: (error: DamageError) => void;
}

/** Reads all that the restore will. What is damaged is left out, and an older base may then lead to the time. */
async function soundPlan(
  repository: Repository,
  { time: asked, base, onDamage }: Request,
  progress: Progress,
): Promise<Plan> {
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
      const sound = catalog.bases.filter(({ id }) => archiveKey(id) !== error.key);
      catalog = { ...catalog, bases: sound, slices: catalog.slices.filter(({ key }) => key !== error.key) };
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

async function requireFit(target: Server, { base }: Plan): Promise<void> {
  const admin = target.client.db("admin");
  const { version } = await admin.command({ buildInfo: 1 });
  requireTargetNotOlder(version, base.server);
  // The server checks the privileges before it finds nothing to do.
  await admin.command({ applyOps: [{ op: "n", ns: "", o: {} }] }).catch((error: { code?: number }) => {
    if (error.code !== CODE.unauthorized) throw error;
    throw new InputError(
      "MongoDB replays an oplog only for a login with anyAction on anyResource. Use such a user, or set MONGO_SIDECAR_KEYFILE.",
    );
  });
  await target.start("mongorestore", ["--version"]).done;
}

/** The documents of the users and roles, by their collection and id. */
async function accountsOf({ client }: Server): Promise<Map<string, Document>> {
  const accounts = new Map<string, Document>();
  for (const name of ACCOUNTS)
    for await (const account of client.db("admin").collection(name).find())
      accounts.set(`${name} ${String(account._id)}`, account);
  return accounts;
}

/** A dump's own oplog goes to mongorestore as it is, and may write over an account of the same name. */
async function putBack(target: Server, own: ReadonlyMap<string, Document>): Promise<void> {
  const present = await accountsOf(target);
  for (const [key, account] of [...own].filter(([key, account]) => !isDeepStrictEqual(account, present.get(key)))) {
    const collection = target.client.db("admin").collection(key.replace(/ .*/s, ""));
    await collection.replaceOne({ _id: account._id }, account, { upsert: true });
  }
}

async function discard(target: Server, { accounts }: Marker): Promise<void> {
  for (const { db, name } of await collectionsOf(target)) await db.dropCollection(name);
  for (const added of [...(await accountsOf(target)).keys()].filter((account) => !accounts.includes(account))) {
    const [, kind, database, name] = /^system\.(\w+) ([^.]+)\.(.*)$/s.exec(added) ?? [];
    await target.client.db(database).command({ [kind === "users" ? "dropUser" : "dropRole"]: name });
  }
}

export async function restore(
  target: Server,
  repository: Repository,
  request: Request,
  progress: Progress,
): Promise<Plan> {
  const admin = target.client.db("admin");
  const unfinished = await target.marker.findOne();
  requireStartOverIfUnfinished(unfinished, request.startOver);
  if (!unfinished) {
    const namespaces = (await collectionsOf(target)).map(({ db, name }) => `${db.databaseName}.${name}`);
    requireNoData(namespaces, repository.catalog);
  }
  await requireFit(target, planRestore(repository.catalog, request.time));
  const plan = await soundPlan(repository, request, progress);

  const marker: Marker = unfinished ?? {
    _id: RESTORE_MARKER.id,
    version: 1,
    time: new Date(plan.time),
    accounts: [...(await accountsOf(target)).keys()],
    expiresDocuments: (await admin.command({ getParameter: 1, ttlMonitorEnabled: 1 })).ttlMonitorEnabled,
  };
  await (unfinished ? discard(target, marker) : target.marker.insertOne(marker, MAJORITY));
  // A document of the base may have expired by now, though a slice extends its life.
  await admin.command({ setParameter: 1, ttlMonitorEnabled: false });
  const election = async (): Promise<string> => String((await admin.command({ hello: 1 })).electionId);
  const before = await election();
  const own = await accountsOf(target);
  await restoreBase(target, plan, repository, progress);
  await putBack(target, own);
  await replaySlices(target, entriesOf(plan, repository), marker.accounts, progress);
  requireNoElection(before, await election());
  await admin.command({ setParameter: 1, ttlMonitorEnabled: marker.expiresDocuments });
  await target.marker.deleteOne({ _id: marker._id }, MAJORITY);
  return plan;
}
