// Replays oplog entries onto a restored dump with mongorestore. mongod cannot replay them itself: a dump lacks the collections' UUIDs.
import { execFileSync } from "node:child_process";
import { constants, createWriteStream } from "node:fs";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BSON, type Document } from "mongodb";
import { collectionsOf } from "../collections.js";
import { entryOf, type OplogEntry, topLevelOf } from "../decisions/oplog.js";
import { feed } from "../feed.js";
import type { Server } from "../server.js";

/** Without `--bypassDocumentValidation`, mongorestore would leave out a document that predates its collection's validator and fails it. */
export const RESTORE_FLAGS = ["--oplogReplay", "--bypassDocumentValidation"];
/** Writes to these collections are not replayed, because the new mongod keeps its own version documents and signing keys. */
const UNREPLAYED_NAMESPACES = ["admin.system.version", "admin.system.keys"];
export const CHUNK_BYTES = 1024 * 1024;

/**
 * Runs `work` with every collection's validation turned off. mongorestore applies validators when it replays an oplog, even with
 * `--bypassDocumentValidation`, and would stop at a write that had bypassed a validator.
 */
async function withoutValidators(target: Server, work: () => Promise<void>): Promise<void> {
  const validated = (await collectionsOf(target)).filter(({ options }) => options?.validator && !options.timeseries);
  for (const { db, name } of validated) await db.command({ collMod: name, validationLevel: "off" });
  await work();
  for (const { db, name, info } of validated.length > 0 ? await collectionsOf(target) : []) {
    const before = validated.find((each) => each.info?.uuid?.toString("hex") === info?.uuid?.toString("hex"));
    if (before) await db.command({ collMod: name, validationLevel: before.options?.validationLevel ?? "strict" });
  }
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
    // Opening a named pipe for writing blocks until there is a reader. If mongorestore failed before opening the pipe, this open for
    // reading unblocks the writer.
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
  const command = op === "c" ? topLevelOf(o) : {};
  if (!(command.renameCollection || command.dropIndexes || command.collMod || command.validator)) return undefined;
  const whole = BSON.deserialize(o, { promoteValues: false, bsonRegExp: true });
  // In the oplog, `dropTarget` is a collection's UUID. The restored collections have other UUIDs, so a boolean is sent instead.
  return whole.renameCollection
    ? { ...whole, dropTarget: Boolean(whole.dropTarget) }
    : { applyOps: [{ op, ns, o: whole }] };
}

export async function replayOntoDump(target: Server, entries: AsyncIterator<Buffer>): Promise<void> {
  const advance = async (): Promise<readonly [Buffer, OplogEntry] | undefined> => {
    for (;;) {
      const { done, value } = await entries.next();
      if (done) return undefined;
      const entry = entryOf(value);
      // The `config` database holds nothing of the users', and mongorestore cannot replay the creation of its collections.
      const isLeftOut = entry.op === "n" || entry.ns.startsWith("config.") || UNREPLAYED_NAMESPACES.includes(entry.ns);
      if (!isLeftOut) return [value, entry];
    }
  };
  let next = await advance();
  async function* untilCommand(): AsyncGenerator<Buffer> {
    for (; next && !directCommandFor(next[1]); next = await advance()) yield next[0];
  }
  while (next) {
    const [before, command] = [next, directCommandFor(next[1])];
    if (command) await target.run(command);
    else await withoutValidators(target, () => replay(target, untilCommand()));
    if (command) next = await advance();
    else if (next === before) throw new Error("mongorestore read nothing of the oplog.");
  }
}
