// The guards of backups and restores. Most run through `takeBase`, `writeSlice` and `restore` on a fake set, so a missing call fails too.
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { BSON, Timestamp } from "mongodb";
import { expect, test } from "vitest";
import { takeBase } from "../../../src/tools/backup/base.js";
import { isEndCommitted, requireNoElection } from "../../../src/tools/backup/guards.js";
import { Repository } from "../../../src/tools/backup/repository.js";
import { restore } from "../../../src/tools/backup/restore.js";
import { writeSlice } from "../../../src/tools/backup/slices.js";

const at = (seconds: number, term = 1) => ({ seconds, increment: 1, term, wall: 1000 * seconds });
const entry = (seconds: number, fields = {}) => ({
  ts: new Timestamp({ t: seconds, i: 1 }),
  t: 1,
  wall: new Date(1000 * seconds),
  op: "i",
  ns: "shop.orders",
  ...fields,
});
const MARKER = { time: new Date(0) };
const TERMINATOR = Buffer.from([255, 255, 255, 255]);
/** mongodump's archive, with an oplog that ends at 10 s. */
const ARCHIVE = [
  Buffer.alloc(4),
  TERMINATOR,
  BSON.serialize({ db: "", collection: "oplog" }),
  BSON.serialize(entry(10)),
];

/** A replica set whose oplog holds `committed` and then `uncommitted`. `rbids` and `markers` answer successive reads. */
function fakeSet({
  committed = [entry(10)],
  uncommitted = [],
  rbids = [],
  markers = [],
  collections = [],
  setId = "aa",
  version = "8.0.1",
} = {}) {
  const cursor = (items) => Object.assign(items, { limit: () => items, toArray: async () => items });
  const oplog = (_name, options) => ({
    findOne: async () => null,
    find: () =>
      cursor(
        [...committed, ...(options?.readConcern?.level === "majority" ? [] : uncommitted)].map((each) =>
          BSON.serialize(each),
        ),
      ),
  });
  const db = (databaseName) => ({
    databaseName,
    collection: oplog,
    admin: () => ({ listDatabases: async () => ({ databases: [{ name: "shop" }] }) }),
    listCollections: () =>
      cursor(databaseName === "admin" ? [{ info: { uuid: setId } }] : collections.map((name) => ({ name }))),
    command: async ({ serverStatus }) => ({
      setName: "rs0",
      me: "mongo-1",
      version,
      repl: serverStatus && { rbid: rbids.shift(), lastWrite: { opTime: {} } },
    }),
  });
  const set = {
    client: { db, close: async () => undefined },
    marker: { findOne: async () => markers.shift() ?? null },
    member: () => set,
    start: () => ({ output: ARCHIVE, done: Promise.resolve(), stop: () => undefined }),
  };
  return set;
}

function emptyRepository() {
  const objects = new Map();
  const write = async (key, contents) => objects.set(key, await buffer(contents));
  const read = async (key) => Readable.from([objects.get(key)]);
  return { objects, repository: new Repository({ write, read, remove: async (key) => objects.delete(key) }) };
}
const noProgress = () => undefined;

test.each([
  ["the dump's last write was rolled back", { committed: [entry(10, { t: 2 })] }, "has been rolled back"],
  ["the dump's last write has left the oplog", { committed: [entry(11)] }, "has left the oplog"],
  [
    "the member that was being dumped rolled back during the dump",
    { rbids: [1, 2] },
    "mongo-1 rolled back during the dump",
  ],
  ["a restore into the set is unfinished", { markers: [MARKER] }, "it is not backed up"],
  ["a restore into the set began during the dump", { markers: [null, MARKER] }, "it is not backed up"],
])("no base backup (a full mongodump) is stored when %s", async (_name, state, message) => {
  const { objects, repository } = emptyRepository();
  await expect(takeBase(fakeSet(state), repository, noProgress)).rejects.toThrow(message);
  expect([...objects.keys()]).toEqual([]);
});

test("a backup treats a dump's last write as safe from rollback only once a majority read returns that oplog entry", () => {
  expect([isEndCommitted(at(10), undefined), isEndCommitted(at(10), at(10))]).toEqual([false, true]);
});

test("no base backup is added to a backup store that holds a base backup of another replica set", async () => {
  const { repository } = emptyRepository();
  await takeBase(fakeSet(), repository, noProgress);
  await takeBase(fakeSet(), repository, noProgress);
  await expect(takeBase(fakeSet({ setId: "bb" }), repository, noProgress)).rejects.toThrow("another replica set");
});

const RESTORE_START = entry(12, { ns: "config.mongo_k8s_sidecar" });

test.each([
  [
    "a backup's oplog slice holds only majority-committed oplog entries",
    { committed: [entry(10), entry(11)], uncommitted: [entry(12)] },
    [11],
  ],
  [
    "a backup's oplog slice ends before the first write of a restore into the set",
    { committed: [entry(10), entry(11), RESTORE_START, entry(13)] },
    [11],
  ],
  [
    "no oplog slice is backed up once the previous slice's last entry has left the oplog",
    { committed: [entry(11), entry(12)] },
    [],
  ],
])("%s", async (_name, state, ends) => {
  const { repository } = emptyRepository();
  await writeSlice(fakeSet(state), repository, at(10));
  expect(repository.catalog.slices.map(({ to }) => to.seconds)).toEqual(ends);
});

test.each([
  ["has a collection", { collections: ["orders"] }, "The target has data, such as shop.orders."],
  ["holds an unfinished restore, unless --start-over is given", { markers: [MARKER] }, "use --start-over"],
  [
    "runs an older release of MongoDB than the backup was taken from",
    { version: "7.0.9" },
    "the target runs the older 7.0.9",
  ],
])("a restore refuses a set that %s", async (_name, state, message) => {
  const { repository } = emptyRepository();
  await takeBase(fakeSet(), repository, noProgress);
  await expect(restore(fakeSet(state), repository, {}, noProgress)).rejects.toThrow(message);
});

test.each(["archive.gz", "bson.gz"])("a restore refuses a stored %s file whose checksum is wrong", async (ending) => {
  const { objects, repository } = emptyRepository();
  await takeBase(fakeSet(), repository, noProgress);
  await writeSlice(fakeSet({ committed: [entry(10), entry(11)] }), repository, at(10));
  const key = [...objects.keys()].find((each) => each.endsWith(ending));
  objects.set(key, Buffer.from("other bytes"));
  await expect(restore(fakeSet(), repository, {}, noProgress)).rejects.toThrow(`${key} is damaged.`);
});

test("a restore fails if the target's electionId has changed while the restore was writing", () => {
  expect(() => requireNoElection("1", "1")).not.toThrow();
  expect(() => requireNoElection("1", "2")).toThrow("The target elected another primary");
});
