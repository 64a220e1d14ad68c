// Tests of which mongod the view is built from, and of what the view says about each member.
import { describe, expect, test } from "vitest";
import { withView } from "../../../src/identity/view.js";
import { fullName, given, givenByIp, table, THREE } from "../../support/given.js";

const NO_PRIMARY = "0:secondary 1:down 2:down";
const at = (seconds) => ({ term: 1, seconds, increment: 0 });
const viewOf = (set) => set.with({ scope: "all" }).snapshot.view;
const outside = ({ config }, facts = {}) => ({ kind: "outside", config, position: at(100), ...facts });
const unauthorized = (facts = {}) => ({ kind: "unauthorized", cause: "login", serving: false, ...facts });

describe("the source of the view", () => {
  function sourceAmong(localKind, otherKind, { pod = "mongo-1", version = 1 } = {}) {
    const { snapshot } = given(NO_PRIMARY);
    const local = { ...snapshot.local, kind: localKind };
    const mongod = { ...local, kind: otherKind, config: { ...local.config, version } };
    const { view } = withView({ ...snapshot, local, probes: new Map([[pod, { mongod }]]) });
    return view.source === local ? "local" : "other";
  }
  test.each([
    ["outside", "member", "other"],
    ["member", "outside", "local"],
    ["member", "member", "local"],
    ["outside", "outside", "local"],
  ])(
    "when the local mongod (%s) and another (%s) hold the same configuration, the view is built from the %s mongod",
    (local, other, expected) => expect(sourceAmong(local, other)).toBe(expected),
  );
  test("the view is built from another pod's mongod that has a newer configuration, but never from a second reading of the local mongod", () => {
    expect(sourceAmong("member", "outside", { version: 2 })).toBe("other");
    expect(sourceAmong("member", "member", { version: 2, pod: "mongo-0" })).toBe("local");
  });
});

test("a mongod that refuses the login and sees a primary counts as evidence of a primary only if it has this set's name", () => {
  const witness = (setName) =>
    viewOf(given(NO_PRIMARY).mongod(1, unauthorized({ setName, seesPrimary: true }))).witness;
  expect(["rs0", "rs1"].map(witness)).toEqual(["mongo-1", undefined]);
});

test("new members are named under the configuration's old Service only while the mongod still finds itself under that Service", () => {
  const set = givenByIp("0:primary").edit(0, { host: "mongo-0.old.db.svc.cluster.local:27017" });
  expect(viewOf(set).naming).toMatchObject({ service: "old", fromSubdomain: false });
  expect(viewOf(set.mongod(0, outside(set))).naming).toMatchObject({ service: undefined, fromSubdomain: true });
});

test("two pods that swap IPs swap members only once a primary has reached them", () => {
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
    "a member under an old Service is matched to its pod only while the member is down": () => {
      const entry = { host: "mongo-2.old.db.svc.cluster.local:27017" };
      expect(third({ entry })).toEqual(["mongo-2", "hostname"]);
      expect(third({ entry, state: "secondary" })).toEqual(NOBODY);
    },
    "a member at an unknown IP is matched by a volume's stamp only while there is no primary": () => {
      expect(third({ stamp: STAMP, first: "secondary" })).toEqual(["mongo-2", "stamp"]);
      expect(third({ stamp: STAMP })).toEqual(NOBODY);
    },
    "a member is matched to an arbiter pod that is outside its configuration only if it is an arbiter, is down and has an IP":
      () => {
        const arbiter = { entry: ARBITER, arbiterPod: true };
        expect(third(arbiter)).toEqual(["mongo-2", undefined]);
        expect(third({ ...arbiter, entry: {} })).toEqual(NOBODY);
        expect(third({ ...arbiter, state: "arbiter" })).toEqual(NOBODY);
        expect(third({ ...arbiter, entry: { ...ARBITER, host: "judge.example.com:27017" } })).toEqual(NOBODY);
      },
    "an arbiter at an unknown IP is matched by its stamp only if no pod is declared as an arbiter": () => {
      const arbiter = { entry: ARBITER, stamp: STAMP, first: "secondary" };
      expect(third({ ...arbiter, arbiterPod: true })).toEqual(["mongo-2", undefined]);
      expect(third(arbiter)).toEqual(["mongo-2", "stamp"]);
    },
  });
});

test.each([
  [0, "localhost:27017", true],
  [0, "127.0.0.1:27017", true],
  [0, "db.example.com:27017", false],
  [1, "localhost:27017", false],
  [1, fullName(1), true],
])("the sidecar of member 0 may change member %i when its host is %s: %s", (id, host, expected) =>
  expect(viewOf(given(THREE).edit(id, { host })).members[id].ours).toBe(expected),
);

test("a member without a pod is retired if it was scaled away, else absent, and its data is unknown", () => {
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
    "a member that refuses the login counts as empty if its mongod is in no set, and its volume may be erased": () =>
      expect(dataOf(unauthorized())).toBe("empty"),
    "the data of a member that cannot be read is unknown if its volume may not be erased, it is in a set, or only the role is refused":
      () =>
        expect([
          dataOf(unauthorized(), "false"),
          dataOf(unauthorized({ setName: "rs0" })),
          dataOf(unauthorized({ cause: "role" })),
        ]).toEqual(["unknown", "unknown", "unknown"]),
  });
});

test.each([
  [98, true],
  [97, false],
])("with the primary's optime at second 100, a secondary at second %i counts as caught up: %s", (seconds, expected) => {
  const { snapshot } = given(THREE);
  snapshot.local.statuses[1].position = at(seconds);
  expect(withView(snapshot).view.members[1].caughtUp).toBe(expected);
});
