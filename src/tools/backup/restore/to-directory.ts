// Restores into a data directory that a mongod can then be started on. mongod's files appear there only when the restore is complete.
import { mkdir, readdir, rename, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import type { User } from "../../../core/declared.js";
import { InputError } from "../../../core/values.js";
import { storingCollectionsOf } from "../collections.js";
import { requireEmptyTarget } from "../decisions/guards.js";
import type { Destination } from "../decisions/moment.js";
import { formatPosition } from "../decisions/position.js";
import { withUndo } from "../exit-tasks.js";
import { RESTORE_RECORD_ID, type RestoreRecord, type Server } from "../server.js";
import { flushToDisk } from "../store/directory-store.js";
import { VERSION } from "../store/layout.js";
import { dropAccounts, replaceUser } from "./accounts.js";
import { correctCount } from "./counts.js";
import { type Restored, type Restorer, withRestored } from "./restore.js";

/** The restore works in the first of these subdirectories, and renames it to the second before it moves the files up. */
const [UNFINISHED, FINISHED] = ["restore.unfinished", "restore.finished"];
const COLLECTIONS_AT_ONCE = 4;

export interface WholeRestore {
  readonly destination: Destination;
  /** The moment to restore, as the person typed it. */
  readonly asked: string;
  readonly withoutUsers?: boolean;
  /** A user to make in a restored directory, in place of any user of that name in the backup. */
  readonly administrator?: User;
  /** Whether to delete what an unfinished restore has left in the target. */
  readonly startOver?: boolean;
}

export async function recordRestore(server: Server, asked: string, { base, reached }: Restored): Promise<void> {
  const record = {
    version: VERSION,
    asked,
    time: new Date(reached.wall),
    position: formatPosition(reached),
    base: base.id,
  };
  await server.restoreDocuments<RestoreRecord>().replaceOne({ _id: RESTORE_RECORD_ID }, record, { upsert: true });
}

/** The file `WiredTiger` moves last, because the sidecar and the chart take it as the sign that a directory has data. */
async function moveUp(directory: string): Promise<void> {
  const names = await readdir(join(directory, FINISHED));
  for (const name of [
    ...names.filter((each) => each !== "WiredTiger"),
    ...names.filter((each) => each === "WiredTiger"),
  ])
    await rename(join(directory, FINISHED, name), join(directory, name));
  await rmdir(join(directory, FINISHED));
  await flushToDisk(directory);
}

/**
 * The names of the files in a restore's target directory, apart from those of an unfinished restore. A restore that was interrupted at its
 * very end is completed.
 */
export async function contentsOfDirectory(directory: string): Promise<string[]> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  if ((await readdir(directory)).includes(FINISHED)) await moveUp(directory);
  return (await readdir(directory)).filter(
    (name) => ![UNFINISHED, "lost+found"].includes(name) && !name.startsWith("."),
  );
}

export const discardUnfinished = (directory: string): Promise<void> =>
  rm(join(directory, UNFINISHED), { recursive: true, force: true });

export async function restoreToDirectory(
  restorer: Restorer,
  request: WholeRestore,
  directory: string,
): Promise<Restored> {
  requireEmptyTarget(await contentsOfDirectory(directory), restorer.repository.catalog);
  if ((await readdir(directory)).includes(UNFINISHED) && !request.startOver)
    throw new InputError(`A restore into ${directory} has not finished. If it no longer runs, use --start-over.`);
  const working = join(directory, UNFINISHED);
  const work = async (): Promise<Restored> => {
    const result = await withRestored(restorer, request.destination, working, async (server, restored) => {
      if (request.withoutUsers) await dropAccounts(server);
      if (request.administrator) await replaceUser(server, request.administrator);
      await recordRestore(server, request.asked, restored);
      restorer.progress("Correcting the collections' counts");
      const collections = await storingCollectionsOf(server);
      await pMap(collections, correctCount, { concurrency: COLLECTIONS_AT_ONCE });
      return restored;
    });
    const paths = ["", ...(await readdir(working, { recursive: true }))];
    await pMap(paths, (path) => flushToDisk(join(working, path)), { concurrency: COLLECTIONS_AT_ONCE });
    await rename(working, join(directory, FINISHED));
    await moveUp(directory);
    return result;
  };
  return withUndo(work, () => discardUnfinished(directory));
}
