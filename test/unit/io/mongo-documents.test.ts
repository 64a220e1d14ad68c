// Tests the parsing of `replSetGetConfig` and `replSetGetStatus` replies, and the building of documents for `replSetReconfig`.
import { ObjectId, Timestamp } from "mongodb";
import { describe, expect, test } from "vitest";
import {
  memberDocument,
  nextDocument,
  parseCommitPoint,
  parseConfiguration,
  parsePosition,
  parseProgress,
  parseStatuses,
} from "../../../src/io/mongo/documents.js";

const timestamp = (t: number, i = 1) => new Timestamp({ t, i });
const PLAIN = {
  id: 0,
  host: "a:1",
  votes: 1,
  priority: 1,
  arbiter: false,
  hidden: false,
  delay: 0,
  tags: {},
  horizons: {},
};
const WRITTEN = { _id: 0, host: "a:1", votes: 1, priority: 1, arbiterOnly: false, hidden: false, tags: {} };
const SET_ID = "0123456789abcdef01234567";

describe("a configuration", () => {
  const parse = (fields) => parseConfiguration({ _id: "rs0", version: 4, members: [], ...fields });
  const SAME = { votes: 0, priority: 0, hidden: true, tags: { use: "reports" }, horizons: { outside: "x:1" } };

  test.each([
    ["with only _id and host is read with MongoDB's default options", {}, {}],
    ["is read with its votes, priority, hidden flag, tags and horizons", SAME, SAME],
    ["with arbiterOnly is read as an arbiter", { arbiterOnly: true }, { arbiter: true }],
    ["with secondaryDelaySecs is read as a delayed member", { secondaryDelaySecs: 60 }, { delay: 60 }],
    ["with MongoDB 4.4's slaveDelay is read as a delayed member", { slaveDelay: 60 }, { delay: 60 }],
  ])("a member in replSetGetConfig %s", (_name, fields, expected) => {
    expect(parse({ members: [{ _id: 0, host: "a:1", ...fields }] }).members).toEqual([{ ...PLAIN, ...expected }]);
  });

  test.each([
    [
      "is read with its set name and version, even if it has no term and no replicaSetId",
      {},
      { name: "rs0", version: 4, term: undefined, setId: "" },
    ],
    ["whose term is -1 is read as having no term", { term: -1 }, { term: undefined }],
    ["whose term is 0 is read with that term", { term: 0 }, { term: 0 }],
    [
      "is read with its settings, even if they have no replicaSetId",
      { settings: { chainingAllowed: false } },
      { setId: "", settings: { chainingAllowed: false } },
    ],
    [
      "is read with its replicaSetId as hexadecimal text",
      { settings: { replicaSetId: new ObjectId(SET_ID) } },
      { setId: SET_ID },
    ],
  ])("a configuration from replSetGetConfig %s", (_name, fields, expected) =>
    expect(parse(fields)).toMatchObject(expected),
  );

  test.each([
    ["a new member has only the standard fields", {}, undefined, {}],
    ["a new member takes no fields from another member", {}, [{ _id: 1, buildIndexes: false }], {}],
    ["a delayed member has secondaryDelaySecs", { delay: 60 }, [{ _id: 1 }], { secondaryDelaySecs: 60 }],
    [
      "a delayed member has slaveDelay on MongoDB 4.4",
      { delay: 60 },
      [{ _id: 1, slaveDelay: 0 }, { _id: 2 }],
      { slaveDelay: 60 },
    ],
    [
      "a member with horizons has the horizons field",
      { horizons: { outside: "x:1" } },
      [],
      { horizons: { outside: "x:1" } },
    ],
    [
      "a member that loses its delay and horizons keeps a field that the sidecar does not know",
      {},
      [{ _id: 0, secondaryDelaySecs: 60, horizons: { outside: "x:1" }, buildIndexes: false }],
      { secondaryDelaySecs: 0, buildIndexes: false },
    ],
  ])("the replSetReconfig document for %s", (_name, fields, read, expected) => {
    expect(memberDocument({ ...PLAIN, ...fields }, read)).toEqual({ ...WRITTEN, ...expected });
  });

  const settings = { replicaSetId: new ObjectId(SET_ID), chainingAllowed: true };
  const KEPT = { _id: "rs0", configsvr: true, members: [{ _id: 1, host: "b:1" }], settings };
  test.each([
    ["only the version", {}, {}],
    ["the version and the members", { members: [PLAIN] }, { members: [WRITTEN] }],
    [
      "the version and one setting",
      { settings: { chainingAllowed: false } },
      { settings: { ...settings, chainingAllowed: false } },
    ],
  ])(
    "a replSetReconfig document that changes %s leaves out the term, and keeps every other field of the current configuration",
    (_name, change, expected) => {
      const next = nextDocument({ ...KEPT, version: 4, term: 2 }, { version: 5, ...change });
      expect(next).toEqual({ ...KEPT, version: 5, ...expected });
    },
  );
});

