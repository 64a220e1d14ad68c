// When a primary whose pod is terminating or scaled away steps down, and which member succeeds it.
import { describe, expect } from "vitest";
import { FIVE, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

describe("the step-down of a primary whose pod is leaving", () =>
  table({
    "a terminating primary steps down for a secondary": () =>
      given(THREE).pod(0, "terminating").expect("handover 1", "handover"),
    "a terminating primary steps down for a member that is Ready and up, even if a member that is not Ready has a higher priority":
      () =>
        given(FIVE)
          .edit(1, { priority: 9 })
          .pod(0, "terminating")
          .pod(1, "not-ready")
          .state(2, "down")
          .expect("handover 3"),
    "a terminating primary does not choose a secondary that lags as its successor": () =>
      given("0:primary 1:secondary,lag 2:secondary").pod(0, "terminating").expect("handover 2"),
    "a terminating primary steps down for the secondary with the highest priority": () =>
      given(`${THREE},priority=2`).pod(0, "terminating").expect("handover 2"),
    "a scaled-away primary removes the scaled-away secondaries before it steps down": () =>
      given("0:secondary 1:primary 2:secondary")
        .replicas(1)
        .expect("redirect 2")
        .expect("remove 2")
        .expect("handover 0"),
    "when a terminating primary steps down, a secondary whose pod is terminating too gets replSetFreeze, so that it is not elected":
      () =>
        expect(
          given(THREE).pod(0, "terminating").pod(1, "terminating").expect("redirect 1").plan.proposal.step.change,
        ).toEqual({ kind: "handover", successor: "mongo-2", freeze: ["mongo-1"], unopposed: true, abstainMs: 75_000 }),
    "when a terminating primary steps down, a secondary whose pod is not Ready gets replSetFreeze, so that it is not elected":
      () =>
        expect(given(THREE).pod(0, "terminating").pod(1, "not-ready").plan.proposal.step.change.freeze).toEqual([
          "mongo-1",
        ]),
    "a scaled-away primary does not step down while another member's removal waits for a majority to commit the current configuration":
      () =>
        given("0:secondary 1:primary 2:secondary")
          .replicas(1)
          .expect("redirect 2")
          .with({ committed: false })
          .expect("wait", "uncommitted"),
    "secondaries are told to sync from the primary (replSetSyncFrom) once for each terminating pod, and again for a later pod of the same name":
      () =>
        given(THREE)
          .pod(2, "terminating")
          .expect("redirect 2")
          .expect("wait")
          .pod(2, { uid: "next" })
          .expect("redirect 2"),
    "telling secondaries to sync from the primary (replSetSyncFrom) is tried again if the set changed just before the first attempt":
      () =>
        given(THREE)
          .pod(2, "terminating")
          .expect("redirect 2", undefined, { result: "stale" })
          .expect("redirect 2")
          .expect("wait"),
    "a scaled-away primary whose only possible successor has no vote gives it one at once, and then steps down": () =>
      given("0:secondary,spare 1:primary").replicas(1).expect("promote 0", "handover").expect("handover 0"),
    "a terminating primary does not step down until the other voters are a healthy majority": () =>
      given("0:primary 1:secondary 2:down")
        .pod(0, "terminating")
        .expect("wait")
        .state(2, "secondary")
        .expect("handover 1"),
    "a terminating primary does not step down if electing a successor needs the vote of a deleted pod, although heartbeats still show that pod as healthy":
      () => given(THREE).pod(0, "terminating").pod(2, "absent").expect("wait"),
    "a terminating primary does not step down if electing a successor needs the vote of a terminating pod whose mongod has exited":
      () =>
        given(THREE).pod(0, "terminating").pod(2, "terminating").mongod(2, SILENT).expect("redirect 2").expect("wait"),
    "a scaled-away primary steps down for a restarting pod when there is no other successor": () =>
      given("0:secondary 1:primary").replicas(1).pod(0, "terminating").pod(1, "terminating").expect("handover 0"),
    "a terminating primary does not step down for a hidden member": () =>
      given("0:primary 1:secondary,hidden").pod(0, "terminating").expect("wait", "no-successor"),
    "a member with a hand-set priority whose pod is stuck Terminating loses its vote instead of being removed": () =>
      given("0:primary 1:secondary 2:secondary,priority=9")
        .pod(2, "terminating")
        .expect("redirect 2")
        .after("45s")
        .expect("demote 2", "stuck-terminating"),
    "a terminating primary that is one of two voters steps down, although the other voter alone is no majority": () =>
      given("0:primary 1:secondary").pod(0, "terminating").expect("handover 1"),
    "a scaled-away primary steps down although the other voters are not a healthy majority": () =>
      given("0:secondary 1:down 2:primary").replicas(2).expect("handover 0"),
    "a pod that is not Ready is chosen as the next primary only if the current primary is scaled away, and no Ready pod can take over":
      () => {
        given("0:primary 1:secondary").pod(0, "terminating").pod(1, "not-ready").expect("wait", "no-successor");
        given("0:secondary,priority=2 1:secondary 2:primary").replicas(2).pod(0, "not-ready").expect("handover 1");
      },
    "a scaled-away primary never steps down for another scaled-away member": () =>
      given("0:down 1:secondary 2:primary").replicas(1).pod(0, "absent").expect("wait"),
    "when a terminating primary steps down, a hidden member gets no replSetFreeze, since it could not be elected anyway":
      () => expect(given(`${THREE},hidden`).pod(0, "terminating").plan.proposal.step.change.freeze).toEqual([]),
    "a terminating primary gives no vote to a non-voting member when a member that already votes can take over": () =>
      given(`${THREE} 3:secondary,spare`).pod(0, "terminating").expect("handover 1"),
    "at MongoDB's limit of seven voters, a terminating secondary loses its vote so that the terminating primary's only possible successor can get one":
      () => {
        const set = given(
          `0:secondary,spare 1:secondary,hidden 2:arbiter 3:secondary,novote 4:primary 5:secondary,hidden 6:secondary,hidden 7:secondary,hidden 8:secondary,hidden`,
        );
        [2, 3, 4, 8].forEach((ordinal) => set.pod(ordinal, "terminating"));
        set.expect("redirect 3 8").expect("demote 8", "handover").expect("promote 0", "handover");
      },
    "at MongoDB's limit of seven voters and with no secondary leaving, a terminating primary whose only possible successor has no vote stays primary":
      () =>
        given(`0:secondary,spare 1:primary ${[2, 3, 4, 5, 6, 7].map((n) => `${n}:secondary,hidden`).join(" ")}`)
          .pod(1, "terminating")
          .expect("wait", "no-successor"),
  }));

const withLastPodTerminating = (notation = "0:secondary 1:primary 2:secondary") =>
  given(notation).listOnly().pod(2, "terminating").expect("redirect 2");

describe("without the StatefulSet, a primary that a scale-down would take next", () =>
  table({
    "when StatefulSets cannot be read, a primary that a scale-down would delete next steps down early, while it can still vote for its successor":
      () => withLastPodTerminating().expect("handover 0", "handover"),
    "when StatefulSets cannot be read, a primary in the third of five pods steps down once the two higher ordinals are terminating or gone, since a scale-down may delete it next":
      () =>
        given("0:secondary 1:secondary 2:primary 3:secondary 4:down")
          .listOnly()
          .pod(4, "absent")
          .pod(3, "terminating")
          .expect("redirect 3")
          .expect("handover 0"),
    "a primary that a scale-down may delete next stays primary if the other voters could elect a successor without it":
      () =>
        given("0:secondary 1:secondary 2:secondary 3:primary 4:secondary")
          .listOnly()
          .pod(4, "terminating")
          .expect("redirect 4")
          .expect("wait"),
    "a primary that a scale-down may delete next steps down only once enough voters are up to elect a successor": () =>
      given("0:secondary 1:primary 2:secondary 3:down")
        .listOnly()
        .pod(3, "absent")
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("remove 3")
        .expect("handover 0"),
    "a primary that a scale-down may delete next stays primary if electing a successor would need a deleted pod's vote":
      () =>
        given("0:secondary 1:primary 2:secondary 3:secondary")
          .listOnly()
          .pod(3, "absent")
          .pod(2, "terminating")
          .expect("redirect 2")
          .expect("wait"),
    "a primary that a scale-down may delete next stays primary if its higher priority would get it elected again": () =>
      withLastPodTerminating("0:secondary 1:primary,priority=2 2:secondary").expect("wait"),
    "the primary in pod 0 does not step down in anticipation of a scale-down when the highest ordinal terminates": () =>
      withLastPodTerminating(THREE).expect("wait"),
    "a primary does not step down in anticipation of a scale-down when a lower ordinal terminates": () =>
      given("0:secondary 1:primary 2:secondary").listOnly().pod(0, "terminating").expect("redirect 0").expect("wait"),
    "a primary does not step down in anticipation of a scale-down when the StatefulSet shows that the next higher ordinal is only restarting":
      () => withLastPodTerminating().replicas(3).expect("wait"),
    "the primary with the highest ordinal does not step down in anticipation of a scale-down when pod 0 terminates":
      () =>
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
    "a terminating primary steps down for a secondary that has been up for 31 s, and freezes a more recently restarted one that clients may not have found yet":
      () => {
        const { change } = leaving("1:secondary,up=30 2:secondary,up=31").plan.proposal.step;
        expect(change).toMatchObject({ successor: "mongo-2", freeze: ["mongo-1"] });
      },
    "a terminating primary waits until clients can have found a just-restarted secondary, rather than step down for one with a lower priority":
      () => expect(dueIn(leaving("1:secondary,up=10,priority=2 2:secondary"))).toBe(21_000),
    "a terminating primary waits until clients can have found a just-restarted secondary, rather than step down for one that lags":
      () => expect(dueIn(leaving(`${ONE_NEW},lag`))).toBe(21_000),
    "a terminating primary with a preStop hook delays its step-down until clients can have found the just-restarted successor":
      () => expect(dueIn(leaving(BOTH_NEW))).toBe(21_000),
    "a terminating primary waits for clients to find a just-restarted successor only until 25 s before its grace period ends":
      () => leaving(BOTH_NEW, { graceSeconds: 30 }).after("5s").expect("handover 1"),
    "a terminating primary without a preStop hook steps down for a just-restarted successor at once, without waiting for clients to find it":
      () => leaving(BOTH_NEW, { hook: false }).expect("handover 1"),
    "a terminating primary waits for clients to find a successor that the rollout has just updated, but only if its grace period allows":
      () => {
        expect(dueIn(updated(leaving(ONE_NEW, { graceSeconds: 46 })))).toBe(21_000);
        updated(leaving(ONE_NEW, { graceSeconds: 45 })).expect("handover 2");
      },
    "a terminating primary does not wait for clients to find a just-restarted successor when the members' hosts are IPs":
      () => leaving(BOTH_NEW, {}, givenByIp).expect("handover 1"),
  });
});

