// Tests of which mongods, claims and oplogs a pass reads before it relies on the view.
import { describe, expect, test } from "vitest";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import { isWorthComparing, survey } from "../../../src/identity/survey.js";
import { withView } from "../../../src/identity/view.js";
import { FRESH, given, table, THREE } from "../../support/given.js";

const asked = (set, facts = {}) => survey(withView({ ...set.snapshot, ...EMPTY_SNAPSHOT, ...facts }));

describe("the survey asks", () =>
  table({
    "for nothing in a healthy set": () => expect(asked(given(THREE))).toBeUndefined(),
    "for nothing while the local mongod is loading": () => {
      const set = given(THREE);
      expect(asked(set, { local: { kind: "loading", config: set.config } })).toBeUndefined();
    },
    "about a healthy member whose pod is leaving": () =>
      expect(asked(given(THREE).pod(2, "terminating")).probes.map(({ name }) => name)).toEqual(["mongo-2"]),
    "for the start of the oplog when a member is recovering": () =>
      expect(asked(given("0:primary 1:secondary 2:recovering")).oplogStart).toBe(true),
    "for the claims of those pods that may hold data of their own": () => {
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

describe("a pod's data is looked at", () => {
  const POD = { name: "mongo-3" };
  table({
    "before there is a set, only if its mongod is fresh too": () => {
      const { snapshot } = given("0:fresh");
      const holding = { kind: "outside", config: given(THREE).config };
      expect([FRESH, holding].map((mongod) => isWorthComparing(POD, mongod, snapshot))).toEqual([true, false]);
    },
    "in a set, only beside a primary": () =>
      expect(
        [THREE, "0:secondary 1:down 2:down", "0:down"].map((set) => isWorthComparing(POD, FRESH, given(set).snapshot)),
      ).toEqual([true, false, false]),
  });
  test("not in an election that runs on an earlier list of pods", () =>
    expect(isWorthComparing(POD, FRESH, { ...given(THREE).snapshot, remembered: true })).toBe(false));
});
