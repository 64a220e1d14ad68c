// Finds the data that a mongod holds and the replica set lacks. Joining the set would erase that data, or roll it back.
import { MongoServerError, Timestamp } from "mongodb";
import type { Mongod, Position } from "../../core/mongod.js";
import type { Unreplicated } from "../../core/fact.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import { hasCode } from "./errors.js";
import { findLocal, readPosition } from "./read.js";

const NONE: Unreplicated = { kind: "none" };
const unknown = (detail: string): Unreplicated => ({ kind: "unknown", detail });

type CatalogStats = Partial<Record<"collections" | "timeseries" | "views" | "internalCollections", number>>;

async function countDocuments(peer: Connection, namespace: string): Promise<number> {
  return (await peer.read<{ numObjects: number }>({ dataSize: namespace, estimate: true })).numObjects;
}

/**
 * Counts the set's users that also exist on the other mongod, since the container image creates the same users on every volume.
 * `hello` with `saslSupportedMechs` tells whether a user exists, on any mongod.
 */
async function countSharedUsers(peer: Connection, local: Connection): Promise<number> {
  const { users } = await local.read<{ users: { _id: string }[] }>({ usersInfo: { forAllDBs: true } });
  let shared = 0;
  for (const { _id } of users)
    if ((await peer.read({ hello: 1, saslSupportedMechs: _id })).saslSupportedMechs) shared++;
  return shared;
}

/**
 * The data on a mongod that has no replica set configuration. Such a mongod lists no collections outside `local`, so the numbers of
 * collections, users and roles are used instead.
 */
async function dataOfUnconfiguredMongod(peer: Connection, local?: Connection): Promise<Unreplicated> {
  const { catalogStats } = await peer.read<{ catalogStats?: CatalogStats }>({
    serverStatus: 1,
    metrics: 0,
    wiredTiger: 0,
  });
  if (!catalogStats) return unknown("this server version does not count its collections");
  const { collections = 0, timeseries = 0, views = 0, internalCollections = 0 } = catalogStats;
  const { cursor } = await peer.read<{ cursor: { firstBatch: unknown[] } }>(
    { listCollections: 1, nameOnly: true, filter: { type: "collection" } },
    "local",
  );
  const users = await countDocuments(peer, "admin.system.users");
  // Any run without --replSet leaves admin.system.version and config.system.sessions behind, so those two collections are not taken
  // for a user's data.
  const ranStandalone = (await countDocuments(peer, "admin.system.version")) > 0;
  const builtInCollections = cursor.firstBatch.length + (ranStandalone ? 2 : 0) + Math.min(users, 1);
  const counts = {
    "collection(s)": collections,
    "time-series collection(s)": timeseries,
    "view(s)": views,
    "user(s)": users === 0 || !local ? users : users - (await countSharedUsers(peer, local)),
    "collection(s) of roles, of functions, or in admin or config":
      timeseries + views > 0 ? 0 : internalCollections - builtInCollections,
  };
  const held = Object.entries(counts).flatMap(([noun, count]) => (count > 0 ? [`${count} ${noun}`] : []));
  const onlyUsers = held.length === 1 && counts["user(s)"] > 0;
  return held.length > 0 ? { kind: "some", detail: held.join(", "), onlyUsers } : NONE;
}

/**
 * Looks for a mongod's last write in the set's oplog. The set has all of that mongod's writes only if its oplog holds that last write.
 */
async function writesMissingFromSet({ term, seconds, increment }: Position, local: Connection): Promise<Unreplicated> {
  const ts = new Timestamp({ t: seconds, i: increment });
  if (await findLocal(local, "oplog.rs", { filter: { ts: { $gte: ts, $lte: ts }, t: term }, projection: { ts: 1 } }))
    return NONE;
  const start = await readPosition(local, "oldest");
  if (typeof start !== "object" || seconds <= start.seconds)
    return unknown("its last write is older than the set's oplog");
  return { kind: "some", detail: `the last at ${new Date(seconds * 1000).toISOString()}, in term ${term}` };
}

/** The data that the mongod at `peer` holds and the mongod at `local` lacks. `local` is absent while there is no set to compare with. */
export async function readUnreplicated(
  mongod: Mongod,
  peer: Connection,
  local?: Connection,
): Promise<Unreplicated | undefined> {
  try {
    if (mongod.kind === "fresh") return await dataOfUnconfiguredMongod(peer, local);
    if (mongod.kind === "unauthorized")
      return mongod.empty ? NONE : unknown(`it refuses the sidecar's ${mongod.cause}`);
    if (!("config" in mongod) || !local) return undefined;
    if (mongod.position === "empty" || (mongod.kind === "member" && mongod.initialSync)) return NONE;
    return mongod.position ? await writesMissingFromSet(mongod.position, local) : unknown("its oplog cannot be read");
  } catch (error) {
    if (hasCode(error, CODE.unauthorized)) return unknown("the login may not read it");
    return { kind: "unknown", detail: "reading it failed", temporary: !(error instanceof MongoServerError) };
  }
}
