// Tests of which mongod's report the sidecar takes the members' states from, and of what it concludes about each member.
import { describe, expect, test } from "vitest";
import { withView } from "../../../src/identity/view.js";
import { fullName, given, givenByIp, table, THREE } from "../../support/given.js";

const NO_PRIMARY = "0:secondary 1:down 2:down";
const at = (seconds) => ({ term: 1, seconds, increment: 0 });
const viewOf = (set) => set.with({ scope: "all" }).snapshot.view;
const outside = ({ config }, facts = {}) => ({ kind: "outside", config, position: at(100), ...facts });
const unauthorized = (facts = {}) => ({ kind: "unauthorized", cause: "login", serving: false, ...facts });

describe("which mongod the members' states are taken from", () => {
  function sourceAmong(localKind, otherKind, { pod = "mongo-1", version = 1 } = {}) {
    const { snapshot } = given(NO_PRIMARY);
    const local = { ...snapshot.local, kind: localKind };
    const mongod = { ...local, kind: otherKind, config: { ...local.config, version } };
    const { view } = withView({ ...snapshot, local, probes: new Map([[pod, { mongod }]]) });
    return view.source === local ? "local" : "other";
  }
  test.each([
    [
      "only the second finds its own address in that configuration, the sidecar takes the members' states from the second",
      "outside",
      "member",
      "other",
    ],
    [
      "only the local one finds its own address in that configuration, the sidecar takes the members' states from the local one",
      "member",
      "outside",
      "local",
    ],
    [
      "both find their own addresses in that configuration, the sidecar takes the members' states from the local one",
      "member",
      "member",
      "local",
    ],
    [
      "neither finds its own address in that configuration, the sidecar relies on the local one",
      "outside",
      "outside",
      "local",
    ],
  ])("when the local mongod and a second mongod hold the same configuration and %s", (_name, local, other, expected) =>
    expect(sourceAmong(local, other)).toBe(expected),
  );
  test("the sidecar relies on another pod's mongod that has a newer configuration, but always reads its own mongod over loopback, and ignores what that mongod answers at the pod's IP", () => {
    expect(sourceAmong("member", "outside", { version: 2 })).toBe("other");
    expect(sourceAmong("member", "member", { version: 2, pod: "mongo-0" })).toBe("local");
  });
});

test("a mongod that refuses the login, but whose `hello` shows a primary, is evidence that this set has a primary only if it reports this set's name", () => {
  const primarySeenBy = (setName) =>
    viewOf(given(NO_PRIMARY).mongod(1, unauthorized({ setName, seesPrimary: true }))).primarySeenBy;
  expect(["rs0", "rs1"].map(primarySeenBy)).toEqual(["mongo-1", undefined]);
});

test("after a change of headless Service, new members get DNS names under the old Service only while mongod still finds itself in the configuration under its old name", () => {
  const set = givenByIp("0:primary").edit(0, { host: "mongo-0.old.db.svc.cluster.local:27017" });
  expect(viewOf(set).naming).toMatchObject({ service: "old", fromSubdomain: false });
  expect(viewOf(set.mongod(0, outside(set))).naming).toMatchObject({ service: undefined, fromSubdomain: true });
});

test("when two pods swap IPs, the sidecar takes each pod for the other's member only once a primary has reached them at those IPs", () => {
  const names = (notation) =>
    viewOf(givenByIp(notation).pod(1, { ip: "10.0.0.2" }).pod(2, { ip: "10.0.0.1" })).members.map(({ name }) => name);
  expect(names(THREE)).toEqual(["mongo-0", "mongo-2", "mongo-1"]);
  expect(names("0:secondary 1:secondary 2:secondary")).toEqual(["mongo-0", "mongo-1", "mongo-2"]);
});

