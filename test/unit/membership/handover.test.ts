import { describe, expect } from "vitest";
import { FIVE, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

const stays = (scenario, words) => expect(scenario.staysBecause).toContain(words);
const goes = (scenario) => expect(scenario.staysBecause).toBeUndefined();

describe("handover", () =>
  table({
    "a terminating primary hands over": () => given(THREE).pod(0, "terminating").expect("handover 1", "handover"),
    "to a member that is eligible and caught up": () =>
      given(FIVE)
        .edit(1, { priority: 9 })
        .pod(0, "terminating")
        .pod(1, "not-ready")
        .state(2, "down")
        .expect("handover 3"),
    "never to one that lags": () =>
      given("0:primary 1:secondary,lag 2:secondary").pod(0, "terminating").expect("handover 2"),
    "to the highest priority": () => given(`${THREE},priority=2`).pod(0, "terminating").expect("handover 2"),
    "retired secondaries go first": () =>
      given("0:secondary 1:primary 2:secondary")
        .replicas(1)
        .expect("redirect 2")
        .expect("remove 2")
        .expect("handover 0"),
    "other leavers are frozen": () =>
      expect(
        given(THREE).pod(0, "terminating").pod(1, "terminating").expect("redirect 1").plan.proposal.step.change,
      ).toEqual({ kind: "handover", successor: "mongo-2", freeze: ["mongo-1"], unopposed: true, abstainMs: 75_000 }),
    "so is any other excluded pod": () =>
      expect(given(THREE).pod(0, "terminating").pod(1, "not-ready").plan.proposal.step.change.freeze).toEqual([
        "mongo-1",
      ]),
    "it does not overtake a removal that waits for a commit": () =>
      given("0:secondary 1:primary 2:secondary")
        .replicas(1)
        .expect("redirect 2")
        .with({ committed: false })
        .expect("wait", "uncommitted"),
    "followers are redirected each time a pod of that name leaves": () =>
      given(THREE)
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("wait")
        .pod(2, { uid: "next" })
        .expect("redirect 2"),
    "and again if the new primary was not yet writable": () =>
      given(THREE)
        .pod(2, "terminating")
        .expect("redirect 2", undefined, { result: "stale" })
        .expect("redirect 2")
        .expect("wait"),
    "the successor gets a vote first, without the usual wait": () =>
      given("0:secondary,spare 1:primary").replicas(1).expect("promote 0", "handover").expect("handover 0"),
    "a restart waits for the other voters to be a healthy majority": () =>
      given("0:primary 1:secondary 2:down")
        .pod(0, "terminating")
        .expect("wait")
        .state(2, "secondary")
        .expect("handover 1"),
    "and does not count on a deleted pod that still looks healthy": () =>
      given(THREE).pod(0, "terminating").pod(2, "absent").expect("wait"),
    "or on a terminating one whose mongod has exited": () =>
      given(THREE).pod(0, "terminating").pod(2, "terminating").mongod(2, SILENT).expect("redirect 2").expect("wait"),
    "a retired primary hands over to a restarting pod when there is no other": () =>
      given("0:secondary 1:primary").replicas(1).pod(0, "terminating").pod(1, "terminating").expect("handover 0"),
    "a hidden member is no successor": () =>
      given("0:primary 1:secondary,hidden").pod(0, "terminating").expect("wait", "no-successor"),
    "a stuck hand-set member loses its vote, and with it its priority": () =>
      given("0:primary 1:secondary 2:secondary,priority=9")
        .pod(2, "terminating")
        .expect("redirect 2")
        .after("45s")
        .expect("demote 2", "stuck-terminating"),
  }));

const nextToGo = (notation = "0:secondary 1:primary 2:secondary") =>
  given(notation).listOnly().pod(2, "terminating").expect("redirect 2");

describe("without the StatefulSet, a primary that a scale-down would take next", () =>
  table({
    "hands over while its vote can still elect": () => nextToGo().expect("handover 0", "handover"),
    "also as the third of five": () =>
      given("0:secondary 1:secondary 2:primary 3:secondary 4:down")
        .listOnly()
        .pod(4, "absent")
        .pod(3, "terminating")
        .expect("redirect 3")
        .expect("handover 0"),
    "stays when the others could elect without it": () =>
      given("0:secondary 1:secondary 2:secondary 3:primary 4:secondary")
        .listOnly()
        .pod(4, "terminating")
        .expect("redirect 4")
        .expect("wait"),
    "stays until an election could be won": () =>
      given("0:secondary 1:primary 2:secondary 3:down")
        .listOnly()
        .pod(3, "absent")
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("remove 3")
        .expect("handover 0"),
    "stays when the election would need a deleted pod that still looks healthy": () =>
      given("0:secondary 1:primary 2:secondary 3:secondary")
        .listOnly()
        .pod(3, "absent")
        .pod(2, "terminating")
        .expect("redirect 2")
        .expect("wait"),
    "stays when its priority would bring the role back": () =>
      nextToGo("0:secondary 1:primary,priority=2 2:secondary").expect("wait"),
    "stays when it is the first pod": () => nextToGo(THREE).expect("wait"),
    "stays when a lower ordinal terminates": () =>
      given("0:secondary 1:primary 2:secondary").listOnly().pod(0, "terminating").expect("redirect 0").expect("wait"),
    "stays when the StatefulSet shows a restart": () => nextToGo().replicas(3).expect("wait"),
  }));

describe("the preStop hook", () =>
  table({
    "answers at once when the pod is not terminating": () => goes(given(THREE)),
    "or when there is nobody to hand over to": () =>
      [
        given("0:primary").pod(0, "terminating"),
        given("0:primary 1:secondary").pod(0, "terminating").pod(1, "terminating"),
      ].forEach(goes),
    "or when its mongod is shutting down": () =>
      goes(given(THREE).pod(0, "terminating").mongod(0, { kind: "stopping" })),
    "or when the whole set is": () => goes(given(THREE).replicas(0).pod(0, "terminating")),
    "lets one of three healthy voters go": () => goes(given(THREE).from(1).pod(1, "terminating")),
    "holds a primary": () => stays(given(THREE).pod(0, "terminating"), "primary"),
    "holds a retired member": () => stays(given(THREE).from(2).replicas(2).pod(2, "terminating"), "still a member"),
    "holds every pod while those that stay could not elect alone": () => {
      const set = given(THREE).replicas(1).pod(0, "terminating").pod(1, "terminating").pod(2, "terminating");
      stays(set, "scaled away");
      stays(set.from(2), "still a member");
    },
    "holds a pod whose mongod fails in TLS, or serves but refuses the login": () =>
      [
        { kind: "silent", cause: "tls" },
        { kind: "unauthorized", serving: true },
      ].forEach((mongod) => stays(given(THREE).pod(0, "terminating").mongod(0, mongod), "does not say")),
    "holds one of two voters": () => stays(given("0:primary 1:secondary").from(1).pod(1, "terminating"), "two voters"),
    "holds a voter that the majority needs": () =>
      stays(given("0:primary 1:secondary 2:down").from(1).pod(1, "terminating"), "majority"),
    "lets two terminating voters go one at a time": () => {
      const set = given(THREE).pod(1, "terminating").pod(2, "terminating");
      goes(set.from(2));
      stays(set.from(1), "majority");
    },
    "holds a pod whose mongod is too busy to answer": () =>
      stays(given(THREE).pod(0, "terminating").mongod(0, SILENT), "does not say"),
    "does not count on a mongod that a probe is restarting": () =>
      stays(given(THREE).from(2).pod(2, "terminating").mongod(1, { kind: "stopping" }), "majority"),
    "does not count on a deleted pod that still looks healthy": () =>
      stays(given(THREE).from(1).pod(1, "terminating").pod(2, "absent"), "majority"),
    "does not count on a mongod in quiesce": () =>
      stays(
        given(THREE).from(2).pod(1, "terminating").pod(2, "terminating").mongod(1, { kind: "stopping" }),
        "majority",
      ),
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
    "gives way to one that has been up for 31 s, and is frozen": () => {
      const { change } = leaving("1:secondary,up=30 2:secondary,up=31").plan.proposal.step;
      expect(change).toMatchObject({ successor: "mongo-2", freeze: ["mongo-1"] });
    },
    "but not to a lower priority": () =>
      expect(dueIn(leaving("1:secondary,up=10,priority=2 2:secondary"))).toBe(21_000),
    "nor to one that lags": () => expect(dueIn(leaving(`${ONE_NEW},lag`))).toBe(21_000),
    "is waited for while the hook holds the primary": () => expect(dueIn(leaving(BOTH_NEW))).toBe(21_000),
    "until 25 s before the end of the grace period": () =>
      leaving(BOTH_NEW, { graceSeconds: 30 }).after("5s").expect("handover 1"),
    "and not at all without the hook": () => leaving(BOTH_NEW, { hook: false }).expect("handover 1"),
    "is waited for if the rollout has replaced it, and there is time": () => {
      expect(dueIn(updated(leaving(ONE_NEW, { graceSeconds: 46 })))).toBe(21_000);
      updated(leaving(ONE_NEW, { graceSeconds: 45 })).expect("handover 2");
    },
    "does not exist where members are known by IP": () => leaving(BOTH_NEW, {}, givenByIp).expect("handover 1"),
  });
});
