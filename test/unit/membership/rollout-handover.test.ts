// When the primary steps down during a rollout, and for which pod.
import { describe, expect, test } from "vitest";
import { earlyHandovers, isUpdated } from "../../../src/membership/rollout.js";
import { FIVE, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const revision = (hash) => ({ labels: { "controller-revision-hash": hash } });
const successors = (set) =>
  earlyHandovers(set.with({ scope: "all" }).snapshot.view).map(({ step }) => step.change.successor);

/** A set of five whose primary is pod 1. The pods with the given ordinals have the new revision. */
function replaced(...ordinals) {
  const set = given("0:secondary 1:primary 2:secondary 3:secondary 4:secondary");
  for (const ordinal of set.pods.keys()) set.pod(ordinal, revision(ordinals.includes(ordinal) ? "new" : "old"));
  return set;
}
const withPodOfOtherStatefulSet = (set) =>
  set.edit(4, { host: "zeta-4.mongo.db.svc.cluster.local:27017" }).pod(4, { name: "zeta-4" });

test.each([
  [
    "a pod that is newer than the primary's pod and has another revision counts as already updated by the rollout",
    {},
    true,
  ],
  [
    "a pod that is older than the primary's pod does not count as already updated by the rollout, whatever its revision",
    { createdAt: 9 },
    false,
  ],
  [
    "a pod with the same revision as the primary's pod does not count as already updated by the rollout",
    { revision: "old" },
    false,
  ],
  [
    "a pod of another StatefulSet than the primary's does not count as already updated by the rollout",
    { statefulSet: "zeta" },
    false,
  ],
])("%s", (_name, differences, expected) => {
  const primary = { pod: { statefulSet: "mongo", revision: "old", createdAt: 10 } };
  const pod = { statefulSet: "mongo", revision: "new", createdAt: 11, ...differences };
  expect(isUpdated({ pod }, { primary })).toBe(expected);
});

describe("a primary without a preStop hook", () =>
  table({
    "a primary without a preStop hook that a rollout deletes next steps down for an updated pod, and does not stand for election for its grace period plus 30 s":
      () =>
        expect(replaced(3, 4).pod(2, "terminating").expect("redirect 2").plan.proposal).toMatchObject({
          message: "Hand the primary role to mongo-3: the rollout takes mongo-1 next.",
          step: { change: { abstainMs: 60_000 } },
        }),
    "a primary without a preStop hook steps down before a rollout reaches it, while the last pod that the rollout replaced is not Ready yet":
      () => expect(successors(replaced(2, 3, 4).pod(2, "not-ready"))).toEqual(["mongo-3"]),
    "a primary does not step down ahead of a rollout when every higher ordinal is already updated and Ready": () =>
      expect(successors(replaced(2, 3, 4).pod(0, "not-ready"))).toEqual([]),
    "a primary does not step down ahead of a rollout when too few voters would remain to elect a successor": () =>
      expect(successors(replaced(4).pod(0, "terminating").pod(2, "terminating").pod(3, "terminating"))).toEqual([]),
    "a primary that steps down ahead of a rollout does not wait for the pods of another StatefulSet to be updated":
      () => expect(successors(withPodOfOtherStatefulSet(replaced(3)).pod(2, "terminating"))).toEqual(["mongo-3"]),
    "an absent pod of another StatefulSet is not taken as a sign that a rollout is about to delete the primary's pod":
      () => expect(successors(withPodOfOtherStatefulSet(replaced(2, 3)).pod(4, "absent"))).toEqual([]),
  }));

describe("a primary that is known by its IP, and whose vote is needed", () => {
  const at = (name, updateRevision) => ({ ...statefulSetManifest(name, 3), status: { updateRevision } });
  const beside = (...sets) =>
    givenByIp("0:secondary 1:primary 2:secondary")
      .pod(0, revision("old"))
      .pod(1, revision("old"))
      .pod(2, "terminating")
      .with({ sets });
  table({
    "when a rollout begins, a primary whose host is an IP steps down for a lower ordinal, if the other voters could not elect a successor without it":
      () =>
        beside(at("mongo", "new"))
          .expect("redirect 2")
          .expectMessage("handover", /^Hand the primary role to mongo-0: a rollout would take mongo-1 next/),
    "a primary whose host is an IP does not step down in anticipation of a rollout if its own StatefulSet has no new revision":
      () =>
        [[at("mongo", "old")], [at("mongo", undefined)], [at("alpha", "new"), at("mongo", "old")]].forEach((sets) =>
          expect(successors(beside(...sets))).toEqual([]),
        ),
  });
});

const revised = (set, ...revisions) => {
  for (const [ordinal, revision] of revisions.entries())
    set.pod(ordinal, { labels: { "controller-revision-hash": revision } });
  return set;
};
const SECOND = "0:secondary 1:primary 2:secondary";

describe("the choice of a successor in a rollout", () =>
  table({
    "a terminating primary steps down for a pod that the rollout has already updated": () =>
      expect(revised(given(SECOND), "a", "a", "b").pod(1, "terminating").plan.proposal.step.change).toMatchObject({
        successor: "mongo-2",
        freeze: ["mongo-0"],
      }),
    "a terminating primary steps down for a member with a higher priority, rather than for a pod that the rollout has already updated":
      () =>
        revised(given("0:secondary,priority=2 1:primary 2:secondary"), "a", "a", "b")
          .pod(1, "terminating")
          .expect("handover 0"),
    "in a rollout, a primary without a preStop hook steps down for an updated pod while the next higher ordinal is terminating":
      () =>
        revised(givenByIp(THREE), "a", "a", "b")
          .pod(1, "terminating")
          .expect("redirect 1")
          .expect("handover 2", "handover"),
    "in a rollout, a primary without a preStop hook steps down for an updated pod once the pod with the next higher ordinal is gone":
      () => revised(givenByIp(THREE), "a", "a", "b").pod(1, "absent").state(1, "down").expect("handover 2"),
    "a primary does not step down ahead of a rollout for an updated pod whose new mongod has not rejoined, although heartbeats still show the old mongod as healthy":
      () => {
        const refusing = { ...SILENT, cause: "refused" };
        for (const start of [given, givenByIp]) {
          const rolling = () => revised(start(THREE), "a", "a", "b").pod(1, "absent").state(1, "down");
          const { config } = rolling();
          for (const mongod of [refusing, { kind: "loading", config }, { kind: "outside", config }])
            rolling().mongod(2, mongod).expect("wait");
        }
        const moved = revised(givenByIp(THREE), "a", "a", "b").pod(2, { ip: "10.0.1.2" }).mongod(2, SILENT);
        moved.pod(1, "absent").state(1, "down").expect("wait");
      },
    "the set is reported as degraded while heartbeats still show a replaced pod at its old IP": () => {
      const set = givenByIp(THREE)
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, { ...SILENT, cause: "refused" });
      expect(set.expectMessage("settling", /Watching mongo-2/).status().health).toBe("degraded");
    },
    "a terminating primary does not step down for a pod that the rollout has updated, if that pod's new mongod refuses connections":
      () =>
        revised(given("0:secondary 1:secondary 2:secondary 3:primary 4:secondary"), "a", "a", "a", "a", "b")
          .mongod(4, { ...SILENT, cause: "refused" })
          .pod(3, "terminating")
          .expect("handover 0"),
    "a primary does not step down ahead of a rollout when only one canary pod has been updated, even if the pod with the next lower ordinal is not Ready":
      () => revised(givenByIp(THREE), "a", "a", "b").pod(1, "not-ready").expect("wait"),
    "a primary with a preStop hook does not step down before a rollout reaches its pod": () =>
      revised(givenByIp(THREE), "a", "a", "b").pod(0, { hook: true }).pod(1, "absent").state(1, "down").expect("wait"),
    "a primary does not step down ahead of a rollout that has yet to start replacing some higher ordinals": () =>
      revised(givenByIp(FIVE), "a", "a", "a", "a", "b").pod(3, "absent").state(3, "down").expect("wait"),
    "a primary does not step down ahead of a rollout that has stopped at the StatefulSet's partition": () =>
      revised(givenByIp(THREE), "a", "b", "b").expect("wait", "steady"),
    "when a rollout has updated no pod yet, the primary steps down for a lower ordinal only if the members' hosts are IPs":
      () => {
        const rolling = (set, updateRevision) => {
          set.sets[0].status = { updateRevision };
          return revised(set, "a", "a", "a").pod(2, "terminating").expect("redirect 2");
        };
        rolling(givenByIp(SECOND), "b").expect("handover 0");
        rolling(givenByIp(SECOND), "a").expect("wait");
        rolling(given(SECOND), "b").expect("wait");
      },
  }));