describe("a member whose address leads to no pod", () => {
  const IP = "10.9.9.9:27017";
  const STAMP = { setId: "ours", memberId: 2, host: IP, claims: [] };
  function third({ first = "primary", state = "down", entry = {}, arbiterPod = false, stamp } = {}) {
    const set = given(`0:${first} 1:secondary 2:${state}`).edit(2, { host: IP, ...entry });
    if (arbiterPod) set.option(2, { arbiter: "true" });
    const { pod, moved } = viewOf(set.mongod(2, outside(set, { stamp }))).members[2];
    return [pod?.name, moved];
  }
  const NOBODY = [undefined, undefined];
  const ARBITER = { arbiter: true, priority: 0 };
  table({
    "a member whose DNS name is under a former Service is matched to its pod only while the member is down": () => {
      const entry = { host: "mongo-2.old.db.svc.cluster.local:27017" };
      expect(third({ entry })).toEqual(["mongo-2", "hostname"]);
      expect(third({ entry, state: "secondary" })).toEqual(NOBODY);
    },
    "a member at an IP that no pod has is matched to a pod by the identity stamp in the pod's volume only while there is no primary":
      () => {
        expect(third({ stamp: STAMP, first: "secondary" })).toEqual(["mongo-2", "stamp"]);
        expect(third({ stamp: STAMP })).toEqual(NOBODY);
      },
    "an arbiter pod that has a new IP is recognised as an existing member only if that member is an arbiter, is down and is addressed by IP":
      () => {
        const arbiter = { entry: ARBITER, arbiterPod: true };
        expect(third(arbiter)).toEqual(["mongo-2", undefined]);
        expect(third({ ...arbiter, entry: {} })).toEqual(NOBODY);
        expect(third({ ...arbiter, state: "arbiter" })).toEqual(NOBODY);
        expect(third({ ...arbiter, entry: { ...ARBITER, host: "judge.example.com:27017" } })).toEqual(NOBODY);
      },
    "an arbiter at an IP that no pod has is matched to a pod by the identity stamp in the pod's volume only if no pod is annotated as an arbiter":
      () => {
        const arbiter = { entry: ARBITER, stamp: STAMP, first: "secondary" };
        expect(third({ ...arbiter, arbiterPod: true })).toEqual(["mongo-2", undefined]);
        expect(third(arbiter)).toEqual(["mongo-2", "stamp"]);
      },
  });
});

test.each([
  ["may change the host of its own mongod's member when that host is localhost", 0, "localhost:27017", true],
  ["may change the host of its own mongod's member when that host is 127.0.0.1", 0, "127.0.0.1:27017", true],
  [
    "may not change the host of its own mongod's member when that host is a DNS name outside the cluster",
    0,
    "db.example.com:27017",
    false,
  ],
  ["may not change the host of another mongod's member when that host is localhost", 1, "localhost:27017", false],
  ["may change the host of another mongod's member when that host is a pod's DNS name", 1, fullName(1), true],
])("a sidecar %s", (_name, id, host, expected) =>
  expect(viewOf(given(THREE).edit(id, { host })).members[id].ours).toBe(expected),
);

test("a member without a pod counts as scaled away if its ordinal is beyond the StatefulSet's replicas, and otherwise as only absent; in both cases the sidecar does not know whether it has data", () => {
  const third = (replicas) =>
    viewOf(given("0:primary 1:secondary 2:down").pod(2, "absent").replicas(replicas)).members[2];
  expect(third(2)).toMatchObject({ lifecycle: "retired", data: "unknown" });
  expect(third(3)).toMatchObject({ lifecycle: "absent", data: "unknown" });
});

describe("a member that refuses the login", () => {
  const dataOf = (mongod, discard = "true") =>
    viewOf(given("0:primary 1:secondary 2:down").mongod(2, mongod).option(2, { "discard-data": discard })).members[2]
      .data;
  table({
    "a member that refuses the login is assumed to hold no data if its mongod is in no set, and its pod has the discard-data annotation":
      () => expect(dataOf(unauthorized())).toBe("empty"),
    "a member that refuses the sidecar's queries is not assumed to have no data if its pod lacks the discard-data annotation, its mongod is in a set, or the login works but lacks privileges":
      () =>
        expect([
          dataOf(unauthorized(), "false"),
          dataOf(unauthorized({ setName: "rs0" })),
          dataOf(unauthorized({ cause: "role" })),
        ]).toEqual(["unknown", "unknown", "unknown"]),
  });
});

test.each([
  ["2 s behind the primary counts", 98, true],
  ["3 s behind the primary does not count", 97, false],
])("a secondary whose optime is %s as caught up", (_lag, seconds, expected) => {
  const { snapshot } = given(THREE);
  snapshot.local.statuses[1].position = at(seconds);
  expect(withView(snapshot).view.members[1].caughtUp).toBe(expected);
});
