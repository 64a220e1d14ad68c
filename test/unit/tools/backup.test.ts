// The backup catalog, retention, the parsing of times, schedules and stores, and finding the end of a mongodump archive.
import { BSON, Timestamp } from "mongodb";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expired, planRestore, spansOf } from "../../../src/tools/backup/catalog.js";
import { openStore, parseSchedule, parseTime } from "../../../src/tools/backup/input.js";
import { ArchiveEndFinder } from "../../../src/tools/backup/oplog.js";
import { Server } from "../../../src/tools/backup/server.js";

const at = (seconds: number, term = 1) => ({ seconds, increment: 1, term, wall: 1000 * seconds });
/**
 * Builds a catalog from words: "b10" is a base at 10 s, "b10!" is a base that has been checked, and "10-20" is a slice of those seconds.
 */
function catalogOf(text: string) {
  const words = text.split(" ");
  const bases = words.filter((word) => word.startsWith("b")).map((id) => ({ id, end: at(parseInt(id.slice(1))) }));
  const slices = words
    .filter((word) => word.includes("-"))
    .map((key) => ({ key, from: at(+key.split("-")[0]), to: at(+key.split("-")[1]) }));
  return {
    bases,
    slices,
    checks: bases.filter(({ id }) => id.endsWith("!")).map(({ id }) => ({ key: `check ${id}`, base: id })),
  };
}
const spans = (catalog) => spansOf(catalog).map(({ from, to }) => `${from.seconds}-${to.seconds}`);

test.each([
  ["a base backup without oplog slices can restore only its own moment", "b10", ["10-10"]],
  ["an oplog slice without a base backup can restore nothing", "10-20", []],
  [
    "a base backup and unbroken oplog slices can restore any time up to the end of the last slice",
    "b10 10-20 20-30",
    ["10-30"],
  ],
  [
    "oplog slices that are listed out of order still give one unbroken range of restorable times",
    "b10 20-30 10-20 b25 30-40",
    ["10-40"],
  ],
  [
    "no time before the first base backup can be restored, even if an oplog slice covers that time",
    "b15 10-20 20-30",
    ["15-30"],
  ],
  [
    "no time after a gap in the oplog slices can be restored from the base backup before the gap",
    "b10 10-20 30-40",
    ["10-20"],
  ],
  [
    "a base backup after a gap in the oplog slices starts a second range of restorable times",
    "b10 10-20 30-40 b35",
    ["10-20", "35-40"],
  ],
  ["overlapping oplog slices give one range of restorable times", "b10 10-20 10-25 20-30 25-27", ["10-30"]],
  [
    "a base backup at the end of the last oplog slice starts no second range of restorable times",
    "b10 10-20 b20",
    ["10-20"],
  ],
])("in a backup store, %s", (_name, text, expected) => expect(spans(catalogOf(text))).toEqual(expected));

test("an oplog slice from another election term does not extend the times that a base backup can restore", () => {
  const { bases } = catalogOf("b10");
  for (const from of [at(10, 2), at(9, 2)])
    expect(spans({ bases, slices: [{ from, to: at(20, 2) }], checks: [] })).toEqual(["10-10"]);
});

test.each([
  ["the exact time of a base backup uses that backup, and the oplog slice that starts then", 10, "b10 10-20"],
  ["the moment where two oplog slices meet uses the earlier base backup, and both slices", 20, "b10 10-20 20-30"],
  [
    "just before the second base backup uses the first base backup, and the oplog slices up to that time",
    24,
    "b10 10-20 20-30",
  ],
  ["the time of the second base backup uses that backup, and no oplog slice that ended earlier", 25, "b25 20-30"],
  ["the latest time uses the newest base backup, and every oplog slice since", undefined, "b25 20-30 30-40"],
])("a restore to %s", (_name, seconds, expected) => {
  const { base, slices } = planRestore(catalogOf("b10 b25 10-20 20-30 30-40"), seconds && 1000 * seconds);
  expect([base.id, ...slices.map(({ key }) => key)].join(" ")).toBe(expected);
});

describe("retention", () => {
  const deleted = (text: string, seconds: number) => {
    const { bases, slices, checks } = expired(catalogOf(text), 1000 * seconds);
    return [...bases.map(({ id }) => id), ...[...slices, ...checks].map(({ key }) => key)].join(" ");
  };

  test.each([
    [
      "keeps an old base backup while a time within the retention period still needs that backup",
      "b10! b25! 10-20 20-30",
      24,
      "",
    ],
    [
      "deletes an old base backup, its oplog slices and its test restore's record once a newer tested backup covers the retention period",
      "b10! b25! 10-20 20-30",
      25,
      "b10! 10-20 check b10!",
    ],
    [
      "keeps the newest base backup and the oplog slices after it, even if they are older than the retention period",
      "b10! b20! 10-20 20-30",
      99,
      "b10! 10-20 check b10!",
    ],
    [
      "keeps the last base backup that passed a test restore, and the newest, and deletes an expired backup between them",
      "b10! b20 b30 10-20 20-30 30-40",
      99,
      "b20",
    ],
    [
      "deletes an expired base backup and its oplog slices even if no backup has passed a test restore",
      "b10 b20 10-20 20-30",
      99,
      "b10 10-20",
    ],
    ["deletes no oplog slice from a store that has no base backup", "10-20", 99, ""],
  ])("backup retention %s", (_name, text, seconds, expected) => expect(deleted(text, seconds)).toBe(expected));

  test("backup retention keeps every time restorable that is within the retention period, or after the last base backup that passed a test restore", () => {
    const base = fc.tuple(fc.integer({ min: 1, max: 60 }), fc.boolean());
    const property = fc.property(
      fc.uniqueArray(base, { minLength: 1, selector: ([end]) => end }),
      fc.nat(70),
      (bases, cutoff) => {
        const words = [
          ...bases.map(([end, checked]) => `b${end}${checked ? "!" : ""}`),
          ...[0, 1, 2, 3, 4, 5, 6].map((n) => `${10 * n}-${10 * n + 10}`),
        ];
        const gone = deleted(words.join(" "), cutoff).split(" ");
        const left = catalogOf(words.filter((word) => !gone.includes(word)).join(" "));
        const lastChecked = Math.max(...bases.filter(([, checked]) => checked).map(([end]) => end));
        const needed = Math.max(
          Math.min(...bases.map(([end]) => end)),
          Math.min(cutoff, lastChecked > 0 ? lastChecked : cutoff),
        );
        expect(spansOf(left)).toMatchObject([{ to: at(70) }]);
        expect(spansOf(left)[0].from.seconds).toBeLessThanOrEqual(needed);
        if (lastChecked > 0) expect(gone).not.toContain(`b${lastChecked}!`);
      },
    );
    fc.assert(property, { seed: 1 });
  });
});

