// Restores a base backup that consists of a member's files: writes the files, appends the oplog slices' entries to their oplog, and has
// mongod replay those entries, as it would after a crash.
import { mkdir, open, truncate, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Document, Timestamp } from "mongodb";
import pMap from "p-map";
import type { Base } from "../decisions/catalog.js";
import { entryOf, positionOf } from "../decisions/oplog.js";
import { PART_BYTES, partsOf, spreadOut } from "../decisions/parts.js";
import { isSameEntry } from "../decisions/position.js";
import type { Progress } from "../progress.js";
import type { Server } from "../server.js";
import { type FilesManifest, manifestKey } from "../store/layout.js";
import type { Repository } from "../store/repository.js";
import { DamageError } from "../store/store.js";
import { type MongodOptions, withMongod } from "./mongod.js";
import { appendToOplog } from "./raw-insert.js";

const PARTS_AT_ONCE = 4;
const APPEND_PARAMETERS = {
  allowDocumentsGreaterThanMaxUserSize: true,
  // A standalone mongod turns the journal on for every table, and the mongod that replays the oplog turns it off again. This parameter
  // spares both, and is safe because only `local` is written, whose tables have the journal on already.
  wiredTigerSkipTableLoggingChecksOnStartup: true,
};
const REPLAY_PARAMETERS = {
  recoverFromOplogAsStandalone: true,
  takeUnstableCheckpointOnShutdown: true,
  // With this parameter, the mongod that replays the oplog keeps no older versions of the documents that it changes.
  startupRecoveryForRestore: true,
  // With this parameter, mongod logs each batch of oplog entries that it replays, with the number of entries so far.
  logComponentVerbosity: { storage: { recovery: 2 } },
};

/** Each piece is flushed at once, so that the disk works while other parts are fetched. mongod would otherwise wait for it at its start. */
async function writePiece(path: string, piece: Buffer, offset: number): Promise<void> {
  const file = await open(path, "r+");
  try {
    const { bytesWritten } = await file.write(piece, 0, piece.length, offset);
    if (bytesWritten < piece.length) throw new Error(`There is no space left for ${path}.`);
    await file.datasync();
  } finally {
    await file.close();
  }
}

export async function writeFiles(
  repository: Repository,
  id: string,
  manifest: FilesManifest,
  directory: string,
  progress: Progress,
): Promise<void> {
  for (const { path, bytes } of manifest.files) {
    await mkdir(dirname(join(directory, path)), { recursive: true, mode: 0o700 });
    await writeFile(join(directory, path), "", { mode: 0o600 });
    await truncate(join(directory, path), bytes);
  }
  const [layout, spareBuffers] = [partsOf(manifest.files, manifest.partBytes), [] as Buffer[]];
  let done = 0;
  const writePart = async (index: number): Promise<void> => {
    const buffer = spareBuffers.pop() ?? Buffer.allocUnsafe(PART_BYTES);
    const part = await repository.readPart(id, manifest, index, buffer);
    // Each part of a base backup is stored without its trailing zeros, and the files already have zeros there.
    for (const { path, offsetInFile, offsetInPart, bytes } of (layout[index] ?? []).filter(
      (each) => each.offsetInPart < part.length,
    )) {
      await writePiece(join(directory, path), part.subarray(offsetInPart, offsetInPart + bytes), offsetInFile);
    }
    spareBuffers.push(buffer);
    progress("Fetching the base", ++done / layout.length);
  };
  // After a failure, the writes of the base backup's parts must have ended before the directory is used for another base.
  const writing: Promise<void>[] = [];
  await pMap(spreadOut(layout.length, PARTS_AT_ONCE), (index) => (writing[index] = writePart(index)), {
    concurrency: PARTS_AT_ONCE,
  }).finally(() => Promise.allSettled(writing));
}

async function requireOplogEndsAtBase({ client }: Server, { id, end }: Base): Promise<void> {
  const oplog = client.db("local").collection("oplog.rs");
  const [top] = await oplog.find<Uint8Array>({}, { raw: true, sort: { $natural: -1 }, limit: 1 }).toArray();
  if (!top || !isSameEntry(positionOf(entryOf(top)), end))
    throw new DamageError(manifestKey(id), "names another last oplog entry than its files have");
}

export async function rollForward(
  mongod: MongodOptions,
  base: Base,
  batches: AsyncIterable<readonly Buffer[]>,
  progress: Progress,
): Promise<void> {
  let count = 0;
  async function* counted(): AsyncGenerator<readonly Buffer[]> {
    for await (const batch of batches) {
      count += batch.length;
      yield batch;
    }
  }
  await withMongod({ ...mongod, parameters: APPEND_PARAMETERS }, async (server, socket) => {
    await requireOplogEndsAtBase(server, base);
    await appendToOplog(socket, counted());
    // mongod would cut off every entry after `oplogTruncateAfterPoint` before it replays the oplog. A zero timestamp cuts off none.
    const point = server.client.db("local").collection("replset.oplogTruncateAfterPoint");
    await point.updateMany({}, { $set: { oplogTruncateAfterPoint: new Timestamp({ t: 0, i: 0 }) } });
  });
  const onLog = ({ attr }: Document): void => {
    if (attr?.numOpsApplied !== undefined) progress("Replaying the oplog", Math.min(1, attr.numOpsApplied / count));
  };
  await withMongod({ ...mongod, parameters: REPLAY_PARAMETERS, onLog }, async () => undefined);
}
