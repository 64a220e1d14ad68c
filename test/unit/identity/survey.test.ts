// Tests of which mongods, claims and oplogs a pass reads before it relies on the view.
import { describe, expect, test } from "vitest";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import { isWorthComparing, survey } from "../../../src/identity/survey.js";
import { withView } from "../../../src/identity/view.js";
import { FRESH, given, table, THREE } from "../../support/given.js";

const asked = (set, facts = {}) => survey(withView({ ...set.snapshot, ...EMPTY_SNAPSHOT, ...facts }));

describe("what a pass reads for the view", () =>
  table({
    "in a healthy set, a pass reads nothing more to build the view": () => expect(asked(given(THREE))).toBeUndefined(),
    "while the local mongod is loading its configuration, a pass reads nothing more to build the view": () => {
      const set = given(THREE);
      expect(asked(set, { local: { kind: "loading", config: set.config } })).toBeUndefined();
    },
    "a pass reads the mongod of a healthy member whose pod is terminating": () =>
      expect(asked(given(THREE).pod(2, "terminating")).probes.map(({ name }) => name)).toEqual(["mongo-2"]),
    "a pass reads the oldest entry of the oplog when a member is RECOVERING": () =>
      expect(asked(given("0:primary 1:secondary 2:recovering")).oplogStart).toBe(true),
    "a pass reads the claims of the pods that may hold data of their own": () => {
      const probes = new Map(
        ["none", "some", "unknown"].map((kind, index) => [
          `mongo-${3 + index}`,
          { mongod: FRESH, unreplicated: { kind } },
        ]),
      );
      const set = given(`${THREE} 3:fresh 4:fresh 5:fresh`).claims({});
      expect(asked(set, { probes }).claims).toEqual(["data-mongo-4", "data-mongo-5"]);
    },
  }));

describe("when a pod's data is examined", () => {
  const POD = { name: "mongo-3" };
  table({
    "before there is a set, a pod's data is examined only if its mongod is fresh": () => {
      const { snapshot } = given("0:fresh");
      const formerMember = { kind: "outside", config: given(THREE).config };
      expect([FRESH, formerMember].map((mongod) => isWorthComparing(POD, mongod, snapshot))).toEqual([true, false]);
    },
    "once there is a set, a pod's data is examined only while the set has a primary": () =>
      expect(
        [THREE, "0:secondary 1:down 2:down", "0:down"].map((set) => isWorthComparing(POD, FRESH, given(set).snapshot)),
      ).toEqual([true, false, false]),
  });
  test("a pod's data is not examined during an election that uses an earlier list of pods", () =>
    expect(isWorthComparing(POD, FRESH, { ...given(THREE).snapshot, remembered: true })).toBe(false));
});
