// Which base backups and oplog slices a backup store keeps, and which slices it merges.
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  cutoffOf,
  hourOf,
  isBaseNeeded,
  isExpired,
  keptBases,
  planMerges,
} from "../../../../../src/tools/backup/decisions/retention.js";
import { at, base, catalogOf, rangesIn, slice } from "../../../../support/backup-catalog.js";

const [DAY, MIB] = [86_400_000, 2 ** 20];

/**
 * The base backups and oplog slices that retention deletes, in the tests' notation ("b10", "10-20"). `ranges` are what the slices cover.
 */
function deleted(bases: string, slices: string, ranges: string, cutoffSeconds: number) {
  const catalog = catalogOf(`${bases} ${ranges}`);
  const kept = keptBases(catalog, 1000 * cutoffSeconds);
  return [
    ...catalog.bases.filter((each) => !kept.includes(each)).map(({ id }) => id),
    ...slices.split(" ").filter((key) => isExpired(slice(key), kept, 1000 * cutoffSeconds)),
  ];
}

test.each([
  [
    "keeps an old base backup while a time since the start of the retention period needs that base",
    "b10! b25!",
    "10-20 20-30",
    "10-30",
    24,
    "",
  ],
  [
    "deletes an old base backup and its oplog slices once a newer base covers the start of the retention period",
    "b10! b25!",
    "10-20 20-30",
    "10-30",
    25,
    "b10! 10-20",
  ],
  [
    "keeps the newest base backup and the oplog slices after it, however old",
    "b20! b10!",
    "10-20 20-30",
    "10-30",
    99,
    "b10! 10-20",
  ],
  [
    "keeps the last base backup that passed a restore check, and the newest, but no expired base between them",
    "b10! b20? b30",
    "10-20 20-40",
    "10-40",
    99,
    "b20?",
  ],
  [
    "deletes an expired base backup even if no base has passed a restore check",
    "b10 b20",
    "10-20 20-30",
    "10-30",
    99,
    "b10 10-20",
  ],
  [
    "keeps an old branch of oplog history for as long as it has a time within the retention period",
    "b10 b30@1",
    "10-20 25-30@1",
    "10-20 25-30@1",
    19,
    "25-30@1",
  ],
  [
    "deletes an old branch of oplog history once it has no time within the retention period",
    "b10 b30@1",
    "10-19",
    "10-19",
    20,
    "b10 10-19",
  ],
  [
    "keeps the oplog slices of a branch of oplog history without a base backup until the retention period has passed",
    "",
    "10-19 19-20",
    "10-20",
    20,
    "10-19",
  ],
])("backup retention %s", (_name, bases, slices, ranges, cutoff, expected) =>
  expect(deleted(bases, slices, ranges, cutoff).join(" ")).toBe(expected),
);

test("backup retention keeps every time within the retention period restorable, whatever the gaps and branches in the stored oplog, and the results of restore checks", () => {
  const branch = fc.record({
    bases: fc.uniqueArray(fc.tuple(fc.nat(40), fc.constantFrom("", "!", "?")), {
      maxLength: 5,
      selector: ([end]) => end,
    }),
    starts: fc.subarray([0, 5, 10, 15, 20, 25, 30, 35]),
  });
  const property = fc.property(fc.array(branch, { minLength: 1, maxLength: 2 }), fc.nat(45), (branches, second) => {
    const cutoff = second + 0.5;
    const baseWords = branches.flatMap(({ bases }, n) => bases.map(([end, mark]) => `b${end}${mark}@${n}`));
    const sliceWords = branches.flatMap(({ starts }, n) => starts.map((from) => `${from}-${from + 5}@${n}`));
    const ranges = branches.flatMap(({ starts }, n) =>
      starts
        .filter((from) => !starts.includes(from - 5))
        .map((from) => `${from}-${starts.find((last) => last >= from && !starts.includes(last + 5)) + 5}@${n}`),
    );
    const gone = deleted(baseWords.join(" "), sliceWords.join(" ") || "0-0@9", ranges.join(" "), cutoff);
    // Walks forward from each base backup, one second at a time, for as long as an oplog slice holds the next second.
    const restorable = (without: string[]) => {
      const slices = sliceWords.filter((word) => !without.includes(word)).map((word) => slice(word));
      const times = new Set<string>();
      for (const { branch: n, end } of baseWords.filter((word) => !without.includes(word)).map((word) => base(word)))
        for (let time = end.seconds; ; time++) {
          if (time >= cutoff) times.add(`${time}@${n}`);
          if (!slices.some(({ branch: m, from, to }) => m === n && from.seconds <= time && time < to.seconds)) break;
        }
      return times;
    };
    expect(restorable(gone)).toEqual(restorable([]));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  ["now, while oplog slices are being written", "1-2 3-900000", 5 * DAY, 3 * DAY],
  ["the backup store's newest write, once backups have stopped", "1-2 3-4 5-259200", 90 * DAY, DAY],
  ["now, in an empty backup store", "", 5 * DAY, 3 * DAY],
])("the days for which backups are kept are counted back from %s", (_name, text, now, expected) =>
  expect(cutoffOf(catalogOf(text), 2, now)).toBe(expected),
);

const idOn = (day: number) => `197001${day}T000000000Z_00`;
test.each([
  ["a base backup that retention keeps stay", 18, true, true],
  ["a base backup that retention does not keep are deleted", 16, true, false],
  ["a damaged base backup stay until the retention period has passed", 15, true, true],
  ["a damaged base backup are deleted once the retention period has passed", 14, true, false],
  ["a base backup without a manifest stay for a day", 19, false, true],
  ["a base backup without a manifest are deleted after a day", 17, false, false],
])("in the backup store, the objects of %s", (_name, day, hasManifest, expected) => {
  const bases = [11, 16, 18, 20].map((each) => ({ id: idOn(each) }));
  expect(isBaseNeeded({ id: idOn(day), hasManifest }, { bases }, bases.slice(2), 14 * DAY, 19 * DAY)).toBe(expected);
});

test("the objects of a damaged or unfinished base backup stay, however old, while the backup store has no newer base", () => {
  const bases = [{ id: idOn(11) }];
  for (const hasManifest of [true, false])
    expect(isBaseNeeded({ id: idOn(12), hasManifest }, { bases }, bases, 80 * DAY, 90 * DAY)).toBe(true);
});

test("an oplog slice is merged with the others of the hour in which it begins", () =>
  expect([3599, 3600].map((seconds) => hourOf({ from: at(seconds) }))).toEqual([0, 1]));

test.each([
  ["oplog slices that follow each other form one group", "2-3 1-2 3-4", 1, ["1-2 2-3 3-4"], ""],
  ["a gap ends a group", "1-2 2-3 4-5 5-6 7-8", 1, ["1-2 2-3", "4-5 5-6"], ""],
  ["oplog slices of two branches of oplog history are never in one group", "1-2 2-3@1", 1, [], ""],
  ["a group holds at most 8 MiB", "1-2 2-3 3-4 4-5 5-6", 4 * MIB, ["1-2 2-3", "3-4 4-5"], ""],
  ["the oplog slices that an earlier merge has covered are redundant", "1-2 2-3 1-3", 1, [], "1-2 2-3"],
  ["the oplog slices of an earlier release, whose sizes are unknown, are left alone", "1-2 2-3 1-3", undefined, [], ""],
])("when oplog slices are merged, %s", (_name, text, bytes, groups, redundant) => {
  const plan = planMerges(text.split(" ").map((key) => slice(key, { bytes })));
  expect([plan.groups.map(rangesIn), rangesIn(plan.redundant)]).toEqual([groups, redundant]);
});
