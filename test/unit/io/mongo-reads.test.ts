// Tests how a mongod's replies are turned into its state, and into an answer to whether its volume holds data that the set lacks.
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

/** Fakes `find` on a collection in the `local` database. The documents are given oldest first. */
const inLocal =
  (...documents) =>
  ({ sort, filter, singleBatch, limit, batchSize }, database) => {
    const fits = ({ _id, ts, t }) =>
      !filter ||
      filter._id === (_id ?? null) ||
      (t === filter.t && ts.equals(filter.ts.$gte) && ts.equals(filter.ts.$lte));
    const sorted = (sort?.$natural === -1 ? documents.toReversed() : documents).filter(fits);
    // Only a `find` with `singleBatch` gets documents, because any other `find` would leave a cursor open on a real server.
    return database === "local" && singleBatch ? batch(...sorted.slice(0, limit ?? batchSize)) : batch();
  };

describe("reading a position from the oplog", () => {
  test.each([
    [
      "a mongod's oplog position is by default the optime of its newest oplog entry",
      inLocal(write(50), write(100)),
      undefined,
      at(100),
    ],
    [
      "the start of a mongod's oplog is read as the optime of its oldest oplog entry",
      inLocal(write(50), write(100)),
      "oldest",
      at(50),
    ],
    ["a mongod whose oplog has no entries is read as having an empty oplog", inLocal(), undefined, "empty"],
    ["a mongod's last write is unknown when the login may not read the oplog", serverError(13), undefined, undefined],
    ["a mongod's last write is unknown when reading the oplog times out", TIMED_OUT, undefined, undefined],
  ])("%s", async (_name, oplog, end, position) => {
    expect(await readPosition(connectionWith({ "find oplog.rs": oplog }), end)).toEqual(position);
  });
});

test.each([
  ["a default write concern that getDefaultRWConcern calls implicit is read as not set", "implicit", undefined],
  ["a default write concern that getDefaultRWConcern calls global is read with its value", "global", { w: 2 }],
])("%s", async (_name, defaultWriteConcernSource, held) => {
  const getDefaultRWConcern = { defaultWriteConcern: { w: 2 }, defaultWriteConcernSource };
  expect(await readWriteConcern(connectionWith({ getDefaultRWConcern }))).toEqual(held);
});

