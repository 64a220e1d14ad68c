// The steps of an election, made by hand: which invariants refuse them, and what they send.
import { describe, expect, test } from "vitest";
import { kindOf } from "../../src/steps/table.js";
import {
  FIVE,
  fullName,
  given,
  givenByIp,
  HEADLESS,
  PAUSED,
  REFUSES,
  SILENT,
  SLOW_FAILOVER,
  THREE,
  wrote,
} from "../support/given.js";
import { verdictOn } from "../support/verdict.js";

const ELECT = { kind: "elect", lastWrite: wrote(0).position };
const FAILOVER = { kind: "failover", former: "mongo-2", unfreeze: false, lastWrite: wrote(0).position };
const DEPOSE = { kind: "depose", successor: "mongo-1", limitSeconds: 30 };
const RESTORE = { kind: "restore-limit", seconds: 30 };
const FOLLOW = {
  kind: "follow",
  followers: ["mongo-1"],
  lost: ["dead:1"],
  primaryHost: fullName(0),
  setName: "rs0",
  version: 7,
  term: 1,
};
const PRECONDITIONS = { depose: "primary", "restore-limit": "holds" };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const known = (value) => ({ kind: "known", value });
const stalled = (notation = THREE, env = {}) =>
  given(notation, env)
    .mongod(0, { ...wrote(5), durable: wrote(0).position })
    .with({ extras: { locked: known(false) } });
const silentTo = (set, ...ordinals) =>
  set.with({ extras: { silentTo: known(ordinals.map((each) => `mongo-${each}`)) } });
const afterLoss = (set, write) =>
  set.with({ extras: { formerPrimary: { name: "mongo-2", lastWrite: wrote(write).position } } });
const crashed = (env?) => given(ONE_DOWN, env).mongod(2, REFUSES);

