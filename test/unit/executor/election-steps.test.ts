// Tests of the steps of an election, made by hand: which invariants refuse each step, and which commands each step sends.
import { describe, expect, test } from "vitest";
import { kindOf } from "../../../src/executor/table.js";
import {
  endOf,
  FIVE,
  fullName,
  given,
  givenByIp,
  WITHOUT_PRIMARY,
  later,
  PAUSED,
  REFUSES,
  SILENT,
  SLOW_FAILOVER,
  THREE,
  wrote,
} from "../../support/given.js";
import { verdictOn } from "../../support/verdict.js";

const mustHold = wrote(0).position;
const stepUpFor = (kind, facts = {}) => ({ kind: "step-up", cause: { kind, mustHold, ...facts } });
const ELECT = stepUpFor("no-primary");
const CRASH = stepUpFor("crash", { former: "mongo-2" });
const HEARTBEAT = { primaryHost: fullName(0), setName: "rs0", version: 1, term: 1, strangerId: 9 };
const FOLLOW = { kind: "follow", followers: ["mongo-1"], lost: ["dead:1"], heartbeat: HEARTBEAT };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const known = (value) => ({ kind: "known", value });
/** A set in which the disk of the primary, pod 0, hangs, and every fact that the election needs has been read. */
const hungDisk = (notation = THREE, env = {}, facts = {}, primary = {}) =>
  given(notation, env)
    .mongod(0, { ...wrote(5), durable: mustHold, commitPoint: mustHold, commitAgeMs: 4500, ...primary })
    .with({
      extras: {
        fsyncLocked: known(false),
        journal: known({ flushes: 7, writers: 0 }),
        abortLimit: known(0),
        workingDisks: known(["mongo-1", "mongo-2", "mongo-3", "mongo-4"]),
        ...facts,
      },
    });
const hungDiskWith = (facts) => hungDisk(THREE, {}, facts);
const silentTo = (set, ...ordinals) =>
  set.with({
    extras: { silentTo: known(ordinals.map((each) => `mongo-${each}`)), defaultWriteConcern: known("majority") },
  });
const withDefaultConcern = (defaultWriteConcern, env?) => {
  const set = silentTo(given(ONE_DOWN, env), 0, 1);
  return set.with({ extras: { ...set.extras, defaultWriteConcern } });
};
const afterLoss = (set, write) => set.with({ extras: { formerPrimary: endOf("mongo-2", wrote(write)) } });
const crashed = (env?) => given(ONE_DOWN, env).mongod(2, REFUSES);

/**
 * Defines one test for each row. A row has a situation, a set, and a phrase from each invariant that refuses the step (none
 * if the step passes). The test's name is the `action`, the verdict and the situation.
 */
const testVerdicts = (action, change, rows, step = {}) =>
  describe(`the checker, given ${change.cause?.kind ?? change.kind}`, () =>
    test.each(
      rows.map(([situation, ...row]) => [`${action} is ${row[1] ? "refused" : "allowed"} when ${situation}`, ...row]),
    )("%s", (_name, set, words = "", differences = {}) => {
      const changed = change.cause
        ? { ...change, cause: { ...change.cause, ...differences } }
        : { ...change, ...differences };
      const verdict = verdictOn(set.with({ scope: "all" }), changed, step);
      expect(verdict).toEqual(
        [words]
          .flat()
          .filter(Boolean)
          .map((each) => expect.stringContaining(each)),
      );
    }));