describe("messages about a planned step-down of the primary", () =>
  table({
    "the message for a terminating primary's step-down names the successor, and says that the primary is leaving": () =>
      expect(
        given(THREE)
          .pod(0, "terminating")
          .expectMessage("handover", "Hand the primary role to mongo-1: mongo-0 is leaving.").plan.proposal.subjects,
      ).toEqual(["mongo-0"]),
    "the message for the step-down of a primary whose pod is annotated as hidden says that a primary cannot have that option":
      () =>
        given(THREE)
          .option(0, { hidden: "yes" })
          .expectMessage("handover", /declares options that a primary cannot have/),
    "the message for a step-down in anticipation of a scale-down says that the scale-down would take the primary next":
      () =>
        given("0:secondary 1:primary 2:secondary")
          .listOnly()
          .pod(2, "terminating")
          .expect("redirect 2")
          .expectMessage("handover", /scale-down would take mongo-1 next/),
    "in a scale-down, replSetSyncFrom goes to every voting secondary, and its message names the leaving members that they may be syncing from":
      () =>
        expect(
          given(FIVE)
            .replicas(3)
            .expectMessage("sync-source-leaving", "Have members that sync from mongo-3, mongo-4 sync from the primary.")
            .plan.proposal.step.change,
        ).toMatchObject({
          followers: ["mongo-1", "mongo-2", "mongo-3", "mongo-4"],
          leavers: [expect.stringMatching(/^mongo-3/), expect.stringMatching(/^mongo-4/)],
        }),
    "after a step-down, the messages say in turn that the successor is awaited, is asked to stand for election, and is asked to end its catch-up phase":
      () => {
        const set = given(THREE)
          .pod(0, "terminating")
          .expect("handover 1")
          .state(0, "secondary")
          .expectMessage("handover", "Waiting for mongo-1 to be elected.");
        expect(set.plan.due).toEqual([]);
        expect(
          set
            .with({ now: 300 })
            .expectMessage("handover", "Ask mongo-1 to stand for election: mongo-0 has stepped down for it.").plan.due,
        ).toMatchObject([{ reason: "handover" }]);
        set
          .state(1, "primary")
          .mongod(1, { term: 2, writable: false })
          .expectMessage("handover", /^Ask mongo-1 to end its catch-up phase/);
      },
    "the status says that a terminating primary without a successor stays primary": () =>
      given("0:primary")
        .pod(0, "terminating")
        .expectMessage("no-successor", /^mongo-0 stays primary until/),
  }));

table({
  "a scaled-away primary that has no member left to remove steps down only once a majority has committed the current configuration":
    () => {
      const set = given("0:secondary 1:primary").replicas(1).with({ committed: false });
      set.expect("wait", "uncommitted").with({ committed: true }).expect("handover 0");
    },
});
