// What the log and the status say about each change to the set's members, and about each wait between changes.
import { describe, expect } from "vitest";
import { FIVE, FRESH, given, givenByIp, table, THREE } from "../../support/given.js";

const DEAD = "0:primary 1:secondary 2:down";
const OTHER_SET = { kind: "outside", config: { name: "rs0", setId: "theirs", version: 1, members: [] } };

describe("the message about a change of members", () =>
  table({
    "the message for adding pods to the set names them, and says that they get no vote and that nothing is erased":
      () =>
        given("0:primary 1:fresh 2:fresh").expectMessage(
          "new-pod",
          /^Add mongo-1, mongo-2 without a vote: .*erases nothing/,
        ),
    "the message for adding an arbiter says that the member is an arbiter": () =>
      given("0:primary 1:secondary 2:fresh")
        .option(2, { arbiter: "yes" })
        .expectMessage("new-pod", /^Add mongo-2 as an arbiter/),
    "the message for changing a member's host gives the old host and the new host": () =>
      givenByIp(THREE)
        .pod(2, { ip: "10.0.1.2" })
        .expectMessage("address-changed", "Change the host of mongo-2 from 10.0.0.2:27017 to 10.0.1.2:27017."),
    "the message for applying the pods' priority annotations names every member that is changed": () =>
      given(THREE)
        .option(1, { priority: "2" })
        .option(2, { priority: "2" })
        .expectMessage("options-changed", /^Update the options and tags of mongo-1, mongo-2 /),
    "the message for removing a scaled-away member says that its pod is not coming back": () =>
      given(DEAD).replicas(2).expectMessage("retired", "Remove mongo-2: its pod is not coming back."),
    "the message for removing a long-down member says how long the member has been down": () =>
      given(DEAD).after("300s").expectMessage("dead", "Remove mongo-2: it has been down for 300 s."),
    "the message for removing a member whose pod is not Ready says how long that has lasted": () =>
      given(THREE)
        .pod(2, "not-ready")
        .after("300s")
        .expectMessage("dead", "Remove mongo-2: it has been excluded for 300 s."),
    "the message for removing a member whose mongod belongs to another replica set gives that as the reason": () =>
      given(DEAD)
        .mongod(2, OTHER_SET)
        .expectMessage("dead", /now holds another set/),
    "the message for removing a down member at an IP that no pod has gives that as the reason": () =>
      given(`${THREE} x:down`)
        .edit(99, { host: "10.9.9.9:27017" })
        .expectMessage("abandoned", /no pod has that IP/),
    "the message for giving a second member its vote says that both members must vote": () =>
      given("0:primary 1:secondary,spare").expectMessage(
        "second-voter",
        "Give a vote to mongo-1: a set with two members that hold data needs both to vote.",
      ),
    "the message for a vote change that lets the set survive more failures says how many it will survive": () =>
      given(`${THREE},spare`).expectMessage("raises-tolerance", /will survive 1 more failure/),
    "the message for taking the vote of a member whose volume was wiped says that its disk is empty": () =>
      given(DEAD)
        .mongod(2, FRESH)
        .expectMessage("empty-disk", "Take the vote of mongo-2: its disk is empty until it has synced."),
    "the message for a vote change that lets a scaled-away voter be removed gives that as the reason": () =>
      given("0:primary 1:down 2:secondary")
        .replicas(2)
        .expectMessage("making-way", /voter that is scaled away cannot be removed otherwise/),
    "the message for taking the vote of one of four voters says that three voters survive as many failures": () =>
      given(`${THREE} 3:secondary`).expectMessage("even-voters", /3 voters survive as many failures as 4/),
  }));

describe("announcing a removal", () =>
  table({
    "the status shows the coming removal of a terminating member only once its pod's grace period is over": () =>
      given(DEAD)
        .pod(2, "terminating")
        .after("29s")
        .expect("wait", "settling")
        .after("1s")
        .expectMessage("stuck-terminating", "Remove mongo-2: its pod has outlived its grace period."),
    "the status shows the coming removal of a down member only once it has been down for a minute": () =>
      given(DEAD).after("59s").expect("wait", "settling").after("1s").expect("wait", "dead"),
    "the status shows the coming removal of a member that is healthy but not Ready, or down but answering the sidecar, only 15 s before the removal":
      () =>
        [
          given(THREE).pod(2, "not-ready"),
          given(DEAD)
            .mongod(2, { kind: "outside", config: given(DEAD).config })
            .with({ resolves: false }),
        ].forEach((set) => set.after("284s").expect("wait", "settling").after("1s").expect("wait", "dead")),
    "of two members that are waiting to be removed, the status shows the one whose removal is due sooner": () =>
      expect(
        given(`${FIVE} 5:down,spare 6:down,spare`)
          .state(6, "secondary")
          .after("100s")
          .state(6, "down")
          .pod(6, "terminating")
          .after("31s").plan,
      ).toMatchObject({ reason: "stuck-terminating", dueInMs: 14_000 }),
  }));

describe("the message while no change is due", () =>
  table({
    "the status of a healthy set that needs no change says that the members match the pods": () =>
      given(`${THREE} x:secondary,novote`).expectMessage("steady", "The members match the pods."),
    "while no change is due, the status names every member and pod that is down, syncing, lagging, not Ready or not yet a member":
      () =>
        given("0:primary 1:secondary 2:secondary 3:syncing,spare 4:secondary,spare,lag 5:fresh x:down,novote")
          .pod(2, "not-ready")
          .pod(5, "pending")
          .expectMessage("settling", /^No change is due. Watching mongo-2, mongo-3, mongo-4, dr.*, mongo-5\.$/),
    "a delayed member that lags does not keep the status from saying that the members match the pods": () =>
      given(`${THREE} 3:secondary,spare,lag`).edit(3, { delay: 60 }).expect("wait", "steady"),
    "the status says so when the next reconfiguration waits for a majority to commit the current one": () =>
      given("0:primary 1:fresh")
        .with({ committed: false })
        .expectMessage("uncommitted", /majority to commit/),
    "while no further reconfiguration is due, an uncommitted configuration neither shows in the status nor delays the primary's step-down":
      () =>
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
        .expectMessage("no-safe-step", /^Remove mongo-2: .*lack a healthy majority/),
  }));