test.each([
  "2026-03-01T14:05:00Z",
  " 2026-03-01t14:05z\n",
  "2026-03-01T14:05:00.000+00:00",
  "2026-03-01T15:05:00+0100",
  "2026-03-01 09:05 -05",
  "2026-03-01  19:35 UTC+5:30",
  "2026-3-1 14:05 utc",
  "2026/03/01 2:05 pm GMT",
  "2026-03-01 14:05:00 +0000 UTC",
  "2026-03-01 15:05:00 +0100",
  "1 March 2026 15:05 Europe/Berlin",
  "Mar 1, 2026, 9:05AM america/new_york",
  "Sun, 01 Mar 2026 14:05:00 GMT",
  "Sun Mar  1 14:05:00 UTC 2026",
])("the restore time %j is read as 14:05 UTC on 1 March 2026", (text) =>
  expect(parseTime(text)).toBe(Date.UTC(2026, 2, 1, 14, 5)),
);

test.each([
  ["is in ISO 8601 without a time zone", "2026-03-01T14:05:00", /no zone/],
  ["is a date and a time of day without a time zone", "2026-03-01 14:05", /no zone/],
  ["has no time of day", "2026-03-01", /no time of day/],
  ["is empty", "", /no time of day/],
  ["has the ambiguous time zone CST", "2026-03-01 14:05 CST", /zone CST/],
  ["has a date whose day and month could be swapped", "03/01/2026 14:05 UTC", /only one way/],
  ["has no date", "14:05 UTC", /only one way/],
  ["is on 30 February", "2026-02-30 14:05 UTC", /only one way/],
  ["names a time zone that does not exist", "2026-03-01 14:05 Europe/Nowhere", /zone Europe.Nowhere/],
  ["happens twice, when the clocks go back", "2026-10-25 02:30 Europe/Berlin", /happens twice/],
  ["does not happen, when the clocks go forward", "2026-03-29 02:30 Europe/Berlin", /does not happen/],
])("a time to restore to is refused, with the reason, if it %s", (_name, text, words) =>
  expect(() => parseTime(text)).toThrow(words),
);

test("a bad backup schedule, store or URI is refused, and the message quotes no password", () => {
  for (const text of ["daily", "0 25 * * *", "2026-01-01T00:00:00", "0 0 30 2 *"])
    expect(() => parseSchedule("--schedule", text)).toThrow(/expected a cron schedule/);
  expect(parseSchedule("--schedule", " @DAILY ").nextRun(new Date(1000)).getTime()).toBe(86_400_000);
  for (const text of ["", "gs://bucket", "s3://key:hunter2@bucket"])
    expect(() => openStore(text, {})).toThrow(/^The store must be a directory, or s3:..BUCKET.PATH\. [^@]*$/);
  expect(() => Server.at("mongodb://app:hunter@2@host")).toThrow(/^The URI is not valid(?!.*hunter)/);
});

test("a base backup's end time is the last oplog entry in mongodump's archive outside an unfinished transaction, however the archive is split into chunks", () => {
  const terminator = Buffer.from([255, 255, 255, 255]);
  const block = (...documents) => [...documents.map((each) => BSON.serialize(each)), terminator];
  const entry = (seconds: number, op: string, o = {}) => ({
    ts: new Timestamp({ t: seconds, i: 1 }),
    t: 1,
    wall: new Date(1000 * seconds),
    op,
    o,
  });
  const archive = Buffer.concat([
    Buffer.from("6de29981", "hex"),
    ...block({ version: "0.1" }, { db: "", collection: "oplog", metadata: "" }),
    ...block({ db: "shop", collection: "oplog" }, entry(99, "i"), { text: "x".repeat(300) }),
    ...block({ db: "", collection: "oplog" }, entry(1, "n"), entry(2, "i", { partialTxn: true })),
    ...block({ db: "", collection: "oplog" }, entry(3, "c", { applyOps: [], partialTxn: true })),
    ...block({ db: "", collection: "oplog", EOF: true }),
  ]);
  for (let size = 1; size <= archive.length; size++) {
    const end = new ArchiveEndFinder();
    for (let start = 0; start < archive.length; start += size) end.feed(archive.subarray(start, start + size));
    expect(end.point).toEqual(at(2));
  }
});
