// How the backup commands read a time, a schedule and a member.
import { expect, test } from "vitest";
import { parseMember, parseMoment, parseSchedule } from "../../../../src/tools/backup/input.js";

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
  expect(parseMoment(text)).toEqual({ kind: "time", wall: Date.UTC(2026, 2, 1, 14, 5) }),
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
  ["has an offset of more hours than any zone has", "2026-03-01 14:05 +60", /zone \+60/],
  ["has an offset with more than 59 minutes", "2026-03-01 14:05 +01:90", /zone \+01:90/],
  ["happens twice, when the clocks go back", "2026-10-25 02:30 Europe/Berlin", /happens twice/],
  ["does not happen, when the clocks go forward", "2026-03-29 02:30 Europe/Berlin", /does not happen/],
])("a time to restore to is refused, with the reason, if it %s", (_name, text, words) =>
  expect(() => parseMoment(text)).toThrow(words),
);

test("spaces before a time to restore never cut off the end of its UTC offset", () =>
  expect(parseMoment(`${" ".repeat(80)}2026-03-01 19:35 +05:30`).wall).toBe(Date.UTC(2026, 2, 1, 14, 5)));

test("a moment to restore may be latest, an oplog position, or a time with milliseconds", () =>
  expect([" Latest ", "1772373900:5", "1970-01-01T00:00:01.234Z"].map(parseMoment)).toEqual([
    { kind: "latest" },
    { kind: "position", timestamp: { seconds: 1_772_373_900, increment: 5 } },
    { kind: "time", wall: 1234 },
  ]));

test.each(["daily", "0 25 * * *", "2099-01-01T00:00:00", "0 0 30 2 *"])("the backup schedule %j is refused", (text) =>
  expect(() => parseSchedule("--schedule", text)).toThrow(/^--schedule is .*expected a cron schedule/),
);

test("a backup schedule is read in UTC, whatever its letter case", () =>
  expect(parseSchedule("--schedule", " @DAILY ").nextRun(new Date(1000)).getTime()).toBe(86_400_000));

test("the backup commands' --member is read in lower case, and its port is 27017 by default", () =>
  expect([" Mongo-0.mongo ", "a:1", "[::1]"].map(parseMember)).toEqual(["mongo-0.mongo:27017", "a:1", "[::1]:27017"]));

test.each(["", "a:1,b:2", "mongodb://app:hunter2@host"])(
  "the backup commands' --member %j is refused without being quoted",
  (text) => expect(() => parseMember(text)).toThrow(/^--member must be one HOST:PORT, such as [\w.:-]+$/),
);
