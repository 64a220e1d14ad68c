// The primary passes on its role before a rollout takes its pod.
import { describe, expect, test } from "vitest";
import { earlyHandovers, isUpdated } from "../../../src/membership/rollout.js";
import { given, givenByIp, table } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const revision = (hash) => ({ labels: { "controller-revision-hash": hash } });
const successors = (set) =>
  earlyHandovers(set.with({ scope: "all" }).snapshot.view).map(({ step }) => step.change.successor);

/** Pod 1 is the primary of five, and these pods have the new revision. */
function replaced(...ordinals) {
  const set = given("0:secondary 1:primary 2:secondary 3:secondary 4:secondary");
  for (const ordinal of set.pods.keys()) set.pod(ordinal, revision(ordinals.includes(ordinal) ? "new" : "old"));
  return set;
}
const withStranger = (set) =>
  set.edit(4, { host: "zeta-4.mongo.db.svc.cluster.local:27017" }).pod(4, { name: "zeta-4" });

test.each([
  ["a newer pod of another revision has been replaced", {}, true],
  ["an older one has not, since the primary's is the new revision", { createdAt: 9 }, false],
  ["nor has one of the same revision", { revision: "old" }, false],
  ["nor one of another StatefulSet", { statefulSet: "zeta" }, false],
])("%s", (_name, differences, expected) => {
  const primary = { pod: { statefulSet: "mongo", revision: "old", createdAt: 10 } };
  const pod = { statefulSet: "mongo", revision: "new", createdAt: 11, ...differences };
  expect(isUpdated({ pod }, { primary })).toBe(expected);
});

describe("a primary without the hook", () =>
  table({
    "hands over to a replaced pod, and abstains for its grace period and 30 s more": () =>
      expect(replaced(3, 4).pod(2, "terminating").expect("redirect 2").plan.proposal).toMatchObject({
        message: "Hand the primary role to mongo-3: the rollout takes mongo-1 next.",
        step: { change: { abstainMs: 60_000 } },
      }),
    "also while the pod before it is back but not Ready": () =>
      expect(successors(replaced(2, 3, 4).pod(2, "not-ready"))).toEqual(["mongo-3"]),
    "but not when the rollout has stopped above it": () =>
      expect(successors(replaced(2, 3, 4).pod(0, "not-ready"))).toEqual([]),
    "nor when too few voters stay": () =>
      expect(successors(replaced(4).pod(0, "terminating").pod(2, "terminating").pod(3, "terminating"))).toEqual([]),
    "does not wait for the pods of another StatefulSet": () =>
      expect(successors(withStranger(replaced(3)).pod(2, "terminating"))).toEqual(["mongo-3"]),
    "nor take the absence of one for its own rollout": () =>
      expect(successors(withStranger(replaced(2, 3)).pod(4, "absent"))).toEqual([]),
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
    "hands down before a rollout": () =>
      beside(at("mongo", "new"))
        .expect("redirect 2")
        .says("handover", /^Hand the primary role to mongo-0: a rollout would take mongo-1 next/),
    "but not if its own StatefulSet shows none": () =>
      [[at("mongo", "old")], [at("mongo", undefined)], [at("alpha", "new"), at("mongo", "old")]].forEach((sets) =>
        expect(successors(beside(...sets))).toEqual([]),
      ),
  });
});
