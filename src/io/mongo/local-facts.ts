// Reads the information that the planning code can request about the local mongod, such as whether it is under fsyncLock. core/fact.ts
// lists each such "fact". If a read throws, the value is reported as unknown.
import { known, unknown, type Fact, type LocalFactName, type ValueOf } from "../../core/fact.js";
import { messageOf } from "../../core/values.js";
import type { Connection } from "./connection.js";
import { readAbortLimit, readJournal, readFsyncLocked } from "./disk.js";
import { readDefaultW, readPosition, readStamp } from "./read.js";

const READERS: { readonly [Name in LocalFactName]: (connection: Connection) => Promise<ValueOf<Name>> } = {
  fsyncLocked: readFsyncLocked,
  abortLimit: readAbortLimit,
  journal: readJournal,
  defaultWriteConcern: readDefaultW,
  stamp: readStamp,
  async oplogStart(connection) {
    const start = await readPosition(connection, "oldest");
    if (!start || start === "empty") throw new Error("the oplog is empty, or cannot be read");
    return start;
  },
};

export const readLocalFact = <Name extends LocalFactName>(
  name: Name,
  connection: Connection,
): Promise<Fact<ValueOf<Name>>> => READERS[name](connection).then(known, (error: unknown) => unknown(messageOf(error)));
