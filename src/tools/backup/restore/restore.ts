// The one way to restore: from a position in the oplog to a data directory. Every kind of restore, and the restore check, begins here.
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Document } from "mongodb";
import { InputError } from "../../../core/values.js";
import { storingCollectionsOf } from "../collections.js";
import { type Base, overlaps } from "../decisions/catalog.js";
import * as moments from "../decisions/moment.js";
import { entryOf, mayBeRefused, positionOf, requireReplayable } from "../decisions/oplog.js";
import { formatPosition, formatWall, type Moment, type Position } from "../decisions/position.js";
import { restoreDump } from "../dumps/restore-dump.js";
import type { Progress } from "../progress.js";
import type { Server } from "../server.js";
import { batchesOf } from "../store/entries.js";
import { baseIdIn } from "../store/layout.js";
import type { Repository } from "../store/repository.js";
import { DamageError } from "../store/store.js";
import { clearSidecarMarks } from "./accounts.js";
import { localMongodVersion, withMongod } from "./mongod.js";
import { rollForward, writeFiles } from "./roll-forward.js";
import { withScratchDirectory } from "./scratch.js";

export interface Restorer {
  readonly repository: Repository;
  readonly progress: Progress;
  readonly cacheGb?: number;
  /** Called for a damaged base backup, before an older base is tried. Without it, a damaged base ends the restore. */
  readonly onDamagedBase?: (error: DamageError) => void;
}

export interface Restored {
  readonly base: Base;
  /** The last oplog entry that the restored data holds. */
  readonly reached: Position;
}

export type UseRestored<T> = (server: Server, restored: Restored) => Promise<T>;

/** `moment` is what was asked for. The data is as it was at that time, although the last write may have been earlier. */
export const describeRestored = ({ base, reached }: Restored, moment: Moment): string =>
  `Restored ${formatWall(moment.kind === "time" ? moment.wall : reached.wall)}, up to the position ${formatPosition(reached)}, from the base ${base.id}.`;

/** Turns the moment to be restored into one oplog position. `baseId` is the base backup to start from, if a person has chosen one. */
export async function findDestination(
  repository: Repository,
  moment: Moment,
  baseId?: string,
): Promise<moments.Destination> {
  const { catalog } = repository;
  if (moment.kind === "latest") return moments.latestDestination(catalog, baseId);
  const spans = moments.spansFrom(catalog, baseId);
  if (moment.kind === "position")
    return moments.onlyDestination(
      moments.destinationsAtPosition(spans, moment.timestamp),
      formatPosition(moment.timestamp),
      catalog,
    );
  const slices = await repository.findSlices((slice) => moments.mayPassTime(slice, moment.wall));
  const found: moments.Destination[] = [];
  for (const span of spans) {
    const positions: Position[][] = [];
    for (const { branch, from, to } of slices.filter((each) => overlaps(each, span)))
      for await (const { previous, entries } of batchesOf(repository, { branch, after: from, until: to }))
        positions.push(
          [previous],
          entries.map((bytes) => positionOf(entryOf(bytes))),
        );
    found.push(...moments.destinationsAtTime(span, positions.flat(), moment.wall));
  }
  return moments.onlyDestination(found, formatWall(moment.wall), catalog);
}

/**
 * Drops the replica set state of the set that was backed up, and the index builds and temporary collections that were unfinished at the
 * restored moment.
 */
async function dropLeftovers(server: Server): Promise<void> {
  for (const { db, name, options } of await storingCollectionsOf(server)) {
    if (options?.temp) await db.dropCollection(name);
    else {
      const indexes: Document[] = await db.runCursorCommand({ listIndexes: name, includeBuildUUIDs: true }).toArray();
      for (const { buildUUID, spec } of indexes)
        if (buildUUID) await db.command({ dropIndexes: name, index: spec.name });
    }
  }
  await server.client.db("config").collection("system.indexBuilds").deleteMany();
  await clearSidecarMarks(server);
  await server.client.db("local").dropDatabase();
}

async function restoreFrom<T>(
  { repository, progress, cacheGb }: Restorer,
  base: Base,
  { until }: moments.Destination,
  directory: string,
  mongodVersion: string,
  use: UseRestored<T>,
): Promise<T> {
  const manifest = await repository.readManifest(base.id);
  const mongod = { directory, version: mongodVersion, cacheGb };
  let reached = base.end;
  async function* batches(): AsyncGenerator<readonly Buffer[]> {
    for await (const { entries, last } of batchesOf(repository, { branch: base.branch, after: base.end, until })) {
      for (const bytes of entries) if (mayBeRefused(bytes)) requireReplayable(entryOf(bytes), mongodVersion);
      yield entries;
      reached = last;
      progress("Fetching the slices", (last.seconds - base.end.seconds + 1) / (until.seconds - base.end.seconds + 1));
    }
  }
  if ("files" in manifest) {
    await writeFiles(repository, base.id, manifest, directory, progress);
    await rollForward(mongod, base, batches(), progress);
  }
  return withMongod(mongod, async (server) => {
    if (!("files" in manifest))
      await restoreDump(server, repository.store, { id: base.id, ...manifest }, batches(), progress);
    await dropLeftovers(server);
    return use(server, { base, reached });
  });
}

/**
 * Makes `directory` anew, restores into it, and runs `use` with a standalone mongod on it. mongod is then shut down cleanly. Until
 * `validate` has run, the counts that mongod keeps for its collections are those of the base backup.
 */
export async function withRestored<T>(
  restorer: Restorer,
  destination: moments.Destination,
  directory: string,
  use: UseRestored<T>,
): Promise<T> {
  const damage: string[] = [];
  const mongodVersion = await localMongodVersion();
  for (const base of moments.basesLeadingTo(destination, mongodVersion)) {
    await rm(directory, { recursive: true, force: true });
    await mkdir(directory, { mode: 0o700 });
    try {
      return await restoreFrom(restorer, base, destination, directory, mongodVersion, use);
    } catch (error) {
      if (!(error instanceof DamageError && baseIdIn(error.key) === base.id && restorer.onDamagedBase)) throw error;
      restorer.onDamagedBase(error);
      damage.push(error.message);
    }
  }
  throw new InputError(`${damage.join(" ")} No other base backup leads to that time.`);
}

/** Like `withRestored`, in a directory under TMPDIR that is deleted afterwards. */
export const withScratchRestored = <T>(
  restorer: Restorer,
  destination: moments.Destination,
  use: UseRestored<T>,
): Promise<T> => withScratchDirectory((scratch) => withRestored(restorer, destination, join(scratch, "data"), use));