testVerdicts("an election in a set without a primary", ELECT, [
  ["every voter answers", given(WITHOUT_PRIMARY)],
  ["a voter is silent", given(ONE_DOWN), "could return"],
  ["a voter is silent at an IP that its pod still has", givenByIp(ONE_DOWN), "could return"],
  ["a voter is empty", given(WITHOUT_PRIMARY).mongod(2, { position: "empty" }), "could return"],
  [
    "a voter holds another set",
    given(WITHOUT_PRIMARY).mongod(2, { config: { ...given(THREE).config, setId: "x" } }),
    "could return",
  ],
  ["a silent voter was addressed by IP, and its pod is gone", givenByIp(ONE_DOWN).pod(2, "absent")],
  ["an arbiter is silent", given(ONE_DOWN).edit(2, { arbiter: true })],
  ["a voter is silent, but the last primary answers", given(ONE_DOWN), "", { former: "mongo-1" }],
  ["the last primary is silent", given(ONE_DOWN), "could return", { former: "mongo-2" }],
  [
    "a voter is silent, and this sidecar has just forced the configuration",
    given(ONE_DOWN).with({ configTerm: undefined }),
    "",
    { forced: true },
  ],
  [
    "a voter is silent, and another sidecar forced the configuration",
    given(ONE_DOWN).with({ configTerm: undefined }),
    "could return",
  ],
  [
    "a voter is silent, and there has been a primary since this sidecar's force",
    given(ONE_DOWN),
    "could return",
    { forced: true },
  ],
  [
    "the last primary is gone, and had reported a write that the candidate lacks",
    afterLoss(givenByIp(ONE_DOWN).pod(2, "absent"), 1),
    "which is away reported",
  ],
  [
    "the last primary is gone, and the candidate has its last reported write",
    afterLoss(givenByIp(ONE_DOWN).pod(2, "absent"), 0),
  ],
  ["the last primary is back without its last write", afterLoss(given(WITHOUT_PRIMARY), 1)],
  ["a voter is ahead of the candidate", given(WITHOUT_PRIMARY).mongod(2, wrote(1)), "every write"],
  [
    "a voter that refuses the login is ahead of the candidate",
    given(WITHOUT_PRIMARY).mongod(2, { kind: "unauthorized", ...wrote(1) }),
    "every write",
  ],
  [
    "the other voters are syncing",
    given(WITHOUT_PRIMARY).mongod(1, { initialSync: true }).mongod(2, { initialSync: true }),
    "majority",
  ],
  ["there is a primary", given(THREE).from(1), "is primary"],
  ["the candidate is already primary", given(THREE), "only on a secondary"],
  ["the candidate's pod is terminating", given(WITHOUT_PRIMARY).pod(0, "terminating"), "leaving"],
  ["fast failover is turned off", given(WITHOUT_PRIMARY, SLOW_FAILOVER), "fast failover"],
  ["the StatefulSet is paused", given(WITHOUT_PRIMARY).replicas(3, PAUSED), "paused"],
  ["the pods come from an earlier list", given(WITHOUT_PRIMARY).with({ extras: { remembered: true } }), "current list"],
]);

testVerdicts("a failover after a crash", CRASH, [
  ["the old primary's port refuses connections", crashed()],
  ["the old primary is only silent", silentTo(given(ONE_DOWN), 0, 1), "silence"],
  ["the old primary only refuses the login", given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), "silence"],
  ["the old primary was not read", given(ONE_DOWN).pod(2, "absent"), "silence"],
  ["the candidate lacks the old primary's last write", crashed(), "last known write", { mustHold: wrote(1).position }],
  ["the candidate's newest write is not on its disk", crashed().mongod(0, { durable: wrote(-1).position }), "on disk"],
  ["the other voter is silent", crashed().mongod(1, SILENT), "majority"],
  [
    "the other voter has stored nothing for five seconds",
    later(given("0:secondary 1:secondary,stuck 2:down", SLOW_FAILOVER).mongod(2, REFUSES).expect("wait"), 5000),
    ["majority", "fast failover"],
  ],
  ["fast failover is turned off", crashed(SLOW_FAILOVER), "fast failover"],
  ["the StatefulSet is paused", crashed().replicas(3, PAUSED), "paused"],
]);

testVerdicts("a failover from a silent node", stepUpFor("silent-node", { former: "mongo-2" }), [
  ["no sidecar has confirmed that the node is silent", silentTo(given(ONE_DOWN)), "silence"],
  ["a majority of the voters get no TCP handshake from the node", silentTo(given(ONE_DOWN), 0, 1)],
  [
    "only half of the voters get no TCP handshake from the node",
    silentTo(given(`${ONE_DOWN} 3:secondary`), 0, 1),
    "silence",
  ],
  [
    "the majority that gets no TCP handshake would need a non-voter",
    silentTo(given(`${ONE_DOWN} 3:secondary,spare`), 0, 3),
    "silence",
  ],
  [
    "the old primary answers, although a majority gets no TCP handshake",
    silentTo(given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), 0, 1),
    "silence",
  ],
  [
    "the old primary was not read, although a majority gets no TCP handshake",
    silentTo(given(ONE_DOWN).pod(2, "absent"), 0, 1),
    "silence",
  ],
  ["the default write concern is w: 1", withDefaultConcern(known(1)), "w: 1"],
  ["the default write concern is unknown", withDefaultConcern({ kind: "unknown" }), "w: 1"],
  [
    "a person has accepted the loss of w: 1 writes",
    withDefaultConcern(known(1), { MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: "true" }),
  ],
]);

