// What a mongod's replies are taken to say about it, and about what its volume holds.
import { Timestamp } from "mongodb";
import { describe, expect, test } from "vitest";
import { readMongod, readPeer, readPosition, readWriteConcern } from "../../../src/io/mongo/read.js";
import { readUnreplicated } from "../../../src/io/mongo/unreplicated.js";
import { batch, connectionWith, networkError, serverError } from "../../support/fakes.js";

const TIMED_OUT = new Error("no answer within 3 s");
const SILENT = { kind: "silent", cause: "unreachable" };
const write = (seconds: number) => ({ ts: new Timestamp({ t: seconds, i: seconds && 7 }), t: 2 });
const at = (seconds: number) => ({ term: 2, seconds, increment: 7 });
const config = { _id: "rs0", version: 4, members: [0, 1].map((_id) => ({ _id, host: `m${_id}:1` })) };

/** A collection of `local`, oldest first. */
const inLocal =
  (...documents) =>
  ({ sort, filter, singleBatch, limit, batchSize }, database) => {
    const fits = ({ _id, ts, t }) =>
      !filter ||
      filter._id === (_id ?? null) ||
      (t === filter.t && ts.equals(filter.ts.$gte) && ts.equals(filter.ts.$lte));
    const sorted = (sort?.$natural === -1 ? documents.toReversed() : documents).filter(fits);
    // Any other cursor would be left open on the server.
    return database === "local" && singleBatch ? batch(...sorted.slice(0, limit ?? batchSize)) : batch();
  };

describe("the oplog's end", () => {
  test.each([
    ["the newest write", inLocal(write(50), write(100)), undefined, at(100)],
    ["the oldest write", inLocal(write(50), write(100)), "oldest", at(50)],
    ["no write", inLocal(), undefined, "empty"],
    ["a read that is not allowed", serverError(13), undefined, undefined],
    ["a read that fails", TIMED_OUT, undefined, undefined],
  ])("%s", async (_name, oplog, end, position) => {
    expect(await readPosition(connectionWith({ "find oplog.rs": oplog }), end)).toEqual(position);
  });
});

test.each([
  ["implicit", undefined],
  ["global", { w: 2 }],
])("a default write concern that is %s", async (defaultWriteConcernSource, held) => {
  const getDefaultRWConcern = { defaultWriteConcern: { w: 2 }, defaultWriteConcernSource };
  expect(await readWriteConcern(connectionWith({ getDefaultRWConcern }))).toEqual(held);
});

