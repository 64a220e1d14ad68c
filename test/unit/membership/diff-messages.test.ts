// What the log and the status say about each membership step, and about each wait between steps.
import { describe, expect } from "vitest";
import { FIVE, FRESH, given, givenByIp, table, THREE } from "../../support/given.js";

const DEAD = "0:primary 1:secondary 2:down";
const OTHER_SET = { kind: "outside", config: { name: "rs0", setId: "theirs", version: 1, members: [] } };

describe("a step's message", () =>
  table({
    "the step that adds pods names them, and says that they get no vote and that nothing is erased": () =>
      given("0:primary 1:fresh 2:fresh").says("new-pod", /^Add mongo-1, mongo-2 without a vote: .*erases nothing/),
    "the step that adds an arbiter says that the member is an arbiter": () =>
      given("0:primary 1:secondary 2:fresh")
        .option(2, { arbiter: "yes" })
        .says("new-pod", /^Add mongo-2 as an arbiter/),
    "the step that renames a member gives the old host and the new host": () =>
      givenByIp(THREE)
        .pod(2, { ip: "10.0.1.2" })
        .says("address-changed", "Change the host of mongo-2 from 10.0.0.2:27017 to 10.0.1.2:27017."),
    "the step that updates options names every member that it changes": () =>
      given(THREE)
        .option(1, { priority: "2" })
        .option(2, { priority: "2" })
        .says("options-changed", /^Update the options and tags of mongo-1, mongo-2 /),
    "the removal of a scaled-away member says that its pod is not coming back": () =>
      given(DEAD).replicas(2).says("retired", "Remove mongo-2: its pod is not coming back."),
    "the removal of a dead member says how long the member has been down": () =>
      given(DEAD).after("300s").says("dead", "Remove mongo-2: it has been down for 300 s."),
    "the removal of an unready member says how long its pod has been excluded": () =>
      given(THREE).pod(2, "not-ready").after("300s").says("dead", "Remove mongo-2: it has been excluded for 300 s."),
    "the removal of a member that holds another set gives that as the reason": () =>
      given(DEAD)
        .mongod(2, OTHER_SET)
        .says("dead", /now holds another set/),
    "the removal of an abandoned IP says that no pod has that IP": () =>
      given(`${THREE} x:down`)
        .edit(99, { host: "10.9.9.9:27017" })
        .says("abandoned", /no pod has that IP/),
    "the step that gives a second member its vote says that both members must vote": () =>
      given("0:primary 1:secondary,spare").says(
        "second-voter",
        "Give a vote to mongo-1: a set with two members that hold data needs both to vote.",
      ),
    "a step that raises the tolerance says how many failures the set will survive": () =>
      given(`${THREE},spare`).says("raises-tolerance", /will survive 1 more failure/),
    "the step that takes an emptied member's vote says that its disk is empty": () =>
      given(DEAD)
        .mongod(2, FRESH)
        .says("empty-disk", "Take the vote of mongo-2: its disk is empty until it has synced."),
    "a vote change that lets a scaled-away voter leave gives that as the reason": () =>
      given("0:primary 1:down 2:secondary")
        .replicas(2)
        .says("making-way", /retired voter cannot leave otherwise/),
    "the step that takes a fourth vote says that three voters survive as many failures": () =>
      given(`${THREE} 3:secondary`).says("even-voters", /3 voters survive as many failures as 4/),
  }));

describe("announcing a removal", () =>
  table({
    "the removal of a terminating member is announced only once its grace period is over": () =>
      given(DEAD)
        .pod(2, "terminating")
        .after("29s")
        .expect("wait", "settling")
        .after("1s")
        .says("stuck-terminating", "Remove mongo-2: its pod has outlived its grace period."),
    "the removal of a down member is announced only after a minute": () =>
      given(DEAD).after("59s").expect("wait", "settling").after("1s").expect("wait", "dead"),
    "the removal of a member that is healthy, or whose mongod answers, is announced only 15 s before it is due": () =>
      [
        given(THREE).pod(2, "not-ready"),
        given(DEAD)
          .mongod(2, { kind: "outside", config: given(DEAD).config })
          .with({ resolves: false }),
      ].forEach((set) => set.after("284s").expect("wait", "settling").after("1s").expect("wait", "dead")),
    "of two pending removals, the status announces the one that is due sooner": () =>
      expect(
        given(`${FIVE} 5:down,spare 6:down,spare`)
          .state(6, "secondary")
          .after("100s")
          .state(6, "down")
          .pod(6, "terminating")
          .after("31s").plan,
      ).toMatchObject({ reason: "stuck-terminating", dueInMs: 14_000 }),
  }));

describe("a wait's message", () =>
  table({
    "a steady set's status says that the members match the pods": () =>
      given(`${THREE} x:secondary,novote`).says("steady", "The members match the pods."),
    "a settling set's status names every member and pod that is not yet as it should be": () =>
      given("0:primary 1:secondary 2:secondary 3:syncing,spare 4:secondary,spare,lag 5:fresh x:down,novote")
        .pod(2, "not-ready")
        .pod(5, "pending")
        .says("settling", /^No change is due. Watching mongo-2, mongo-3, mongo-4, dr.*, mongo-5\.$/),
    "a delayed member that lags does not keep the status from being steady": () =>
      given(`${THREE} 3:secondary,spare,lag`).edit(3, { delay: 60 }).expect("wait", "steady"),
    "the status says so when a step waits for a majority to commit the configuration": () =>
      given("0:primary 1:fresh")
        .with({ committed: false })
        .says("uncommitted", /majority to commit/),
    "an uncommitted configuration is not reported, and delays no handover, while no reconfiguration is due": () =>
      given(DEAD)
        .after("70s")
        .with({ committed: false })
        .expect("wait", "dead")
        .state(2, "secondary")
        .pod(0, "terminating")
        .expect("handover 1"),
    "the status names a removal that waits because the remaining voters would lack a healthy majority": () =>
      given("0:primary 1:down,tag 2:secondary")
        .edit(1, { host: "dr.example.com:27017" })
        .pod(1, "absent")
        .replicas(2)
        .says("no-safe-step", /^Remove mongo-2: .*lack a healthy majority/),
  }));
