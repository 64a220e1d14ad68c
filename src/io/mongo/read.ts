// Reads a mongod's replication state into one Mongod value. `readMongod` and `readPeer` never throw: a failure is one of the states.
import type { Document } from "mongodb";
import type { WriteConcern } from "../../core/declared.js";
import type { FreshMongod, MemberMongod, Mongod, Position } from "../../core/mongod.js";
import { STAMP_COLLECTION, STAMP_ID, type Stamp } from "../../core/stamp.js";
import { messageOf } from "../../core/values.js";
import { hasLogin, loginHint } from "./access.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import {
  ageOf,
  parseCommitPoint,
  parseConfiguration,
  parseElected,
  parsePosition,
  parseProgress,
  parseStamp,
  parseStatuses,
  type ConfigDocument,
  type OpTime,
  type StatusDocument,
} from "./documents.js";
import { hasCode, ifAllowed, stateAfterFailedRead } from "./errors.js";

export async function findLocal<T>(
  connection: Connection,
  collection: string,
  options: Document = {},
): Promise<T | undefined> {
  const command = { find: collection, limit: 1, singleBatch: true, ...options };
  return (await connection.read<{ cursor: { firstBatch: T[] } }>(command, "local")).cursor.firstBatch[0];
}

export async function readConfigDocument(
  connection: Connection,
  asPrimary: boolean,
): Promise<{ config: ConfigDocument; commitmentStatus?: boolean }> {
  try {
    return await connection.read({ replSetGetConfig: 1, ...(asPrimary && { commitmentStatus: true }) });
  } catch (error) {
    // A new primary that is still catching up refuses `commitmentStatus`, so `replSetGetConfig` is sent again without that option.
    if (asPrimary && hasCode(error, CODE.notPrimary)) return readConfigDocument(connection, false);
    throw error;
  }
}

/** The position of the oplog's newest or oldest entry. Undefined when the oplog cannot be read. */
export async function readPosition(
  connection: Connection,
  end: "oldest" | "newest" = "newest",
): Promise<Position | "empty" | undefined> {
  const found = findLocal<OpTime>(connection, "oplog.rs", {
    sort: { $natural: end === "newest" ? -1 : 1 },
    projection: { ts: 1, t: 1 },
  });
  return found.then((entry) => parsePosition(entry) ?? "empty").catch(() => undefined);
}

export async function readStamp(connection: Connection): Promise<Stamp | undefined> {
  return parseStamp(await ifAllowed(findLocal(connection, STAMP_COLLECTION, { filter: { _id: STAMP_ID } })));
}

async function readOutside(connection: Connection): Promise<Mongod> {
  const config = parseConfiguration((await readConfigDocument(connection, false)).config);
  const position = await readPosition(connection);
  return { kind: "outside", config, position, stamp: position && (await readStamp(connection)) };
}

async function readMember(connection: Connection, status: StatusDocument): Promise<MemberMongod> {
  const own = status.members.find(({ self }) => self);
  const reply = await readConfigDocument(connection, own?.state === 1);
  const config = parseConfiguration(reply.config);
  const { statuses, agreed } = parseStatuses(status, config);
  return {
    kind: "member",
    config,
    statuses,
    term: status.term ?? 0,
    position: parsePosition(own?.optime),
    committed: agreed && reply.commitmentStatus === true,
    writable: reply.commitmentStatus !== undefined,
    initialSync: status.initialSyncStatus !== undefined,
    progress: parseProgress(status),
    durable: parsePosition(status.optimes?.durableOpTime),
    writeAgeMs: ageOf(status.optimes?.lastAppliedWallTime, status),
    ...parseCommitPoint(status),
    elected: parseElected(status),
  };
}

/** The cluster-wide default write concern, if somebody has set one with `setDefaultRWConcern`. */
export async function readWriteConcern(connection: Connection): Promise<{ w?: WriteConcern } | undefined> {
  const { defaultWriteConcern, defaultWriteConcernSource } = await connection.read({ getDefaultRWConcern: 1 });
  return defaultWriteConcernSource === "implicit" ? undefined : defaultWriteConcern;
}