describe("a mongod", () => {
  const fresh = (answers = {}) => ({
    replSetGetStatus: serverError(94),
    "find system.replset": inLocal(),
    hello: {},
    getCmdLineOpts: { parsed: { replication: { replSet: "rs0/a:1,b:1" } } },
    ...answers,
  });
  const stamp = {
    version: 1,
    volumeId: "v",
    setId: "s",
    memberId: 1,
    host: "a:1",
    pod: "p",
    namespace: "n",
    claims: [],
    generation: 0,
  };
  const outside = (answers = {}) => ({
    replSetGetStatus: serverError(93),
    replSetGetConfig: ({ commitmentStatus }) => (commitmentStatus ? serverError(2) : { config }),
    "find oplog.rs": inLocal(write(100)),
    "find mongo_k8s_sidecar": inLocal({ _id: "stamp", ...stamp }),
    ...answers,
  });
  const member = (state: number, committed, status = {}, configVersion = 4) => ({
    replSetGetStatus: {
      term: 3,
      members: [
        { _id: 0, state: 3 - state, optime: write(90) },
        { _id: 1, state, self: true, optime: write(100), configVersion },
      ],
      ...status,
    },
    replSetGetConfig: ({ commitmentStatus }) =>
      !commitmentStatus ? { config } : committed instanceof Error ? committed : { config, commitmentStatus: committed },
  });
  const stored = { "find system.replset": inLocal(config), "find oplog.rs": inLocal(write(100)) };

  test.each([
    ["without --replSet", { replSetGetStatus: serverError(76) }, { kind: "standalone" }],
    ["with no configuration", fresh(), { kind: "fresh", setName: "rs0", configServer: false }],
    [
      "named in its file",
      fresh({ getCmdLineOpts: { parsed: { replication: { replSetName: "db" } } } }),
      { setName: "db" },
    ],
    ["whose command line is closed", fresh({ getCmdLineOpts: serverError(13) }), { kind: "fresh", setName: undefined }],
    ["with --configsvr", fresh({ hello: { configsvr: 2 } }), { kind: "fresh", configServer: true }],
    ["that is restarting", fresh(stored), { kind: "loading", config: { version: 4 }, position: at(100) }],
    ["whose stored configuration cannot be read", fresh({ "find system.replset": TIMED_OUT }), SILENT],
    ["whose status cannot be read", fresh({ replSetGetStatus: TIMED_OUT }), SILENT],
    ["whose status fails with another code", fresh({ replSetGetStatus: serverError(8), greet: {} }), SILENT],
    ["that is shutting down", { replSetGetStatus: serverError(91) }, { kind: "stopping" }],
    [
      "that is not in its configuration",
      outside(),
      { kind: "outside", config: { version: 4 }, position: at(100), stamp },
    ],
    [
      "outside, with a stamp of a later format",
      outside({ "find mongo_k8s_sidecar": inLocal({ _id: "stamp", ...stamp, version: 2 }) }),
      { stamp: undefined },
    ],
    ["outside, whose stamp cannot be read for now", outside({ "find mongo_k8s_sidecar": TIMED_OUT }), SILENT],
    [
      "outside, with a stamp that may not be read",
      outside({ "find mongo_k8s_sidecar": serverError(13) }),
      { kind: "outside", stamp: undefined },
    ],
    [
      "outside, with an unread oplog",
      outside({ "find oplog.rs": TIMED_OUT }),
      { kind: "outside", position: undefined, stamp: undefined },
    ],
    ["outside, with an empty oplog", outside({ "find oplog.rs": inLocal() }), { position: "empty", stamp }],
    [
      "that is primary",
      member(1, true),
      { kind: "member", term: 3, position: at(100), committed: true, writable: true, initialSync: false },
    ],
    ["whose configuration is not committed", member(1, false), { committed: false, writable: true }],
    ["whose status is of another version", member(1, true, {}, 3), { committed: false, writable: true }],
    [
      "that is still catching up",
      member(1, serverError(10_107)),
      { kind: "member", committed: false, writable: false },
    ],
    ["whose configuration cannot be read", member(1, TIMED_OUT), SILENT],
    ["that is secondary", member(2, true), { kind: "member", committed: false, writable: false }],
    ["in initial sync", member(5, true, { initialSyncStatus: {} }), { initialSync: true }],
    [
      "that does not list itself",
      member(2, true, { members: [], term: undefined }),
      { kind: "member", term: 0, position: undefined },
    ],
  ])("%s", async (_name, answers, mongod) => expect(await readMongod(connectionWith(answers))).toMatchObject(mongod));

  const IN_SET = { setName: "rs0", lastWrite: { opTime: write(100) } };
  const UNWRITTEN = { setName: "rs0", lastWrite: { opTime: write(0) } };
  test.each([
    ["no set", {}, { kind: "standalone" }],
    [
      "no configuration",
      { isreplicaset: true, primary: "a:1" },
      { kind: "unauthorized", setName: undefined, serving: false, empty: false, seesPrimary: false },
    ],
    [
      "primary",
      { ...IN_SET, isWritablePrimary: true, primary: "a:1" },
      { setName: "rs0", serving: true, empty: false, seesPrimary: true },
    ],
    ["secondary", { ...IN_SET, secondary: true }, { serving: true, empty: false, seesPrimary: false }],
    ["arbiter", { ...UNWRITTEN, arbiterOnly: true }, { serving: true, empty: false }],
    ["recovering", IN_SET, { serving: false, empty: false }],
    ["no write yet", UNWRITTEN, { serving: false, empty: true }],
    ["nothing of its writes", { setName: "rs0" }, { kind: "unauthorized", empty: false }],
    ["nothing at all", TIMED_OUT, SILENT],
  ])("that refuses the login, and whose hello says %s", async (_name, greet, mongod) => {
    expect(await readMongod(connectionWith({ replSetGetStatus: serverError(18), greet }))).toMatchObject(mongod);
  });

  const LOGIN = { password: () => "pw" };
  test.each([
    [13, LOGIN, { cause: "role", detail: "not authorized { find: 1 }" }],
    [13, {}, { cause: "login", detail: expect.stringContaining("requires authentication") }],
    [18, LOGIN, { cause: "login" }],
    [11, LOGIN, { cause: "login" }],
  ])("that answers %i is locked, and never fresh", async (code, access, mongod) => {
    const refusal = serverError(code, "not authorized { find: 1, lsid:\n7 }");
    const answers = fresh({ "find system.replset": refusal, greet: { isreplicaset: true } });
    expect(await readMongod(connectionWith(answers, access))).toMatchObject({ kind: "unauthorized", ...mongod });
  });

  const ALERT = networkError("ERR_SSL_BAD_RECORD");
  test.each([
    ["answers hello", { ...member(2), hello: {} }, {}, { kind: "member" }],
    ["refuses only hello", { ...member(2), hello: serverError(91) }, {}, { kind: "stopping" }],
    ["is no member", outside({ hello: serverError(91) }), {}, { kind: "outside" }],
    ["fails in TLS", { replSetGetStatus: ALERT }, { tls: {} }, { cause: "tls" }],
    ["fails in TLS at hello", { ...member(2), hello: ALERT }, { tls: {} }, { cause: "tls" }],
    ["fails without TLS", { replSetGetStatus: ALERT }, {}, SILENT],
    ["fails without TLS at hello", { ...member(2), hello: ALERT }, {}, SILENT],
  ])("of a peer that %s", async (_name, answers, access, mongod) => {
    expect(await readPeer(connectionWith(answers, access))).toMatchObject(mongod);
  });
});

