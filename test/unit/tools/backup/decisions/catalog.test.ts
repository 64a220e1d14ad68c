// Which periods a store's bases and slices can restore.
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
  ["a base without slices restores only its own moment", "b10", "10-10"],
  ["a slice without a base restores nothing", "10-20", ""],
  ["a base and unbroken slices restore any time up to the end of the last slice", "b10 10-20 20-30", "10-30"],
  ["slices that are listed out of order still give one period", "b10 20-30 10-20 b25 30-40", "10-40"],
  ["no time before the first base can be restored, even if a slice covers that time", "b15 10-20 20-30", "15-30"],
  ["no time after a gap in the slices can be restored from the base before the gap", "b10 10-20 30-40", "10-20"],
  ["a base after a gap in the slices starts a second period", "b35 30-40 b10 10-20", "10-20 35-40"],
  ["overlapping slices give one period", "b10 10-20 10-25 20-30 25-27", "10-30"],
  ["a base at the end of the last slice starts no second period", "b10 10-20 b20", "10-20"],
  ["a slice of another branch does not extend a base's period", "b10 10-20@1", "10-10"],
  ["a later branch is listed last, even if its times are earlier", "b5@1 5-15@1 b10 10-20", "10-20 5-15@1"],
])("in a backup store, %s", (_name, text, expected) => {
  const catalog = catalogOf(text);
  expect(rangesIn(restorableSpans({ ...catalog, ranges: catalog.ranges.reduce(withRange, []) }))).toBe(expected);
});

test("each restorable period has only its own bases, oldest first", () =>
  expect(restorableSpans(catalogOf("b15 b35 b10 10-20 30-40")).map(({ bases }) => idsOf(bases))).toEqual([
    "b10 b15",
    "b35",
  ]));

test("the current spans are those of the owner's branch, or of branch 0 in a store without an owner", () =>
  expect([{ branch: 1 }, undefined].map((owner) => rangesIn(currentSpans(catalogOf("1-2 3-4@1", { owner }))))).toEqual([
    "3-4@1",
    "1-2",
  ]));

test("the restorable periods are described one to a line", () =>
  expect(describeSpans(catalogOf("b10 10-20 b30")).split("\n")).toEqual([
    "These times can be restored:",
    "  1970-01-01T00:00:10.000Z to 1970-01-01T00:00:20.000Z",
    "  1970-01-01T00:00:30.000Z to 1970-01-01T00:00:30.000Z",
  ]));

test("an empty store is described as holding no backup", () => {
  expect(describeSpans(EMPTY_CATALOG)).toBe("The store holds no backup.");
  expect(EMPTY_CATALOG).toEqual({ bases: [], ranges: [], checks: [], damaged: [] });
});

test.each([
  ["a merged slice hides the slices that it was made of", "10-20 20-30 10-30 30-40", "10-30 30-40"],
  ["slices that only overlap are both read", "15-30 10-20", "10-20 15-30"],
  ["a slice does not hide a slice of another branch", "12-15@1 10-20", "10-20 12-15@1"],
])("when slices are chosen for reading, %s", (_name, text, expected) =>
  expect(rangesIn(withoutCovered(text.split(" ").map((key) => slice(key))))).toBe(expected),
);

test("a base's id begins with its time, without punctuation", () =>
  expect(baseIdPrefixAt(61_005)).toBe("19700101T000101005Z"));
