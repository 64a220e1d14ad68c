// Restores one collection or database into a live set (`--only`), and touches nothing else there.
import { randomBytes } from "node:crypto";
import type { Db } from "mongodb";
import { CODE } from "../../../io/mongo/codes.js";
import { collectionsOf, type FoundCollection } from "../collections.js";
import { baseIdPrefixAt } from "../decisions/catalog.js";
import { firstDifference } from "../decisions/contents.js";
import type { Destination } from "../decisions/moment.js";
import { type Listed, type OnlyMode, type OnlyStep, planOnly, splitNamespace } from "../decisions/only.js";
import { withUndo } from "../exit-tasks.js";
import type { Server } from "../server.js";
import { countIn, readCopiedContents } from "./contents.js";
import { copyCollection, suspendExpiry } from "./copy.js";
import { requireSuitableTarget } from "./into-empty-set.js";
import { mergeInto } from "./merge.js";
import { type Restored, type Restorer, withScratchRestored } from "./restore.js";

const MAX_SWAPS = 200;

export interface OnlyRequest {
  readonly destination: Destination;
  /** What to restore: a database, or a collection such as shop.orders. */
  readonly scope: string;
  readonly mode: OnlyMode;
}

const listedOf = (collections: readonly FoundCollection[]): Listed[] =>
  collections
    .filter(({ name }) => name !== "system.js")
    .map(({ namespace, type, options }) => ({
      namespace,
      type: options?.capped ? "capped" : (type as Listed["type"]),
    }));

async function findCollection(server: Server, namespace: string): Promise<FoundCollection> {
  const [database, name] = splitNamespace(namespace);
  const db = server.client.db(database);
  const [info] = await db.listCollections({ name }, { nameOnly: false }).toArray();
  if (!info) throw new Error(`${namespace} was dropped during the restore.`);
  return { ...info, db, namespace };
}

/** Returns false if the collection `from` does not exist, or `to` does. No collection is ever dropped by a rename. */
const tryRename = (db: Db, from: string, to: string): Promise<boolean> =>
  db.renameCollection(from, to, { writeConcern: { w: 1 } }).then(
    () => true,
    (error: { code?: number }) =>
      error.code === CODE.namespaceExists || error.code === CODE.namespaceNotFound ? false : Promise.reject(error),
  );

/**
 * Moves the live collection aside, and gives its name to the restored collection, which was filled under a temporary name. MongoDB cannot
 * do both in one step, and a write in between creates the collection anew. Such a collection is moved aside too, and its documents join
 * those of the first.
 */
async function swap(db: Db, staged: string, name: string): Promise<string> {
  const keptName = `${name.slice(0, 140)}_before_${baseIdPrefixAt(Date.now())}`;
  const movedAside: string[] = [];
  for (let isSwapped = false; !isSwapped;) {
    if (movedAside.length === MAX_SWAPS)
      throw new Error(
        `${name} is written too often to be replaced. Its documents are in ${keptName} and its numbered siblings.`,
      );
    const aside = movedAside.length === 0 ? keptName : `${keptName}_${movedAside.length}`;
    // The rename that puts the restored collection in place is sent at once, so that it waits for the collection's lock right behind the
    // rename that moves the live collection aside.
    const [wasMoved, wasRenamed] = await Promise.all([tryRename(db, name, aside), tryRename(db, staged, name)]);
    if (wasMoved) movedAside.push(aside);
    isSwapped = wasRenamed || (await tryRename(db, staged, name));
  }
  const leftovers: string[] = [];
  for (const extra of movedAside.slice(1)) {
    const joined = db
      .collection(extra)
      .aggregate([{ $merge: { into: keptName, whenMatched: "fail" } }])
      .toArray();
    await joined.then(
      () => db.dropCollection(extra),
      () => leftovers.push(extra),
    );
  }
  return [keptName, ...leftovers].map((each) => `${db.databaseName}.${each}`).join(" and ");
}

/**
 * Copies a restored collection or view to an unused name in the live set, and compares the copy with the original. Returns what the copy
 * holds, in words.
 */
async function copyAndCompare(
  source: Server,
  restored: FoundCollection,
  target: Server,
  namespace: string,
): Promise<string> {
  const expiries = await suspendExpiry(restored);
  await copyCollection(source, restored, target, namespace, ["--stopOnError"]);
  const copied = await findCollection(target, namespace);
  const [expected, found] = await Promise.all([readCopiedContents(restored), readCopiedContents(copied)]);
  const difference = firstDifference(new Map([[restored.namespace, expected]]), new Map([[restored.namespace, found]]));
  if (difference) throw new Error(`The copy ${namespace} is not as the backup was: ${difference}.`);
  for (const options of expiries) await copied.db.command({ collMod: copied.name, ...options });
  if (restored.type === "view") return "a view";
  return `${countIn(found)} documents${expiries.length > 0 ? ", of which MongoDB now deletes those that have expired" : ""}`;
}

async function takeStep(source: Server, target: Server, step: OnlyStep): Promise<string[]> {
  if (step.action === "leave") return [`Left the view ${step.target} as it is.`];
  const restored = await findCollection(source, step.source.namespace);
  if (step.action === "merge") return mergeInto(source, restored, target, await findCollection(target, step.target));
  // Views and time series collections cannot be renamed.
  if (restored.type !== "collection")
    return [`Made ${step.target}: ${await copyAndCompare(source, restored, target, step.target)}.`];
  // The restored collection is filled under another name, so that no client sees a part of it, or writes into the copy.
  const [[database, name], staged] = [splitNamespace(step.target), `restoring_${randomBytes(4).toString("hex")}`];
  const db = target.client.db(database);
  const work = async (): Promise<string[]> => {
    const made = `Made ${step.target}: ${await copyAndCompare(source, restored, target, `${database}.${staged}`)}.`;
    if (await tryRename(db, staged, name)) return [made];
    if (step.action === "create")
      throw new Error(`${step.target} was created during the restore, and is left as it is. Use --merge or --replace.`);
    return [made, `The collection that it replaces is now ${await swap(db, staged, name)}.`];
  };
  // Dropping the temporary collection with w: "majority" also waits until a majority has the renames before it.
  return withUndo(work, () => db.dropCollection(staged, { writeConcern: { w: "majority" } }));
}

/** `say` is given a sentence for each collection or view that was restored, as soon as it is done. */
export async function restoreIntoLiveSet(
  restorer: Restorer,
  { destination, scope, mode }: OnlyRequest,
  target: Server,
  say: (sentence: string) => void,
): Promise<Restored> {
  const readLive = async (): Promise<Listed[]> => listedOf(await collectionsOf(target));
  // A restore onto a collection that already exists in the live set is refused before the backup is fetched.
  const live = await readLive();
  if (scope.includes(".") && (mode.kind === "new" || mode.kind === "as"))
    planOnly(scope, mode, [{ namespace: scope, type: "collection" }], live);
  return withScratchRestored(restorer, destination, async (source, restored) => {
    await requireSuitableTarget(target, source, restored);
    for (const step of planOnly(scope, mode, listedOf(await collectionsOf(source)), await readLive())) {
      restorer.progress(`Copying ${step.source.namespace}`);
      for (const sentence of await takeStep(source, target, step)) say(sentence);
    }
    return restored;
  });
}
