// The keys and records of a backup store's objects. Stored backups depend on them, so they are spelled out here.
import { expect, test } from "vitest";
import * as layout from "../../../../../src/tools/backup/store/layout.js";
import { at } from "../../../../support/backup-catalog.js";
import { manifestAt } from "../../../../support/backup-store.js";

const sha256 = "a".repeat(64);
const STEM = `slices/10-1-1-10000_20-1-1-20000_${sha256}`;

test.each(["", ".encrypted"])(
  "an oplog slice's name in the backup store, with the suffix %j, holds its oplog range, checksum, branch of oplog history and size",
  (suffix) => {
    const [range, key] = [{ branch: 2, from: at(10), to: at(20) }, `${STEM}_2_99.bson.gz${suffix}`];
    expect(layout.sliceKey(range, sha256, 99, suffix)).toBe(key);
    expect(layout.sliceAt(key)).toEqual({ ...range, key, sha256, bytes: 99 });
  },
);

test("an oplog slice that release 8672e97 stored counts as on the first branch (0) of oplog history, and has no recorded size", () =>
  expect(layout.sliceAt(`${STEM}.bson.gz`)).toMatchObject({ branch: 0, bytes: undefined }));

test("an unrelated file in the backup store is taken for no oplog slice, restore check or base backup", () =>
  expect([
    layout.sliceAt(`${STEM}.bson.gz.bak`),
    layout.checkAt("checks/notes.txt"),
    layout.baseIdIn("bases/.DS_Store"),
  ]).toEqual([undefined, undefined, undefined]));

test("the name of a restore check's record in the backup store holds its result, and a record that release 8672e97 wrote counts as passed", () => {
  const [check, key] = [{ base: "b", to: 1, at: 2, passed: false }, "checks/b-1-2-failed.json"];
  expect([layout.checkKey(check), layout.checkAt(key)]).toEqual([key, { ...check, key }]);
  expect(layout.checkAt("checks/b-7.json")).toMatchObject({ to: 7, at: 7, passed: true });
});

test("a base backup's manifest, archive and parts are named after its id", () => {
  const keys = [layout.manifestKey("b_1"), layout.archiveKey("b_1"), layout.partKey("b_1", 12, ".encrypted")];
  expect(keys).toEqual(["bases/b_1.json", "bases/b_1.archive.gz", "parts/b_1.00000012.encrypted"]);
  expect(keys.map(layout.baseIdIn)).toEqual(["b_1", "b_1", "b_1"]);
});

test("the tenth record of a backup store's owner sorts after the ninth", () =>
  expect(layout.newOwnerKey({ sequence: 10 }) > layout.newOwnerKey({ sequence: 9 })).toBe(true));

test("the record that an object in the backup store is damaged is named after that object", () =>
  expect([layout.damageKey("slices/1-2"), layout.keyMarkedBy("damaged/slices-1-2")]).toEqual([
    "damaged/slices-1-2",
    "slices/1-2",
  ]));

test("the name of the backup store's record of a member's fsyncLock has the member's host in lower case", () =>
  expect(layout.lockKey("Mongo-0.m:1")).toBe("locks/mongo-0.m_1.json"));

test("a base backup's manifest is invalid if one of its files is outside the data directory", () =>
  expect(
    ["a/b..wt", "../a.wt", "a/../../b.wt"].map(
      (path) => layout.manifestSchema.safeParse({ ...manifestAt(1), files: [{ path, bytes: 1 }] }).success,
    ),
  ).toEqual([true, false, false]));

test("an object in the backup store that a later release wrote in a newer format is refused", () => {
  expect(() => layout.requireKnownVersion("k", 4)).not.toThrow();
  expect(() => layout.requireKnownVersion("k", 5)).toThrow("k has format 5");
});
