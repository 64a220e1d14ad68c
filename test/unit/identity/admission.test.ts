// Tests of whether a pod's mongod can become a member, and of the obstacle that is reported if it cannot.
import { describe, expect, test } from "vitest";
import { hasRoomFor, whyNotAdmissible } from "../../../src/identity/admission.js";
import { FRESH, given, givenByIp, table, THREE } from "../../support/given.js";

const unauthorized = (facts) => ({ kind: "unauthorized", cause: "role", serving: false, ...facts });
function obstacleOfLast(set) {
  const { view } = set.with({ scope: "all" }).snapshot;
  return whyNotAdmissible(view.cluster.pods.at(-1), view);
}

describe("whether a pod that is not a member may join", () => {
  const newcomer = (mongod = FRESH) => given(`${THREE} 3:fresh`).mongod(3, mongod);
  table({
    "a new pod whose mongod is empty may join the set, even if that mongod denies the sidecar's user the privileges to inspect it":
      () => {
        expect(obstacleOfLast(newcomer())).toBeUndefined();
        expect(obstacleOfLast(newcomer(unauthorized({ empty: true })))).toBeUndefined();
      },
    "a new pod may not join the set if its mongod has another replica set name": () => {
      const outside = { kind: "outside", config: { ...given(THREE).config, name: "rs1" }, position: "empty" };
      for (const mongod of [{ ...FRESH, setName: "rs1" }, unauthorized({ empty: true, setName: "rs1" }), outside])
        expect(obstacleOfLast(newcomer(mongod))).toBe("other-set-name");
    },
    "a new pod may not join the set if its mongod holds data that joining would erase": () =>
      expect(obstacleOfLast(newcomer().unreplicated(3, "some"))).toBe("holds-data"),
    "a new pod may not join the set if the sidecar may not query its mongod, and that mongod is already PRIMARY or SECONDARY in a set of the same name":
      () => expect(obstacleOfLast(newcomer(unauthorized({ serving: true, setName: "rs0" })))).toBe("other-name"),
    "a new pod does not join the set until its DNS name resolves, and a failed lookup is reported differently from one not yet made":
      () => {
        expect(obstacleOfLast(newcomer().with({ resolves: false }))).toBe("name-unresolved");
        expect(obstacleOfLast(newcomer().with({ resolves: undefined }))).toBe("name-unchecked");
      },
  });
});

describe("whether a down member may get a new address", () => {
  const down = (marks = "") => givenByIp(`0:primary 1:secondary 2:down${marks}`);
  const atNewIp = (set) => set.pod(2, { ip: "10.0.1.2" });
  const unreadable = (set) => set.mongod(2, unauthorized({})).option(2, { "discard-data": "true" });
  const withOwnData = (set) => set.mongod(2, FRESH).unreplicated(2, "some");
  table({
    "when a down member's volume holds data from outside the set, the sidecar objects only if it would have to give that member a new address":
      () => {
        expect(obstacleOfLast(withOwnData(down()))).toBeUndefined();
        expect(obstacleOfLast(withOwnData(atNewIp(down())))).toBe("holds-data");
      },
    "a down member may be given its pod's new IP although the pod's volume is empty": () =>
      expect(obstacleOfLast(atNewIp(down()).mongod(2, FRESH))).toBeUndefined(),
    "a down member whose mongod the sidecar may not query is given its pod's new IP only if the member has no vote":
      () => {
        expect(obstacleOfLast(unreadable(atNewIp(down())))).toBe("data-unknown");
        expect(obstacleOfLast(unreadable(atNewIp(down(",spare"))))).toBeUndefined();
      },
  });
});

test.each([
  [49, "has room for one more member", true],
  [50, "is at MongoDB's limit, and has no room for another member", false],
])("a set of %i members %s", (count, _verdict, expected) => {
  const { view } = given(`${THREE} 3:fresh`).snapshot;
  const members = Array.from({ length: count }, () => view.members[1]);
  expect(hasRoomFor(view.cluster.pods[3], { ...view, members })).toBe(expected);
});