/**
 * The default write concern's `w`, whether set by a person or implicit. `getDefaultRWConcern` gives no `w` when the implicit default
 * is 1.
 */
export async function readDefaultW(connection: Connection): Promise<WriteConcern> {
  return (await connection.read({ getDefaultRWConcern: 1 })).defaultWriteConcern?.w ?? 1;
}

async function readFresh(connection: Connection): Promise<FreshMongod> {
  type CommandLine = { parsed: { replication?: { replSet?: string; replSetName?: string } } };
  const hello = await connection.read({ hello: 1 });
  const { replSet, replSetName } =
    (await ifAllowed(connection.read<CommandLine>({ getCmdLineOpts: 1 })))?.parsed.replication ?? {};
  // The value of --replSet may have a slash and a seed list after the set's name, so only the part before the slash is used.
  const setName = (replSet ?? replSetName)?.split("/")[0];
  return { kind: "fresh", setName, configServer: Boolean(hello.configsvr) };
}

async function readReplicationState(connection: Connection): Promise<Mongod> {
  try {
    return await readMember(connection, await connection.read<StatusDocument>({ replSetGetStatus: 1 }));
  } catch (error) {
    if (hasCode(error, CODE.noReplSet)) return { kind: "standalone" };
    if (hasCode(error, CODE.invalidConfiguration)) return readOutside(connection);
    if (!hasCode(error, CODE.notInitialized)) throw error;
  }
  // A restarting member also answers NotYetInitialized (94), for some seconds. Only the configuration stored in local.system.replset
  // tells a restarting member from a mongod that has never been in a set.
  const stored = await findLocal<ConfigDocument>(connection, "system.replset");
  return stored
    ? { kind: "loading", config: parseConfiguration(stored), position: await readPosition(connection) }
    : readFresh(connection);
}

async function readUnauthorized(connection: Connection, error: unknown): Promise<Mongod> {
  const hello = await connection.greet();
  const setName = hello.setName as string | undefined;
  if (setName === undefined && !hello.isreplicaset) return { kind: "standalone" };
  const serving = Boolean(hello.isWritablePrimary || hello.secondary || hello.arbiterOnly);
  const lastWrite = hello.lastWrite?.opTime as OpTime | undefined;
  const position = parsePosition(lastWrite);
  const empty = !serving && lastWrite !== undefined && !position;
  const seesPrimary = setName !== undefined && hello.primary !== undefined;
  const facts = { setName, serving, empty, position, seesPrimary, ...(hello.arbiterOnly && { arbiter: true }) };
  if (hasCode(error, CODE.unauthorized) && hasLogin(connection.access)) {
    // The error message is cut at its first comma. The rest repeats the command, with a session id that differs each time.
    return { kind: "unauthorized", cause: "role", detail: messageOf(error).replace(/,.*/s, " }"), ...facts };
  }
  return { kind: "unauthorized", cause: "login", detail: loginHint(connection.access), ...facts };
}

export async function readMongod(connection: Connection): Promise<Mongod> {
  return readReplicationState(connection)
    .catch((error: unknown) => {
      if (hasCode(error, CODE.unauthorized, CODE.authenticationFailed, CODE.userNotFound))
        return readUnauthorized(connection, error);
      throw error;
    })
    .catch((error: unknown) => stateAfterFailedRead(error, connection.access.tls !== undefined));
}

/**
 * Reads another pod's mongod, and also sends `hello`. On a connection opened before its SIGTERM, a mongod that is shutting down
 * refuses only `hello`.
 */
export async function readPeer(connection: Connection): Promise<Mongod> {
  const mongod = await readMongod(connection);
  if (mongod.kind !== "member") return mongod;
  return connection.read({ hello: 1 }).then(
    () => mongod,
    (error: unknown) => stateAfterFailedRead(error, connection.access.tls !== undefined),
  );
}
