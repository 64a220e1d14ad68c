// Tests of the commands with which the sidecar runs an election: which safety rules refuse each hand-made step, and which MongoDB
// commands each step sends.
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
  CONNECTION_REFUSED,
  SILENT,
  SLOW_FAILOVER,
  THREE,
  wrote,
} from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

const mustHold = wrote(0).position;
const stepUpFor = (kind, facts = {}) => ({ kind: "step-up", cause: { kind, mustHold, ...facts } });
const ELECT = stepUpFor("no-primary");
const CRASH = stepUpFor("crash", { former: "mongo-2" });
const HEARTBEAT = { primaryHost: fullName(0), setName: "rs0", version: 1, term: 1, strangerId: 9 };
const FOLLOW = { kind: "follow", followers: ["mongo-1"], lost: ["dead:1"], heartbeat: HEARTBEAT };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const known = (value) => ({ kind: "known", value });
/**
 * A set in which the disk of the primary, pod 0, hangs, and the sidecar has already read everything that it needs in order to call an
 * election.
 */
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
const crashed = (env?) => given(ONE_DOWN, env).mongod(2, CONNECTION_REFUSED);

/**
 * Defines one test for each row. A row has a situation, a set, and a phrase from each safety rule that refuses the step (none if the
 * step is allowed). The test's name is built from the `action`, whether it is allowed, and the situation.
 */
const testVerdicts = (action, change, rows, step = {}) =>
  describe(`the safety checker, given ${change.cause?.kind ?? change.kind}`, () =>
    test.each(
      rows.map(([situation, ...row]) => [`${action} is ${row[1] ? "refused" : "allowed"} when ${situation}`, ...row]),
    )("%s", (_name, set, words = "", differences = {}) => {
      const changed = change.cause
        ? { ...change, cause: { ...change.cause, ...differences } }
        : { ...change, ...differences };
      const broken = brokenInvariants(set.with({ scope: "all" }), changed, step);
      expect(broken).toEqual(
        [words]
          .flat()
          .filter(Boolean)
          .map((each) => expect.stringContaining(each)),
      );
    }));

testVerdicts("calling an election in a set without a primary", ELECT, [
  ["every voter answers", given(WITHOUT_PRIMARY)],
  ["a voter that may have newer writes does not answer", given(ONE_DOWN), "could return"],
  [
    "a voter that may have newer writes does not answer at an IP that its pod still has",
    givenByIp(ONE_DOWN),
    "could return",
  ],
  ["a voter's mongod holds no data", given(WITHOUT_PRIMARY).mongod(2, { position: "empty" }), "could return"],
  [
    "a voter holds another set",
    given(WITHOUT_PRIMARY).mongod(2, { config: { ...given(THREE).config, setId: "x" } }),
    "could return",
  ],
  [
    "a voter that does not answer cannot return, since it was addressed by IP and its pod is gone",
    givenByIp(ONE_DOWN).pod(2, "absent"),
  ],
  ["the only voter that does not answer is an arbiter", given(ONE_DOWN).edit(2, { arbiter: true })],
  ["a voter does not answer, but the last primary does", given(ONE_DOWN), "", { former: "mongo-1" }],
  ["the last primary does not answer", given(ONE_DOWN), "could return", { former: "mongo-2" }],
  [
    "a voter does not answer, but this sidecar has just forced a reconfiguration",
    given(ONE_DOWN).with({ configTerm: undefined }),
    "",
    { forced: true },
  ],
  [
    "a voter does not answer, and the last forced reconfiguration came from another sidecar",
    given(ONE_DOWN).with({ configTerm: undefined }),
    "could return",
  ],
  [
    "a voter does not answer, and there has been a primary since this sidecar forced a reconfiguration",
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
  [
    "the last primary answers again, and has itself lost the last write that it reported",
    afterLoss(given(WITHOUT_PRIMARY), 1),
  ],
  ["a voter is ahead of the candidate", given(WITHOUT_PRIMARY).mongod(2, wrote(1)), "every write"],
  [
    "a voter that refuses the login is ahead of the candidate",
    given(WITHOUT_PRIMARY).mongod(2, { kind: "unauthorized", ...wrote(1) }),
    "every write",
  ],
  [
    "all voters but the candidate are in initial sync",
    given(WITHOUT_PRIMARY).mongod(1, { initialSync: true }).mongod(2, { initialSync: true }),
    "majority",
  ],
  ["there is a primary", given(THREE).from(1), "is primary"],
  ["the candidate is already primary", given(THREE), "only on a secondary"],
  ["the candidate's pod is terminating", given(WITHOUT_PRIMARY).pod(0, "terminating"), "leaving"],
  ["MONGO_SIDECAR_FAST_FAILOVER is off", given(WITHOUT_PRIMARY, SLOW_FAILOVER), "fast failover"],
  ["an annotation on the StatefulSet pauses the sidecars", given(WITHOUT_PRIMARY).replicas(3, PAUSED), "paused"],
  [
    "the sidecar has only a cached list of the pods",
    given(WITHOUT_PRIMARY).with({ extras: { usesEarlierPodList: true } }),
    "current list",
  ],
]);

testVerdicts("calling an election to replace a crashed primary", CRASH, [
  ["the old primary's port refuses connections", crashed()],
  ["the old primary merely times out, which does not prove a crash", silentTo(given(ONE_DOWN), 0, 1), "silence"],
  ["the old primary only refuses the login", given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), "silence"],
  ["the sidecar has not queried the old primary", given(ONE_DOWN).pod(2, "absent"), "silence"],
  ["the candidate lacks the old primary's last write", crashed(), "last known write", { mustHold: wrote(1).position }],
  ["the candidate's newest write is not on its disk", crashed().mongod(0, { durable: wrote(-1).position }), "on disk"],
  ["the third of three voters does not answer either", crashed().mongod(1, SILENT), "majority"],
  [
    "the only other surviving voter has stored none of its waiting writes for five seconds",
    later(
      given("0:secondary 1:secondary,stuck 2:down", SLOW_FAILOVER).mongod(2, CONNECTION_REFUSED).expect("wait"),
      5000,
    ),
    ["majority", "fast failover"],
  ],
  ["MONGO_SIDECAR_FAST_FAILOVER is off", crashed(SLOW_FAILOVER), "fast failover"],
  ["an annotation on the StatefulSet pauses the sidecars", crashed().replicas(3, PAUSED), "paused"],
]);

