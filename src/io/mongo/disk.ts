// Reads the signs that a mongod's disk hangs or its writes do not commit: `fsyncLock`, journal flushes, a test write, the commit
// point.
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
/**
 * The deadline of the write with which the sidecar tests a member's disk. It is long so that a write to a hung disk stays pending, and
 * no second test write queues behind it.
 */
const TEST_WRITE_MS = 600_000;
const FLUSH_POLL_MS = 100;
const ALARM_EVERY_MS = 1000;

/** Whether `fsyncLock` holds the mongod. Any user may run `currentOp` with `$ownOps`, and the reply has the `fsyncLock` field. */
export async function readFsyncLocked(connection: Connection): Promise<boolean> {
  return (await connection.run({ currentOp: 1, $ownOps: true, opid: -1 }, DEADLINE_MS)).fsyncLock === true;
}

/**
 * Reads `fassertOnLockTimeoutForStepUpDown`: the seconds after which a mongod that cannot step down aborts. A server without that
 * parameter never aborts, which counts as 0. MongoDB 5.0 reports the unknown parameter without an error code.
 */
export const readAbortLimit = (connection: Connection): Promise<number> =>
  connection.run({ getParameter: 1, fassertOnLockTimeoutForStepUpDown: 1 }, DEADLINE_MS).then(
    (reply) => reply.fassertOnLockTimeoutForStepUpDown as number,
    (error: unknown) => (messageOf(error).includes("no option found") ? 0 : Promise.reject(error)),
  );

/** Counts the operations that hold a write lock. A write that waits for the disk holds its lock, but is not in the oplog yet. */
const countWriters = async (connection: Connection): Promise<number> =>
  (await connection.run<{ inprog: unknown[] }>({ currentOp: 1, "locks.Global": "w" }, DEADLINE_MS)).inprog.length;

/** Counts the journal flushes so far. mongod begins a flush every 100 ms, but only once the previous flush has ended. */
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
 * replicated. So this waits for the second journal flush after the write to begin, which shows that the first flush has ended.
 */
export async function writeToDisk(connection: Connection, signal: AbortSignal): Promise<boolean> {
  const updates = [{ q: { _id: "disk-test" }, u: { version: 1, at: new Date() }, upsert: true }];
  const { n } = await connection.run({ update: STAMP_COLLECTION, updates }, TEST_WRITE_MS, "local");
  const before = await countFlushes(connection);
  if (n !== 1 || before === undefined) return false;
  do await sleep(FLUSH_POLL_MS, undefined, { signal });
  while (((await countFlushes(connection)) ?? 0) < before + 2);
  return true;
}

/**
 * Calls `onAlarm` each second in which the primary has writes waiting and its commit point has not moved. Returns a function that
 * stops the watch.
 */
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
      // Stop watching for stuck writes if the sidecar's login may not run `currentOp`. Such a login could not replace the primary
      // either.
      (error: unknown) => hasCode(error, CODE.unauthorized) && clearInterval(timer),
    );
  }, ALARM_EVERY_MS);
  return () => clearInterval(timer);
}