testVerdicts(
  "a failover from a primary whose disk hangs",
  stepUpFor("hung-disk", { former: "mongo-0" }),
  [
    ["writes are waiting, and nothing has been committed for 4.5 s", hungDisk()],
    ["the primary has one write that is not flushed yet", hungDisk(THREE, {}, {}, { commitAgeMs: 10 }), "stands still"],
    ["the last commit is 4.499 s old", hungDisk(THREE, {}, {}, { commitAgeMs: 4499 }), "stands still"],
    ["every write is committed", hungDisk(THREE, {}, {}, { commitPoint: wrote(5).position }), "stands still"],
    [
      "every write is committed, but more are waiting",
      hungDisk(THREE, {}, { journal: known({ writers: 1 }) }, { commitPoint: wrote(5).position }),
    ],
    ["the primary is under fsyncLock", hungDiskWith({ fsyncLocked: known(true) }), "a lock"],
    [
      "it is unknown whether the primary is under fsyncLock",
      hungDiskWith({ fsyncLocked: { kind: "unknown" } }),
      "a lock",
    ],
    ["the primary would abort for failing to step down", hungDiskWith({ abortLimit: known(30) }), "abort"],
    ["no other member's disk has been tested", hungDiskWith({ workingDisks: { kind: "unknown" } }), "their disks"],
    ["only the candidate's disk works", hungDiskWith({ workingDisks: known(["mongo-1"]) }), "their disks"],
    [
      "the primary is counted among the working disks",
      hungDiskWith({ workingDisks: known(["mongo-0", "mongo-1"]) }),
      "their disks",
    ],
    [
      "the candidate's own disk hangs",
      hungDisk(FIVE, {}, { workingDisks: known(["mongo-2", "mongo-3", "mongo-4"]) }),
      "their disks",
    ],
    ["the candidate is terminating", hungDisk().pod(1, "terminating"), "leaving"],
    ["another voter is ahead of the candidate", hungDisk().mongod(2, wrote(1)), ["majority of voters", "their disks"]],
    ["the step comes from another sidecar than the primary's", hungDisk().from(2), "own sidecar"],
    ["fast failover is turned off", hungDisk(THREE, SLOW_FAILOVER), "fast failover"],
    ["the StatefulSet is paused", hungDisk().replicas(3, PAUSED), "paused"],
  ],
  { target: "mongo-1" },
);

testVerdicts("setting fassertOnLockTimeoutForStepUpDown", { kind: "set-abort-limit", seconds: 0 }, [
  ["it turns the limit off on a primary", given(THREE)],
  ["it turns the limit off on a secondary", given(WITHOUT_PRIMARY), "only on a primary"],
  ["it restores a limit that was turned off", hungDiskWith({}), "", { seconds: 30 }],
  ["it shortens the limit", hungDiskWith({ abortLimit: known(30) }), "never shortened", { seconds: 2 }],
]);

const heartbeatWith = (facts) => ({ heartbeat: { ...HEARTBEAT, ...facts } });
for (const [action, change] of [
  ["pointing secondaries at a new primary", FOLLOW],
  ["sending a new primary's heartbeats early", { ...FOLLOW, kind: "hurry-heartbeats" }],
])
  testVerdicts(action, change, [
    ["the heartbeat names the primary and its term", given(THREE)],
    ["fast failover is turned off, since a handover needs the step too", given(THREE, SLOW_FAILOVER)],
    [
      "the heartbeat names another host than the primary's",
      given(THREE),
      "sent to the primary",
      heartbeatWith({ primaryHost: fullName(1) }),
    ],
    [
      "the heartbeat names another term than the primary's",
      given(THREE),
      "sent to the primary",
      heartbeatWith({ term: 2 }),
    ],
    ["the heartbeat has a real member's id", given(THREE), "speaks for no member", heartbeatWith({ strangerId: 1 })],
    ["the heartbeat names a newer configuration", given(THREE), "no newer", heartbeatWith({ version: 2 })],
    ["the target mongod is not primary", given(WITHOUT_PRIMARY), "only on a primary"],
    ["the StatefulSet is paused", given(THREE).replicas(3, PAUSED), "paused"],
  ]);

testVerdicts(
  "killing a hung primary's oplog cursors",
  { ...FOLLOW, hung: "mongo-1" },
  [
    ["the step comes from the hung primary's own sidecar", given(THREE).from(1)],
    ["the step comes from another pod's sidecar", given(THREE).from(2), "oplog cursors"],
    ["the cursors are those of the new primary", given(THREE), "oplog cursors", { hung: "mongo-0" }],
  ],
  { target: "mongo-0" },
);

