// How long a member that was removed or lost its vote waits to return, how failed reconfigurations are retried, and which time counts
// towards a member's removal.
import { describe, expect } from "vitest";
import { FIVE, given, table, THREE } from "../../support/given.js";

const QUICK_DEATH = { MONGO_SIDECAR_DEAD_SECONDS: "20" };
const REFUSED = { result: "refused", reason: "step-refused", detail: "The server said no." };
const UNCERTAIN = { result: "uncertain" };
const STALE = { result: "stale" };
const died = (outcome?) =>
  given("0:primary 1:secondary 2:down", QUICK_DEATH).after("20s").expect("remove 2", "dead", outcome);
const returns = (set, wait, state = "outside") => set.state(2, state).after(wait).expect("add 2");
const relapsed = () =>
  returns(died(), "10s").state(2, "secondary").expect("promote 2").state(2, "down").after("20s").expect("remove 2");
const removedMeanwhile = (set) => set.with({ members: set.members.slice(0, 2) });
const dueIn = (set) => set.plan.dueInMs;

describe("the wait before a member returns", () =>
  table({
    "a member that was removed twice must be healthy for 20 s, not 10 s, before it is added back, even after an election":
      () => returns(relapsed().with({ term: 2 }), "20s", "fresh"),
    "a member that was once removed for ill health, and is missing again after an election, must be healthy for 10 s before it is added back":
      () => returns(removedMeanwhile(returns(died(), "10s").with({ term: 2 })), "10s", "fresh"),
    "after an election, a pod with an empty volume that was never removed for ill health is added to the set at once":
      () => removedMeanwhile(given("0:primary 1:secondary 2:fresh").expect("add 2").with({ term: 2 })).expect("add 2"),
    "a member must be healthy for 10 s before it is added back, even if the sidecar never learned whether its removal succeeded":
      () => returns(removedMeanwhile(died(UNCERTAIN)), "10s", "fresh"),
    "a member that a person or another sidecar removed must be healthy for 10 s before it is added back": () =>
      [STALE, REFUSED].forEach((outcome) => returns(removedMeanwhile(died(outcome)), "10s", "fresh")),
    "a member that somebody else removed right after this sidecar's own reconfiguration must be healthy for 10 s before it is added back":
      () =>
        returns(
          removedMeanwhile(given("0:primary 1:secondary 2:down").option(1, { priority: "2" }).expect("update 1")),
          "10s",
          "fresh",
        ),
    "a failed attempt to remove a member is not held against it: after an election, its pod is added without the usual 10 s wait when it returns with an empty volume":
      () =>
        [STALE, REFUSED].forEach((outcome) =>
          removedMeanwhile(died(outcome).with({ term: 2 }))
            .state(2, "fresh")
            .expect("add 2"),
        ),
    "after an attempt to add a removed member back whose result is unknown, the member must still be healthy for 10 s before the next attempt":
      () =>
        expect(
          dueIn(
            died()
              .state(2, "outside")
              .after("10s")
              .expect("add 2", "new-pod", UNCERTAIN)
              .state(2, "down")
              .after("1s")
              .state(2, "outside"),
          ),
        ).toBe(10_000),
    "a member that was removed as stuck Terminating, or for belonging to another replica set, must be healthy for 10 s before it is added back":
      () =>
        [
          given(THREE).state(2, "down").pod(2, "terminating").after("45s"),
          given(THREE)
            .state(2, "down")
            .mongod(2, { kind: "outside", config: { ...given(THREE).config, setId: "theirs" } })
            .after("15s"),
        ].forEach((set) => returns(set.expect("remove 2").pod(2, "ready").mongod(2, undefined), "10s", "fresh")),
    "a member that lost its vote for being down gets it back at once the first time, after 10 s of health the second time, and after 20 s the third":
      () => {
        const set = given(`${THREE} 3:secondary 4:secondary`);
        for (const wait of ["0s", "10s", "20s"]) {
          set.state(3, "down").state(4, "down").after("15s").expect("demote 3").expect("demote 4");
          set.state(3, "secondary").state(4, "secondary").after(wait).expect("promote 3").expect("promote 4");
        }
      },
    "a new primary's sidecar gives back at once the votes that an earlier primary's sidecar took away": () =>
      given(`${THREE} 3:secondary,spare 4:secondary,spare`).expect("promote 3").expect("promote 4"),
    "the sidecar checks the set twice a second while a member whose vote it took away is down": () =>
      expect([" 3:down,spare", " 3:down"].map((word) => given(THREE + word).plan.nextPassInMs)).toEqual([
        500,
        undefined,
      ]),
    "a member that was scaled away, or lost its vote by annotation, gets its place or its vote back without first having to stay healthy for 10 s":
      () => [
        given(THREE)
          .replicas(2)
          .expect("redirect 2")
          .expect("remove 2")
          .replicas(3)
          .state(2, "outside")
          .expect("add 2"),
        given(THREE)
          .option(2, { votes: "0" })
          .expect("demote 2")
          .option(2, { votes: "1" })
          .expect("update 2")
          .expect("promote 2"),
      ],
    "a former member that has not been healthy for 10 s yet is left out of the reconfiguration that adds new pods":
      () => given("0:primary 1:outside 2:fresh 3:fresh").expect("add 2 3"),
    "an hour after a member was removed, that removal no longer doubles the time for which the member must be healthy before it is added back after a new removal":
      () => {
        const set = returns(died(), "10s")
          .state(2, "syncing")
          .after("1800s")
          .state(2, "secondary")
          .expect("promote 2")
          .after("1800s");
        returns(set.state(2, "down").after("20s").expect("remove 2"), "10s");
      },
  }));

