// Tests of the evidence that a volume is a member's, is a copy, or may have diverged from the set.
import { describe, expect, test } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import { isStampedAs, mayHaveDiverged, volumeOf, whyCopy } from "../../../src/identity/volume.js";
import { FRESH, table } from "../../support/given.js";

const config = { name: "rs0", setId: "ours", version: 1, term: 1, members: [plainMember(1, "old:1")] };
const stamp = { volumeId: "v", setId: "ours", memberId: 1, host: "old:1", claims: [{ volume: "pv" }], generation: 0 };
const POD = { name: "mongo-1", claims: ["data", "logs"], options: {} };
const holding = (kind, facts = {}) => ({ kind, config, position: { term: 1, seconds: 100, increment: 0 }, ...facts });
const reading = (mongod, found = []) => ({
  ...EMPTY_SNAPSHOT,
  probes: new Map(mongod ? [["mongo-1", { mongod }]] : []),
  claims: { kind: "known", found },
});

describe("a stamp names a member", () =>
  table({
    "by its id as well as its host": () =>
      expect([1, 2].map((id) => isStampedAs(holding("outside", { stamp }), plainMember(id, "old:1")))).toEqual([
        true,
        false,
      ]),
    "only on a mongod known to be outside its configuration": () =>
      [undefined, holding("loading", { stamp })].forEach((mongod) =>
        expect(isStampedAs(mongod, plainMember(1, "old:1"))).toBe(false),
      ),
  }));

test("any volume may have diverged while the configuration is a forced one", () =>
  expect([1, undefined].map((term) => mayHaveDiverged("mongo-1", holding("member"), { ...config, term }))).toEqual([
    false,
    true,
  ]));

describe("a volume is a copy", () => {
  const restoredAt = (createdAt) => [{ name: "data", restored: true, createdAt }];
  table({
    "if its claim was restored no earlier than its last write": () =>
      expect([100_000, 99_999].map((time) => whyCopy(POD, reading(holding("outside"), restoredAt(time))))).toEqual([
        "the claim data was restored from a snapshot or another volume",
        undefined,
      ]),
    "not if its mongod is a member, or was not read": () =>
      [holding("member"), undefined].forEach((mongod) =>
        expect(whyCopy(POD, reading(mongod, restoredAt(200_000)))).toBeUndefined(),
      ),
    "not if the stamped volume is one of several that the pod mounts": () => {
      const found = [
        { name: "data", volume: "pv" },
        { name: "logs", volume: "added" },
      ];
      expect(whyCopy(POD, reading(holding("outside", { stamp }), found))).toBeUndefined();
    },
  });
});

test.each([
  ["a member of the set", "member", holding("member"), config],
  ["still loading the set", "member", holding("loading"), config],
  ["in a set before we have one", "other-set", holding("member"), undefined],
  ["stopping", "unknown", { kind: "stopping" }, config],
  ["fresh, with data not looked for", "unknown", FRESH, config],
])("the volume of a mongod that is %s counts as %s", (_state, expected, mongod, ours) =>
  expect(volumeOf(POD, reading(mongod), ours)).toBe(expected),
);
