// Tests of the evidence that a volume is a member's, is a copy, or may have diverged from the set.
import { describe, expect, test } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import { isStampedAs, mayHaveDiverged, volumeOf, whyCopy } from "../../../src/identity/volume.js";
import { FRESH, table } from "../../support/given.js";

const config = { name: "rs0", setId: "ours", version: 1, term: 1, members: [plainMember(1, "old:1")] };
const stamp = { volumeId: "v", setId: "ours", memberId: 1, host: "old:1", claims: [{ volume: "pv" }], generation: 0 };
const POD = { name: "mongo-1", claims: ["data", "logs"], options: {} };
const mongodOfKind = (kind, facts = {}) => ({
  kind,
  config,
  position: { term: 1, seconds: 100, increment: 0 },
  ...facts,
});
const snapshotWith = (mongod, found = []) => ({
  ...EMPTY_SNAPSHOT,
  probes: new Map(mongod ? [["mongo-1", { mongod }]] : []),
  claims: { kind: "known", found },
});

describe("which member a stamp names", () =>
  table({
    "a volume's stamp names a member only if the member's id matches as well as its host": () =>
      expect([1, 2].map((id) => isStampedAs(mongodOfKind("outside", { stamp }), plainMember(id, "old:1")))).toEqual([
        true,
        false,
      ]),
    "a volume's stamp is used to identify a member only when its mongod is known to be outside its configuration": () =>
      [undefined, mongodOfKind("loading", { stamp })].forEach((mongod) =>
        expect(isStampedAs(mongod, plainMember(1, "old:1"))).toBe(false),
      ),
  }));

test("any volume may have diverged while the configuration is a forced one", () =>
  expect([1, undefined].map((term) => mayHaveDiverged("mongo-1", mongodOfKind("member"), { ...config, term }))).toEqual(
    [false, true],
  ));

describe("whether a volume is a copy", () => {
  const restoredAt = (createdAt) => [{ name: "data", restored: true, createdAt }];
  table({
    "a volume counts as a copy if its claim was restored no earlier than its last write": () =>
      expect(
        [100_000, 99_999].map((time) => whyCopy(POD, snapshotWith(mongodOfKind("outside"), restoredAt(time)))),
      ).toEqual(["the claim data was restored from a snapshot or another volume", undefined]),
    "a restored volume does not count as a copy if its mongod is a member, or was not read": () =>
      [mongodOfKind("member"), undefined].forEach((mongod) =>
        expect(whyCopy(POD, snapshotWith(mongod, restoredAt(200_000)))).toBeUndefined(),
      ),
    "a volume does not count as a copy if the PersistentVolume in its stamp is one of several that the pod mounts":
      () => {
        const found = [
          { name: "data", volume: "pv" },
          { name: "logs", volume: "added" },
        ];
        expect(whyCopy(POD, snapshotWith(mongodOfKind("outside", { stamp }), found))).toBeUndefined();
      },
  });
});

test.each([
  ["a member of the set", "member", mongodOfKind("member"), config],
  ["still loading the set's configuration", "member", mongodOfKind("loading"), config],
  ["a member of a set while the local mongod has none", "other-set", mongodOfKind("member"), undefined],
  ["stopping", "unknown", { kind: "stopping" }, config],
  ["fresh, and was not searched for data,", "unknown", FRESH, config],
])("the volume of a mongod that is %s counts as %s", (_state, expected, mongod, ours) =>
  expect(volumeOf(POD, snapshotWith(mongod), ours)).toBe(expected),
);
