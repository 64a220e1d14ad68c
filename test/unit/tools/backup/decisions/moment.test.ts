// How a time or an oplog position that a person asks to restore becomes one last oplog entry, and which base backups lead there.
import { expect, test } from "vitest";
import * as moment from "../../../../../src/tools/backup/decisions/moment.js";
import { at, base, catalogOf, idsOf, rangesIn, slice } from "../../../../support/backup-catalog.js";

const spanOf = (range: string, bases = "") => ({ ...slice(range), bases: catalogOf(bases).bases });
const endsOf = (destinations) => destinations.map(({ until }) => until.seconds);

test("--base limits the restorable times to those from that base backup on, whatever the letter case and spaces", () => {
  const catalog = catalogOf("b10 b15Z 10-20 b30");
  expect([undefined, " B15z "].map((id) => rangesIn(moment.spansFrom(catalog, id)))).toEqual(["10-20 30-30", "15-20"]);
  expect(() => moment.spansFrom(catalog, "b99")).toThrow("There is no base b99");
});

test("a restore to `latest` goes to the end of the newest period that the backups can restore", () =>
  expect(moment.latestDestination(catalogOf("b1 b5 b10 10-20"), undefined).until).toEqual(at(20)));

test("a restore to `latest` is refused in a backup store without a base backup", () =>
  expect(() => moment.latestDestination(catalogOf("10-20"), undefined)).toThrow("The store holds no backup."));

test("a restore to `latest` is refused if there is a gap in the stored oplog before the newest writes, unless a person has chosen the base backup", () => {
  const catalog = catalogOf("b1 b10 10-20 30-40");
  expect(() => moment.latestDestination(catalog, undefined)).toThrow(
    "up to 1970-01-01T00:00:40.000Z, but there is a gap",
  );
  expect(moment.latestDestination(catalog, "b10").until).toEqual(at(20));
});

test("a restore can go to any oplog position from the first entry of a restorable period to its last", () =>
  expect([9, 10, 20, 21].map((each) => endsOf(moment.destinationsAtPosition([spanOf("10-20")], at(each))))).toEqual([
    [],
    [10],
    [20],
    [],
  ]));

test("an oplog slice is searched for a time to restore that is within a second of its ends, even if the clock went back within the slice", () => {
  for (const range of [slice("10-20"), { from: at(10, { wall: 20_000 }), to: at(20, { wall: 10_000 }) }])
    expect([8999, 9000, 21_000, 21_001].map((wall) => moment.mayPassTime(range, wall))).toEqual([
      false,
      true,
      true,
      false,
    ]);
});

// The period that can be restored runs from 10 s to 20 s. Each row gives the wall-clock times of some oplog entries within it, by their
// seconds.
test.each([
  ["between two entries ends at the earlier", { 12: 12_000, 14: 14_000 }, 13_000, [12]],
  ["of an entry includes that entry", { 12: 12_000, 14: 14_000 }, 14_000, [14]],
  ["of the base backup ends at the base", { 12: 12_000 }, 10_000, [10]],
  ["of the last entry ends at that entry", {}, 20_000, [20]],
  ["before the base backup has no destination, although an oplog slice holds it", { 8: 8000 }, 9000, []],
  ["after the last entry has no destination", {}, 20_001, []],
  [
    "among entries that are up to a second out of order has one destination",
    { 12: 12_000, 13: 14_000, 14: 12_999 },
    13_000,
    [14],
  ],
  ["that a stepped clock passed twice has two destinations", { 12: 12_000, 13: 14_001, 14: 12_999 }, 13_000, [12, 14]],
])("a restore to a time %s", (_name, walls, wall, expected) => {
  const positions = Object.entries(walls).map(([seconds, each]) => at(+seconds, { wall: each }));
  expect(endsOf(moment.destinationsAtTime(spanOf("10-20"), positions.reverse(), wall))).toEqual(expected);
});

test("a time that fits one oplog position is restored, and a time that fits none is refused with the restorable times", () => {
  const destination = { span: spanOf("10-20"), until: at(12) };
  expect(moment.onlyDestination([destination], "noon", catalogOf(""))).toBe(destination);
  expect(() => moment.onlyDestination([], "noon", catalogOf("b10"))).toThrow("do not hold noon. These times");
});

test("a restore to a time that fits two oplog positions is refused with the command-line options that choose each", () => {
  const found = [12, 15].map((each) => ({ span: spanOf("10-20", "b10 b15"), until: at(each) }));
  expect(() => moment.onlyDestination(found, "noon", catalogOf(""))).toThrow(
    /passes noon more than once.*\n {2}--time 12:1 --base b10\n {2}--time 15:1 --base b15$/,
  );
});

test.each([
  ["8.0.1", "8.0.9", "8.0", true],
  ["8.0.1", "7.0.9", "7.0", true],
  ["8.0.1", "7.0.9", "6.0", false],
  ["7.0.9", "8.0.1", "7.0", false],
  ["8.2.1", "8.0.1", "8.0", true],
  ["8.2.1", "8.0.1", "7.0", false],
  ["8.0.1", "5.0.1", undefined, true],
])(
  "whether mongod %s opens a base backup of %s with the feature version %s is %s",
  (mongod, server, featureVersion, expected) =>
    expect(moment.canOpen(mongod, base("b1", { server, featureVersion }))).toBe(expected),
);

test("a restore tries the base backups from before the moment to be restored, newest first", () =>
  expect(
    [24, 25].map((each) =>
      idsOf(moment.basesLeadingTo({ span: spanOf("10-40", "b10 b25"), until: at(each) }, "8.0.4")),
    ),
  ).toEqual(["b10", "b25 b10"]));

test("a restore skips a base backup that its mongod cannot open, and names the release to use if it can open none", () => {
  const destination = { span: { bases: [base("b10", { server: "7.0.9" }), base("b20")] }, until: at(30) };
  expect(idsOf(moment.basesLeadingTo(destination, "7.0.9"))).toBe("b10");
  expect(() => moment.basesLeadingTo(destination, "6.0.1")).toThrow(/The base b20 .* Restore with MongoDB 8\.0\.$/);
});
