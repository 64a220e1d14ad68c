// Which members are given a vote, and which lose their vote.
import { describe, expect, test } from "vitest";
import { FIVE, FRESH, given, table, THREE } from "../../support/given.js";

const NINE = `${FIVE} 5:secondary 6:secondary 7:secondary,spare 8:secondary,spare`;

describe("vote changes that let the set survive more failures", () =>
  table({
    "in a set of three members, every member is given a vote": () =>
      given("0:primary 1:secondary,spare 2:secondary,spare")
        .expect("promote 1", "second-voter")
        .expect("promote 2", "raises-tolerance")
        .expect("wait", "steady"),
    "a fourth member gets no vote, since four voters survive no more failures than three": () =>
      given(`${THREE} 3:secondary,spare`).after("600s").expect("wait", "steady"),
    "a fourth and a fifth member both get votes": () =>
      given(`${THREE} 3:secondary,spare 4:secondary,spare`).expect("promote 3").expect("promote 4"),
    "a set of nine members keeps seven voters": () => given(NINE).after("600s").expect("wait", "steady"),
    "a member that lags or is in initial sync gets no vote": () =>
      given("0:primary 1:secondary,spare,lag 2:syncing,spare").after("600s").expect("wait"),
    "a member that heartbeats show as caught up gets no vote if its own mongod is empty or shutting down": () =>
      [FRESH, { kind: "stopping" }].forEach((mongod) =>
        given("0:primary 1:secondary,spare").pod(0, "terminating").mongod(1, mongod).after("60s").expect("wait"),
      ),
    "a member whose votes were set to 0 by hand is not given a vote": () =>
      given("0:primary 1:secondary,novote").after("600s").expect("wait", "steady"),
    "a member that is given its vote back also gets back the priority that the sidecar saved in a member tag": () =>
      expect(given("0:primary 1:secondary,priority=5,spare").expect("promote 1").member(1)).toMatchObject({
        priority: 5,
        votes: 1,
        tags: {},
      }),
    "one down member of three or of five causes no change of votes": () =>
      [THREE, FIVE].forEach((set) => given(set).state(2, "down").after("299s").expect("wait")),
    "when two of five voters are down for 15 s, both lose their votes": () =>
      given(`${THREE} 3:down 4:down`).after("15s").expect("demote 3").expect("demote 4").expect("wait"),
    "a non-voting member takes over the vote of a down member in a set of three voters": () =>
      given("0:primary 1:secondary 2:down 3:secondary,spare").after("15s").expect("promote 3").expect("demote 2"),
    "a non-voting member takes over the vote of a down member in a set of seven voters": () =>
      given(NINE).state(2, "down").after("15s").expect("demote 2").expect("promote 7").expect("wait"),
    "a down voter that is not one of the pods, such as a server outside Kubernetes, keeps its vote": () =>
      given("0:primary 1:secondary 2:secondary x:down").after("600s").expect("wait"),
    "of two non-voting members, the one with the higher priority gets a vote first": () =>
      given("0:primary 1:secondary,spare 2:secondary,priority=2,spare").expect("promote 2"),
    "a healthy set of five keeps all five votes": () => given(FIVE).after("60s").expect("wait", "steady"),
  }));