/** A row has words of the one invariant that refuses the step, or none if it passes. */
const judging = (change, rows) =>
  describe(`the checker, given ${change.kind}`, () =>
    test.each(rows)("%s", (_name, set, words = "", differences = {}) => {
      const precondition = { kind: PRECONDITIONS[change.kind] ?? "state" };
      expect(verdictOn(set.with({ scope: "all" }), { ...change, ...differences }, { precondition })).toEqual(
        words ? [expect.stringContaining(words)] : [],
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
    "last known write",
  ],
  ["the last primary is away with no later write", afterLoss(givenByIp(ONE_DOWN).pod(2, "absent"), 0)],
  ["the last primary is back without its last write", afterLoss(given(HEADLESS), 1)],
  ["a voter is ahead", given(HEADLESS).mongod(2, wrote(1)), "every write"],
  [
    "a voter that refuses the login is ahead",
    given(HEADLESS).mongod(2, { kind: "locked", ...wrote(1) }),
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
  ["from an old list of pods", given(HEADLESS).with({ extras: { remembered: true } }), "earlier list"],
]);

judging(FAILOVER, [
  ["the port refuses", crashed()],
  ["silence without witnesses", given(ONE_DOWN), "silence"],
  ["a majority of witnesses", silentTo(given(ONE_DOWN), 0, 1)],
  ["half of the voters as witnesses", silentTo(given(`${ONE_DOWN} 3:secondary`), 0, 1), "silence"],
  ["a witness without a vote", silentTo(given(`${ONE_DOWN} 3:secondary,spare`), 0, 3), "silence"],
  ["witnesses against a mongod that answers", silentTo(given(ONE_DOWN).mongod(2, { kind: "locked" }), 0, 1), "silence"],
  ["witnesses against a mongod that was not asked", silentTo(given(ONE_DOWN).pod(2, "absent"), 0, 1), "silence"],
  ["the candidate lags", crashed(), "last known write", { lastWrite: wrote(1).position }],
  ["no majority", crashed().mongod(1, SILENT), "majority"],
  ["turned off", crashed(SLOW_FAILOVER), "fast failover"],
  ["paused", crashed().replicas(3, PAUSED), "paused"],
]);

judging(DEPOSE, [
  ["the disk hangs", stalled()],
  ["every write is on disk", stalled().mongod(0, { durable: wrote(0).position }), "not on disk"],
  ["what is on disk is unknown", stalled().mongod(0, { durable: undefined }), "not on disk"],
  ["it is locked", stalled().with({ extras: { locked: known(true) } }), "a lock"],
  ["it may be locked", stalled().with({ extras: { locked: { kind: "unknown" } } }), "a lock"],
  ["the successor is terminating", stalled().pod(1, "terminating"), "leaving"],
  ["the successor is retired", stalled().replicas(1), "leaving"],
  ["the successor is no secondary", stalled().state(1, "recovering"), "majority"],
  ["a backer is ahead", stalled().mongod(2, wrote(1)), "majority"],
  ["a backer is silent", stalled().mongod(2, SILENT), "majority"],
  ["a backer is syncing", stalled().mongod(2, { initialSync: true }), "majority"],
  ["a backer is an arbiter", stalled().edit(2, { arbiter: true }).mongod(2, { position: undefined }), "majority"],
  ["a backer has no vote", stalled(`${THREE},spare`), "majority"],
  ["a backer's disk hangs too", stalled().mongod(2, { durable: wrote(-1).position }), "majority"],
  ["the backers are half of the voters", stalled(FIVE).edit(4, { votes: 0 }).mongod(3, SILENT), "majority"],
  ["the target is no primary", stalled(HEADLESS), "only on a primary"],
  ["turned off", stalled(THREE, SLOW_FAILOVER), "fast failover"],
  ["paused", stalled().replicas(3, PAUSED), "paused"],
]);

judging(RESTORE, [
  ["a member", given(HEADLESS)],
  ["a fresh mongod", given("0:fresh"), "holds a set"],
]);

judging(FOLLOW, [
  ["the primary in its term", given(THREE)],
  ["without fast failover, since a handover ends with it too", given(THREE, SLOW_FAILOVER)],
  ["another host", given(THREE), "sent to the primary", { primaryHost: fullName(1) }],
  ["another term", given(THREE), "sent to the primary", { term: 2 }],
  ["the target is no primary", given(HEADLESS), "only on a primary"],
  ["paused", given(THREE).replicas(3, PAUSED), "paused"],
]);

/** The result, and each command after its pod's ordinal. The target is pod 0, and `peers` says how each pod differs. */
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
const limit = (seconds) => [0, { setParameter: 1, fassertOnLockTimeoutForStepUpDown: seconds }];
const fetching = (syncSourceHost, result?) => ({ status: { syncSourceHost }, result });
const HEARTBEAT = { replSetHeartbeat: "rs0", configVersion: 8, configTerm: 1, term: 1, from: fullName(0) };

test.each([
  ["elect asks the target to stand", ELECT, { 0: { result: "refused" } }, ["refused", [0, STEP_UP]]],
  ["so does failover", FAILOVER, {}, ["applied", [0, STEP_UP]]],
  [
    "which may lift a freeze first",
    { ...FAILOVER, unfreeze: true },
    {},
    ["applied", [0, { replSetFreeze: 0 }], [0, STEP_UP]],
  ],
  ["depose lowers the limit, and asks the successor", DEPOSE, {}, ["applied", limit(2), [1, STEP_UP]]],
  [
    "it leaves alone a limit that it could not read",
    { ...DEPOSE, limitSeconds: undefined },
    {},
    ["applied", [1, STEP_UP]],
  ],
  ["the limit is put back as it was", RESTORE, {}, ["applied", limit(30)]],
  ["a follower without a source gets a heartbeat", FOLLOW, { 1: fetching("") }, ["applied", [1, HEARTBEAT]]],
  [
    "one that fetches from a lost member is sent to the primary",
    FOLLOW,
    { 1: fetching("dead:1") },
    ["applied", [1, { replSetSyncFrom: fullName(0) }]],
  ],
  ["one with a live source is left alone", FOLLOW, { 1: fetching("alive:1") }, ["unneeded"]],
  ["as is one that does not answer", FOLLOW, {}, ["unneeded"]],
  ["or has no address", FOLLOW, { 1: { absent: true } }, ["unneeded"]],
  ["a follower's refusal is no failure", FOLLOW, { 1: fetching("", "refused") }, ["unneeded", [1, HEARTBEAT]]],
  [
    "one follower that is brought is enough",
    { ...FOLLOW, followers: ["mongo-1", "mongo-2"] },
    { 2: fetching("") },
    ["applied", [2, HEARTBEAT]],
  ],
])("%s", async (_name, change, peers, expected) => expect(await sending(change, peers)).toEqual(expected));
