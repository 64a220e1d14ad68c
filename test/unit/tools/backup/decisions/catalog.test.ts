// Which periods of time a backup store's base backups and oplog slices can restore.
import { expect, test } from "vitest";
import {
  baseIdPrefixAt,
  currentSpans,
  describeSpans,
  EMPTY_CATALOG,
  restorableSpans,
  withoutCovered,
  withRange,
} from "../../../../../src/tools/backup/decisions/catalog.js";
import { catalogOf, idsOf, rangesIn, slice } from "../../../../support/backup-catalog.js";

test.each([
  ["a base backup without oplog slices restores only its own moment", "b10", "10-10"],
  ["an oplog slice without a base backup restores nothing", "10-20", ""],
  [
    "a base backup and unbroken oplog slices restore any time up to the end of the last slice",
    "b10 10-20 20-30",
    "10-30",
  ],
  ["oplog slices that are listed out of order still give one period", "b10 20-30 10-20 b25 30-40", "10-40"],
  [
    "no time before the first base backup can be restored, even if an oplog slice covers that time",
    "b15 10-20 20-30",
    "15-30",
  ],
  [
    "no time after a gap in the oplog slices can be restored from the base backup before the gap",
    "b10 10-20 30-40",
    "10-20",
  ],
  ["a base backup after a gap in the oplog slices starts a second period", "b35 30-40 b10 10-20", "10-20 35-40"],
  ["overlapping oplog slices give one period", "b10 10-20 10-25 20-30 25-27", "10-30"],
  ["a base backup at the end of the last oplog slice starts no second period", "b10 10-20 b20", "10-20"],
  ["an oplog slice of another branch of oplog history does not extend a base backup's period", "b10 10-20@1", "10-10"],
  [
    "a later branch of oplog history is listed last, even if its times are earlier",
    "b5@1 5-15@1 b10 10-20",
    "10-20 5-15@1",
  ],
])("in a backup store, %s", (_name, text, expected) => {
  const catalog = catalogOf(text);
  expect(rangesIn(restorableSpans({ ...catalog, ranges: catalog.ranges.reduce(withRange, []) }))).toBe(expected);
});

test("each period of time that the backups can restore lists only its own base backups, oldest first", () =>
  expect(restorableSpans(catalogOf("b15 b35 b10 10-20 30-40")).map(({ bases }) => idsOf(bases))).toEqual([
    "b10 b15",
    "b35",
  ]));

test("the backup store's current ranges of the oplog are those on the branch of oplog history that the owning set writes to, or on branch 0 if no set owns the store", () =>
  expect([{ branch: 1 }, undefined].map((owner) => rangesIn(currentSpans(catalogOf("1-2 3-4@1", { owner }))))).toEqual([
    "3-4@1",
    "1-2",
  ]));

test("the periods of time that the backups can restore are described one to a line", () =>
  expect(describeSpans(catalogOf("b10 10-20 b30")).split("\n")).toEqual([
    "These times can be restored:",
    "  1970-01-01T00:00:10.000Z to 1970-01-01T00:00:20.000Z",
    "  1970-01-01T00:00:30.000Z to 1970-01-01T00:00:30.000Z",
  ]));

test("an empty backup store is described as holding no backup", () => {
  expect(describeSpans(EMPTY_CATALOG)).toBe("The store holds no backup.");
  expect(EMPTY_CATALOG).toEqual({ bases: [], ranges: [], checks: [], damaged: [] });
});

test.each([
  ["a merged oplog slice hides the slices that it was made of", "10-20 20-30 10-30 30-40", "10-30 30-40"],
  ["oplog slices that only overlap are both read", "15-30 10-20", "10-20 15-30"],
  ["an oplog slice does not hide a slice of another branch of oplog history", "12-15@1 10-20", "10-20 12-15@1"],
])("when oplog slices are chosen for reading, %s", (_name, text, expected) =>
  expect(rangesIn(withoutCovered(text.split(" ").map((key) => slice(key))))).toBe(expected),
);

test("a base backup's id begins with its time, without punctuation", () =>
  expect(baseIdPrefixAt(61_005)).toBe("19700101T000101005Z"));
