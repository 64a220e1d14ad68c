// Feeds mongorestore a base, and then the oplog entries of the slices that follow the base.
import { execFileSync } from "node:child_process";
import { constants, createWriteStream } from "node:fs";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { BSON, type Document } from "mongodb";
import { comparePoints, isSamePoint, type RestorePlan, type Slice } from "./catalog.js";
import { withoutValidators } from "./collections.js";
import { type OplogEntry, entryOf, pointOf } from "./oplog.js";
import type { Progress } from "./progress.js";
import { archiveKey, DamageError, type Repository } from "./repository.js";
import type { Server, RunningTool } from "./server.js";
import { CHUNK_BYTES } from "./store.js";

/** Without `--bypassDocumentValidation`, mongorestore would leave out a document that predates its collection's validator and fails it. */
const RESTORE_FLAGS = ["--oplogReplay", "--bypassDocumentValidation"];
const SLICES_READ_AHEAD = 4;
/** Writes to these collections are not replayed, because the target set keeps its own version documents and signing keys. */
const UNREPLAYED_NAMESPACES = ["admin.system.version", "admin.system.keys"];
export const ACCOUNT_COLLECTIONS = ["system.users", "system.roles"];

type RawEntry = readonly [bytes: Buffer, entry: OplogEntry];

/** Yields the oplog entries after the base, up to the plan's time. Throws on a slice that is damaged, or that leaves a gap. */
export async function* entriesOf(
  { base, slices, time }: RestorePlan,
  repository: Repository,
): AsyncGenerator<RawEntry> {
  let tip = base.end;
  const read = async (slice: Slice): Promise<[Slice, Buffer[]]> => [slice, await repository.readSlice(slice)];
  const contents = Readable.from(slices).map(read, { concurrency: SLICES_READ_AHEAD, highWaterMark: 0 } as object);
  for await (const [slice, entries] of contents as AsyncIterable<[Slice, Buffer[]]>) {
    let follows = isSamePoint(slice.from, tip);
    for (const bytes of entries) {
      const entry = entryOf(bytes);
      const point = pointOf(entry);
      if (comparePoints(point, tip) <= 0) follows ||= isSamePoint(point, tip);
      else if (!follows) throw new DamageError(slice.key, "does not follow on from the base or slice before it");
      else if (point.wall > time) return;
      else {
        tip = point;
        yield [bytes, entry];
      }
    }
  }
}

/**
 * Pipes `source` into mongorestore. If the source fails, mongorestore is killed before its input is closed, because it would take a
 * closed input for a complete one. After a broken pipe, mongorestore's own error is thrown, since that error gives the cause.
 */
async function feed(tool: RunningTool, source: AsyncIterable<Buffer>, input: Writable): Promise<void> {
  let failure: unknown;
  async function* stopToolOnFailure(): AsyncGenerator<Buffer> {
    try {
      yield* source;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EPIPE") failure = error;
      tool.stop();
    }
  }
  void pipeline(stopToolOnFailure, input).catch(() => undefined);
  await tool.done.catch((error: unknown) => Promise.reject(failure ?? error));
  if (failure) throw failure;
}

export async function restoreBase(
  target: Server,
  { base }: RestorePlan,
  { store }: Repository,
  progress: Progress,
): Promise<void> {
  const [stored, archive] = [await store.read(archiveKey(base.id)), createGunzip({ chunkSize: CHUNK_BYTES })];
  void pipeline(stored, archive).catch(() => undefined);
  stored.on("data", ({ length }: Buffer) => progress("Restoring the base", length));
  const tool = target.start("mongorestore", [...RESTORE_FLAGS, "--archive"]);
  await feed(tool, archive, tool.input);
}

/** mongorestore reads an oplog only from a file, so it is given a named pipe. An empty directory stands in for the dump. */
async function replay(target: Server, source: AsyncIterable<Buffer>): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "mongo-replay-"));
  const [pipe, dump] = [join(directory, "oplog.bson"), await mkdtemp(join(directory, "dump-"))];
  try {
    execFileSync("mkfifo", [pipe]);
    const tool = target.start("mongorestore", [...RESTORE_FLAGS, `--oplogFile=${pipe}`, dump]);
    await feed(tool, source, createWriteStream(pipe, { highWaterMark: CHUNK_BYTES }));
  } finally {
    // Opening a named pipe for writing blocks until there is a reader. If mongorestore failed before opening the pipe, this unblocks us.
    await open(pipe, constants.O_RDONLY | constants.O_NONBLOCK).then(
      (file) => file.close(),
      () => undefined,
    );
    await rm(directory, { recursive: true });
  }
}

/**
 * Returns the command to send directly to the server, between two runs of mongorestore, for an entry that mongorestore must not replay.
 * mongorestore builds indexes at the end of a run, under the collection names that it first saw, and knows of no index from an earlier
 * run. So it would lose the indexes of a renamed collection, and keep a dropped index. Also, no validator may take effect during a run.
 */
function directCommandFor({ op, ns, o }: OplogEntry): Document | undefined {
  const command = op === "c" && !ns.startsWith("config.") ? BSON.deserialize(o, { raw: true }) : {};
  if (!(command.renameCollection || command.dropIndexes || command.collMod || command.validator)) return undefined;
  const whole = BSON.deserialize(o, { promoteValues: false });
  // In the oplog, `dropTarget` is a collection's UUID. The restored collections have other UUIDs, so a boolean is sent instead.
  return whole.renameCollection
    ? { ...whole, dropTarget: Boolean(whole.dropTarget) }
    : { applyOps: [{ op, ns, o: whole }] };
}

/** Replays oplog entries into the target. Writes to the users and roles in `accounts` are skipped, so the target keeps those unchanged. */
export async function replaySlices(
  target: Server,
  entries: AsyncGenerator<RawEntry>,
  accounts: readonly string[],
  progress: Progress,
): Promise<void> {
  const isLeftOut = ({ op, ns, o, o2 = o }: OplogEntry): boolean =>
    op === "n" ||
    UNREPLAYED_NAMESPACES.includes(ns) ||
    ACCOUNT_COLLECTIONS.some(
      (name) => ns === `admin.${name}` && accounts.includes(`${name} ${BSON.deserialize(o2)._id}`),
    );
  const advance = async (): Promise<RawEntry | undefined> => {
    for (;;) {
      const { done, value } = await entries.next();
      if (done) return undefined;
      progress("Replaying the slices", value[0].length);
      if (!isLeftOut(value[1])) return value;
    }
  };
  let next = await advance();
  async function* untilCommand(): AsyncGenerator<Buffer> {
    for (; next && !directCommandFor(next[1]); next = await advance()) yield next[0];
  }
  while (next) {
    const [before, command] = [next, directCommandFor(next[1])];
    if (command) await target.client.db("admin").command(command);
    else await withoutValidators(target, () => replay(target, untilCommand()));
    if (command) next = await advance();
    else if (next === before) throw new Error("mongorestore read nothing of the oplog.");
  }
}