test.each([
  [
    "an optime is read as an oplog position with its term, seconds and increment",
    { ts: timestamp(100, 7), t: 2 },
    { term: 2, seconds: 100, increment: 7 },
  ],
  [
    "an optime without a term is read as an oplog position in term 0",
    { ts: timestamp(100, 7) },
    { term: 0, seconds: 100, increment: 7 },
  ],
  [
    "MongoDB's null optime, with timestamp 0 and term -1, is read as no oplog position",
    { ts: timestamp(0, 0), t: -1 },
    undefined,
  ],
  ["a missing optime is read as no oplog position", undefined, undefined],
])("%s", (_name, optime, position) => {
  expect(parsePosition(optime)).toEqual(position);
});

test.each([
  ["is unknown if replSetGetStatus has no initialSyncStatus", undefined, undefined],
  ["is unknown if approxTotalDataSize is 0", { approxTotalDataSize: 0 }, undefined],
  ["is zero if initialSyncStatus reports no copied bytes yet", { approxTotalDataSize: 200 }, { copied: 0 }],
  [
    "is the share of the bytes that are copied, with the remaining time in whole seconds",
    { approxTotalDataSize: 200, approxTotalBytesCopied: 50, remainingInitialSyncEstimatedMillis: 1500 },
    { copied: 0.25, remainingSeconds: 2 },
  ],
  [
    "is never more than all of the data, and its remaining time is never negative",
    { approxTotalDataSize: 200, approxTotalBytesCopied: 300, remainingInitialSyncEstimatedMillis: -1500 },
    { copied: 1, remainingSeconds: 0 },
  ],
])("the progress of an initial sync %s", (_name, initialSyncStatus, progress) => {
  expect(parseProgress({ initialSyncStatus })).toEqual(progress);
});

