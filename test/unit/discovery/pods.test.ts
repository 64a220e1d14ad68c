// Tests of pod discovery: which pods are eligible, and how a pod's port, owner and selector are found.
import { expect, test } from "vitest";
import { readCluster } from "../../../src/discovery/cluster.js";
import { deriveScope } from "../../../src/discovery/scope.js";
import { formatSelector } from "../../../src/discovery/selector.js";
import { buildStatus } from "../../../src/report/status.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given } from "../../support/given.js";
import { podManifest, statefulSetManifest } from "../../support/manifests.js";

const read = (pods, sets = [statefulSetManifest("mongo", 3)], env = {}) =>
  readCluster(pods, sets, readSettings(env).discovery, "db");
const pod = (changes = {}) => podManifest({ name: "mongo-1", ip: "10.0.0.1", ...changes });

test.each([
  ["is Running and Ready may be a replica set member", undefined, pod()],
  [
    "is being deleted is not eligible to be a member, with the reason `terminating`",
    "terminating",
    pod({ terminating: true }),
  ],
  ["is not Ready is not eligible to be a member, with the reason `not-ready`", "not-ready", pod({ ready: false })],
  ["is Pending is not eligible to be a member, with the reason `not-running`", "not-running", pod({ ip: undefined })],
  [
    "is Running without an IP is not eligible to be a member, with the reason `no-ip`",
    "no-ip",
    { ...pod(), status: { phase: "Running" } },
  ],
  [
    "has an ordinal beyond its StatefulSet's replicas counts as scaled away, and is not eligible to be a member",
    "retired",
    pod({ name: "mongo-10" }),
  ],
  [
    "has no StatefulSet and is being deleted counts as gone for good, and is not eligible to be a member",
    "retired",
    pod({ owner: "ReplicaSet", terminating: true }),
  ],
])("a pod that %s", (_situation, exclusion, manifest) => {
  expect(read([manifest]).pods[0].exclusion).toBe(exclusion);
});

test("in a StatefulSet with ordinals.start, pods below that ordinal or beyond the last replica count as scaled away", () => {
  const set = statefulSetManifest("mongo", 2);
  set.spec.ordinals = { start: 9 };
  const { pods } = read(
    ["mongo-10", "mongo-11", "mongo-8", "mongo-9"].map((name) => pod({ name })),
    [set],
  );
  expect(pods.map(({ name, exclusion }) => `${name} ${exclusion}`)).toEqual([
    "mongo-8 retired",
    "mongo-9 undefined",
    "mongo-10 undefined",
    "mongo-11 retired",
  ]);
});

test("a pod's mongod port is MONGO_PORT, else the container port named mongodb or mongo, else 27017", () => {
  expect(read([pod({ port: 1 })], [], { MONGO_PORT: "2" }).pods[0].port).toBe(2);
  expect(read([pod({ port: 1 })]).pods[0].port).toBe(1);
  expect(read([{ metadata: { name: "a" } }]).pods[0].port).toBe(27_017);
});

test("pods without an IP, status, conditions or labels neither crash the sidecar nor make it change the replica set", () => {
  const bare = [
    {},
    { metadata: { name: "mongo-1" } },
    { metadata: { name: "mongo-2" }, spec: {}, status: {} },
    { metadata: { name: "mongo-12" }, status: { phase: "Running", podIP: "10.0.0.12" } },
  ];
  const cluster = read([pod({ name: "mongo-0" }), ...bare]);
  const set = given("0:primary").with({ extras: { cluster } });
  const { snapshot, plan: next } = set;
  expect(next.proposal).toBeUndefined();
  expect(buildStatus({ cluster, snapshot, next, evidence: new Map(), now: 0 }).findings).toHaveLength(4);
});

test("without a configured label selector, the sidecar finds pods by its StatefulSet's selector, or else by those labels of its own pod that outlast a rollout", () => {
  const labels = {
    "controller-revision-hash": "1",
    "statefulset.kubernetes.io/pod-name": "mongo-1",
    "helm.sh/chart": "m-1",
    "mongo-k8s-sidecar/role": "primary",
    team: "a",
  };
  expect(formatSelector(deriveScope(pod({ labels }), [statefulSetManifest("mongo", 3)]).selector)).toBe("app=mongo");
  expect(formatSelector(deriveScope(pod({ labels })).selector)).toBe("app=mongo");
  const unconventional = pod();
  unconventional.metadata.labels = { commit: "abc", "mongo-k8s-sidecar/role": "primary" };
  expect(deriveScope(unconventional)).toEqual({
    selector: [{ key: "commit", negated: false }],
    owner: "StatefulSet/mongo",
  });
});

test.each([
  [
    "only another container crashes, the sidecar assumes that the pod's mongod may still be running",
    true,
    { mongod: "running", exporter: "waiting" },
    "False",
  ],
  [
    "its mongod container crashes, the sidecar does not count that mongod as running",
    false,
    { mongod: "waiting", exporter: "running" },
    "False",
  ],
  ["its node is lost, the sidecar does not count the pod's mongod as running", false, { mongod: "running" }, "True"],
])("when a pod is not Ready because %s", (_case, alive, states, containersReady) => {
  const manifest = pod({ ready: false });
  manifest.status.conditions.push({ type: "ContainersReady", status: containersReady });
  manifest.status.containerStatuses = Object.entries(states).map(([name, state]) => ({ name, state: { [state]: {} } }));
  expect(read([manifest]).pods[0].alive).toBe(alive);
});

test("a pod orphaned by --cascade=orphan still belongs to its StatefulSet, and a bare pod belongs to none", () => {
  const [orphan, bare] = [pod(), pod({ name: "mongo-2" })];
  orphan.metadata.ownerReferences = bare.metadata.ownerReferences = [];
  bare.metadata.labels = {};
  expect(read([orphan, bare], []).pods.map(({ statefulSet }) => statefulSet)).toEqual(["mongo", undefined]);
});
