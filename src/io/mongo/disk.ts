// What shows why a mongod stores or commits nothing.
import { setTimeout as sleep } from "node:timers/promises";
import { comparePositions } from "../../core/mongod.js";
import type { Journal } from "../../core/fact.js";
import { STAMP_COLLECTION } from "../../core/stamp.js";
import { messageOf } from "../../core/values.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import { parsePosition } from "./documents.js";
import { hasCode } from "./errors.js";

const DEADLINE_MS = 1000;
/** A test write that hangs is left to finish, so that no second one queues behind it. */
const TEST_WRITE_MS = 600_000;
const FLUSH_EVERY_MS = 100;
const ALARM_EVERY_MS = 1000;

/** Any user may ask for its own operations, and the reply says whether the server is locked. */
export async function readLock(connection: Connection): Promise<boolean> {
  return (await connection.run({ currentOp: 1, $ownOps: true, opid: -1 }, DEADLINE_MS)).fsyncLock === true;
}

/** A server without that parameter never aborts for it; 5.0 says so without an error code. */
export const readAbortLimit = (connection: Connection): Promise<number> =>
  connection.run({ getParameter: 1, fassertOnLockTimeoutForStepUpDown: 1 }, DEADLINE_MS).then(
    (reply) => reply.fassertOnLockTimeoutForStepUpDown as number,
    (error: unknown) => (messageOf(error).includes("no option found") ? 0 : Promise.reject(error)),
  );

/** A write that waits for the disk holds its lock, and has no place in the oplog yet. */
const countWriters = async (connection: Connection): Promise<number> =>
  (await connection.run<{ inprog: unknown[] }>({ currentOp: 1, "locks.Global": "w" }, DEADLINE_MS)).inprog.length;

/** mongod begins a flush of its journal every 100 ms, once the last one has ended. */
async function countFlushes(connection: Connection): Promise<number | undefined> {
  const { wiredTiger } = await connection.run({ serverStatus: 1, repl: 0, metrics: 0, locks: 0 }, DEADLINE_MS);
  return wiredTiger?.log?.["log flush operations"] as number | undefined;
}

export async function readJournal(connection: Connection): Promise<Journal> {
  const flushes = await countFlushes(connection);
  if (flushes === undefined) throw new Error("serverStatus does not count the journal's flushes");
  return { flushes, writers: await countWriters(connection) };
}

/**
 * Whether a write to the sidecar's own collection in `local` reaches the journal. mongod ignores `j: true` for a write that is not
 * replicated. So this waits for the second flush after the write, which shows that the first has ended.
 */
export async function writeToDisk(connection: Connection, signal: AbortSignal): Promise<boolean> {
  const updates = [{ q: { _id: "disk-test" }, u: { version: 1, at: new Date() }, upsert: true }];
  const { n } = await connection.run({ update: STAMP_COLLECTION, updates }, TEST_WRITE_MS, "local");
  const before = await countFlushes(connection);
  if (n !== 1 || before === undefined) return false;
  do await sleep(FLUSH_EVERY_MS, undefined, { signal });
  while (((await countFlushes(connection)) ?? 0) < before + 2);
  return true;
}

/** Calls `onAlarm` each second in which the primary has writes waiting and its commit point has not moved, until the result is called. */
export function watchCommits(connect: () => Connection, onAlarm: () => void): () => void {
  let before: string | undefined;
  const isStuck = async (): Promise<boolean> => {
    const { isWritablePrimary, lastWrite } = await connect().run({ hello: 1 }, DEADLINE_MS);
    const [applied, committed] = [parsePosition(lastWrite?.opTime), parsePosition(lastWrite?.majorityOpTime)];
    const hasMoved = before !== JSON.stringify(committed);
    before = JSON.stringify(committed);
    if (!isWritablePrimary || hasMoved || !applied || !committed) return false;
    return comparePositions(applied, committed) > 0 || (await countWriters(connect())) > 0;
  };
  const timer = setInterval(() => {
    isStuck().then(
      (stuck) => stuck && onAlarm(),
      // A login that may not list operations could not replace the primary either.
      (error: unknown) => hasCode(error, CODE.unauthorized) && clearInterval(timer),
    );
  }, ALARM_EVERY_MS);
  return () => clearInterval(timer);
}
