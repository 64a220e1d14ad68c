// Reads the statistics behind the early warnings, such as disk use and the oplog window. Each statistic needs its own MongoDB
// privilege, and is left out if the sidecar's login lacks that privilege.
import { nameOfUser } from "../../core/declared.js";
import { RESTORE_MARKER } from "../../core/restore.js";
import type { OplogWindow, PodStatistics, Statistics } from "../../core/statistics.js";
import { withDeadline } from "../deadline.js";
import { adminUser } from "./access.js";
import type { Accounts } from "./accounts.js";
import { servedCertificate } from "./certificate.js";
import type { Connection } from "./connection.js";
import { readPosition } from "./read.js";
import { readFeatureVersion, readServerVersion } from "./versions.js";

const DEADLINE_MS = 1200;

const ifReadable = <T>(read: () => Promise<T>): Promise<T | undefined> =>
  withDeadline(DEADLINE_MS, read).catch(() => undefined);

async function isAtConnectionLimit(connection: Connection): Promise<boolean> {
  const command = { serverStatus: 1, wiredTiger: 0, tcmalloc: 0, locks: 0, metrics: 0, repl: 0 };
  return (await connection.read<{ connections: { available: number } }>(command)).connections.available <= 0;
}

async function readPod(connection: Connection): Promise<PodStatistics> {
  const [stats, server, certificate, atConnectionLimit] = await Promise.all([
    ifReadable(() => connection.read<{ fsUsedSize: number; fsTotalSize: number }>({ dbStats: 1 }, "local")),
    ifReadable(() => readServerVersion(connection)),
    connection.access.tls && servedCertificate(connection),
    ifReadable(() => isAtConnectionLimit(connection)),
  ]);
  const volumeUsed = stats?.fsTotalSize ? stats.fsUsedSize / stats.fsTotalSize : undefined;
  return { volumeUsed, server, atConnectionLimit, certificateExpiresAt: certificate?.expiresAt };
}

async function readOplog(connection: Connection): Promise<OplogWindow | undefined> {
  type Reply = { cursor: { firstBatch: [{ storageStats: { size: number; maxSize: number } }] } };
  const command = { aggregate: "oplog.rs", pipeline: [{ $collStats: { storageStats: {} } }], cursor: {} };
  const [{ storageStats }] = (await connection.read<Reply>(command, "local")).cursor.firstBatch;
  const [oldest, newest] = [await readPosition(connection, "oldest"), await readPosition(connection)];
  if (typeof oldest !== "object" || typeof newest !== "object") return undefined;
  return { seconds: newest.seconds - oldest.seconds, filled: Math.min(1, storageStats.size / storageStats.maxSize) };
}

async function readAdmin(connection: Connection, accounts: Accounts): Promise<Statistics["admin"]> {
  const admin = adminUser(connection.access);
  if (!admin) return undefined;
  const [account] = await accounts.find(connection, [admin]);
  return account?.samePassword ? undefined : { name: nameOfUser(admin), exists: account !== undefined };
}

async function isRestoring(connection: Connection): Promise<boolean> {
  const { database, collection, id } = RESTORE_MARKER;
  return (
    (await connection.read<{ cursor: { firstBatch: unknown[] } }>({ find: collection, filter: { _id: id } }, database))
      .cursor.firstBatch.length > 0
  );
}

/** Reads the statistics of the set and of each pod. `pods` maps the name of each pod to be asked to a connection to its mongod. */
export async function readStatistics(
  local: Connection,
  pods: ReadonlyMap<string, Connection>,
  accounts: Accounts,
): Promise<Statistics> {
  const [podStatistics, oplog, admin, featureVersion, restoring] = await Promise.all([
    Promise.all([...pods].map(async ([name, connection]) => [name, await readPod(connection)] as const)),
    ifReadable(() => readOplog(local)),
    ifReadable(() => readAdmin(local, accounts)),
    ifReadable(() => readFeatureVersion(local)),
    ifReadable(() => isRestoring(local)),
  ]);
  return { pods: new Map(podStatistics), oplog, admin, featureVersion, restoring };
}
