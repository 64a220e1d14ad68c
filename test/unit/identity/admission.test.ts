// Tests of whether a pod's mongod can become a member, and of the obstacle that is reported if it cannot.
import { describe, expect, test } from "vitest";
import { hasRoomFor, whyNotAdmissible } from "../../../src/identity/admission.js";
import { FRESH, given, givenByIp, table, THREE } from "../../support/given.js";

const unauthorized = (facts) => ({ kind: "unauthorized", cause: "role", serving: false, ...facts });
function obstacleOfLast(set) {
  const { view } = set.with({ scope: "all" }).snapshot;
  return whyNotAdmissible(view.cluster.pods.at(-1), view);
}

describe("a pod that is not a member", () => {
  const newcomer = (mongod = FRESH) => given(`${THREE} 3:fresh`).mongod(3, mongod);
  table({
    "a new pod whose mongod is empty is admitted, even if the mongod refuses the sidecar's role": () => {
      expect(obstacleOfLast(newcomer())).toBeUndefined();
      expect(obstacleOfLast(newcomer(unauthorized({ empty: true })))).toBeUndefined();
    },
    "a new pod is not admitted if its mongod has another replica set name": () => {
      const outside = { kind: "outside", config: { ...given(THREE).config, name: "rs1" }, position: "empty" };
      for (const mongod of [{ ...FRESH, setName: "rs1" }, unauthorized({ empty: true, setName: "rs1" }), outside])
        expect(obstacleOfLast(newcomer(mongod))).toBe("other-set-name");
    },
    "a new pod is not admitted if its mongod holds data of its own": () =>
      expect(obstacleOfLast(newcomer().unreplicated(3, "some"))).toBe("holds-data"),
    "a new pod is not admitted if its mongod cannot be read and already serves a set with this set's name": () =>
      expect(obstacleOfLast(newcomer(unauthorized({ serving: true, setName: "rs0" })))).toBe("other-name"),
    "a new pod waits for its DNS name, and a name that does not resolve is reported differently from one not yet looked up":
      () => {
        expect(obstacleOfLast(newcomer().with({ resolves: false }))).toBe("name-unresolved");
        expect(obstacleOfLast(newcomer().with({ resolves: undefined }))).toBe("name-unchecked");
      },
  });
});

describe("a member that is down", () => {
  const down = (marks = "") => givenByIp(`0:primary 1:secondary 2:down${marks}`);
  const atNewIp = (set) => set.pod(2, { ip: "10.0.1.2" });
  const unreadable = (set) => set.mongod(2, unauthorized({})).option(2, { "discard-data": "true" });
  const withOwnData = (set) => set.mongod(2, FRESH).unreplicated(2, "some");
  table({
    "data of its own on a down member's volume is an obstacle only when the member moves to a new address": () => {
      expect(obstacleOfLast(withOwnData(down()))).toBeUndefined();
      expect(obstacleOfLast(withOwnData(atNewIp(down())))).toBe("holds-data");
    },
    "a down member may move to a new address with an empty volume": () =>
      expect(obstacleOfLast(atNewIp(down()).mongod(2, FRESH))).toBeUndefined(),
    "a down member may move to a new address with an unreadable volume only if it has no vote": () => {
      expect(obstacleOfLast(unreadable(atNewIp(down())))).toBe("data-unknown");
      expect(obstacleOfLast(unreadable(atNewIp(down(",spare"))))).toBeUndefined();
    },
  });
});

test.each([
  [49, true],
  [50, false],
])("a set of %i members has room for another: %s", (count, expected) => {
  const { view } = given(`${THREE} 3:fresh`).snapshot;
  const members = Array.from({ length: count }, () => view.members[1]);
  expect(hasRoomFor(view.cluster.pods[3], { ...view, members })).toBe(expected);
});