testVerdicts(
  "calling an election to replace a primary whose node does not answer",
  stepUpFor("silent-node", { former: "mongo-2" }),
  [
    ["no sidecar has confirmed that the node gives no TCP handshake", silentTo(given(ONE_DOWN)), "silence"],
    ["a majority of the voters get no TCP handshake from the node", silentTo(given(ONE_DOWN), 0, 1)],
    [
      "only half of the voters get no TCP handshake from the node",
      silentTo(given(`${ONE_DOWN} 3:secondary`), 0, 1),
      "silence",
    ],
    [
      "the members that get no TCP handshake are a majority only with a non-voter",
      silentTo(given(`${ONE_DOWN} 3:secondary,spare`), 0, 3),
      "silence",
    ],
    [
      "the old primary answers, although a majority gets no TCP handshake",
      silentTo(given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), 0, 1),
      "silence",
    ],
    [
      "that primary was not queried, although a majority gets no TCP handshake",
      silentTo(given(ONE_DOWN).pod(2, "absent"), 0, 1),
      "silence",
    ],
    ["the default write concern is w: 1", withDefaultConcern(known(1)), "w: 1"],
    ["the default write concern is unknown", withDefaultConcern({ kind: "unknown" }), "w: 1"],
    [
      "MONGO_SIDECAR_FAST_FAILOVER_WITH_W1 accepts the loss of w: 1 writes",
      withDefaultConcern(known(1), { MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: "true" }),
    ],
  ],
);

testVerdicts(
  "calling an election to replace a primary whose disk hangs",
  stepUpFor("hung-disk", { former: "mongo-0" }),
  [
    ["writes are waiting, and the majority commit point has not moved for 4.5 s", hungDisk()],
    [
      "writes are waiting, but the majority commit point moved 10 ms ago",
      hungDisk(THREE, {}, {}, { commitAgeMs: 10 }),
      "stands still",
    ],
    [
      "the majority commit point has stood still for just under 4.5 s",
      hungDisk(THREE, {}, {}, { commitAgeMs: 4499 }),
      "stands still",
    ],
    [
      "every write is majority-committed, and no more are waiting",
      hungDisk(THREE, {}, {}, { commitPoint: wrote(5).position }),
      "stands still",
    ],
    [
      "every write in the oplog is majority-committed, but more writes are stuck in progress",
      hungDisk(THREE, {}, { journal: known({ writers: 1 }) }, { commitPoint: wrote(5).position }),
    ],
    ["the primary is under fsyncLock", hungDiskWith({ fsyncLocked: known(true) }), "a lock"],
    [
      "it is unknown whether the primary is under fsyncLock",
      hungDiskWith({ fsyncLocked: { kind: "unknown" } }),
      "a lock",
    ],
    [
      "fassertOnLockTimeoutForStepUpDown would make that primary abort",
      hungDiskWith({ abortLimit: known(30) }),
      "abort",
    ],
    [
      "no secondary's disk has been tested with a write",
      hungDiskWith({ workingDisks: { kind: "unknown" } }),
      "their disks",
    ],
    [
      "the candidate's disk is the only one of three that passed a test write",
      hungDiskWith({ workingDisks: known(["mongo-1"]) }),
      "their disks",
    ],
    [
      "the disks that passed a test write are a majority only with that primary's own",
      hungDiskWith({ workingDisks: known(["mongo-0", "mongo-1"]) }),
      "their disks",
    ],
    [
      "the candidate's own disk hangs",
      hungDisk(FIVE, {}, { workingDisks: known(["mongo-2", "mongo-3", "mongo-4"]) }),
      "their disks",
    ],
    ["the candidate's pod is terminating", hungDisk().pod(1, "terminating"), "leaving"],
    ["another voter is ahead of the candidate", hungDisk().mongod(2, wrote(1)), ["majority of voters", "their disks"]],
    ["the sidecar that calls the election is not in that primary's pod", hungDisk().from(2), "own sidecar"],
    ["MONGO_SIDECAR_FAST_FAILOVER is off", hungDisk(THREE, SLOW_FAILOVER), "fast failover"],
    ["an annotation on the StatefulSet pauses the sidecars", hungDisk().replicas(3, PAUSED), "paused"],
  ],
  { target: "mongo-1" },
);

