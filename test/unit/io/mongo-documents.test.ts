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
    [{}, {}],
    [SAME, SAME],
    [{ arbiterOnly: true }, { arbiter: true }],
    [{ secondaryDelaySecs: 60 }, { delay: 60 }],
    [{ slaveDelay: 60 }, { delay: 60 }],
  ])("a member document with the fields %j is parsed as a default member with %j", (fields, expected) => {
    expect(parse({ members: [{ _id: 0, host: "a:1", ...fields }] }).members).toEqual([{ ...PLAIN, ...expected }]);
  });

  test.each([
    [{}, { name: "rs0", version: 4, term: undefined, setId: "" }],
    [{ term: -1 }, { term: undefined }],
    [{ term: 0 }, { term: 0 }],
    [{ settings: { chainingAllowed: false } }, { setId: "", settings: { chainingAllowed: false } }],
    [{ settings: { replicaSetId: new ObjectId(SET_ID) } }, { setId: SET_ID }],
  ])("a configuration document with the fields %j is parsed as %j", (fields, expected) =>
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
    [{}, {}],
    [{ members: [PLAIN] }, { members: [WRITTEN] }],
    [{ settings: { chainingAllowed: false } }, { settings: { ...settings, chainingAllowed: false } }],
  ])("a configuration changed by %j keeps every other field except its term", (change, expected) => {
    const next = nextDocument({ ...KEPT, version: 4, term: 2 }, { version: 5, ...change });
    expect(next).toEqual({ ...KEPT, version: 5, ...expected });
  });
});

test.each([
  [
    { ts: timestamp(100, 7), t: 2 },
    { term: 2, seconds: 100, increment: 7 },
  ],
  [{ ts: timestamp(100, 7) }, { term: 0, seconds: 100, increment: 7 }],
  [{ ts: timestamp(0, 0), t: -1 }, undefined],
  [undefined, undefined],
])("the optime %j is parsed as the oplog position %j", (optime, position) => {
  expect(parsePosition(optime)).toEqual(position);
});

test.each([
  [undefined, undefined],
  [{ approxTotalDataSize: 0 }, undefined],
  [{ approxTotalDataSize: 200 }, { copied: 0 }],
  [
    { approxTotalDataSize: 200, approxTotalBytesCopied: 50, remainingInitialSyncEstimatedMillis: 1500 },
    { copied: 0.25, remainingSeconds: 2 },
  ],
  [
    { approxTotalDataSize: 200, approxTotalBytesCopied: 300, remainingInitialSyncEstimatedMillis: -1500 },
    { copied: 1, remainingSeconds: 0 },
  ],
])("the initialSyncStatus %j is parsed as the progress %j", (initialSyncStatus, progress) => {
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
    }).map(([state, name]) => [{ state: Number(state), health: 1 }, { state: name }]),
    [{ state: 2, health: 0 }, { state: "down" }],
    [{}, { id: 1, self: false, overdue: false, keyRejected: false, heardMsAgo: undefined, note: undefined }],
    [
      { optime: { ts: timestamp(90), t: 2 }, uptime: 5 },
      { position: { term: 2, seconds: 90 }, uptimeSeconds: 5 },
    ],
    [{ lastHeartbeatRecv: new Date(98_500) }, { heardMsAgo: 1500 }],
    [{ lastHeartbeatRecv: new Date(0) }, { heardMsAgo: undefined }],
    [{ lastHeartbeat: new Date(95_000) }, { overdue: false }],
    [{ lastHeartbeat: new Date(94_999) }, { overdue: true }],
    [{ authenticated: false }, { keyRejected: true }],
    [{ lastHeartbeatMessage: "refused", infoMessage: "stale" }, { note: "refused" }],
    [{ lastHeartbeatMessage: "", infoMessage: "stale" }, { note: "stale" }],
    [{ lastHeartbeatMessage: "", infoMessage: "" }, { note: undefined }],
  ])("a member with %j in replSetGetStatus is parsed as %j", (member, expected) => {
    expect(parse([SELF, member]).statuses).toMatchObject([{ self: true }, expected]);
  });

  const elected = (seconds: number, self = false) => ({ state: 1, self, electionTime: timestamp(seconds) });
  test.each([
    [
      "when replSetGetStatus shows two other members as primary, the one elected earlier counts as down",
      [elected(10), elected(20), { state: 2 }],
      ["down", "primary", "secondary"],
    ],
    [
      "a primary that sees a primary of a later term has failed to step down, and counts as recovering",
      [elected(10, true), { ...elected(20), optime: { t: 99 } }],
      ["recovering", "primary"],
    ],
    [
      "a mongod that calls itself primary stays primary if the other primary shows no write of a later term",
      [elected(10, true), elected(20)],
      ["primary", "primary"],
    ],
  ])("%s", (_name, members, states) => expect(parse(members).statuses.map(({ state }) => state)).toEqual(states));

  const [UP, SYNCING, STARTING, DOWN] = [2, 5, 0, 8].map((state) => ({ state }));
  test.each([
    ["every vote counts if votingMembersCount equals the number of voters", [SELF, UP, SYNCING], 3, [], true],
    ["every vote counts if votingMembersCount is missing", [SELF, UP, SYNCING], undefined, [], true],
    [
      "the unhealthy voter with the highest id is newlyAdded if one vote is missing",
      [SELF, DOWN, SYNCING, UP],
      3,
      [2],
      true,
    ],
    [
      "three unhealthy voters are newlyAdded if three votes are missing",
      [SELF, DOWN, STARTING, SYNCING],
      1,
      [1, 2, 3],
      true,
    ],
    ["a non-voter is never taken for the newlyAdded member", [SELF, SYNCING, { ...SYNCING, votes: 0 }], 1, [1], true],
    [
      "a missing vote without an unhealthy voter is a disagreement with the configuration",
      [SELF, UP, UP],
      2,
      [],
      false,
    ],
    ["more votes than voters is a disagreement with the configuration", [SELF, DOWN, DOWN], 4, [], false],
    [
      "another configVersion on the mongod's own entry is a disagreement with the configuration",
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
  ["a primary before 8.0 is its durable optime, because its clients wait for the journal", 1, {}, 10, 9000],
  ["a primary from 8.0 on is lastCommittedOpTime", 1, { writtenOpTime: { ts: timestamp(20), t: 1 } }, 20, 1000],
  ["a secondary is lastCommittedOpTime", 2, {}, 20, 1000],
])("with a journal that is behind, the commit point of %s", (_name, state, more, seconds, commitAgeMs) => {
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