describe("a replSetGetStatus reply", () => {
  const SELF = { state: 1, self: true, configVersion: 4 };
  const parse = (members, fields = {}) =>
    parseStatuses(
      { date: new Date(100_000), members: members.map((member, _id) => ({ _id, ...member })), ...fields },
      { version: 4, members: members.map(({ votes = 1 }, id) => ({ id, votes })) },
    );

  test.each([
    ...Object.entries({
      0: "starting",
      1: "primary",
      2: "secondary",
      3: "recovering",
      5: "syncing",
      6: "down",
      7: "arbiter",
      8: "down",
      9: "recovering",
      10: "starting",
    }).map(([state, name]) => [
      `with the state number ${state} is read as "${name}"`,
      { state: Number(state), health: 1 },
      { state: name },
    ]),
    ["with health 0 is read as down, even if its state is SECONDARY", { state: 2, health: 0 }, { state: "down" }],
    [
      "with nothing but an _id is read as a peer with no heartbeat problem",
      {},
      { id: 1, self: false, overdue: false, keyRejected: false, heardMsAgo: undefined, note: undefined },
    ],
    [
      "is read with its optime and its uptime",
      { optime: { ts: timestamp(90), t: 2 }, uptime: 5 },
      { position: { term: 2, seconds: 90 }, uptimeSeconds: 5 },
    ],
    [
      "is read with the time since lastHeartbeatRecv, when it was last heard from",
      { lastHeartbeatRecv: new Date(98_500) },
      { heardMsAgo: 1500 },
    ],
    [
      "whose lastHeartbeatRecv is in 1970 is read as never heard from",
      { lastHeartbeatRecv: new Date(0) },
      { heardMsAgo: undefined },
    ],
    [
      "whose lastHeartbeat is exactly 5 s old is not yet overdue with its heartbeats",
      { lastHeartbeat: new Date(95_000) },
      { overdue: false },
    ],
    [
      "whose lastHeartbeat is more than 5 s old is overdue with its heartbeats",
      { lastHeartbeat: new Date(94_999) },
      { overdue: true },
    ],
    ["with `authenticated: false` is read as rejecting the keyfile", { authenticated: false }, { keyRejected: true }],
    [
      "with both a lastHeartbeatMessage and an infoMessage is read with the lastHeartbeatMessage",
      { lastHeartbeatMessage: "refused", infoMessage: "stale" },
      { note: "refused" },
    ],
    [
      "with an empty lastHeartbeatMessage is read with its infoMessage",
      { lastHeartbeatMessage: "", infoMessage: "stale" },
      { note: "stale" },
    ],
    [
      "with an empty lastHeartbeatMessage and an empty infoMessage is read with no message",
      { lastHeartbeatMessage: "", infoMessage: "" },
      { note: undefined },
    ],
  ])("in replSetGetStatus, a member %s", (_name, member, expected) => {
    expect(parse([SELF, member]).statuses).toMatchObject([{ self: true }, expected]);
  });

  const elected = (seconds: number, self = false) => ({ state: 1, self, electionTime: timestamp(seconds) });
  test.each([
    [
      "when replSetGetStatus shows two other members as primary, the member that was elected earlier is read as down",
      [elected(10), elected(20), { state: 2 }],
      ["down", "primary", "secondary"],
    ],
    [
      "a primary that sees a primary of a later term has failed to step down, and is read as RECOVERING instead of PRIMARY",
      [elected(10, true), { ...elected(20), optime: { t: 99 } }],
      ["recovering", "primary"],
    ],
    [
      "a mongod that calls itself primary is still read as PRIMARY if a second primary shows no write of a later term",
      [elected(10, true), elected(20)],
      ["primary", "primary"],
    ],
  ])("%s", (_name, members, states) => expect(parse(members).statuses.map(({ state }) => state)).toEqual(states));

  const [UP, SYNCING, STARTING, DOWN] = [2, 5, 0, 8].map((state) => ({ state }));
  test.each([
    [
      "no member is taken to be newlyAdded (a voter whose vote MongoDB does not count yet) if votingMembersCount equals the number of voters",
      [SELF, UP, SYNCING],
      3,
      [],
      true,
    ],
    [
      "no member is taken to be newlyAdded (a voter whose vote MongoDB does not count yet) if votingMembersCount is missing",
      [SELF, UP, SYNCING],
      undefined,
      [],
      true,
    ],
    [
      "the unhealthy voter with the highest id is taken to be newlyAdded if votingMembersCount is one less than the configured voters",
      [SELF, DOWN, SYNCING, UP],
      3,
      [2],
      true,
    ],
    [
      "three unhealthy voters are taken to be newlyAdded if votingMembersCount is three less than the configured voters",
      [SELF, DOWN, STARTING, SYNCING],
      1,
      [1, 2, 3],
      true,
    ],
    [
      "a member with no vote is never taken to be the newlyAdded member that votingMembersCount leaves out",
      [SELF, SYNCING, { ...SYNCING, votes: 0 }],
      1,
      [1],
      true,
    ],
    [
      "too low a votingMembersCount with every voter healthy shows that the reply is from another moment than replSetGetConfig's",
      [SELF, UP, UP],
      2,
      [],
      false,
    ],
    [
      "a votingMembersCount above the configured voters shows that the reply is from another moment than replSetGetConfig's",
      [SELF, DOWN, DOWN],
      4,
      [],
      false,
    ],
    [
      "a different configVersion on the mongod's own entry shows that the reply is from another moment than replSetGetConfig's",
      [
        { ...SELF, configVersion: 3 },
        { ...UP, configVersion: 4 },
      ],
      2,
      [],
      false,
    ],
  ])("in replSetGetStatus, %s", (_name, members, votingMembersCount, uncounted, agrees) => {
    const { statuses, agreed } = parse(members, { votingMembersCount });
    expect([statuses.filter((each) => each.uncounted).map(({ id }) => id), agreed]).toEqual([uncounted, agrees]);
  });
});

test.each([
  [
    "a primary before MongoDB 8.0 is read from durableOpTime, because its clients wait for the journal",
    1,
    {},
    10,
    9000,
  ],
  [
    "a primary from MongoDB 8.0 on is read from lastCommittedOpTime",
    1,
    { writtenOpTime: { ts: timestamp(20), t: 1 } },
    20,
    1000,
  ],
  ["a secondary is read from lastCommittedOpTime", 2, {}, 20, 1000],
])("when a mongod's journal lags, the majority commit point of %s", (_name, state, more, seconds, commitAgeMs) => {
  const optimes = {
    durableOpTime: { ts: timestamp(10), t: 1 },
    lastDurableWallTime: new Date(1000),
    lastCommittedOpTime: { ts: timestamp(20), t: 1 },
    lastCommittedWallTime: new Date(9000),
    ...more,
  };
  expect(parseCommitPoint({ date: new Date(10_000), optimes, members: [{ self: true, state }] })).toMatchObject({
    commitPoint: { seconds },
    commitAgeMs,
  });
});
