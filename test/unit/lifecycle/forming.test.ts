// Which pod initiates a new replica set, and what must first be proved about the other pods and volumes.
import { describe, expect } from "vitest";
import { firstPod } from "../../../src/lifecycle/forming.js";
import { FRESH, fullName, given, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const NEW = "0:fresh 1:fresh 2:fresh";
const loading = { kind: "loading", config: given(THREE).config };

describe("initiating a new replica set", () =>
  table({
    "the pod with the lowest ordinal initiates a set of one member, under its mongod's --replSet name": () =>
      expect(given(NEW).plan.proposal.step.change).toMatchObject({
        kind: "initiate",
        setName: "rs0",
        member: { host: fullName(0), votes: 1 },
      }),
    "no pod other than the pod with the lowest ordinal initiates a set": () =>
      given(NEW).from(1).after("600s").expect("wait", "awaiting-admission"),
    "when the pod with the lowest ordinal is missing, no other pod initiates a set in its place": () =>
      given(NEW).from(1).pod(0, "absent").listOnly().after("600s").expect("wait"),
    "the pod with the lowest ordinal initiates a set only when it is Running and Ready": () =>
      given(NEW).pod(0, "not-ready").expect("wait", "awaiting-pods"),
    "of several StatefulSets, only the first by name initiates a set": () =>
      given("0:fresh")
        .with({ sets: [statefulSetManifest("mongo", 1), statefulSetManifest("alpha", 1)] })
        .expect("wait", "awaiting-admission"),
    "no set is initiated while another pod's mongod does not answer": () =>
      given(NEW).mongod(2, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "no set is initiated while the other pods have not been created": () =>
      given(NEW).pod(1, "absent").pod(2, "absent").after("600s").expect("wait", "awaiting-pods"),
    "no set is initiated while another mongod answers NotYetInitialized but has a stored configuration": () =>
      given(NEW).mongod(2, loading).after("600s").expect("wait", "awaiting-admission"),
    "no set is initiated while another mongod refuses the sidecar's login, since that mongod may already be in a set":
      () => given(NEW).mongod(2, { kind: "unauthorized", cause: "login", serving: false }).after("600s").expect("wait"),
    "no set is initiated, even with BOOTSTRAP=eager, while a mongod that is already in a set refuses the sidecar's login":
      () =>
        given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" })
          .mongod(2, { kind: "unauthorized", setName: "rs0" })
          .after("600s")
          .expect("wait", "awaiting-admission"),
    "no set is initiated while another pod is terminating, even if its mongod has never been in a set": () =>
      given(NEW).pod(2, "terminating").after("600s").expect("wait", "awaiting-pods"),
    "no set is initiated while most of the pods are still Pending": () =>
      given(NEW).pod(1, "pending").pod(2, "pending").after("600s").expect("wait", "awaiting-pods"),
    "even with BOOTSTRAP=eager, no set is initiated until every running pod's mongod shows that it has never been in a set":
      () =>
        given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" })
          .mongod(1, SILENT)
          .after("600s")
          .expect("wait", "awaiting-pods"),
    "the pod with the lowest ordinal initiates a set only if its own name resolves and its member options are valid":
      () =>
        [given(NEW).with({ resolves: false }), given(NEW).option(0, { priority: "x" })].forEach((set) =>
          set.expect("wait", "awaiting-pods"),
        ),
    "the pod with the lowest ordinal initiates a set only if its login may read the set's name": () =>
      given(NEW)
        .mongod(0, { ...FRESH, setName: undefined })
        .expect("wait", "role-insufficient"),
    "a StatefulSet at zero replicas, or whose members cannot be primary, does not initiate the set": () => {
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
    "without a StatefulSet, the oldest pod that may be primary initiates the set": () => {
      const set = given(`${NEW} 3:fresh`).with({ sets: [] }).option(0, { hidden: "true" });
      [0, 1, 2, 3].forEach((ordinal) => set.pod(ordinal, { owner: "ReplicaSet" }));
      const { cluster } = set.snapshot;
      cluster.pods[1].createdAt = 5;
      expect(firstPod(cluster)).toBe("mongo-2");
    },
    "the status hints that the StatefulSet's ordinals may start above 0 only if pod 0 is missing and StatefulSets cannot be read":
      () =>
        expect(
          [given(NEW).listOnly().pod(0, "absent"), given(NEW).listOnly(), given(NEW).pod(0, "absent")].map((set) =>
            /ordinals start higher/.test(set.from(1).plan.message),
          ),
        ).toEqual([true, false, false]),
    "before a set is initiated, a volume whose contents are unknown makes the sidecar wait, with the reason `awaiting-pods` if that volume's pod has started, and otherwise `unseen-volumes`":
      () =>
        given(NEW)
          .mongod(1, SILENT)
          .claims({ 1: {} })
          .expect("wait", "awaiting-pods")
          .claims({ 1: {}, 7: {} })
          .expect("wait", "unseen-volumes"),
    "the log line for replSetInitiate says whether the volume claims were checked": () =>
      expect(
        [given(NEW).claims({ 0: {} }), given(NEW), given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" })].map(
          (set) => set.plan.message.split("configuration.")[1],
        ),
      ).toEqual([expect.stringContaining("Every volume claim"), "", expect.stringContaining("could not be checked")]),
    "a set is initiated after a minute if a majority of the pods run mongods that have never been in a set, and the other pods have never started":
      () => given(NEW).pod(2, "pending").after("60s").expect("initiate 0"),
    "a set is initiated without a pod that has never started, if that pod's volume claim is new or unbound and a majority of the pods runs":
      () =>
        [{ createdAt: -1000, provisioned: true }, { bound: false }].forEach((claim) =>
          given(NEW).pod(2, "pending").claims({ 0: {}, 1: {}, 2: claim }).after("60s").expect("initiate 0"),
        ),
    "no set is initiated if a pending pod's claim is older than the pod, binds an existing volume, or is restored":
      () =>
        [
          {},
          { createdAt: 0 },
          { createdAt: 0, provisioned: true, restored: true },
          { bound: false, restored: true },
        ].forEach((claim) =>
          given(NEW).pod(2, "pending").claims({ 2: claim }).after("600s").expect("wait", "unseen-volumes"),
        ),
    "no set is initiated while a volume claim of another StatefulSet with a similar name exists, since no pod shows that the claim is empty":
      () =>
        given(NEW)
          .claims({ 0: { name: "data-west-mongo-0" } })
          .expect("wait", "unseen-volumes"),
    "old volume claims do not keep a set from being initiated when the mongod on each has never been in a set": () =>
      given(NEW).claims({ 0: {}, 1: {}, 2: {} }).expect("initiate 0"),
    "no set is initiated while reading the volume claims fails": () =>
      given(NEW).claims({ kind: "unknown", detail: "" }).after("600s").expect("wait", "api-unavailable"),
    "a set is initiated when the Role may not read volume claims, and the log says that other volumes were not checked for an earlier set":
      () => expect(given(NEW).claims({ kind: "forbidden" }).plan.proposal.message).toContain("could not be checked"),
    "if the Role may not read volume claims, a single empty pod on a claim does not initiate a set, since other volumes may hold one":
      () => {
        const alone = (env?) => given("0:fresh", env).listOnly().claims({ kind: "forbidden" });
        alone()
          .after("600s")
          .expectMessage("claims-unreadable", /verbs: \[get, patch\].*BOOTSTRAP=eager/);
        alone().replicas(1).after("600s").expect("wait", "claims-unreadable");
        alone().state(1, "fresh").pod(1, {}).after("600s").expect("wait", "claims-unreadable");
        alone().state(1, "fresh").pod(1, { claim: "c" }).option(1, { arbiter: "true" }).after("600s").expect("wait");
        alone().state(1, "fresh").pod(1, { claim: "c" }).after("3s").expect("initiate 0");
        alone({ MONGO_SIDECAR_BOOTSTRAP: "eager" }).expect("initiate 0");
        given("0:fresh").listOnly().after("3s").expect("initiate 0");
      },
    "no set is initiated while a scaled-away pod still holds a replica set configuration": () =>
      given(NEW).replicas(2).mongod(2, loading).after("600s").expect("wait"),
    "if StatefulSets cannot be read, a set is initiated only after the list of pods is unchanged for 3 s": () =>
      given("0:fresh 1:fresh")
        .state(2, "fresh")
        .listOnly()
        .after("2s")
        .pod(2, "ready")
        .after("3s")
        .expect("initiate 0"),
    "if StatefulSets cannot be read, the log line for replSetInitiate says that other volumes were not checked for an earlier set":
      () => expect(given(NEW).listOnly().after("3s").plan.message).toContain("could not be checked"),
    "BOOTSTRAP=eager initiates a set without waiting for pods that do not exist": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "absent").pod(2, "absent").expect("initiate 0"),
    "with BOOTSTRAP=never, no set is initiated": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" }).after("600s").expect("wait", "bootstrap-off"),
    "a set is initiated only if CONFIG_SVR agrees with mongod's --configsvr": () =>
      given(NEW, { CONFIG_SVR: "true" })
        .expect("wait", "config-server-mismatch")
        .mongod(0, { ...FRESH, configServer: true })
        .expect("initiate 0"),
  }));