describe("vote changes for other reasons than surviving more failures", () =>
  table({
    "a terminating secondary that is one of two voters loses its vote at once, and gets it back as soon as its pod is Ready again":
      () =>
        given("0:primary 1:secondary")
          .pod(1, "terminating")
          .expect("demote 1", "leaving-voter")
          .pod(1, "ready")
          .expect("promote 1"),
    "four voters become three once every member has been healthy for 10 s": () =>
      given(`${THREE} 3:secondary`)
        .after("10s")
        .expect("demote 3", "even-voters")
        .after("600s")
        .expect("wait", "steady"),
    "four voters stay four if one of them is an arbiter": () =>
      given(`${THREE} 3:arbiter`).after("600s").expect("wait", "steady"),
    "when four voters become three, a member with default options loses its vote before a hidden member does": () =>
      given(`${THREE} 3:secondary,hidden`).after("10s").expect("demote 2"),
    "a voter in initial sync loses its vote": () =>
      given("0:primary 1:secondary 2:syncing").mongod(2, { initialSync: true }).expect("demote 2", "empty-disk"),
    "a down voter whose mongod denies the sidecar's reads is not assumed to have a wiped volume, and so keeps its vote":
      () =>
        given("0:primary 1:secondary 2:down")
          .mongod(2, { kind: "unauthorized", cause: "role", serving: false })
          .after("60s")
          .expect("wait"),
    "a vote that MongoDB does not count yet (newlyAdded) still counts towards the limit of seven voters": () =>
      given(`${FIVE} 5:secondary 6:down,uncounted 7:secondary,spare`).after("60s").expect("wait"),
    "a voter that heartbeats show in STARTUP2 is not assumed to have a wiped volume on that evidence alone, and so keeps its vote":
      () => given("0:primary 1:secondary 2:syncing").after("60s").expect("wait"),
    "a down voter loses its vote if removing a scaled-away voter would otherwise leave no healthy majority": () =>
      given("0:primary 1:down 2:secondary")
        .replicas(2)
        .after("15s")
        .expect("demote 1", "making-way")
        .expect("remove 2"),
    "in a set whose voters are the primary and an arbiter, a secondary gets its vote first, and its priority in a second reconfiguration":
      () =>
        expect(
          given("0:primary 1:secondary,spare 2:arbiter").expect("promote 1").expect("update 1").member(1),
        ).toMatchObject({ votes: 1, priority: 1, tags: {} }),
    "a set of four voters and one non-voter gets an odd number of voters by giving the fifth member a vote, not by taking one away":
      () =>
        given(`${THREE} 3:secondary 4:secondary,spare`, { MONGO_SIDECAR_STABLE_SECONDS: "0" })
          .expect("promote 4")
          .expect("wait", "steady"),
    "when four voters become three, the primary keeps its vote even if it has the highest ordinal": () =>
      given("0:secondary 1:secondary 2:secondary 3:primary").after("10s").expect("demote 2"),
    "in a set of two voters, the secondary keeps its vote when its pod is absent": () =>
      given("0:primary 1:secondary").pod(1, "absent").expect("wait"),
  }));

describe("the choice of voters by zone", () =>
  table({
    "votes go first to members in the zones with the fewest voters": () =>
      given("0:primary 1:secondary,spare 2:secondary,spare 3:secondary,spare")
        .zones("aabc")
        .expect("promote 2")
        .expect("promote 3")
        .expect("wait"),
    "a caught-up member waits 5 s for its vote while another new member, in a zone with fewer voters, is still catching up":
      () =>
        given("0:primary 1:fresh 2:fresh")
          .zones("aab")
          .expect("add 1 2")
          .state(1, "secondary")
          .after("5s")
          .expect("promote 1"),
    "when four voters become three, a member in the zone with the most voters loses its vote": () =>
      given(`${THREE} 3:secondary`).zones("abbc").after("10s").expect("demote 2"),
    "a caught-up member gets its vote at once if the new member that is still catching up is in a zone with equally many voters":
      () => given("0:primary 1:fresh 2:fresh").zones("abb").expect("add 1 2").state(1, "secondary").expect("promote 1"),
    "when a new vote goes to the zone with the fewest voters, a down voter is not counted for its zone": () =>
      given("0:primary 1:secondary 2:down 3:secondary,spare 4:secondary,spare").zones("abcac").expect("promote 4"),
  }));

test("one member of nine is healthy for 20 s and down for 20 s in turn, for an hour; the changes stop once its vote has moved to another member", () => {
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

table({
  "of two down voters, the one that has been down for longer is the first whose vote goes to a non-voting member":
    () => {
      const set = given(`${FIVE} 5:secondary,spare`).state(4, "down").after("5s").state(3, "down");
      set.after("10s").expect("promote 5").expect("demote 4");
    },
  "when four voters become three, the member with a tag set by hand keeps its vote although it has the highest ordinal":
    () => given(`${THREE} 3:secondary,tag`).after("10s").expect("demote 2", "even-voters"),
});
