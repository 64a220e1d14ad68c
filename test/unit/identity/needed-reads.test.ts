// Tests of which mongods, volume claims and oplogs the sidecar reads before it decides which pod each member is, and how healthy it
// is.
import { describe, expect, test } from "vitest";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import { isWorthComparing, askToIdentifyPods } from "../../../src/identity/needed-reads.js";
import { withView } from "../../../src/identity/view.js";
import { FRESH, given, table, THREE } from "../../support/given.js";

const asked = (set, facts = {}) => askToIdentifyPods(withView({ ...set.snapshot, ...EMPTY_SNAPSHOT, ...facts }));

describe("what the sidecar reads to learn the state of the set", () =>
  table({
    "in a healthy set, the primary's sidecar queries no other pod's mongod and no volume claim to learn the members' state":
      () => expect(asked(given(THREE))).toBeUndefined(),
    "while the local mongod is loading its replica set configuration, the sidecar queries no other pod's mongod and no volume claim to learn the members' state":
      () => {
        const set = given(THREE);
        expect(asked(set, { local: { kind: "loading", config: set.config } })).toBeUndefined();
      },
    "the sidecar directly queries the mongod of a healthy member whose pod is terminating": () =>
      expect(asked(given(THREE).pod(2, "terminating")).probes.map(({ name }) => name)).toEqual(["mongo-2"]),
    "the sidecar reads the oldest entry of its mongod's oplog when a member is RECOVERING": () =>
      expect(asked(given("0:primary 1:secondary 2:recovering")).oplogStart).toBe(true),
    "the sidecar reads the volume claims of only those new pods that may hold data which joining would erase": () => {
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

describe("when a pod is searched for data that joining would erase", () => {
  const POD = { name: "mongo-3" };
  table({
    "before there is a set, a pod is searched for data that joining would erase only if its mongod has never been in a set":
      () => {
        const { snapshot } = given("0:fresh");
        const formerMember = { kind: "outside", config: given(THREE).config };
        expect([FRESH, formerMember].map((mongod) => isWorthComparing(POD, mongod, snapshot))).toEqual([true, false]);
      },
    "once there is a set, a pod is searched for data that joining would erase only while the set has a primary": () =>
      expect(
        [THREE, "0:secondary 1:down 2:down", "0:down"].map((set) => isWorthComparing(POD, FRESH, given(set).snapshot)),
      ).toEqual([true, false, false]),
  });
  test("no pod is searched for data that joining would erase during an election that works from a cached list of pods", () =>
    expect(isWorthComparing(POD, FRESH, { ...given(THREE).snapshot, usesEarlierPodList: true })).toBe(false));
});