describe("reading a mongod's state", () => {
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
    ["a mongod without --replSet is read as standalone", { replSetGetStatus: serverError(76) }, { kind: "standalone" }],
    [
      "a mongod with no configuration is read as never having been in a set, with the set name from --replSet",
      fresh(),
      { kind: "fresh", setName: "rs0", configServer: false },
    ],
    [
      "the set name of a mongod that has never been in a set is also read from replSetName in its configuration file",
      fresh({ getCmdLineOpts: { parsed: { replication: { replSetName: "db" } } } }),
      { setName: "db" },
    ],
    [
      "a mongod with no configuration that forbids getCmdLineOpts is read as never having been in a set, with no set name",
      fresh({ getCmdLineOpts: serverError(13) }),
      { kind: "fresh", setName: undefined },
    ],
    [
      "a mongod with --configsvr that has never been in a set is read as a config server",
      fresh({ hello: { configsvr: 2 } }),
      { kind: "fresh", configServer: true },
    ],
    [
      "a restarting mongod with a stored configuration is read as still loading that configuration, not as never having been in a set",
      fresh(stored),
      { kind: "loading", config: { version: 4 }, position: at(100) },
    ],
    [
      "a mongod whose local.system.replset cannot be read is treated as not answering, not as never having been in a set",
      fresh({ "find system.replset": TIMED_OUT }),
      SILENT,
    ],
    [
      "a mongod whose replSetGetStatus times out is treated as not answering",
      fresh({ replSetGetStatus: TIMED_OUT }),
      SILENT,
    ],
    [
      "a mongod whose replSetGetStatus fails with an unexpected code is treated as not answering",
      fresh({ replSetGetStatus: serverError(8), greet: {} }),
      SILENT,
    ],
    [
      "a mongod that answers ShutdownInProgress is read as stopping",
      { replSetGetStatus: serverError(91) },
      { kind: "stopping" },
    ],
    [
      "a mongod that is not in its own configuration is read as outside the set, with its last write and the identity stamp in its volume",
      outside(),
      { kind: "outside", config: { version: 4 }, position: at(100), stamp },
    ],
    [
      "the identity stamp in the volume of a REMOVED mongod is ignored if a later release of the sidecar wrote it in a newer format",
      outside({ "find mongo_k8s_sidecar": inLocal({ _id: "stamp", ...stamp, version: 2 }) }),
      { stamp: undefined },
    ],
    [
      "a REMOVED mongod is treated as not answering if reading the identity stamp in its volume times out",
      outside({ "find mongo_k8s_sidecar": TIMED_OUT }),
      SILENT,
    ],
    [
      "a REMOVED mongod is read without the identity stamp in its volume if the sidecar's login may not read that stamp",
      outside({ "find mongo_k8s_sidecar": serverError(13) }),
      { kind: "outside", stamp: undefined },
    ],
    [
      "a REMOVED mongod is read without its last write, and without the identity stamp in its volume, if its oplog cannot be read",
      outside({ "find oplog.rs": TIMED_OUT }),
      { kind: "outside", position: undefined, stamp: undefined },
    ],
    [
      "a REMOVED mongod is read with the identity stamp in its volume even if its oplog is empty",
      outside({ "find oplog.rs": inLocal() }),
      { position: "empty", stamp },
    ],
    [
      "a primary with a committed configuration is read as a writable member",
      member(1, true),
      { kind: "member", term: 3, position: at(100), committed: true, writable: true, initialSync: false },
    ],
    [
      "a primary whose commitmentStatus is false is writable, with an uncommitted configuration",
      member(1, false),
      { committed: false, writable: true },
    ],
    [
      "a primary's configuration is not taken to be committed if replSetGetStatus shows a different configuration version",
      member(1, true, {}, 3),
      { committed: false, writable: true },
    ],
    [
      "a new primary that is still catching up is a member, but is not writable",
      member(1, serverError(10_107)),
      { kind: "member", committed: false, writable: false },
    ],
    ["a primary whose replSetGetConfig times out is treated as not answering", member(1, TIMED_OUT), SILENT],
    [
      "a secondary is read as a member that is not writable",
      member(2, true),
      { kind: "member", committed: false, writable: false },
    ],
    [
      "a member with initialSyncStatus is read as being in initial sync",
      member(5, true, { initialSyncStatus: {} }),
      { initialSync: true },
    ],
    [
      "a member that is missing from its own replSetGetStatus is read with its last write unknown",
      member(2, true, { members: [], term: undefined }),
      { kind: "member", term: 0, position: undefined },
    ],
  ])("%s", async (_name, answers, mongod) => expect(await readMongod(connectionWith(answers))).toMatchObject(mongod));

  const IN_SET = { setName: "rs0", lastWrite: { opTime: write(100) } };
  const UNWRITTEN = { setName: "rs0", lastWrite: { opTime: write(0) } };
  test.each([
    ["names no replica set is read as standalone", {}, { kind: "standalone" }],
    [
      "shows no configuration is read as having no set name and seeing no primary",
      { isreplicaset: true, primary: "a:1" },
      { kind: "unauthorized", setName: undefined, serving: false, empty: false, seesPrimary: false },
    ],
    [
      "says primary is read as a working member that sees a primary",
      { ...IN_SET, isWritablePrimary: true, primary: "a:1" },
      { setName: "rs0", serving: true, empty: false, seesPrimary: true },
    ],
    [
      "says secondary is read as a working member",
      { ...IN_SET, secondary: true },
      { serving: true, empty: false, seesPrimary: false },
    ],
    [
      "says arbiter is read as a working member, and not as one whose volume was emptied",
      { ...UNWRITTEN, arbiterOnly: true },
      { serving: true, empty: false },
    ],
    [
      "shows a last write but no role is read neither as a working member nor as one whose volume was emptied",
      IN_SET,
      { serving: false, empty: false },
    ],
    [
      "shows a last write at time zero is read as a member whose volume was emptied",
      UNWRITTEN,
      { serving: false, empty: true },
    ],
    [
      "has no lastWrite is not read as a member whose volume was emptied",
      { setName: "rs0" },
      { kind: "unauthorized", empty: false },
    ],
    ["times out is treated as not answering", TIMED_OUT, SILENT],
  ])("a mongod that refuses the sidecar's login and whose hello %s", async (_name, greet, mongod) => {
    expect(await readMongod(connectionWith({ replSetGetStatus: serverError(18), greet }))).toMatchObject(mongod);
  });

  const LOGIN = { password: () => "pw" };
  test.each([
    ["Unauthorized (13) after a login", 13, LOGIN, { cause: "role", detail: "not authorized { find: 1 }" }],
    [
      "Unauthorized (13) to a sidecar with no login",
      13,
      {},
      { cause: "login", detail: expect.stringContaining("requires authentication") },
    ],
    ["AuthenticationFailed (18)", 18, LOGIN, { cause: "login" }],
    ["UserNotFound (11)", 11, LOGIN, { cause: "login" }],
  ])(
    "a mongod that refuses to show local.system.replset with %s is read as refusing access, not as one that has never been in a set",
    async (_name, code, access, mongod) => {
      const refusal = serverError(code, "not authorized { find: 1, lsid:\n7 }");
      const answers = fresh({ "find system.replset": refusal, greet: { isreplicaset: true } });
      expect(await readMongod(connectionWith(answers, access))).toMatchObject({ kind: "unauthorized", ...mongod });
    },
  );

  const ALERT = networkError("ERR_SSL_BAD_RECORD");
  test.each([
    [
      "is read as a member if it answers both replSetGetStatus and hello",
      { ...member(2), hello: {} },
      {},
      { kind: "member" },
    ],
    [
      "is read as shutting down if it answers replSetGetStatus but refuses hello with ShutdownInProgress",
      { ...member(2), hello: serverError(91) },
      {},
      { kind: "stopping" },
    ],
    [
      "that is not in its own configuration is read as REMOVED, even if hello fails with ShutdownInProgress",
      outside({ hello: serverError(91) }),
      {},
      { kind: "outside" },
    ],
    [
      "is reported with a TLS fault if replSetGetStatus gets a TLS alert",
      { replSetGetStatus: ALERT },
      { tls: {} },
      { cause: "tls" },
    ],
    [
      "is reported with a TLS fault if hello gets a TLS alert",
      { ...member(2), hello: ALERT },
      { tls: {} },
      { cause: "tls" },
    ],
    [
      "is reported as unreachable if replSetGetStatus gets a TLS alert while TLS is off",
      { replSetGetStatus: ALERT },
      {},
      SILENT,
    ],
    [
      "is reported as unreachable if hello gets a TLS alert while TLS is off",
      { ...member(2), hello: ALERT },
      {},
      SILENT,
    ],
  ])("another pod's mongod %s", async (_name, answers, access, mongod) => {
    expect(await readPeer(connectionWith(answers, access))).toMatchObject(mongod);
  });
});