const NONE = { kind: "none" };
const unknown = (words: string) => ({ kind: "unknown", detail: expect.stringContaining(words) });
const failed = (passing: boolean) => ({ kind: "unknown", detail: "reading it failed", passing });

describe("the volume of a mongod that is in no set", () => {
  const volume = (stats = {}, { users = 0, ranAlone = 0, known = [] } = {}) => ({
    serverStatus: { catalogStats: { internalCollections: 2, ...stats } },
    listCollections: ({ filter }, database) =>
      database === "local" && filter?.type === "collection" ? batch({}, {}) : batch(),
    "dataSize admin.system.users": { numObjects: users },
    "dataSize admin.system.version": { numObjects: ranAlone },
    hello: ({ saslSupportedMechs: id }) => (known.includes(id) ? { saslSupportedMechs: ["SCRAM-SHA-256"] } : {}),
  });
  const some = (detail: string, onlyUsers = false) => ({ kind: "some", detail, onlyUsers });
  const withUsers = (users: number, known = [], stats = {}) =>
    volume({ internalCollections: 5, ...stats }, { users, ranAlone: 1, known });
  const setUsers = ({ usersInfo }) => ({
    users: usersInfo.forAllDBs ? [{ _id: "admin.root" }, { _id: "shop.app" }] : [],
  });
  const unreplicated = (answers, usersInfo?) =>
    readUnreplicated({ kind: "fresh" }, connectionWith(answers), usersInfo && connectionWith({ usersInfo }));
  const INTERNAL = "1 collection(s) of roles, of functions, or in admin or config";

  test.each([
    ["new", volume(), NONE],
    ["run once without --replSet", volume({ internalCollections: 4 }, { ranAlone: 1 }), NONE],
    ["with collections", volume({ collections: 3 }), some("3 collection(s)")],
    ["with a time series", volume({ timeseries: 1, internalCollections: 4 }), some("1 time-series collection(s)")],
    ["with a view", volume({ views: 1, internalCollections: 3 }), some("1 view(s)")],
    ["with roles", volume({ internalCollections: 3 }), some(INTERNAL)],
    ["with roles, after a run alone", volume({ internalCollections: 5 }, { ranAlone: 1 }), some(INTERNAL)],
    ["with the set's own user", withUsers(1, ["admin.root"]), NONE],
    ["with another user too", withUsers(2, ["admin.root"]), some("1 user(s)", true)],
    ["with users and roles", withUsers(2, [], { internalCollections: 6 }), some(`2 user(s), ${INTERNAL}`)],
    ["on a server that does not count", { serverStatus: {} }, unknown("does not count")],
  ])("%s", async (_name, answers, expected) => expect(await unreplicated(answers, setUsers)).toEqual(expected));

  test("before there is a set, every user counts", async () => {
    expect(await unreplicated(withUsers(1, ["admin.root"]))).toEqual(some("1 user(s)", true));
  });

  test("the set's users are needed only if the volume has some", async () => {
    expect(await unreplicated(volume(), TIMED_OUT)).toEqual(NONE);
    expect(await unreplicated(withUsers(1, ["admin.root"]), TIMED_OUT)).toEqual(failed(true));
  });

  test.each(Object.keys(volume()))("is unknown if %s fails", async (command) => {
    const failing = (error) => unreplicated({ ...withUsers(1, ["admin.root"]), [command]: error }, setUsers);
    expect(await failing(TIMED_OUT)).toEqual(failed(true));
    expect(await failing(serverError(8))).toEqual(failed(false));
    expect(await failing(serverError(13))).toEqual(unknown("may not read"));
  });
});