describe("a reconfiguration that fails", () =>
  table({
    "a reconfiguration that MongoDB refuses is retried after a pause that doubles, up to 30 s": () => {
      const set = given("0:primary 1:fresh");
      for (const pause of [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]) {
        expect(dueIn(set.expect("add 1", "new-pod", REFUSED))).toBe(pause);
        set.now += pause;
      }
    },
    "while a reconfiguration that MongoDB refused waits for its retry, the status gives MongoDB's error message": () =>
      given("0:primary 1:fresh")
        .expect("add 1", "new-pod", REFUSED)
        .expectMessage("step-refused", /^Add mongo-1 .* The server said no\.$/),
    "a reconfiguration that was called off because the set had just changed is retried at once the first time, and after a pause the second time":
      () =>
        expect(
          dueIn(given("0:primary 1:fresh").expect("add 1", "new-pod", STALE).expect("add 1", "new-pod", STALE)),
        ).toBe(500),
    "a reconfiguration that MongoDB refused is retried at once after any other reconfiguration succeeds": () =>
      given("0:primary 1:fresh")
        .option(0, { priority: "2" })
        .expect("add 1", "new-pod", REFUSED)
        .expect("update 0")
        .expect("add 1"),
    "the growing pause between retries of a refused reconfiguration is reset once that reconfiguration has not been needed for 30 s":
      () =>
        expect(
          dueIn(
            given("0:primary 1:fresh")
              .expect("add 1", "new-pod", REFUSED)
              .pod(1, "not-ready")
              .after("32s")
              .pod(1, "ready")
              .expect("add 1", "new-pod", REFUSED),
          ),
        ).toBe(250),
  }));

describe("the timers of how long a member has been down or healthy", () =>
  table({
    "when the sidecar checks whether most pods are not Ready, in which case it removes no healthy member, it does not count scaled-away pods":
      () =>
        given(FIVE)
          .replicas(3)
          .pod(2, "not-ready")
          .edit(3, { host: "a.example.com:1" })
          .edit(4, { host: "b.example.com:1" })
          .after("300s")
          .expect("remove 2", "dead"),
    "a member whose pod is not Ready is still removed after 300 s when exactly half of the pods are not Ready, since removals stop only when most are":
      () =>
        given(`${THREE} 3:secondary,spare`)
          .pod(2, "not-ready")
          .pod(3, "not-ready")
          .after("300s")
          .expect("remove 2", "dead"),
    "the sidecar takes one of four votes away, to get an odd number of voters, only once no pod is joining or not Ready; a healthy member outside Kubernetes does not delay that":
      () => {
        given(`${THREE} 3:secondary 4:outside`, { MONGO_SIDECAR_STABLE_SECONDS: "60" }).after("60s").expect("add 4");
        given(`${THREE} 3:secondary`).pod(3, "not-ready").after("60s").expect("wait");
        given(`${THREE} x:secondary`).after("10s").expect("demote 2", "even-voters");
      },
    "when StatefulSets cannot be read, a healthy member without a pod is kept unless its mongod was seen shutting down":
      () => given(THREE).listOnly().pod(2, "absent").after("60s").expect("wait"),
  }));

describe("changes that somebody else made", () =>
  table({
    "a member that somebody else removed while it was scaled away is added back without first having to stay healthy for 10 s":
      () => {
        const set = given(THREE).replicas(2).expect("redirect 2").expect("remove 2", "retired", STALE);
        removedMeanwhile(set).state(2, "outside").expect("wait");
        set.replicas(3).expect("add 2");
      },
    "a member that was removed for being down, and that somebody else added back, waits 20 s to return after its next removal":
      () => {
        const set = died().state(2, "outside").expect("wait");
        set.with({ members: given(THREE).members }).state(2, "down");
        returns(set.after("20s").expect("remove 2", "dead"), "20s");
      },
    "a member's past removal still lengthens its next wait to be added back when the sidecar has been running for hours":
      () => {
        const set = given("0:primary 1:secondary 2:down", QUICK_DEATH).with({ now: 7_200_000 });
        returns(set.after("20s").expect("remove 2"), "10s").state(2, "secondary").expect("promote 2");
        returns(set.state(2, "down").after("20s").expect("remove 2"), "20s");
      },
  }));
