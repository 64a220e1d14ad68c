// Gives mongorestore a base, and then its slices.
import { execFileSync } from "node:child_process";
import { constants, createWriteStream } from "node:fs";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { BSON, type Document } from "mongodb";
import { compare, isSame, type Plan, type Slice } from "./catalog.js";
import { withoutValidators } from "./collections.js";
import { type Entry, entryOf, pointOf } from "./oplog.js";
import type { Progress } from "./progress.js";
import { archiveKey, DamageError, type Repository } from "./repository.js";
import type { Server, Tool } from "./server.js";
import { CHUNK_BYTES } from "./store.js";

/** Without the last flag, a document that is older than its collection's validator would be left out. */
const FLAGS = ["--oplogReplay", "--bypassDocumentValidation"];
const READ_AHEAD = 4;
/** The target has its own. */
const SERVERS_OWN = ["admin.system.version", "admin.system.keys"];
export const ACCOUNTS = ["system.users", "system.roles"];

type Raw = readonly [bytes: Buffer, entry: Entry];

/** The entries after the base, up to the plan's time. It throws on a slice that is damaged, or is not the next. */
export async function* entriesOf({ base, slices, time }: Plan, repository: Repository): AsyncGenerator<Raw> {
  let tip = base.end;
  const read = async (slice: Slice): Promise<[Slice, Buffer[]]> => [slice, await repository.readSlice(slice)];
  const contents = Readable.from(slices).map(read, { concurrency: READ_AHEAD, highWaterMark: 0 } as object);
  for await (const [slice, entries] of contents as AsyncIterable<[Slice, Buffer[]]>) {
    let follows = isSame(slice.from, tip);
    for (const bytes of entries) {
      const entry = entryOf(bytes);
      const point = pointOf(entry);
      if (compare(point, tip) <= 0) follows ||= isSame(point, tip);
      else if (!follows) throw new DamageError(slice.key, "does not follow on from what is before it");
      else if (point.wall > time) return;
      else {
        tip = point;
        yield [bytes, entry];
      }
    }
  }
}

/** The tool is stopped before its input is closed, which it would take for the end. Its own words explain a broken pipe. */
async function feed(tool: Tool, source: AsyncIterable<Buffer>, input: Writable): Promise<void> {
  let failure: unknown;
  async function* guarded(): AsyncGenerator<Buffer> {
    try {
      yield* source;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EPIPE") failure = error;
      tool.stop();
    }
  }
  void pipeline(guarded, input).catch(() => undefined);
  await tool.done.catch((error: unknown) => Promise.reject(failure ?? error));
  if (failure) throw failure;
}

export async function restoreBase(
  target: Server,
  { base }: Plan,
  { store }: Repository,
  progress: Progress,
): Promise<void> {
  const [stored, archive] = [await store.read(archiveKey(base.id)), createGunzip({ chunkSize: CHUNK_BYTES })];
  void pipeline(stored, archive).catch(() => undefined);
  stored.on("data", ({ length }: Buffer) => progress("Restoring the base", length));
  const tool = target.start("mongorestore", [...FLAGS, "--archive"]);
  await feed(tool, archive, tool.input);
}

/** mongorestore reads an oplog only from a file, and an empty directory stands for the dump. */
async function replay(target: Server, source: AsyncIterable<Buffer>): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "mongo-replay-"));
  const [pipe, dump] = [join(directory, "oplog.bson"), await mkdtemp(join(directory, "dump-"))];
  try {
    execFileSync("mkfifo", [pipe]);
    const tool = target.start("mongorestore", [...FLAGS, `--oplogFile=${pipe}`, dump]);
    await feed(tool, source, createWriteStream(pipe, { highWaterMark: CHUNK_BYTES }));
  } finally {
    // Our end of the pipe waits for a reader, and a tool that failed early never was one.
    await open(pipe, constants.O_RDONLY | constants.O_NONBLOCK).then(
      (file) => file.close(),
      () => undefined,
    );
    await rm(directory, { recursive: true });
  }
}

/**
 * These commands go to the server between two runs of mongorestore. That builds indexes at the end of a run, under the names that it first
 * saw, and knows of none from an earlier run. So it would lose the indexes of a renamed collection, and keep a dropped one.
 * And no validator may begin to apply during a run.
 */
function commandApart({ op, ns, o }: Entry): Document | undefined {
  const command = op === "c" && !ns.startsWith("config.") ? BSON.deserialize(o, { raw: true }) : {};
  if (!(command.renameCollection || command.dropIndexes || command.collMod || command.validator)) return undefined;
  const whole = BSON.deserialize(o, { promoteValues: false });
  // In the oplog, dropTarget is a UUID, and the target's collections have others.
  return whole.renameCollection
    ? { ...whole, dropTarget: Boolean(whole.dropTarget) }
    : { applyOps: [{ op, ns, o: whole }] };
}

/** `accounts` are the users and roles that the target keeps as they are. */
export async function replaySlices(
  target: Server,
  entries: AsyncGenerator<Raw>,
  accounts: readonly string[],
  progress: Progress,
): Promise<void> {
  const isLeftOut = ({ op, ns, o, o2 = o }: Entry): boolean =>
    op === "n" ||
    SERVERS_OWN.includes(ns) ||
    ACCOUNTS.some((name) => ns === `admin.${name}` && accounts.includes(`${name} ${BSON.deserialize(o2)._id}`));
  const advance = async (): Promise<Raw | undefined> => {
    for (;;) {
      const { done, value } = await entries.next();
      if (done) return undefined;
      progress("Replaying the slices", value[0].length);
      if (!isLeftOut(value[1])) return value;
    }
  };
  let next = await advance();
  async function* untilCommand(): AsyncGenerator<Buffer> {
    for (; next && !commandApart(next[1]); next = await advance()) yield next[0];
  }
  while (next) {
    const [before, command] = [next, commandApart(next[1])];
    if (command) await target.client.db("admin").command(command);
    else await withoutValidators(target, () => replay(target, untilCommand()));
    if (command) next = await advance();
    else if (next === before) throw new Error("mongorestore read nothing of the oplog.");
  }
}
