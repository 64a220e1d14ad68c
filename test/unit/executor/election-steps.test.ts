// Tests of the steps of an election, made by hand: which invariants refuse each step, and which commands each step sends.
import { describe, expect, test } from "vitest";
import { kindOf } from "../../../src/executor/table.js";
import {
  endOf,
  FIVE,
  fullName,
  given,
  givenByIp,
  HEADLESS,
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
const standing = (kind, facts = {}) => ({ kind: "step-up", cause: { kind, mustHold, ...facts } });
const ELECT = standing("no-primary");
const CRASH = standing("crash", { former: "mongo-2" });
const HEARTBEAT = { primaryHost: fullName(0), setName: "rs0", version: 1, term: 1, strangerId: 9 };
const FOLLOW = { kind: "follow", followers: ["mongo-1"], lost: ["dead:1"], heartbeat: HEARTBEAT };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const known = (value) => ({ kind: "known", value });
/** A set in which the disk of the primary, pod 0, hangs, and every fact that the election needs has been read. */
const stalled = (notation = THREE, env = {}, facts = {}, primary = {}) =>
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
const knowing = (facts) => stalled(THREE, {}, facts);
const silentTo = (set, ...ordinals) =>
  set.with({
    extras: { silentTo: known(ordinals.map((each) => `mongo-${each}`)), defaultWriteConcern: known("majority") },
  });
const underDefault = (defaultWriteConcern, env?) => {
  const set = silentTo(given(ONE_DOWN, env), 0, 1);
  return set.with({ extras: { ...set.extras, defaultWriteConcern } });
};
const afterLoss = (set, write) => set.with({ extras: { formerPrimary: endOf("mongo-2", wrote(write)) } });
const crashed = (env?) => given(ONE_DOWN, env).mongod(2, REFUSES);

/**
 * Defines one test for each row. A row has a situation, a set, and a phrase from each invariant that refuses the step (none
 * if the step passes). The test's name is the verdict, the `action` and the situation.
 */
const judging = (change, rows, step = {}) =>
  describe(`the checker, given ${change.cause?.kind ?? change.kind}`, () =>
    test.each(rows)("%s", (_name, set, words = "", differences = {}) => {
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

judging(ELECT, [
  ["every voter answers", given(HEADLESS)],
  ["a voter is silent", given(ONE_DOWN), "could return"],
  ["a voter is silent at an IP that is still its own", givenByIp(ONE_DOWN), "could return"],
  ["a voter is empty", given(HEADLESS).mongod(2, { position: "empty" }), "could return"],
  [
    "a voter holds another set",
    given(HEADLESS).mongod(2, { config: { ...given(THREE).config, setId: "x" } }),
    "could return",
  ],
  ["a voter's IP is gone", givenByIp(ONE_DOWN).pod(2, "absent")],
  ["an arbiter is silent", given(ONE_DOWN).edit(2, { arbiter: true })],
  ["the last primary answers", given(ONE_DOWN), "", { former: "mongo-1" }],
  ["the last primary is the silent one", given(ONE_DOWN), "could return", { former: "mongo-2" }],
  ["after our force", given(ONE_DOWN).with({ configTerm: undefined }), "", { forced: true }],
  ["after another's force", given(ONE_DOWN).with({ configTerm: undefined }), "could return"],
  ["after a force that a primary has taken over", given(ONE_DOWN), "could return", { forced: true }],
  [
    "the last primary is away with a later write",
    afterLoss(givenByIp(ONE_DOWN).pod(2, "absent"), 1),
    "which is away reported",
  ],
  ["the last primary is away with no later write", afterLoss(givenByIp(ONE_DOWN).pod(2, "absent"), 0)],
  ["the last primary is back without its last write", afterLoss(given(HEADLESS), 1)],
  ["a voter is ahead", given(HEADLESS).mongod(2, wrote(1)), "every write"],
  [
    "a voter that refuses the login is ahead",
    given(HEADLESS).mongod(2, { kind: "unauthorized", ...wrote(1) }),
    "every write",
  ],
  [
    "the other voters are syncing",
    given(HEADLESS).mongod(1, { initialSync: true }).mongod(2, { initialSync: true }),
    "majority",
  ],
  ["there is a primary", given(THREE).from(1), "is primary"],
  ["the target is the primary", given(THREE), "only on a secondary"],
  ["the target is leaving", given(HEADLESS).pod(0, "terminating"), "leaving"],
  ["turned off", given(HEADLESS, SLOW_FAILOVER), "fast failover"],
  ["paused", given(HEADLESS).replicas(3, PAUSED), "paused"],
  ["from an old list of pods", given(HEADLESS).with({ extras: { remembered: true } }), "current list"],
]);

judging(CRASH, [
  ["the port refuses", crashed()],
  ["the primary is only silent", silentTo(given(ONE_DOWN), 0, 1), "silence"],
  ["the primary refuses the login", given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), "silence"],
  ["the primary was not asked", given(ONE_DOWN).pod(2, "absent"), "silence"],
  ["the candidate lags", crashed(), "last known write", { mustHold: wrote(1).position }],
  ["the candidate's newest write is not on its disk", crashed().mongod(0, { durable: wrote(-1).position }), "on disk"],
  ["the other voter is silent", crashed().mongod(1, SILENT), "majority"],
  [
    "the other voter has stored nothing for five seconds",
    later(given("0:secondary 1:secondary,stuck 2:down", SLOW_FAILOVER).mongod(2, REFUSES).expect("wait"), 5000),
    ["majority", "fast failover"],
  ],
  ["turned off", crashed(SLOW_FAILOVER), "fast failover"],
  ["paused", crashed().replicas(3, PAUSED), "paused"],
]);

judging(standing("silent-node", { former: "mongo-2" }), [
  ["silence without witnesses", silentTo(given(ONE_DOWN)), "silence"],
  ["a majority of witnesses", silentTo(given(ONE_DOWN), 0, 1)],
  ["half of the voters as witnesses", silentTo(given(`${ONE_DOWN} 3:secondary`), 0, 1), "silence"],
  ["a witness without a vote", silentTo(given(`${ONE_DOWN} 3:secondary,spare`), 0, 3), "silence"],
  [
    "witnesses against a mongod that answers",
    silentTo(given(ONE_DOWN).mongod(2, { kind: "unauthorized" }), 0, 1),
    "silence",
  ],
  ["witnesses against a mongod that was not asked", silentTo(given(ONE_DOWN).pod(2, "absent"), 0, 1), "silence"],
  ["the default write concern is w: 1", underDefault(known(1)), "w: 1"],
  ["the default write concern is unknown", underDefault({ kind: "unknown" }), "w: 1"],
  ["a person has accepted w: 1", underDefault(known(1), { MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: "true" })],
]);

judging(
  standing("hung-disk", { former: "mongo-0" }),
  [
    ["the disk hangs, and writes wait", stalled()],
    ["the primary has one write that is not flushed yet", stalled(THREE, {}, {}, { commitAgeMs: 10 }), "stands still"],
    ["the last commit is 4.499 s old", stalled(THREE, {}, {}, { commitAgeMs: 4499 }), "stands still"],
    ["every write is committed", stalled(THREE, {}, {}, { commitPoint: wrote(5).position }), "stands still"],
    [
      "every write is committed, but more are waiting",
      stalled(THREE, {}, { journal: known({ writers: 1 }) }, { commitPoint: wrote(5).position }),
    ],
    ["the primary is locked", knowing({ fsyncLocked: known(true) }), "a lock"],
    ["the primary may be locked", knowing({ fsyncLocked: { kind: "unknown" } }), "a lock"],
    ["the primary would abort", knowing({ abortLimit: known(30) }), "abort"],
    ["no disk has been tested", knowing({ workingDisks: { kind: "unknown" } }), "their disks"],
    ["only the candidate's disk works", knowing({ workingDisks: known(["mongo-1"]) }), "their disks"],
    [
      "the primary is counted among the working disks",
      knowing({ workingDisks: known(["mongo-0", "mongo-1"]) }),
      "their disks",
    ],
    [
      "the candidate's own disk hangs",
      stalled(FIVE, {}, { workingDisks: known(["mongo-2", "mongo-3", "mongo-4"]) }),
      "their disks",
    ],
    ["the candidate is terminating", stalled().pod(1, "terminating"), "leaving"],
    ["a backer is ahead", stalled().mongod(2, wrote(1)), ["majority of voters", "their disks"]],
    ["another pod's sidecar judges the disk", stalled().from(2), "own sidecar"],
    ["turned off", stalled(THREE, SLOW_FAILOVER), "fast failover"],
    ["paused", stalled().replicas(3, PAUSED), "paused"],
  ],
  { target: "mongo-1" },
);

judging({ kind: "set-abort-limit", seconds: 0 }, [
  ["the abort is turned off on a primary", given(THREE)],
  ["the abort is turned off on a secondary", given(HEADLESS), "only on a primary"],
  ["the limit is given back", knowing({}), "", { seconds: 30 }],
  ["the limit is shortened", knowing({ abortLimit: known(30) }), "never shortened", { seconds: 2 }],
]);

const heartbeatWith = (facts) => ({ heartbeat: { ...HEARTBEAT, ...facts } });
for (const change of [FOLLOW, { ...FOLLOW, kind: "hurry-heartbeats" }])
  judging(change, [
    ["the primary in its term", given(THREE)],
    ["without fast failover, since a handover ends with it too", given(THREE, SLOW_FAILOVER)],
    ["another host", given(THREE), "sent to the primary", heartbeatWith({ primaryHost: fullName(1) })],
    ["another term", given(THREE), "sent to the primary", heartbeatWith({ term: 2 })],
    ["a heartbeat in a member's name", given(THREE), "speaks for no member", heartbeatWith({ strangerId: 1 })],
    ["a heartbeat with a newer configuration", given(THREE), "no newer", heartbeatWith({ version: 2 })],
    ["the target is no primary", given(HEADLESS), "only on a primary"],
    ["paused", given(THREE).replicas(3, PAUSED), "paused"],
  ]);

judging(
  { ...FOLLOW, hung: "mongo-1" },
  [
    ["the hung primary's own sidecar ends its oplog cursors", given(THREE).from(1)],
    ["another sidecar ends them", given(THREE).from(2), "oplog cursors"],
    ["the winner's cursors are ended", given(THREE), "oplog cursors", { hung: "mongo-0" }],
  ],
  { target: "mongo-0" },
);

/** Sends a step to pod 0, and returns its result and each command with its pod's ordinal. `peers` sets how each pod answers. */
async function sending(change, peers = {}) {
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
const fetching = (syncSourceHost, result?) => ({ status: { syncSourceHost }, result });
const NUDGE = {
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
  ["a step-up asks the target to stand", ELECT, { 0: { result: "refused" } }, ["refused", [0, STEP_UP]]],
  [
    "a step-up may lift a freeze first",
    { ...CRASH, unfreeze: true },
    {},
    ["applied", [0, { replSetFreeze: 0 }], [0, STEP_UP]],
  ],
  [
    "the time before an abort is a parameter",
    { kind: "set-abort-limit", seconds: 30 },
    {},
    ["applied", [0, { setParameter: 1, fassertOnLockTimeoutForStepUpDown: 30 }]],
  ],
  ["a follower without a source is made to send its heartbeats", FOLLOW, { 1: fetching("") }, ["applied", [1, NUDGE]]],
  [
    "a follower of a lost member is sent to the primary",
    FOLLOW,
    { 1: fetching("dead:1") },
    ["applied", [1, NUDGE], [1, SYNC_FROM]],
  ],
  [
    "a hung primary's oplog cursors are ended after its followers have been sent away",
    { ...FOLLOW, hung: "mongo-2" },
    { 1: fetching("dead:1"), 2: { status: { inprog: [{ opid: 41 }] } } },
    ["applied", [1, NUDGE], [1, SYNC_FROM], [2, { killOp: 1, op: 41 }]],
  ],
  ["one with a live source is left alone", FOLLOW, { 1: fetching("alive:1") }, ["unneeded"]],
  ["as is one that does not answer", FOLLOW, {}, ["unneeded"]],
  ["or has no address", FOLLOW, { 1: { absent: true } }, ["unneeded"]],
  ["a follower's refusal is no failure", FOLLOW, { 1: fetching("", "refused") }, ["unneeded", [1, NUDGE]]],
  [
    "one follower that is brought is enough",
    { ...FOLLOW, followers: ["mongo-1", "mongo-2"] },
    { 2: fetching("") },
    ["applied", [2, NUDGE]],
  ],
])("%s", async (_name, change, peers, expected) => expect(await sending(change, peers)).toEqual(expected));

test("the winner's heartbeats are brought forward until each follower has sent a report of its own", async () => {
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
  expect([command, everyMs, forMs, answers]).toEqual([NUDGE, 20, 35_000, [false, false, false, true]]);
});
