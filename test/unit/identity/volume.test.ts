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

describe("which member the identity stamp in a volume names", () =>
  table({
    "the identity stamp in a volume identifies a member only if the member's _id matches as well as its host": () =>
      expect([1, 2].map((id) => isStampedAs(mongodOfKind("outside", { stamp }), plainMember(id, "old:1")))).toEqual([
        true,
        false,
      ]),
    "the identity stamp in a volume is used to identify a member only when the volume's mongod does not find its own address in its configuration":
      () =>
        [undefined, mongodOfKind("loading", { stamp })].forEach((mongod) =>
          expect(isStampedAs(mongod, plainMember(1, "old:1"))).toBe(false),
        ),
  }));

test("while the set's configuration comes from a forced reconfiguration, any member's volume is suspected of holding writes that the set lacks", () =>
  expect([1, undefined].map((term) => mayHaveDiverged("mongo-1", mongodOfKind("member"), { ...config, term }))).toEqual(
    [false, true],
  ));

describe("whether a volume is a copy", () => {
  const restoredAt = (createdAt) => [{ name: "data", restored: true, createdAt }];
  table({
    "a volume counts as a copy of a member's volume if its claim was restored from a snapshot no earlier than the last write on the volume":
      () =>
        expect(
          [100_000, 99_999].map((time) => whyCopy(POD, snapshotWith(mongodOfKind("outside"), restoredAt(time)))),
        ).toEqual(["the claim data was restored from a snapshot or another volume", undefined]),
    "a volume restored from a snapshot does not count as a copy if its mongod is already a working member, or was not queried":
      () =>
        [mongodOfKind("member"), undefined].forEach((mongod) =>
          expect(whyCopy(POD, snapshotWith(mongod, restoredAt(200_000)))).toBeUndefined(),
        ),
    "a volume does not count as a copy if the PersistentVolume named in its identity stamp is one of several that the pod mounts":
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
  ["is a member of the set is treated as holding the set's data", "member", mongodOfKind("member"), config],
  [
    "is still loading the set's configuration is treated as holding the set's data",
    "member",
    mongodOfKind("loading"),
    config,
  ],
  [
    "is a member of a set, while the sidecar's own mongod is in none, is treated as holding another set",
    "other-set",
    mongodOfKind("member"),
    undefined,
  ],
  ["is shutting down is treated as having unknown contents", "unknown", { kind: "stopping" }, config],
  [
    "has never been in a set, and was not searched for data, is treated as having unknown contents",
    "unknown",
    FRESH,
    config,
  ],
])("the volume of a mongod that %s", (_state, expected, mongod, ours) =>
  expect(volumeOf(POD, snapshotWith(mongod), ours)).toBe(expected),
);
