// Takes a base, which is a full dump of the set: runs mongodump on one secondary, or on the primary if there is no secondary.
import { createHash } from "node:crypto";
import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { createGzip } from "node:zlib";
import { type Document, ReadPreference, Timestamp } from "mongodb";
import { type Base, formatWall, type Point } from "./catalog.js";
import { collectionsOf } from "./collections.js";
import { isEndCommitted, requireNoRestoreMarker, requireNoRollback } from "./guards.js";
import { ArchiveEndFinder, entryOf, pointOf } from "./oplog.js";
import { formatBytes, type Progress } from "./progress.js";
import { archiveKey, newBaseId, type Repository } from "./repository.js";
import type { Server } from "./server.js";
import { committedOplogFrom, requireOwnStore } from "./slices.js";
import { CHUNK_BYTES, type Store } from "./store.js";

const COMMIT_WAIT_MS = 120_000;
/** mongodump is stopped after this long without output, because a hung member can keep its connections open for ever. */
const MAX_SILENCE_MS = 600_000;
const SECONDARY = new ReadPreference("secondaryPreferred", undefined, { maxStalenessSeconds: 90 });
/** An archive is assumed to be at most this many times the size of the member's data files. S3's part size is chosen from that. */
const MAX_ARCHIVE_TO_DATA_RATIO = 4;

async function dump(
  member: Server,
  store: Store,
  key: string,
  progress: Progress,
): Promise<Pick<Base, "end" | "bytes" | "sha256">> {
  const { totalSize = 0 } = await member.client.db().admin().listDatabases();
  const tool = member.start("mongodump", ["--oplog", "--archive"]);
  const [end, hash, body] = [new ArchiveEndFinder(), createHash("sha256"), new PassThrough()];
  const watchdog = setTimeout(() => tool.stop(), MAX_SILENCE_MS);
  let bytes = 0;
  async function* dumpOutput(): AsyncGenerator<Buffer> {
    for await (const chunk of tool.output as AsyncIterable<Buffer>) {
      watchdog.refresh();
      end.feed(chunk);
      progress("Dumping", chunk.length);
      yield chunk;
    }
    // A failed mongodump also ends its output. Wait for the exit code, so that a partial archive is not stored as a whole one.
    await tool.done;
  }
  async function* hashed(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of source) {
      bytes += chunk.length;
      hash.update(chunk);
      yield chunk;
    }
  }
  try {
    await Promise.all([
      pipeline(dumpOutput, createGzip({ level: 1, chunkSize: CHUNK_BYTES }), hashed, body),
      store.write(key, body, MAX_ARCHIVE_TO_DATA_RATIO * totalSize),
    ]);
  } finally {
    clearTimeout(watchdog);
    body.destroy();
    tool.stop();
  }
  if (!end.point) throw new Error("The dump holds no entry of the oplog.");
  return { end: end.point, bytes, sha256: hash.digest("hex") };
}

async function waitUntilMajorityCommitted(set: Server, end: Point): Promise<void> {
  for (const deadline = Date.now() + COMMIT_WAIT_MS; Date.now() < deadline; await sleep(100)) {
    const [first] = await committedOplogFrom(set, end).limit(1).toArray();
    if (isEndCommitted(end, first && pointOf(entryOf(first)))) return;
  }
  throw new Error("The dump's last write has not reached a majority.");
}

/**
 * Throws if an index build was unfinished during the dump. mongodump records an index that is still being built as a finished index,
 * though the build may yet fail.
 */
async function requireNoIndexBuild(member: Server, since: Timestamp, { seconds, increment }: Point): Promise<void> {
  const failure = new Error("An index was being built during the dump.");
  for (const { db, name } of (await collectionsOf(member)).filter(({ type }) => type !== "view")) {
    const { cursor } = await db.command({ listIndexes: name, includeBuildUUIDs: true }, { readPreference: "nearest" });
    if (cursor.firstBatch.some((index: Document) => index.buildUUID)) throw failure;
  }
  const committedAfterDump = {
    ts: { $gt: new Timestamp({ t: seconds, i: increment }) },
    "o.commitIndexBuild": { $exists: true },
  };
  const unfinishedBuild = {
    ts: { $gte: since },
    op: "c",
    $or: [{ "o.abortIndexBuild": { $exists: true } }, committedAfterDump],
  };
  if (await member.client.db("local").collection("oplog.rs").findOne(unfinishedBuild)) throw failure;
}

export const describeBase = ({ id, end, bytes }: Base): string =>
  `Took the base ${id}, of ${formatWall(end.wall)} and ${formatBytes(bytes)}.`;

export async function takeBase(set: Server, repository: Repository, progress: Progress): Promise<Base> {
  const setId = await requireOwnStore(set, repository.catalog);
  requireNoRestoreMarker(await set.marker.findOne());
  const { me } = await set.client.db("admin").command({ hello: 1 }, { readPreference: SECONDARY });
  const member = set.member(me);
  const id = newBaseId();
  try {
    const status = (): Promise<Document> =>
      member.client.db("admin").command({ serverStatus: 1 }, { readPreference: "nearest" });
    const before = await status();
    const dumped = await dump(member, repository.store, archiveKey(id), progress);
    requireNoRollback(me, before.repl.rbid, (await status()).repl.rbid);
    await requireNoIndexBuild(member, before.repl.lastWrite.opTime.ts, dumped.end);
    await waitUntilMajorityCommitted(set, dumped.end);
    requireNoRestoreMarker(await set.marker.findOne());
    const base = { id, setId, server: before.version, ...dumped };
    await repository.addBase(base);
    return base;
  } catch (error) {
    await repository.store.remove(archiveKey(id)).catch(() => undefined);
    throw error;
  } finally {
    void member.client.close().catch(() => undefined);
  }
}
