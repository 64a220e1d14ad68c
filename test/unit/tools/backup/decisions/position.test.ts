// How positions in the oplog are compared and written.
import { expect, test } from "vitest";
import {
  comparePositions,
  formatPosition,
  formatWall,
  isSameEntry,
} from "../../../../../src/tools/backup/decisions/position.js";
import { at } from "../../../../support/backup-catalog.js";

test("oplog positions sort by their seconds and then by their increments, whatever their wall-clock times", () => {
  const positions = [at(2, { wall: 0 }), at(1, { increment: 10 }), at(1, { increment: 9 })];
  expect(positions.sort(comparePositions).map(formatPosition)).toEqual(["1:9", "1:10", "2:1"]);
});

test("two oplog entries are the same only if both their timestamps and their terms are equal", () =>
  expect([at(1, { wall: 0 }), at(1, { term: 2 }), at(2)].map((each) => isSameEntry(at(1), each))).toEqual([
    true,
    false,
    false,
  ]));

test("a wall-clock time is written in UTC, to the millisecond", () =>
  expect(formatWall(1001)).toBe("1970-01-01T00:00:01.001Z"));
