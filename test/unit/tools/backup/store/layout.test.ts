// The keys and records of a store's objects. Stored backups depend on them, so they are spelled out here.
import { expect, test } from "vitest";
import * as layout from "../../../../../src/tools/backup/store/layout.js";
import { at } from "../../../../support/backup-catalog.js";
import { manifestAt } from "../../../../support/backup-store.js";

const sha256 = "a".repeat(64);
const STEM = `slices/10-1-1-10000_20-1-1-20000_${sha256}`;

test.each(["", ".encrypted"])(
  "a slice's key with the suffix %j holds its range, checksum, branch and size",
  (suffix) => {
    const [range, key] = [{ branch: 2, from: at(10), to: at(20) }, `${STEM}_2_99.bson.gz${suffix}`];
    expect(layout.sliceKey(range, sha256, 99, suffix)).toBe(key);
    expect(layout.sliceAt(key)).toEqual({ ...range, key, sha256, bytes: 99 });
  },
);

test("a slice of format 3 is on branch 0, and has no size", () =>
  expect(layout.sliceAt(`${STEM}.bson.gz`)).toMatchObject({ branch: 0, bytes: undefined }));

test("a stranger's file in the store is taken for no slice, check or base", () =>
  expect([
    layout.sliceAt(`${STEM}.bson.gz.bak`),
    layout.checkAt("checks/notes.txt"),
    layout.baseIdIn("bases/.DS_Store"),
  ]).toEqual([undefined, undefined, undefined]));

test("a check's key holds its result, and a check of format 3 has passed", () => {
  const [check, key] = [{ base: "b", to: 1, at: 2, passed: false }, "checks/b-1-2-failed.json"];
  expect([layout.checkKey(check), layout.checkAt(key)]).toEqual([key, { ...check, key }]);
  expect(layout.checkAt("checks/b-7.json")).toMatchObject({ to: 7, at: 7, passed: true });
});

test("a base's manifest, archive and parts are named after its id", () => {
  const keys = [layout.manifestKey("b_1"), layout.archiveKey("b_1"), layout.partKey("b_1", 12, ".encrypted")];
  expect(keys).toEqual(["bases/b_1.json", "bases/b_1.archive.gz", "parts/b_1.00000012.encrypted"]);
  expect(keys.map(layout.baseIdIn)).toEqual(["b_1", "b_1", "b_1"]);
});

test("the tenth owner's record sorts after the ninth", () =>
  expect(layout.newOwnerKey({ sequence: 10 }) > layout.newOwnerKey({ sequence: 9 })).toBe(true));

test("a damage marker names the object that it marks", () =>
  expect([layout.damageKey("slices/1-2"), layout.keyMarkedBy("damaged/slices-1-2")]).toEqual([
    "damaged/slices-1-2",
    "slices/1-2",
  ]));

test("a lock's key is the same for every spelling of the host", () =>
  expect(layout.lockKey("Mongo-0.m:1")).toBe("locks/mongo-0.m_1.json"));

test("a manifest is invalid if one of its files is outside the data directory", () =>
  expect(
    ["a/b..wt", "../a.wt", "a/../../b.wt"].map(
      (path) => layout.manifestSchema.safeParse({ ...manifestAt(1), files: [{ path, bytes: 1 }] }).success,
    ),
  ).toEqual([true, false, false]));

test("an object of a newer format is refused", () => {
  expect(() => layout.requireKnownVersion("k", 4)).not.toThrow();
  expect(() => layout.requireKnownVersion("k", 5)).toThrow("k has format 5");
});