describe("the volume of a mongod that has been in a set", () => {
  const OPLOG = inLocal(write(50), write(100));
  const holding = (position, fields = {}) => ({ kind: "outside", config: {}, position, ...fields });
  const unshared = (detail: string) => ({ kind: "some", detail: `the last at 1970-01-01T${detail}` });
  const startFails = (command, database) => (command.filter ? OPLOG(command, database) : TIMED_OUT);

  test.each([
    ["whose last write the set has", holding(at(100)), OPLOG, NONE],
    ["whose last write the set lacks", holding(at(60)), OPLOG, unshared("00:01:00.000Z, in term 2")],
    [
      "with a write of the same time in another term",
      holding({ ...at(100), term: 1 }),
      OPLOG,
      unshared("00:01:40.000Z, in term 1"),
    ],
    ["older than the set's oplog", holding(at(40)), OPLOG, unknown("older than")],
    ["of the oplog's first second", holding({ ...at(50), increment: 1 }), OPLOG, unknown("older than")],
    ["when the start of the set's oplog cannot be read", holding(at(60)), startFails, unknown("older than")],
    ["when the set's oplog cannot be read", holding(at(100)), TIMED_OUT, failed(true)],
    ["with an empty oplog", holding("empty"), OPLOG, NONE],
    ["with an unread oplog", holding(undefined), OPLOG, unknown("cannot be read")],
    ["in initial sync", holding(undefined, { kind: "member", initialSync: true }), OPLOG, NONE],
    ["that is a member with an unread oplog", holding(undefined, { kind: "member" }), OPLOG, unknown("cannot be read")],
    ["that is locked", { kind: "unauthorized", cause: "role" }, OPLOG, unknown("refuses the sidecar's role")],
    ["that is locked, and has no write", { kind: "unauthorized", empty: true }, OPLOG, NONE],
    ["that is silent", SILENT, OPLOG, undefined],
    ["with no set to compare", holding("empty"), undefined, undefined],
  ])("%s", async (_name, mongod, oplog, expected) => {
    const local = oplog && connectionWith({ "find oplog.rs": oplog });
    expect(await readUnreplicated(mongod, connectionWith({}), local)).toEqual(expected);
  });
});
