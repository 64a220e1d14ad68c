import { describe, expect } from "vitest";
import { firstPod } from "../../../src/lifecycle/forming.js";
import { FRESH, fullName, given, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const NEW = "0:fresh 1:fresh 2:fresh";
const loading = { kind: "loading", config: given(THREE).config };

describe("bootstrap", () =>
  table({
    "the first pod initiates one member, under its mongod's set name": () =>
      expect(given(NEW).plan.proposal.step.change).toMatchObject({
        kind: "initiate",
        setName: "rs0",
        member: { host: fullName(0), votes: 1 },
      }),
    "no other pod does": () => given(NEW).from(1).after("600s").expect("wait", "awaiting-admission"),
    "nobody stands in for it": () => given(NEW).from(1).pod(0, "absent").listOnly().after("600s").expect("wait"),
    "it must be eligible": () => given(NEW).pod(0, "not-ready").expect("wait", "awaiting-pods"),
    "the first StatefulSet is the first by name": () =>
      given("0:fresh")
        .with({ sets: [statefulSetManifest("mongo", 1), statefulSetManifest("alpha", 1)] })
        .expect("wait", "awaiting-admission"),
    "not while a peer is down": () => given(NEW).mongod(2, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "not while its peers are not yet created": () =>
      given(NEW).pod(1, "absent").pod(2, "absent").after("600s").expect("wait", "awaiting-pods"),
    "not while a peer answers 94 but holds a configuration": () =>
      given(NEW).mongod(2, loading).after("600s").expect("wait", "awaiting-admission"),
    "Unauthorized is never fresh": () =>
      given(NEW).mongod(2, { kind: "unauthorized", cause: "login", serving: false }).after("600s").expect("wait"),
    "a locked peer that is in a set blocks it, even for an eager pod that does not wait for it": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" })
        .mongod(2, { kind: "unauthorized", setName: "rs0" })
        .after("600s")
        .expect("wait", "awaiting-admission"),
    "a terminating pod is not counted as fresh": () =>
      given(NEW).pod(2, "terminating").after("600s").expect("wait", "awaiting-pods"),
    "a fresh minority is not enough": () =>
      given(NEW).pod(1, "pending").pod(2, "pending").after("600s").expect("wait", "awaiting-pods"),
    "eager waits for a running pod that is not fresh": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).mongod(1, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "its own name must resolve, and its options be right": () =>
      [given(NEW).with({ resolves: false }), given(NEW).option(0, { priority: "x" })].forEach((set) =>
        set.expect("wait", "awaiting-pods"),
      ),
    "it must be able to read the set's name": () =>
      given(NEW)
        .mongod(0, { ...FRESH, setName: undefined })
        .expect("wait", "role-insufficient"),
    "a StatefulSet at zero, or of members that cannot be primary, is not the first": () => {
      const hidden = statefulSetManifest("alpha", 1);
      hidden.spec.template.metadata = { annotations: { "mongo-k8s-sidecar/hidden": "true" } };
      expect(
        [statefulSetManifest("alpha", 0), hidden].map((set) =>
          firstPod(
            given("0:fresh").with({ sets: [set, statefulSetManifest("mongo", 1), statefulSetManifest("zeta", 1)] })
              .snapshot.cluster,
          ),
        ),
      ).toEqual(["mongo-0", "mongo-0"]);
    },
    "without a StatefulSet it is the oldest pod that may be primary": () => {
      const set = given(`${NEW} 3:fresh`).with({ sets: [] }).option(0, { hidden: "true" });
      [0, 1, 2, 3].forEach((ordinal) => set.pod(ordinal, { owner: "ReplicaSet" }));
      const { cluster } = set.snapshot;
      cluster.pods[1].createdAt = 5;
      expect(firstPod(cluster)).toBe("mongo-2");
    },
    "the hint about ordinals is for an absent first pod and a list-only Role alone": () =>
      expect(
        [given(NEW).listOnly().pod(0, "absent"), given(NEW).listOnly(), given(NEW).pod(0, "absent")].map((set) =>
          /ordinals start higher/.test(set.from(1).plan.message),
        ),
      ).toEqual([true, false, false]),
    "a claim whose pod has started is waited for, and is no problem yet": () =>
      given(NEW)
        .mongod(1, SILENT)
        .claims({ 1: {} })
        .expect("wait", "awaiting-pods")
        .claims({ 1: {}, 7: {} })
        .expect("wait", "unseen-volumes"),
    "the log names the proof": () =>
      expect(
        [given(NEW).claims({ 0: {} }), given(NEW), given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" })].map(
          (set) => set.plan.message.split("configuration.")[1],
        ),
      ).toEqual([expect.stringContaining("Every volume claim"), "", expect.stringContaining("could not be checked")]),
    "a fresh majority initiates after a minute, if the rest never started": () =>
      given(NEW).pod(2, "pending").after("60s").expect("initiate 0"),
    "also when the pod that never started has a new claim, or one that was never bound": () =>
      [{ createdAt: -1000, provisioned: true }, { bound: false }].forEach((claim) =>
        given(NEW).pod(2, "pending").claims({ 0: {}, 1: {}, 2: claim }).after("60s").expect("initiate 0"),
      ),
    "but not when its claim is older than it, binds a volume that was there, or is being restored": () =>
      [
        {},
        { createdAt: 0 },
        { createdAt: 0, provisioned: true, restored: true },
        { bound: false, restored: true },
      ].forEach((claim) =>
        given(NEW).pod(2, "pending").claims({ 2: claim }).after("600s").expect("wait", "unseen-volumes"),
      ),
    "a pod does not account for the claim of another StatefulSet with a like name": () =>
      given(NEW)
        .claims({ 0: { name: "data-west-mongo-0" } })
        .expect("wait", "unseen-volumes"),
    "old claims are accounted for by fresh mongods": () =>
      given(NEW).claims({ 0: {}, 1: {}, 2: {} }).expect("initiate 0"),
    "claims that cannot be read for now hold it up": () =>
      given(NEW).claims({ kind: "unknown", detail: "" }).after("600s").expect("wait", "api-unavailable"),
    "claims that may not be read do not, and the log says so": () =>
      expect(given(NEW).claims({ kind: "forbidden" }).plan.proposal.message).toContain("could not be checked"),
    "unless the pod is the only fresh one on a claim": () => {
      const alone = (env?) => given("0:fresh", env).listOnly().claims({ kind: "forbidden" });
      alone()
        .after("600s")
        .says("claims-unreadable", /verbs: \[get, patch\].*BOOTSTRAP=eager/);
      alone().replicas(1).after("600s").expect("wait", "claims-unreadable");
      alone().state(1, "fresh").pod(1, {}).after("600s").expect("wait", "claims-unreadable");
      alone().state(1, "fresh").pod(1, { claim: "c" }).option(1, { arbiter: "true" }).after("600s").expect("wait");
      alone().state(1, "fresh").pod(1, { claim: "c" }).after("3s").expect("initiate 0");
      alone({ MONGO_SIDECAR_BOOTSTRAP: "eager" }).expect("initiate 0");
      given("0:fresh").listOnly().after("3s").expect("initiate 0");
    },
    "a retired pod's configuration forbids it too": () =>
      given(NEW).replicas(2).mongod(2, loading).after("600s").expect("wait"),
    "without the StatefulSet, the list must be still for 3 s": () =>
      given("0:fresh 1:fresh")
        .state(2, "fresh")
        .listOnly()
        .after("2s")
        .pod(2, "ready")
        .after("3s")
        .expect("initiate 0"),
    "and the log says what that cannot rule out": () =>
      expect(given(NEW).listOnly().after("3s").plan.message).toContain("could not be checked"),
    "eager needs only the running pods": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "absent").pod(2, "absent").expect("initiate 0"),
    never: () => given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" }).after("600s").expect("wait", "bootstrap-off"),
    "CONFIG_SVR must agree with mongod": () =>
      given(NEW, { CONFIG_SVR: "true" })
        .expect("wait", "config-server-mismatch")
        .mongod(0, { ...FRESH, configServer: true })
        .expect("initiate 0"),
  }));