const NONE = { kind: "none" };
const unknown = (words: string) => ({ kind: "unknown", detail: expect.stringContaining(words) });
const failed = (temporary: boolean) => ({ kind: "unknown", detail: "reading it failed", temporary });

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
    ["holds no data that joining the set would erase if the volume is new", volume(), NONE],
    [
      "holds no data that joining the set would erase if it has only been run once without --replSet",
      volume({ internalCollections: 4 }, { ranAlone: 1 }),
      NONE,
    ],
    [
      "holds data that joining the set would erase if it has collections",
      volume({ collections: 3 }),
      some("3 collection(s)"),
    ],
    [
      "holds data that joining the set would erase if it has a time-series collection",
      volume({ timeseries: 1, internalCollections: 4 }),
      some("1 time-series collection(s)"),
    ],
    [
      "holds data that joining the set would erase if it has a MongoDB view",
      volume({ views: 1, internalCollections: 3 }),
      some("1 view(s)"),
    ],
    ["holds data that joining the set would erase if it has roles", volume({ internalCollections: 3 }), some(INTERNAL)],
    [
      "holds data that joining the set would erase if it has roles, also after a run without --replSet",
      volume({ internalCollections: 5 }, { ranAlone: 1 }),
      some(INTERNAL),
    ],
    [
      "holds no data that joining the set would erase if its only user also exists in the set",
      withUsers(1, ["admin.root"]),
      NONE,
    ],
    [
      "holds users, and nothing else, that joining the set would erase if it has a user that the set lacks",
      withUsers(2, ["admin.root"]),
      some("1 user(s)", true),
    ],
    [
      "holds more than just users that joining the set would erase if it has both users and roles",
      withUsers(2, [], { internalCollections: 6 }),
      some(`2 user(s), ${INTERNAL}`),
    ],
    [
      "may hold data that joining the set would erase if its serverStatus has no catalogStats",
      { serverStatus: {} },
      unknown("does not count"),
    ],
  ])("a mongod with no configuration %s", async (_name, answers, expected) =>
    expect(await unreplicated(answers, setUsers)).toEqual(expected),
  );

  test("before there is a replica set, every user on a mongod's volume is reported as data that joining a set would erase", async () => {
    expect(await unreplicated(withUsers(1, ["admin.root"]))).toEqual(some("1 user(s)", true));
  });

  test("to learn whether joining would erase a mongod's users, the sidecar lists the set's users only if that mongod has any", async () => {
    expect(await unreplicated(volume(), TIMED_OUT)).toEqual(NONE);
    expect(await unreplicated(withUsers(1, ["admin.root"]), TIMED_OUT)).toEqual(failed(true));
  });

  test.each(Object.keys(volume()))(
    "whether joining the set would erase data on a mongod with no configuration is unknown if the command %s fails",
    async (command) => {
      const failing = (error) => unreplicated({ ...withUsers(1, ["admin.root"]), [command]: error }, setUsers);
      expect(await failing(TIMED_OUT)).toEqual(failed(true));
      expect(await failing(serverError(8))).toEqual(failed(false));
      expect(await failing(serverError(13))).toEqual(unknown("may not read"));
    },
  );
});

