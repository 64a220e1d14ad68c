// How the sidecar fits lesser work (users, settings, certificates, and the identity stamp in its volume) in between changes to the
// set's members.
import { describe, expect } from "vitest";
import { decide, ELECTION_PROCEDURES } from "../../../src/runtime/scheduler.js";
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

describe("the users that a person has declared", () =>
  table({
    "declared users are tried in turn, so that a user that MongoDB refuses does not starve the others": () => {
      const set = declare(given(THREE).with({ now: 1000 }), users("a", "b", "c"));
      for (const name of "abcabca") later(set.expect(`create-user ${name}@admin`, undefined, REFUSED), 6000);
    },
    "a declared user that MongoDB refuses is reported as a problem, while the status still says that the members match the pods":
      () => {
        const set = declare(given(THREE), users("a"));
        expect(set.plan.problems).toEqual([]);
        expect(set.expect("create-user a@admin", undefined, REFUSED).plan).toMatchObject({
          kind: "plan",
          reason: "steady",
          problems: [{ reason: "declaration-refused", message: expect.stringMatching(/a@admin.* Not allowed\.$/) }],
        });
      },
    "a declared user is created while another pod is terminating": () =>
      declare(given(THREE).pod(2, "terminating"), users("a")).expect("redirect 2").expect("create-user a@admin"),
  }));

describe("a new CA", () => {
  const changed = (more?) => declare(declare(given(THREE), trusting("old")).expect("wait"), trusting("new", more));
  table({
    "a changed CA is loaded into mongod only once": () =>
      later(changed().expect("reload-certificate 0"), 6000).expect("wait", "steady"),
    "a changed CA is loaded again if mongod refused the first attempt": () =>
      later(changed().expect("reload-certificate 0", undefined, REFUSED), 6000).expect("reload-certificate 0"),
    "a changed CA is still loaded into mongod after the addition of a member took precedence": () => {
      const set = changed().pod(3, {}).replicas(4).state(3, "fresh").expect("add 3");
      set.state(3, "syncing").expect("reload-certificate 0");
    },
  });
});

describe("writing the identity stamp in the volume", () => {
  const unstamped = (notation) => given(notation).with({ extras: { stamp: null } });
  table({
    "the identity stamp, which says which member a volume belongs to, is not written while a change of members is due":
      () => expect(unstamped(`${THREE} 3:fresh`).plan).toMatchObject({ due: [{ step: { change: { kind: "add" } } }] }),
    "the identity stamp, which says which member a volume belongs to, is written while a down member's removal is not due yet":
      () => unstamped("0:primary 1:secondary 2:down").expect("stamp 0"),
    "the identity stamp, which says which member a volume belongs to, is not written while the StatefulSet has the paused annotation":
      () => expect(unstamped(THREE).replicas(3, { "mongo-k8s-sidecar/paused": "true" }).plan.state.stamp).toEqual({}),
  });
});

table({
  "while the `switchover` command waits for its election to finish, it makes no other change, such as adding a new pod to the set":
    () => {
      const { snapshot, memory, settings } = given(`${THREE} 3:fresh`);
      expect(decide(snapshot, memory, settings.policy, 0, ELECTION_PROCEDURES).due).toEqual([]);
    },
});
