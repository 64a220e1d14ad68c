// When the backup service writes an oplog slice, takes a base backup, runs a restore check, and tidies the backup store.
import { Cron } from "croner";
import { expect, test } from "vitest";
import {
  isBaseDue,
  isCheckDue,
  isUpkeepDue,
  nextSliceAt,
  tipOf,
} from "../../../../../src/tools/backup/decisions/schedule.js";
import { catalogOf, slice } from "../../../../support/backup-catalog.js";

const EVERY_MINUTE = new Cron("* * * * *", { timezone: "UTC" });
const FRESH = {
  lastBaseAt: 0,
  lastCheckAt: 0,
  lastUpkeepAt: 0,
  lastCheckFailed: false,
  needsBase: false,
  endedSpans: new Set(),
};
const ended = (key: string) => ({ endedSpans: new Set([tipOf(slice(key))]) });

test.each([
  ["is due in an empty backup store", "", {}, 1, true],
  ["is due if the backup store has only an earlier release's mongodump archives", "d10", {}, 11, true],
  ["is due if only another branch of oplog history has a base backup", "b10@1", {}, 11, true],
  ["is not due before the next scheduled time", "b10 b70 10-80", {}, 119, false],
  ["is due at the next scheduled time", "b70", {}, 120, true],
  [
    "is not due twice if the last base backup's final write is older than the scheduled time",
    "b55",
    { lastBaseAt: 61_000 },
    62,
    false,
  ],
  ["is due after a failed restore check", "b10", { needsBase: true }, 11, true],
  [
    "is not due for a gap in the oplog slices that the oplog may still fill",
    "b10 10-20 30-40",
    ended("30-40"),
    41,
    false,
  ],
  [
    "is due for a gap in the oplog slices that the oplog can no longer fill",
    "b10 10-20 30-40",
    ended("10-20"),
    41,
    true,
  ],
  [
    "is due on schedule although a wrong clock has dated the last base backup a year ahead",
    "b31536000",
    { lastBaseAt: 10_000 },
    60,
    true,
  ],
  ["is not due again at once because the primary's clock is ahead", "b75", { lastBaseAt: 70_000 }, 70, false],
])("a base backup %s", (_name, text, memory, seconds, expected) =>
  expect(isBaseDue(catalogOf(text), EVERY_MINUTE, { ...FRESH, ...memory }, 1000 * seconds)).toBe(expected),
);

test.each([
  ["is not due in a backup store without a base backup", "10-20", {}, 999, false],
  ["is due if no restore check has passed", "b70?", {}, 71, true],
  ["is not due before the next scheduled time", "b10! b70!", {}, 119, false],
  ["is due at the next scheduled time", "b70!", {}, 120, true],
  ["is repeated after a failure", "b70!", { lastCheckFailed: true }, 71, true],
  [
    "waits for the base backup that a failed restore check has asked for",
    "b70",
    { lastCheckFailed: true, needsBase: true },
    999,
    false,
  ],
  [
    "is due on schedule although a wrong clock has dated the last restore check a year ahead",
    "b10! b31536000!",
    {},
    60,
    true,
  ],
])("a restore check of the backups %s", (_name, text, memory, seconds, expected) =>
  expect(isCheckDue(catalogOf(text), EVERY_MINUTE, { ...FRESH, ...memory }, 1000 * seconds)).toBe(expected),
);

test("no base backup is due on a schedule that has no further time", () =>
  expect(isBaseDue(catalogOf("b10"), { nextRun: () => null }, FRESH, 999_000)).toBe(false));

test.each([
  ["is due when the service starts", {}, 1, true],
  ["is not due within an hour of the last", { lastUpkeepAt: 5 }, 3_600_004, false],
  ["is due an hour after the last", { lastUpkeepAt: 5 }, 3_600_005, true],
  ["is due after a base backup", { lastUpkeepAt: 5, lastBaseAt: 6 }, 7, true],
  ["is due after a restore check", { lastUpkeepAt: 5, lastCheckAt: 6 }, 7, true],
])("the backup store's upkeep (deleting expired backups and merging oplog slices) %s", (_name, memory, now, expected) =>
  expect(isUpkeepDue({ ...FRESH, ...memory }, now)).toBe(expected),
);

test.each([
  ["ten seconds after the last attempt, if the store is empty", "", 110],
  ["ten seconds after the last attempt, if the set was writing then", "b10 10-100", 110],
  ["when the newest stored entry is ten seconds old, if the set was idle", "b10 10-50 60-96", 106],
  ["no sooner than a quarter of the interval, if the primary's clock is behind", "b10 10-40", 102.5],
  ["no later than the interval, if the primary's clock is ahead", "b10 10-500", 110],
])("the next oplog slice is due %s", (_name, store, seconds) => {
  expect(nextSliceAt(catalogOf(store), 10_000, 100_000)).toBe(1000 * seconds);
});
