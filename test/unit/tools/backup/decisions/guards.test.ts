// When a base backup may be taken and counts as complete, and when a whole set may be restored.
import { expect, test } from "vitest";
import * as guards from "../../../../../src/tools/backup/decisions/guards.js";
import { at, base, catalogOf } from "../../../../support/backup-catalog.js";

/** "ok", or the error's message after "wait: " if the refusal to take a backup will end by itself, and after "refuse: " if not. */
function outcomeOf(run: () => unknown) {
  try {
    run();
    return "ok";
  } catch (error) {
    return `${error instanceof guards.NotYetError ? "wait" : "refuse"}: ${error.message}`;
  }
}
const MEMBER = {
  host: "m:1",
  setId: "aa",
  server: "8.0.4",
  state: "SECONDARY",
  votes: 0,
  lagSeconds: 0,
  hasStableCheckpoint: true,
  canReplayLargeEntries: true,
  isShard: false,
};

test.each([
  ["is taken from a secondary without a vote that is 30 s behind", { lagSeconds: 30 }, false, /^ok/],
  ["is taken from the primary with --lock-voter", { state: "PRIMARY", votes: 1 }, true, /^ok/],
  ["is refused for a voter without --lock-voter", { votes: 1 }, false, /^refuse: m:1 has a vote/],
  ["is refused for a shard", { isShard: true }, true, /^refuse: .*sharded cluster/],
  [
    "is refused for a server that cannot replay large entries",
    { canReplayLargeEntries: false },
    true,
    /^refuse: MongoDB 8.0.4 cannot replay/,
  ],
  ["is refused for a member of another set", { setId: "bb" }, true, /^refuse: .*another replica set/],
  ["waits for a member in initial sync", { state: "STARTUP2", setId: "" }, false, /^wait: .*STARTUP2/],
  ["waits for a member that sees no primary", { lagSeconds: undefined }, false, /^wait: .*see a primary/],
  ["waits for a member that is 31 s behind", { lagSeconds: 31 }, false, /^wait: .*more than 30 s/],
  ["waits for a member's first stable checkpoint", { hasStableCheckpoint: false }, false, /^wait: .*first checkpoint/],
])("a base backup %s", (_name, facts, mayLockVoter, expected) =>
  expect(outcomeOf(() => guards.requireLockableMember({ ...MEMBER, ...facts }, "aa", mayLockVoter))).toMatch(expected),
);

const isAbandoned = (isLocked, isRecordedInStore, otherProcessIsConnected = false) =>
  guards.isLockAbandoned("m:1", { isLocked, isRecordedInStore, otherProcessIsConnected });

test("a member's fsyncLock is released only if the member is locked and the backup store records that a backup locked it", () =>
  expect([isAbandoned(true, true), isAbandoned(false, true), isAbandoned(false, false)]).toEqual([true, false, false]));

test("a base backup waits for a person's fsyncLock, and for another running backup", () => {
  expect(outcomeOf(() => isAbandoned(true, false))).toMatch(/^wait: .*someone else has locked/);
  expect(outcomeOf(() => isAbandoned(true, true, true))).toMatch(/^wait: Another base/);
});

test.each([
  "collection-1.wt",
  "shop/index/2.wt",
  "WiredTiger",
  "WiredTiger.backup",
  "storage.bson",
  "journal/WiredTigerLog.0000000012",
])("a base backup holds the file %s", (path) => expect(guards.isDataFile(path)).toBe(true));

test.each([
  "WiredTiger.wt",
  "WiredTiger.turtle",
  "WiredTiger.lock",
  "mongod.lock",
  "_tmp/a.wt",
  "a.wt.old",
  "old/storage.bson",
  "journal/WiredTigerPreplog.01",
])("a base backup leaves out the file %s", (path) => expect(guards.isDataFile(path)).toBe(false));

test("a base backup counts as complete only once a majority read returns its last oplog entry", () =>
  expect([undefined, at(10)].map((first) => guards.isEndCommitted(at(10), first))).toEqual([false, true]));

test("a base backup fails if its last write was rolled back, or has left the oplog", () => {
  for (const first of [at(10, { term: 2 }), at(11)])
    expect(() => guards.isEndCommitted(at(10), first)).toThrow("rolled back");
});

test("a process without the encryption key may write to a backup store only if the newest base backup is not encrypted", () => {
  const outcome = (encrypted: string, hasKey: boolean) =>
    outcomeOf(() =>
      guards.requireKeyIfEncrypted(
        { bases: ["b3", "b1", "b2"].map((id) => base(id, { encrypted: id === encrypted })) },
        hasKey,
      ),
    );
  expect([
    outcome("b3", true),
    outcome("b2", false),
    outcomeOf(() => guards.requireKeyIfEncrypted(catalogOf(""), false)),
  ]).toEqual(["ok", "ok", "ok"]);
  expect(outcome("b3", false)).toMatch(/^refuse: .*MONGO_BACKUP_KEY_FILE/);
});

test("no base backup is taken of a set into which a restore has not finished", () =>
  expect([undefined, new Date(0)].map((time) => outcomeOf(() => guards.requireNoUnfinishedRestore(time)))).toEqual([
    "ok",
    expect.stringMatching(/^wait: A restore/),
  ]));

test("a restore into a set with an unfinished restore needs --start-over", () => {
  const outcome = (time, startOver) => outcomeOf(() => guards.requireStartOverIfUnfinished(time, startOver));
  expect([outcome(undefined, false), outcome(new Date(0), true)]).toEqual(["ok", "ok"]);
  expect(outcome(new Date(0), false)).toMatch(/^refuse: A restore to 1970.*--start-over/);
});

test("a whole set is restored only into an empty target", () => {
  expect(() => guards.requireEmptyTarget([], catalogOf(""))).not.toThrow();
  expect(() => guards.requireEmptyTarget(["shop.orders"], catalogOf(""))).toThrow("has data, such as shop.orders.");
});

test("a restore refuses a target set whose MongoDB version is older than the backup's featureCompatibilityVersion", () => {
  expect(() => guards.requireTargetNotOlder("8.0.1", "8.0")).not.toThrow();
  expect(() => guards.requireTargetNotOlder("7.0.9", "8.0")).toThrow(
    "needs MongoDB 8.0 or later, and the target runs the older 7.0.9",
  );
});

test.each([
  ["no base backup if there is only one", "b1", undefined],
  ["the oldest base backup if no restore check has run", "b1 b2 b3", "b1"],
  ["the newest earlier base backup that a restore check has dealt with", "b1! b2? b3 b4!", "b2?"],
  ["no dump", "d1! b2 b3", "b2"],
])("a restore check replays the oplog slices from %s", (_name, text, expected) => {
  const catalog = catalogOf(text);
  expect(guards.baseToProveFrom(catalog.bases, catalog)?.id).toBe(expected);
});
