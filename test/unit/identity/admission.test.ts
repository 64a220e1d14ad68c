// Tests of whether a pod's mongod can become a member, and of the obstacle that is reported if it cannot.
import { describe, expect, test } from "vitest";
import { hasRoomFor, whyNotAdmissible } from "../../../src/identity/admission.js";
import { FRESH, given, givenByIp, table, THREE } from "../../support/given.js";

const locked = (facts) => ({ kind: "unauthorized", cause: "role", serving: false, ...facts });
function obstacleOfLast(set) {
  const { view } = set.with({ scope: "all" }).snapshot;
  return whyNotAdmissible(view.cluster.pods.at(-1), view);
}

describe("a pod that is not a member", () => {
  const newcomer = (mongod = FRESH) => given(`${THREE} 3:fresh`).mongod(3, mongod);
  table({
    "is admitted if it is empty, even when it cannot be read": () => {
      expect(obstacleOfLast(newcomer())).toBeUndefined();
      expect(obstacleOfLast(newcomer(locked({ empty: true })))).toBeUndefined();
    },
    "is kept out if its mongod has another set's name": () => {
      const outside = { kind: "outside", config: { ...given(THREE).config, name: "rs1" }, position: "empty" };
      for (const mongod of [{ ...FRESH, setName: "rs1" }, locked({ empty: true, setName: "rs1" }), outside])
        expect(obstacleOfLast(newcomer(mongod))).toBe("other-set-name");
    },
    "is kept out if it holds data of its own": () =>
      expect(obstacleOfLast(newcomer().unreplicated(3, "some"))).toBe("holds-data"),
    "is kept out if it already serves a set of our name": () =>
      expect(obstacleOfLast(newcomer(locked({ serving: true, setName: "rs0" })))).toBe("other-name"),
    "waits for its name, and tells a missing one from one not looked up yet": () => {
      expect(obstacleOfLast(newcomer().with({ resolves: false }))).toBe("name-unresolved");
      expect(obstacleOfLast(newcomer().with({ resolves: undefined }))).toBe("name-unchecked");
    },
  });
});

describe("a member that is down", () => {
  const down = (marks = "") => givenByIp(`0:primary 1:secondary 2:down${marks}`);
  const atNewIp = (set) => set.pod(2, { ip: "10.0.1.2" });
  const unreadable = (set) => set.mongod(2, locked({})).option(2, { "discard-data": "true" });
  const withOwnData = (set) => set.mongod(2, FRESH).unreplicated(2, "some");
  table({
    "is held up by data of its own only at a new address": () => {
      expect(obstacleOfLast(withOwnData(down()))).toBeUndefined();
      expect(obstacleOfLast(withOwnData(atNewIp(down())))).toBe("holds-data");
    },
    "may move with an empty volume": () => expect(obstacleOfLast(atNewIp(down()).mongod(2, FRESH))).toBeUndefined(),
    "may move with a volume that cannot be read only if it has no vote": () => {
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
