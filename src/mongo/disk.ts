// What shows why a mongod writes nothing.
import type { Connection } from "./connection.js";

const DEADLINE_MS = 1000;

/** Any user may ask for its own operations, and the reply says whether the server is locked. */
export async function readLock(connection: Connection): Promise<boolean> {
  return (await connection.run({ currentOp: 1, $ownOps: true, opid: -1 }, DEADLINE_MS)).fsyncLock === true;
}

/** Undefined if the login may not read it. */
export const readStepDownLimit = (connection: Connection): Promise<number | undefined> =>
  connection.run({ getParameter: 1, fassertOnLockTimeoutForStepUpDown: 1 }, DEADLINE_MS).then(
    (reply) => reply.fassertOnLockTimeoutForStepUpDown as number,
    () => undefined,
  );

/** Undefined if the login may not read it. */
export const readFlushes = (connection: Connection): Promise<number | undefined> =>
  connection.run({ serverStatus: 1, repl: 0, metrics: 0, locks: 0 }, DEADLINE_MS).then(
    (reply) => reply.wiredTiger?.log?.["log flush operations"] as number | undefined,
    () => undefined,
  );
