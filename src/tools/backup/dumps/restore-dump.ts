// Restores a base backup that release 8672e97 made, which is a mongodump archive. Later releases copy a member's files instead.
import { createHash } from "node:crypto";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { PART_BYTES } from "../decisions/parts.js";
import { feed } from "../feed.js";
import type { Progress } from "../progress.js";
import type { Server } from "../server.js";
import { archiveKey } from "../store/layout.js";
import { DamageError, type Store } from "../store/store.js";
import { CHUNK_BYTES, replayOntoDump, RESTORE_FLAGS } from "./replay.js";

interface Dump {
  readonly id: string;
  readonly bytes: number;
  readonly sha256: string;
}

/** Reads the mongodump archive in ranges, so that a download that breaks off is resumed. Throws at the end if the archive is damaged. */
async function* archiveOf(
  store: Store,
  { id, bytes, sha256 }: Dump,
  onRead: (fraction: number) => void,
): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  for (let start = 0; start < bytes; start += PART_BYTES) {
    const chunk =
      (await store.read(archiveKey(id), { start, end: Math.min(bytes, start + PART_BYTES) })) ?? Buffer.of();
    hash.update(chunk);
    onRead((start + chunk.length) / bytes);
    yield chunk;
  }
  if (hash.digest("hex") !== sha256) throw new DamageError(archiveKey(id));
}

/** Restores a mongodump archive, and then the oplog entries after it, into a standalone mongod that has no data. */
export async function restoreDump(
  target: Server,
  store: Store,
  dump: Dump,
  batches: AsyncIterable<readonly Buffer[]>,
  progress: Progress,
): Promise<void> {
  // mongorestore would fail on a damaged archive with an error that does not say so, and no older base backup would be tried.
  for await (const _ of archiveOf(store, dump, (fraction) => progress("Verifying the base", fraction)));
  const [stored, archive] = [
    archiveOf(store, dump, (fraction) => progress("Restoring the base", fraction)),
    createGunzip({ chunkSize: CHUNK_BYTES }),
  ];
  void pipeline(stored, archive).catch(() => undefined);
  const tool = target.start("mongorestore", [...RESTORE_FLAGS, "--archive"]);
  await feed(tool, archive, tool.input);
  async function* entries(): AsyncGenerator<Buffer> {
    for await (const batch of batches) yield* batch;
  }
  await replayOntoDump(target, entries());
}
