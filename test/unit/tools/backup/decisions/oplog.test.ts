// What the backups read from an oplog entry, and which entries a restore refuses.
import { BSONRegExp } from "mongodb";
import { expect, test } from "vitest";
import {
  documentsIn,
  entryOf,
  mayBeRefused,
  positionOf,
  requireReplayable,
  topLevelOf,
} from "../../../../../src/tools/backup/decisions/oplog.js";
import { at, entry } from "../../../../support/backup-catalog.js";

test("the oplog position that the backups record for an entry has the entry's timestamp, its term and its wall-clock time", () =>
  expect(positionOf(entryOf(entry(7, { t: 3 })))).toEqual(at(7, { term: 3 })));

test("the oplog entry that initiates a set, whose term is missing or -1, is given term 0", () =>
  expect([undefined, -1].map((t) => positionOf(entryOf(entry(7, { t }))).term)).toEqual([0, 0]));

test("an oplog entry with invalid UTF-8, or with a regular expression that JavaScript lacks, can be read by the backups", () => {
  const bytes = entry(1, { text: "~~~", pattern: new BSONRegExp("(?i)a", "x") });
  bytes[bytes.indexOf("~~~")] = 0xff;
  expect(topLevelOf(bytes).pattern).toMatchObject({ pattern: "(?i)a", options: "x" });
});

test("BSON documents that are laid end to end are split without a change to their bytes", () => {
  const entries = [entry(1), entry(2, { o: { text: "longer" } })];
  expect(documentsIn(Buffer.concat(entries))).toEqual(entries);
});

const PREPARE = entry(1, { op: "c", o: { applyOps: [], prepare: true } });
const UPGRADE = entry(1, { op: "u", ns: "admin.system.version", o: { targetVersion: "8.0" } });

test("the quick search of an oplog entry's bytes for what a restore may have to refuse finds prepared transactions and upgrades, and no plain insert", () =>
  expect([PREPARE, UPGRADE, entry(1)].map(mayBeRefused)).toEqual([true, true, false]));

test("a restore refuses to replay a prepared transaction, which only a shard has", () =>
  expect(() => requireReplayable(entryOf(PREPARE), "8.0.4")).toThrow("of a shard"));

test("a restore refuses to replay a change of featureCompatibilityVersion to a release that is newer than its mongod", () =>
  expect(() => requireReplayable(entryOf(UPGRADE), "7.0.9")).toThrow(
    /became 8.0 at 1970-01-01T00:00:01.000Z.*Restore with MongoDB 8.0/,
  ));

test.each([
  ["an upgrade to its mongod's own release", UPGRADE],
  [
    "a user's document with the fields prepare and targetVersion",
    entry(1, { o: { prepare: true, targetVersion: "9.0" } }),
  ],
  ["a transaction that is not prepared", entry(1, { op: "c", o: { applyOps: [] } })],
])("a restore replays %s", (_name, bytes) => expect(() => requireReplayable(entryOf(bytes), "8.0.4")).not.toThrow());
