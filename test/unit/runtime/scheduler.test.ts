// How the scheduler fits declarations and the stamp in beside membership.
import { describe, expect } from "vitest";
import { decide, ELECTION_ONLY } from "../../../src/runtime/scheduler.js";
import { given, later, table, THREE } from "../../support/given.js";

const REFUSED = { result: "refused", reason: "declaration-refused", detail: "Not allowed." };
const declare = (set, declared) => set.with({ extras: { declared: { faults: [], ...declared } } });
const users = (...names) => ({
  users: names.map((name) => ({ user: { name, database: "admin", roles: [], password: () => "" }, unknownRoles: [] })),
});
const trusting = (trust, more = {}) => ({
  certificate: { served: { fingerprint: "same" }, inFile: { fingerprint: "same" }, trust },
  ...more,
});

describe("declarations", () =>
  table({
    "take turns, so that one that is refused starves no other": () => {
      const set = declare(given(THREE).with({ now: 1000 }), users("a", "b", "c"));
      for (const name of "abcabca") later(set.expect(`create-user ${name}@admin`, undefined, REFUSED), 6000);
    },
    "that were refused are a problem, and leave the set steady": () => {
      const set = declare(given(THREE), users("a"));
      expect(set.plan.problems).toEqual([]);
      expect(set.expect("create-user a@admin", undefined, REFUSED).plan).toMatchObject({
        kind: "verdict",
        reason: "steady",
        problems: [{ reason: "declaration-refused", message: expect.stringMatching(/a@admin.* Not allowed\.$/) }],
      });
    },
    "go on while another pod is leaving": () =>
      declare(given(THREE).pod(2, "terminating"), users("a")).expect("redirect 2").expect("create-user a@admin"),
  }));

describe("a new CA", () => {
  const changed = (more?) => declare(declare(given(THREE), trusting("old")).expect("wait"), trusting("new", more));
  table({
    "is loaded once": () => later(changed().expect("reload-certificate 0"), 6000).expect("wait", "steady"),
    "is loaded again if mongod refused it": () =>
      later(changed().expect("reload-certificate 0", undefined, REFUSED), 6000).expect("reload-certificate 0"),
    "is still loaded if another step came between": () => {
      const set = changed().pod(3, {}).replicas(4).state(3, "fresh").expect("add 3");
      set.state(3, "syncing").expect("reload-certificate 0");
    },
  });
});

describe("the stamp", () => {
  const unstamped = (notation) => given(notation).with({ extras: { stamp: null } });
  table({
    "is not looked at while a change of members is due": () =>
      expect(unstamped(`${THREE} 3:fresh`).plan).toMatchObject({ due: [{ step: { change: { kind: "add" } } }] }),
    "is written while one is only in sight": () => unstamped("0:primary 1:secondary 2:down").expect("stamp 0"),
    "is not looked at while the set is paused": () =>
      expect(unstamped(THREE).replicas(3, { "mongo-k8s-sidecar/paused": "true" }).plan.state.stamp).toEqual({}),
  });
});

table({
  "a command that only sees an election through adds no member": () => {
    const { snapshot, memory, settings } = given(`${THREE} 3:fresh`);
    expect(decide(snapshot, memory, settings.rules, 0, ELECTION_ONLY).due).toEqual([]);
  },
});