testVerdicts("setting fassertOnLockTimeoutForStepUpDown", { kind: "set-abort-limit", seconds: 0 }, [
  ["the new value is 0 (never abort), and the mongod is primary", given(THREE)],
  ["the new value is 0 (never abort), and the mongod is a secondary", given(WITHOUT_PRIMARY), "only on a primary"],
  ["the value goes from 0 (never abort) back to 30 s", hungDiskWith({}), "", { seconds: 30 }],
  [
    "the value would be shortened from 30 s to 2 s",
    hungDiskWith({ abortLimit: known(30) }),
    "never shortened",
    { seconds: 2 },
  ],
]);

const heartbeatWith = (facts) => ({ heartbeat: { ...HEARTBEAT, ...facts } });
for (const [action, change] of [
  ["a replSetHeartbeat from the sidecar that points secondaries at a new primary", FOLLOW],
  [
    "a replSetHeartbeat from the sidecar that makes a new primary send its heartbeats early",
    { ...FOLLOW, kind: "hurry-heartbeats" },
  ],
])
  testVerdicts(action, change, [
    ["the heartbeat names the primary and its term", given(THREE)],
    ["fast failover is off, since a planned step-down needs it too", given(THREE, SLOW_FAILOVER)],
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
    [
      "the heartbeat's sender id is the _id of a real member",
      given(THREE),
      "speaks for no member",
      heartbeatWith({ strangerId: 1 }),
    ],
    [
      "the heartbeat names a newer configuration than the primary's",
      given(THREE),
      "no newer",
      heartbeatWith({ version: 2 }),
    ],
    ["the supposed new primary is not primary", given(WITHOUT_PRIMARY), "only on a primary"],
    ["an annotation on the StatefulSet pauses the sidecars", given(THREE).replicas(3, PAUSED), "paused"],
  ]);

testVerdicts(
  "killing the oplog cursors on a former primary whose disk hangs",
  { ...FOLLOW, hung: "mongo-1" },
  [
    ["the sidecar in that former primary's own pod sends killOp", given(THREE).from(1)],
    ["another pod's sidecar would send killOp", given(THREE).from(2), "oplog cursors"],
    ["the mongod named as hung is really the new primary", given(THREE), "oplog cursors", { hung: "mongo-0" }],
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
    "to call an election, the sidecar sends replSetStepUp to the candidate, and reports the candidate's refusal",
    ELECT,
    { 0: { result: "refused" } },
    ["refused", [0, STEP_UP]],
  ],
  [
    "when an election is to lift the candidate's freeze, the sidecar sends replSetFreeze: 0 before replSetStepUp",
    { ...CRASH, unfreeze: true },
    {},
    ["applied", [0, { replSetFreeze: 0 }], [0, STEP_UP]],
  ],
  [
    "the time after which a mongod aborts if it cannot step down is set with setParameter fassertOnLockTimeoutForStepUpDown",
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
    "the oplog cursors on a former primary whose disk hangs are killed after its secondaries have been pointed at the new primary",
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
    "after an election, a secondary's refusal of the replSetHeartbeat that points it at the new primary is not reported as a failure",
    FOLLOW,
    { 1: withSyncSource("", "refused") },
    ["unneeded", [1, EARLY_HEARTBEAT]],
  ],
  [
    "after an election, pointing the secondaries at the new primary counts as done if at least one of them accepted the command",
    { ...FOLLOW, followers: ["mongo-1", "mongo-2"] },
    { 2: withSyncSource("") },
    ["applied", [2, EARLY_HEARTBEAT]],
  ],
])("%s", async (_name, change, peers, expected) => expect(await sendStep(change, peers)).toEqual(expected));

test("the sidecar makes a new primary send rapid heartbeats until every secondary sends replSetUpdatePosition again", async () => {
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
