import { describe, expect, test } from "vitest";
import { FIVE, FRESH, given, table, THREE } from "../../support/given.js";

const NINE = `${FIVE} 5:secondary 6:secondary 7:secondary,spare 8:secondary,spare`;

describe("tolerance", () =>
  table({
    "three members get three votes": () =>
      given("0:primary 1:secondary,spare 2:secondary,spare")
        .expect("promote 1", "second-voter")
        .expect("promote 2", "raises-tolerance")
        .expect("wait", "steady"),
    "a fourth gets none": () => given(`${THREE} 3:secondary,spare`).after("600s").expect("wait", "steady"),
    "a fourth and fifth do": () =>
      given(`${THREE} 3:secondary,spare 4:secondary,spare`).expect("promote 3").expect("promote 4"),
    "nine have seven": () => given(NINE).after("600s").expect("wait", "steady"),
    "a lagging or syncing member gets none": () =>
      given("0:primary 1:secondary,spare,lag 2:syncing,spare").after("600s").expect("wait"),
    "nor does one that is shown as caught up, but whose own mongod is empty or shutting down": () =>
      [FRESH, { kind: "stopping" }].forEach((mongod) =>
        given("0:primary 1:secondary,spare").pod(0, "terminating").mongod(1, mongod).after("60s").expect("wait"),
      ),
    "a non-voter set by hand stays so": () =>
      given("0:primary 1:secondary,novote").after("600s").expect("wait", "steady"),
    "a withheld priority is restored": () =>
      expect(given("0:primary 1:secondary,priority=5,spare").expect("promote 1").member(1)).toMatchObject({
        priority: 5,
        votes: 1,
        tags: {},
      }),
    "one dead of three or five changes no vote": () =>
      [THREE, FIVE].forEach((set) => given(set).state(2, "down").after("299s").expect("wait")),
    "two dead of five become three voters": () =>
      given(`${THREE} 3:down 4:down`).after("15s").expect("demote 3").expect("demote 4").expect("wait"),
    "a spare takes the place of one of three": () =>
      given("0:primary 1:secondary 2:down 3:secondary,spare").after("15s").expect("promote 3").expect("demote 2"),
    "and of one of seven": () =>
      given(NINE).state(2, "down").after("15s").expect("demote 2").expect("promote 7").expect("wait"),
    "a foreign member's vote is never taken": () =>
      given("0:primary 1:secondary 2:secondary x:down").after("600s").expect("wait"),
  }));

describe("exceptions", () =>
  table({
    "a terminating secondary that is one of two voters loses its vote at once, and has it back without a wait": () =>
      given("0:primary 1:secondary")
        .pod(1, "terminating")
        .expect("demote 1", "leaving-voter")
        .pod(1, "ready")
        .expect("promote 1"),
    "four calm voters become three": () =>
      given(`${THREE} 3:secondary`)
        .after("10s")
        .expect("demote 3", "even-voters")
        .after("600s")
        .expect("wait", "steady"),
    "but not beside an arbiter": () => given(`${THREE} 3:arbiter`).after("600s").expect("wait", "steady"),
    "and a plain member gives way before a hand-set one": () =>
      given(`${THREE} 3:secondary,hidden`).after("10s").expect("demote 2"),
    "a voter in initial sync loses its vote": () =>
      given("0:primary 1:secondary 2:syncing").mongod(2, { initialSync: true }).expect("demote 2", "empty-disk"),
    "a role that may not read a starting mongod is no proof of an empty disk": () =>
      given("0:primary 1:secondary 2:down")
        .mongod(2, { kind: "unauthorized", cause: "role", serving: false })
        .after("60s")
        .expect("wait"),
    "a vote that the server does not count yet is still one of the seven": () =>
      given(`${FIVE} 5:secondary 6:down,uncounted 7:secondary,spare`).after("60s").expect("wait"),
    "state 5 alone is no proof": () => given("0:primary 1:secondary 2:syncing").after("60s").expect("wait"),
    "a dead voter makes way for a retired one to leave": () =>
      given("0:primary 1:down 2:secondary")
        .replicas(2)
        .after("15s")
        .expect("demote 1", "making-way")
        .expect("remove 2"),
    "beside an arbiter the vote comes before the priority": () =>
      expect(
        given("0:primary 1:secondary,spare 2:arbiter").expect("promote 1").expect("update 1").member(1),
      ).toMatchObject({ votes: 1, priority: 1, tags: {} }),
  }));

describe("zones", () =>
  table({
    "a vote goes to the emptier zone": () =>
      given("0:primary 1:secondary,spare 2:secondary,spare 3:secondary,spare")
        .zones("aabc")
        .expect("promote 2")
        .expect("promote 3")
        .expect("wait"),
    "and waits a moment for a member there to catch up": () =>
      given("0:primary 1:fresh 2:fresh")
        .zones("aab")
        .expect("add 1 2")
        .state(1, "secondary")
        .after("5s")
        .expect("promote 1"),
    "and leaves the fuller one": () => given(`${THREE} 3:secondary`).zones("abbc").after("10s").expect("demote 2"),
  }));

test("one member of nine is healthy for 20 s and down for 20 s, for an hour; the changes stop", () => {
  const set = given(NINE);
  const steps = [];
  for (; set.now < 3_600_000; set.now += 1000) {
    const { proposal } = set.state(2, set.now % 40_000 < 20_000 ? "secondary" : "down").plan;
    if (!proposal) continue;
    steps.push(`${proposal.step.change.kind} ${proposal.subjects[0].replace("mongo-", "")}`);
    set.expect(steps.at(-1));
  }
  expect(steps).toEqual(["demote 2", "promote 7"]);
});
