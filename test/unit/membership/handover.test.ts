// When a leaving primary hands over, and which member succeeds it.
import { describe, expect } from "vitest";
import { FIVE, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

describe("handover", () =>
  table({
    "a terminating primary hands over to a secondary": () =>
      given(THREE).pod(0, "terminating").expect("handover 1", "handover"),
    "a primary hands over to a member that is Ready and up, even if an unready member has a higher priority": () =>
      given(FIVE)
        .edit(1, { priority: 9 })
        .pod(0, "terminating")
        .pod(1, "not-ready")
        .state(2, "down")
        .expect("handover 3"),
    "a primary does not hand over to a secondary that lags": () =>
      given("0:primary 1:secondary,lag 2:secondary").pod(0, "terminating").expect("handover 2"),
    "a primary hands over to the secondary with the highest priority": () =>
      given(`${THREE},priority=2`).pod(0, "terminating").expect("handover 2"),
    "a scaled-away primary removes the scaled-away secondaries before it hands over": () =>
      given("0:secondary 1:primary 2:secondary")
        .replicas(1)
        .expect("redirect 2")
        .expect("remove 2")
        .expect("handover 0"),
    "a handover freezes a secondary whose pod is terminating too": () =>
      expect(
        given(THREE).pod(0, "terminating").pod(1, "terminating").expect("redirect 1").plan.proposal.step.change,
      ).toEqual({ kind: "handover", successor: "mongo-2", freeze: ["mongo-1"], unopposed: true, abstainMs: 75_000 }),
    "a handover freezes a secondary whose pod is not Ready": () =>
      expect(given(THREE).pod(0, "terminating").pod(1, "not-ready").plan.proposal.step.change.freeze).toEqual([
        "mongo-1",
      ]),
    "a scaled-away primary does not hand over while a removal waits for the configuration to be committed": () =>
      given("0:secondary 1:primary 2:secondary")
        .replicas(1)
        .expect("redirect 2")
        .with({ committed: false })
        .expect("wait", "uncommitted"),
    "secondaries are redirected to the primary once for each terminating pod, even if the pods have the same name":
      () =>
        given(THREE)
          .pod(2, "terminating")
          .expect("redirect 2")
          .expect("wait")
          .pod(2, { uid: "next" })
          .expect("redirect 2"),
    "a redirect of secondaries to the primary is tried again if its precondition no longer held": () =>
      given(THREE)
        .pod(2, "terminating")
        .expect("redirect 2", undefined, { result: "stale" })
        .expect("redirect 2")
        .expect("wait"),
    "a scaled-away primary gives its only successor a vote at once, and then hands over": () =>
      given("0:secondary,spare 1:primary").replicas(1).expect("promote 0", "handover").expect("handover 0"),
    "a terminating primary does not hand over until the other voters are a healthy majority": () =>
      given("0:primary 1:secondary 2:down")
        .pod(0, "terminating")
        .expect("wait")
        .state(2, "secondary")
        .expect("handover 1"),
    "a terminating primary does not count on the vote of a deleted pod that heartbeats still show as healthy": () =>
      given(THREE).pod(0, "terminating").pod(2, "absent").expect("wait"),
    "a terminating primary does not count on the vote of a terminating pod whose mongod has exited": () =>
      given(THREE).pod(0, "terminating").pod(2, "terminating").mongod(2, SILENT).expect("redirect 2").expect("wait"),
    "a scaled-away primary hands over to a restarting pod when there is no other successor": () =>
      given("0:secondary 1:primary").replicas(1).pod(0, "terminating").pod(1, "terminating").expect("handover 0"),
    "a primary does not hand over to a hidden member": () =>
      given("0:primary 1:secondary,hidden").pod(0, "terminating").expect("wait", "no-successor"),
    "a member with a hand-set priority whose pod is stuck Terminating loses its vote instead of being removed": () =>
      given("0:primary 1:secondary 2:secondary,priority=9")
        .pod(2, "terminating")
        .expect("redirect 2")
        .after("45s")
        .expect("demote 2", "stuck-terminating"),
    "a terminating primary that is one of two voters hands over, although the other voter alone is no majority": () =>
      given("0:primary 1:secondary").pod(0, "terminating").expect("handover 1"),
    "a scaled-away primary hands over although the other voters are not a healthy majority": () =>
      given("0:secondary 1:down 2:primary").replicas(2).expect("handover 0"),
    "an unready pod succeeds only a scaled-away primary, and only if no Ready pod can": () => {
      given("0:primary 1:secondary").pod(0, "terminating").pod(1, "not-ready").expect("wait", "no-successor");
      given("0:secondary,priority=2 1:secondary 2:primary").replicas(2).pod(0, "not-ready").expect("handover 1");
    },
    "a scaled-away primary never hands over to another scaled-away member": () =>
      given("0:down 1:secondary 2:primary").replicas(1).pod(0, "absent").expect("wait"),
    "a handover does not freeze a hidden member, which could not win anyway": () =>
      expect(given(`${THREE},hidden`).pod(0, "terminating").plan.proposal.step.change.freeze).toEqual([]),
    "a handover gives no new vote when a member that already votes can take over": () =>
      given(`${THREE} 3:secondary,spare`).pod(0, "terminating").expect("handover 1"),
    "with seven voters, a terminating member loses its vote so that the primary's only successor can get one": () => {
      const set = given(
        `0:secondary,spare 1:secondary,hidden 2:arbiter 3:secondary,novote 4:primary 5:secondary,hidden 6:secondary,hidden 7:secondary,hidden 8:secondary,hidden`,
      );
      [2, 3, 4, 8].forEach((ordinal) => set.pod(ordinal, "terminating"));
      set.expect("redirect 3 8").expect("demote 8", "handover").expect("promote 0", "handover");
    },
    "with seven voters and no secondary leaving, a primary whose only successor has no vote stays primary": () =>
      given(`0:secondary,spare 1:primary ${[2, 3, 4, 5, 6, 7].map((n) => `${n}:secondary,hidden`).join(" ")}`)
        .pod(1, "terminating")
        .expect("wait", "no-successor"),
  }));

const withLastPodTerminating = (notation = "0:secondary 1:primary 2:secondary") =>
  given(notation).listOnly().pod(2, "terminating").expect("redirect 2");

describe("without the StatefulSet, a primary that a scale-down would take next", () =>
  table({
    "when StatefulSets cannot be read, a primary that a scale-down would take next hands over while its vote still counts":
      () => withLastPodTerminating().expect("handover 0", "handover"),
    "when StatefulSets cannot be read, the third of five pods hands over once the two pods above it are leaving": () =>
      given("0:secondary 1:secondary 2:primary 3:secondary 4:down")
        .listOnly()
        .pod(4, "absent")
        .pod(3, "terminating")
        .expect("redirect 3")
        .expect("handover 0"),
    "a primary that a scale-down may take next keeps its role if the others could elect without it": () =>
      given("0:secondary 1:secondary 2:secondary 3:primary 4:secondary")
        .listOnly()
        .pod(4, "terminating")
        .expect("redirect 4")
        .expect("wait"),
    "a primary that a scale-down may take next hands over only once an election could be won": () =>
      given("0:secondary 1:primary 2:secondary 3:down")
        .listOnly()
        .pod(3, "absent")
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("remove 3")
        .expect("handover 0"),
    "a primary that a scale-down may take next keeps its role if the election would need a deleted pod's vote": () =>
      given("0:secondary 1:primary 2:secondary 3:secondary")
        .listOnly()
        .pod(3, "absent")
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("wait"),
    "a primary that a scale-down may take next keeps its role if its priority would bring the role back": () =>
      withLastPodTerminating("0:secondary 1:primary,priority=2 2:secondary").expect("wait"),
    "the primary in pod 0 does not hand over early when the highest ordinal terminates": () =>
      withLastPodTerminating(THREE).expect("wait"),
    "a primary does not hand over early when a lower ordinal terminates": () =>
      given("0:secondary 1:primary 2:secondary").listOnly().pod(0, "terminating").expect("redirect 0").expect("wait"),
    "a primary does not hand over early when the StatefulSet shows that the pod above it is only restarting": () =>
      withLastPodTerminating().replicas(3).expect("wait"),
    "the primary with the highest ordinal does not hand over early when pod 0 terminates": () =>
      given("0:secondary 1:secondary 2:primary").listOnly().pod(0, "terminating").expect("redirect 0").expect("wait"),
  }));

describe("a successor that clients cannot have found yet", () => {
  const leaving = (peers, pod = {}, make = given) =>
    make(`0:primary ${peers}`).pod(0, { terminating: true, hook: true, graceSeconds: 60, ...pod });
  const updated = (set) =>
    [0, 1, 2].reduce(
      (each, ordinal) => each.pod(ordinal, { labels: { "controller-revision-hash": ordinal === 1 ? "new" : "old" } }),
      set,
    );
  const dueIn = (set) => set.expect("wait", "handover").plan.dueInMs;
  const BOTH_NEW = "1:secondary,up=10 2:secondary,up=10";
  const ONE_NEW = "1:secondary,up=10 2:secondary";
  table({
    "a handover prefers a secondary that has been up for 31 s, and freezes one that restarted more recently": () => {
      const { change } = leaving("1:secondary,up=30 2:secondary,up=31").plan.proposal.step;
      expect(change).toMatchObject({ successor: "mongo-2", freeze: ["mongo-1"] });
    },
    "a handover waits for a just-restarted successor rather than choose a lower priority": () =>
      expect(dueIn(leaving("1:secondary,up=10,priority=2 2:secondary"))).toBe(21_000),
    "a handover waits for a just-restarted successor rather than choose a secondary that lags": () =>
      expect(dueIn(leaving(`${ONE_NEW},lag`))).toBe(21_000),
    "a primary with a preStop hook delays its handover until clients can have found the just-restarted successor": () =>
      expect(dueIn(leaving(BOTH_NEW))).toBe(21_000),
    "a handover waits for a just-restarted successor only until 25 s before the grace period ends": () =>
      leaving(BOTH_NEW, { graceSeconds: 30 }).after("5s").expect("handover 1"),
    "a primary without a preStop hook hands over to a just-restarted successor at once": () =>
      leaving(BOTH_NEW, { hook: false }).expect("handover 1"),
    "a handover waits for a successor that the rollout has just replaced, but only if the grace period allows": () => {
      expect(dueIn(updated(leaving(ONE_NEW, { graceSeconds: 46 })))).toBe(21_000);
      updated(leaving(ONE_NEW, { graceSeconds: 45 })).expect("handover 2");
    },
    "a handover does not wait for a just-restarted successor when members are known by IP": () =>
      leaving(BOTH_NEW, {}, givenByIp).expect("handover 1"),
  });
});

describe("messages about a handover", () =>
  table({
    "a handover's message names the successor, and says that the primary is leaving": () =>
      expect(
        given(THREE).pod(0, "terminating").says("handover", "Hand the primary role to mongo-1: mongo-0 is leaving.")
          .plan.proposal.subjects,
      ).toEqual(["mongo-0"]),
    "a handover for declared options says that a primary cannot have those options": () =>
      given(THREE)
        .option(0, { hidden: "yes" })
        .says("handover", /declares options that a primary cannot have/),
    "an early handover says that a scale-down would take the primary next": () =>
      given("0:secondary 1:primary 2:secondary")
        .listOnly()
        .pod(2, "terminating")
        .expect("redirect 2")
        .says("handover", /scale-down would take mongo-1 next/),
    "a redirect names the leaving sync sources, and goes to every voting secondary": () =>
      expect(
        given(FIVE)
          .replicas(3)
          .says("sync-source-leaving", "Have members that sync from mongo-3, mongo-4 sync from the primary.").plan
          .proposal.step.change,
      ).toMatchObject({
        followers: ["mongo-1", "mongo-2", "mongo-3", "mongo-4"],
        leavers: [expect.stringMatching(/^mongo-3/), expect.stringMatching(/^mongo-4/)],
      }),
    "after a step-down, the messages follow the successor from waiting to standing for election to ending its catch-up":
      () => {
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
    "the status says that a terminating primary without a successor stays primary": () =>
      given("0:primary")
        .pod(0, "terminating")
        .says("no-successor", /^mongo-0 stays primary until/),
  }));
