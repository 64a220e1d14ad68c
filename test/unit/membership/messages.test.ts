// Every step and wait says what it is about, and why.
import { describe, expect } from "vitest";
import { FIVE, FRESH, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

const DEAD = "0:primary 1:secondary 2:down";
const NEW = "0:fresh 1:fresh 2:fresh";
const ALONE = "0:secondary 1:down 2:down";
const OTHER_SET = { kind: "outside", config: { name: "rs0", setId: "theirs", version: 1, members: [] } };
const AVAILABLE = { MONGO_SIDECAR_RECOVERY: "available" };
const moved = () =>
  [0, 1, 2].reduce(
    (set, ordinal) => set.state(ordinal, "outside").pod(ordinal, { ip: `10.0.1.${ordinal}` }),
    givenByIp(THREE),
  );

describe("a step", () =>
  table({
    initiate: () => given(NEW).says("bootstrap", /^Initiate the set rs0 with mongo-0\./),
    "create the admin": () =>
      given("0:primary")
        .with({ extras: { declared: { firstUser: { name: "root" }, faults: [] } } })
        .says("first-user", /admin user: the set has no users/)
        .expect("create-admin 0"),
    add: () =>
      given("0:primary 1:fresh 2:fresh").says("new-pod", /^Add mongo-1, mongo-2 without a vote: .*erases nothing/),
    "add an arbiter": () =>
      given("0:primary 1:secondary 2:fresh")
        .option(2, { arbiter: "yes" })
        .says("new-pod", /^Add mongo-2 as an arbiter/),
    rename: () =>
      givenByIp(THREE)
        .pod(2, { ip: "10.0.1.2" })
        .says("address-changed", "Change the host of mongo-2 from 10.0.0.2:27017 to 10.0.1.2:27017."),
    update: () =>
      given(THREE)
        .option(1, { priority: "2" })
        .option(2, { priority: "2" })
        .says("options-changed", /^Update the options and tags of mongo-1, mongo-2 /),
    retire: () => given(DEAD).replicas(2).says("retired", "Remove mongo-2: its pod is not coming back."),
    "remove a dead member": () => given(DEAD).after("300s").says("dead", "Remove mongo-2: it has been down for 300 s."),
    "remove an excluded one": () =>
      given(THREE).pod(2, "not-ready").after("300s").says("dead", "Remove mongo-2: it has been excluded for 300 s."),
    "remove one in another set": () =>
      given(DEAD)
        .mongod(2, OTHER_SET)
        .says("dead", /now holds another set/),
    "remove an abandoned IP": () =>
      given(`${THREE} x:down`)
        .edit(99, { host: "10.9.9.9:27017" })
        .says("abandoned", /no pod has that IP/),
    "give the second vote": () =>
      given("0:primary 1:secondary,spare").says(
        "second-voter",
        "Give a vote to mongo-1: two members with data have two votes.",
      ),
    "raise tolerance": () => given(`${THREE},spare`).says("raises-tolerance", /will survive 1 more failure/),
    "take an empty disk's vote": () =>
      given(DEAD)
        .mongod(2, FRESH)
        .says("empty-disk", "Take the vote of mongo-2: its disk is empty until it has synced."),
    "make way": () =>
      given("0:primary 1:down 2:secondary")
        .replicas(2)
        .says("making-way", /retired voter cannot leave otherwise/),
    "make the voters odd": () =>
      given(`${THREE} 3:secondary`).says("even-voters", /3 voters survive as many failures as 4/),
    "hand over": () =>
      expect(
        given(THREE).pod(0, "terminating").says("handover", "Hand the primary role to mongo-1: mongo-0 is leaving.")
          .plan.proposal.subjects,
      ).toEqual(["mongo-0"]),
    "hand over for options": () =>
      given(THREE)
        .option(0, { hidden: "yes" })
        .says("handover", /declares options that a primary cannot have/),
    "hand over early": () =>
      given("0:secondary 1:primary 2:secondary")
        .listOnly()
        .pod(2, "terminating")
        .expect("redirect 2")
        .says("handover", /scale-down would take mongo-1 next/),
    redirect: () =>
      expect(
        given(FIVE)
          .replicas(3)
          .says("sync-source-leaving", "Have members that sync from mongo-3, mongo-4 sync from the primary.").plan
          .proposal.step.change,
      ).toMatchObject({
        followers: ["mongo-1", "mongo-2", "mongo-3", "mongo-4"],
        leavers: [expect.stringMatching(/^mongo-3/), expect.stringMatching(/^mongo-4/)],
      }),
    "follow an election": () => {
      const set = given(THREE)
        .pod(0, "terminating")
        .expect("handover 1")
        .state(0, "secondary")
        .says("handover", "Waiting for mongo-1 to be elected.");
      expect(set.plan.due).toEqual([]);
      expect(
        set.with({ now: 300 }).says("handover", "Ask mongo-1 to stand for election: mongo-0 has stepped down for it.")
          .plan.due,
      ).toMatchObject([{ reason: "handover" }]);
      set
        .state(1, "primary")
        .mongod(1, { term: 2, writable: false })
        .says("handover", /^Ask mongo-1 to end its catch-up phase/);
    },
    "force addresses": () =>
      moved().says("forced-addresses", /same voters at their new addresses: too few find themselves/),
    "force a recovery": () =>
      givenByIp(ALONE, AVAILABLE)
        .pod(1, "absent")
        .pod(2, "absent")
        .says("forced-recovery", /drops 10.0.0.1:27017, 10.0.0.2:27017, .*may be lost/),
  }));

describe("a removal is announced", () =>
  table({
    "of a terminating pod only after its grace period": () =>
      given(DEAD)
        .pod(2, "terminating")
        .after("29s")
        .expect("wait", "settling")
        .after("1s")
        .says("stuck-terminating", "Remove mongo-2: its pod has outlived its grace period."),
    "of a down member only after a minute": () =>
      given(DEAD).after("59s").expect("wait", "settling").after("1s").expect("wait", "dead"),
    "of one that is healthy, or whose mongod answers, only just before": () =>
      [
        given(THREE).pod(2, "not-ready"),
        given(DEAD)
          .mongod(2, { kind: "outside", config: given(DEAD).config })
          .with({ resolves: false }),
      ].forEach((set) => set.after("284s").expect("wait", "settling").after("1s").expect("wait", "dead")),
    "the soonest first": () =>
      expect(
        given(`${FIVE} 5:down,spare 6:down,spare`)
          .state(6, "secondary")
          .after("100s")
          .state(6, "down")
          .pod(6, "terminating")
          .after("31s").plan,
      ).toMatchObject({ reason: "stuck-terminating", dueInMs: 14_000 }),
  }));

describe("a wait", () =>
  table({
    "at rest": () => given(`${THREE} x:secondary,novote`).says("steady", "The members match the pods."),
    "names whom it watches": () =>
      given("0:primary 1:secondary 2:secondary 3:syncing,spare 4:secondary,spare,lag 5:fresh x:down,novote")
        .pod(2, "not-ready")
        .pod(5, "pending")
        .says("settling", /^No change is due. Watching mongo-2, mongo-3, mongo-4, dr.*, mongo-5\.$/),
    "which a delayed member is not": () =>
      given(`${THREE} 3:secondary,spare,lag`).edit(3, { delay: 60 }).expect("wait", "steady"),
    "for the commit": () =>
      given("0:primary 1:fresh")
        .with({ committed: false })
        .says("uncommitted", /majority to commit/),
    "but only if a reconfiguration is due": () =>
      given(DEAD)
        .after("70s")
        .with({ committed: false })
        .expect("wait", "dead")
        .state(2, "secondary")
        .pod(0, "terminating")
        .expect("handover 1"),
    "for a safe step": () =>
      given("0:primary 1:down,tag 2:secondary")
        .edit(1, { host: "dr.example.com:27017" })
        .pod(1, "absent")
        .replicas(2)
        .says("no-safe-step", /^Remove mongo-2: .*lack a healthy majority/),
    "for a successor": () =>
      given("0:primary")
        .pod(0, "terminating")
        .says("no-successor", /^mongo-0 stays primary until/),
    "on a follower": () =>
      given(THREE)
        .from(1)
        .says("following", /^mongo-0 is the primary/),
    "outside a set that has a primary": () =>
      given("0:primary 1:outside")
        .from(1)
        .says("awaiting-admission", /not following yet/),
    "on a mongod that is starting or silent": () => [
      given(THREE)
        .mongod(0, { kind: "loading", config: given(THREE).config })
        .says("mongod-starting", /starting/),
      given(THREE)
        .mongod(0, SILENT)
        .says("mongod-unreachable", /does not answer/),
    ],
    "for an election": () => given(ALONE).says("no-primary", "There is no primary. Waiting for an election."),
    "for another pod's force": () =>
      moved()
        .from(1)
        .says("no-primary", /mongo-0 will rewrite them/),
    "for a person, counting voters alone": () =>
      given("0:secondary 1:secondary 2:down 3:secondary,spare 4:outside")
        .after("15s")
        .says("needs-recover", /2 of 3 voters answer from here. Check/),
    "not blaming the login for a mongod that is starting": () => {
      const set = given("0:secondary 1:down 2:down");
      set
        .mongod(1, { kind: "loading", config: set.config })
        .after("16s")
        .says("needs-recover", /would lose\.$/);
    },
    "naming the oplogs that cannot be read": () =>
      moved()
        .mongod(1, { position: undefined })
        .mongod(2, { position: undefined })
        .after("15s")
        .says("needs-recover", /oplog of mongo-1, mongo-2 cannot be read/),
  }));

describe("a wait to initiate", () =>
  table({
    "for the first pod": () =>
      given(NEW)
        .from(1)
        .says("awaiting-admission", "Only mongo-0 may initiate a set; this pod waits for a primary to add it."),
    "when there can be none": () =>
      given("0:fresh")
        .listOnly()
        .option(0, { hidden: "yes" })
        .says("awaiting-admission", /^No pod's options allow it.*add it\.$/),
    "beside a set": () => given("0:fresh 1:outside").says("awaiting-admission", /^mongo-1 holds a configuration/),
    "for the other pods": () =>
      given(NEW)
        .mongod(1, SILENT)
        .mongod(2, { kind: "unauthorized" })
        .says("awaiting-pods", "Waiting for mongo-1, mongo-2 to show a fresh mongod before initiating a set."),
    "for itself": () =>
      given(NEW)
        .pod(0, "pending")
        .pod(1, "absent")
        .pod(2, "absent")
        .replicas(1)
        .with({ settings: given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).settings })
        .says("awaiting-pods", /this pod to be eligible/),
    "when it is turned off": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" }).says("bootstrap-off", /BOOTSTRAP is never/),
    "on a mismatch": () => [
      given(NEW, { CONFIG_SVR: "true" }).says("config-server-mismatch", /is true, but mongod runs without --configsvr/),
      given(NEW, { CONFIG_SVR: "no" })
        .mongod(0, { ...FRESH, configServer: true })
        .says("config-server-mismatch", /is false, but mongod runs with --configsvr/),
    ],
    "without the set's name": () =>
      given(NEW)
        .mongod(0, { ...FRESH, setName: undefined })
        .says("role-insufficient", /getCmdLineOpts/),
    "for the claims to be read": () =>
      given(NEW)
        .claims({ kind: "unknown", detail: "no answer" })
        .says("api-unavailable", /claims cannot be read \(no answer\)/),
    "for the claims of starting pods": () =>
      given(NEW)
        .mongod(1, SILENT)
        .mongod(2, SILENT)
        .claims({ 1: {}, 2: {} })
        .says("awaiting-pods", /on data-mongo-1, data-mongo-2 before/),
    "for unseen claims": () =>
      given(NEW)
        .claims({ 5: {}, 6: {} })
        .says("unseen-volumes", /data-mongo-5, data-mongo-6 may hold one.*Scale up.*delete those claims/),
  }));