/** Sends a step to pod 0, and returns its result and each command with its pod's ordinal. `peers` sets how each pod answers. */
async function sendStep(change, peers = {}) {
  const sent = [];
  const reach = (name) => {
    const ordinal = Number(name.at(-1));
    const { absent, result = "applied", status } = peers[ordinal] ?? {};
    const run = async (command) => {
      sent.push([ordinal, command]);
      return { result };
    };
    return absent ? undefined : { run, query: async () => status };
  };
  const { result } = await kindOf(change).send(change, { target: reach("mongo-0"), reach });
  return [result, ...sent];
}
const STEP_UP = { replSetStepUp: 1 };
const withSyncSource = (syncSourceHost, result?) => ({ status: { syncSourceHost }, result });
const EARLY_HEARTBEAT = {
  replSetHeartbeat: "rs0",
  configVersion: 1,
  configTerm: 1,
  term: 1,
  from: fullName(0),
  fromId: 9,
  primaryId: 9,
};
const SYNC_FROM = { replSetSyncFrom: fullName(0) };

test.each([
  [
    "a step-up sends replSetStepUp to the candidate, and reports its refusal",
    ELECT,
    { 0: { result: "refused" } },
    ["refused", [0, STEP_UP]],
  ],
  [
    "a step-up with `unfreeze` sends replSetFreeze: 0 before replSetStepUp",
    { ...CRASH, unfreeze: true },
    {},
    ["applied", [0, { replSetFreeze: 0 }], [0, STEP_UP]],
  ],
  [
    "set-abort-limit sets the parameter fassertOnLockTimeoutForStepUpDown",
    { kind: "set-abort-limit", seconds: 30 },
    {},
    ["applied", [0, { setParameter: 1, fassertOnLockTimeoutForStepUpDown: 30 }]],
  ],
  [
    "after an election, a secondary without a sync source is made to send its heartbeats at once",
    FOLLOW,
    { 1: withSyncSource("") },
    ["applied", [1, EARLY_HEARTBEAT]],
  ],
  [
    "after an election, a secondary whose sync source is lost gets replSetSyncFrom with the new primary",
    FOLLOW,
    { 1: withSyncSource("dead:1") },
    ["applied", [1, EARLY_HEARTBEAT], [1, SYNC_FROM]],
  ],
  [
    "a hung primary's oplog cursors are killed after its secondaries have been pointed at the new primary",
    { ...FOLLOW, hung: "mongo-2" },
    { 1: withSyncSource("dead:1"), 2: { status: { inprog: [{ opid: 41 }] } } },
    ["applied", [1, EARLY_HEARTBEAT], [1, SYNC_FROM], [2, { killOp: 1, op: 41 }]],
  ],
  [
    "after an election, a secondary with a working sync source gets no command",
    FOLLOW,
    { 1: withSyncSource("alive:1") },
    ["unneeded"],
  ],
  [
    "after an election, a secondary that does not answer replSetGetStatus gets no further command",
    FOLLOW,
    {},
    ["unneeded"],
  ],
  ["after an election, a secondary whose pod has no IP gets no command", FOLLOW, { 1: { absent: true } }, ["unneeded"]],
  [
    "a secondary's refusal of the early heartbeat does not make the follow step fail",
    FOLLOW,
    { 1: withSyncSource("", "refused") },
    ["unneeded", [1, EARLY_HEARTBEAT]],
  ],
  [
    "the follow step counts as applied if at least one secondary was pointed at the primary",
    { ...FOLLOW, followers: ["mongo-1", "mongo-2"] },
    { 2: withSyncSource("") },
    ["applied", [2, EARLY_HEARTBEAT]],
  ],
])("%s", async (_name, change, peers, expected) => expect(await sendStep(change, peers)).toEqual(expected));

test("a new primary's heartbeats are sent early until every secondary sends replSetUpdatePosition again", async () => {
  const reports = { "mongo-1": 5, "mongo-2": 5 };
  const reach = (name) => ({
    query: async () => ({ metrics: { repl: { network: { replSetUpdatePosition: { num: reports[name] } } } } }),
  });
  const change = { kind: "hurry-heartbeats", followers: Object.keys(reports), heartbeat: HEARTBEAT };
  const target = { repeat: async (command, repetition) => ({ command, ...repetition }) };
  const { command, everyMs, forMs, until } = await kindOf(change).send(change, { target, reach });
  const answers = [await until(), await until()];
  for (const moving of [["mongo-1"], ["mongo-1", "mongo-2"]]) {
    for (const name of moving) reports[name]++;
    answers.push(await until());
  }
  expect([command, everyMs, forMs, answers]).toEqual([EARLY_HEARTBEAT, 20, 35_000, [false, false, false, true]]);
});