describe("the volume of a mongod that has been in a set", () => {
  const OPLOG = inLocal(write(50), write(100));
  const holding = (position, fields = {}) => ({ kind: "outside", config: {}, position, ...fields });
  const unshared = (detail: string) => ({ kind: "some", detail: `the last at 1970-01-01T${detail}` });
  const startFails = (command, database) => (command.filter ? OPLOG(command, database) : TIMED_OUT);

  test.each([
    ["holds no writes that the set lacks if the set's oplog has its last write", holding(at(100)), OPLOG, NONE],
    [
      "holds writes that the set lacks if the set's oplog lacks its last write",
      holding(at(60)),
      OPLOG,
      unshared("00:01:00.000Z, in term 2"),
    ],
    [
      "holds writes that the set lacks if the set's write with the same timestamp is of another term",
      holding({ ...at(100), term: 1 }),
      OPLOG,
      unshared("00:01:40.000Z, in term 1"),
    ],
    [
      "may hold writes that the set lacks if its last write is older than the set's oplog",
      holding(at(40)),
      OPLOG,
      unknown("older than"),
    ],
    [
      "may hold writes that the set lacks if its last write is from the first second of the set's oplog",
      holding({ ...at(50), increment: 1 }),
      OPLOG,
      unknown("older than"),
    ],
    [
      "may hold writes that the set lacks if the start of the set's oplog cannot be read",
      holding(at(60)),
      startFails,
      unknown("older than"),
    ],
    [
      "may hold writes that the set lacks, until a later try shows otherwise, if reading the set's oplog times out",
      holding(at(100)),
      TIMED_OUT,
      failed(true),
    ],
    ["holds no writes that the set lacks if its oplog is empty", holding("empty"), OPLOG, NONE],
    [
      "may hold writes that the set lacks if it is REMOVED and its oplog cannot be read",
      holding(undefined),
      OPLOG,
      unknown("cannot be read"),
    ],
    [
      "holds no writes that the set lacks while it is in initial sync",
      holding(undefined, { kind: "member", initialSync: true }),
      OPLOG,
      NONE,
    ],
    [
      "may hold writes that the set lacks if it is a member and its oplog cannot be read",
      holding(undefined, { kind: "member" }),
      OPLOG,
      unknown("cannot be read"),
    ],
    [
      "may hold writes that the set lacks if the sidecar's MongoDB role may not read it",
      { kind: "unauthorized", cause: "role" },
      OPLOG,
      unknown("refuses the sidecar's role"),
    ],
    [
      "holds no writes that the set lacks if it refuses the login but its hello shows no write",
      { kind: "unauthorized", empty: true },
      OPLOG,
      NONE,
    ],
    ["is not checked for writes that the set lacks if it does not answer", SILENT, OPLOG, undefined],
    [
      "is not checked for unreplicated writes while there is no member's oplog to compare with",
      holding("empty"),
      undefined,
      undefined,
    ],
  ])("a mongod that has been in a set %s", async (_name, mongod, oplog, expected) => {
    const local = oplog && connectionWith({ "find oplog.rs": oplog });
    expect(await readUnreplicated(mongod, connectionWith({}), local)).toEqual(expected);
  });
});
