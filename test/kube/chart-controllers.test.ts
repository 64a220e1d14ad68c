// Tests the chart and the examples under Kubernetes' real scheduler and controllers. The controllers would upset other tests, so
// these tests get an API server of their own.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import startControlPlane from "../support/control-plane.js";
import { KubeApi, request } from "../support/kube-api.js";
import { end, launch, runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { until } from "../support/wait.js";
import { objectsOf, objectsOfExample, Release } from "./chart-release.js";

beforeAll(async () => {
  const { TEST_API_SERVER, TEST_API_TOKEN } = process.env;
  const stop = await startControlPlane();
  const directory = mkdtempSync(join(tmpdir(), "sidecar-controllers-"));
  writeFileSync(join(directory, "kubeconfig"), new KubeApi().adminKubeconfig);
  const flags = [`--kubeconfig=${directory}/kubeconfig`, "--leader-elect=false", "--secure-port=0"];
  const start = (program: string, ...more: string[]) =>
    launch(join(dirname(findTool("kube-apiserver")), program), [...flags, ...more], { stdio: "ignore" });
  const children = [
    start("kube-scheduler"),
    start("kube-controller-manager", "--controllers=statefulset,garbagecollector,pvc-protection"),
  ];
  return async () => {
    await Promise.all(children.map((child) => end(child)));
    await stop();
    rmSync(directory, { recursive: true });
    Object.assign(process.env, { TEST_API_SERVER, TEST_API_TOKEN });
  };
});

test("scaling the chart to zero replicas keeps the claims, although storage.retention.whenScaled is Delete", async () => {
  const release = await Release.create();
  const values = { storage: { retention: { whenScaled: "Delete" } }, hidden: { replicas: 1 } };
  const scale = async (replicas: number, pods: number) => {
    await release.install({ ...values, replicas });
    await until(async () => (await release.api.call("GET", "pods")).items.length === pods);
  };
  // The garbage collector deletes a claim that a deleted pod owns, so only the claims without an owner will last.
  const lasting = async () =>
    (await release.claims()).filter(({ metadata }) => !metadata.ownerReferences).map(({ metadata }) => metadata.name);
  await scale(3, 4);
  await scale(2, 3);
  await until(async () => (await release.claims()).length === 3);
  await scale(0, 0);
  expect(await lasting()).toEqual(["data-db-mongo-0", "data-db-mongo-1", "data-db-mongo-hidden-0"]);
  await scale(2, 3);
  expect(await lasting()).toHaveLength(3);
});

/**
 * Schedules the StatefulSet on one node for each of `zones`, and returns the index of each pod's node. Every node but the first
 * already runs a small pod.
 */
async function place(objects, zones: (string | undefined)[]) {
  const { api } = await Release.create();
  const nodeSelector = { test: api.namespace };
  for (const [index, zone] of zones.entries()) {
    const name = `${api.namespace}-${index}`;
    const labels = { ...nodeSelector, "kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone };
    const status = { allocatable: { cpu: "4", memory: "24Gi", pods: "110" } };
    await request("POST", "/api/v1/nodes", { metadata: { name, labels }, status });
    await request("PATCH", `/api/v1/nodes/${name}`, { spec: { taints: null } });
    const containers = [{ name: "small", image: "small", resources: { requests: { cpu: "1", memory: "4Gi" } } }];
    if (index > 0) await api.call("POST", "pods", { metadata: { name }, spec: { nodeName: name, containers } });
  }
  await api.call(
    "POST",
    "services",
    objects.find(({ spec }) => spec?.clusterIP === "None"),
  );
  const set = objects.find(({ kind }) => kind === "StatefulSet");
  const { spec } = set.spec.template;
  Object.assign(spec, { nodeSelector, volumes: [...(spec.volumes ?? []), { name: "data", emptyDir: {} }] });
  Object.assign(set.spec, { volumeClaimTemplates: [], podManagementPolicy: "Parallel" });
  await api.call("POST", "statefulsets", set);
  return until(async () => {
    const pods = (await api.call("GET", "pods?labelSelector=statefulset.kubernetes.io/pod-name")).items;
    return pods.length === 3 && pods.map((pod) => Number(pod.spec.nodeName.at(-1)));
  });
}

const nodeAffinity = {
  requiredDuringSchedulingIgnoredDuringExecution: {
    nodeSelectorTerms: [{ matchExpressions: [{ key: "test", operator: "Exists" }] }],
  },
};
const MANIFESTS = {
  "the chart": () => objectsOf({}),
  "the chart with a node affinity": () => objectsOf({ affinity: { nodeAffinity } }),
  ...Object.fromEntries(
    ["basic", "sharded", "original"].map((name) => [`the ${name} example`, () => objectsOfExample(name)]),
  ),
};

test.each(Object.keys(MANIFESTS))("%s puts one member on each of three nodes that have no zone", async (name) => {
  expect(new Set(await place(await MANIFESTS[name](), [undefined, undefined, undefined])).size).toBe(3);
});

test.each(["the chart", "the basic example"])(
  "%s spreads three members over three zones, and over three nodes when only one node has a zone label",
  async (name) => {
    const zones = ["a", "a", "a", "b", "c"];
    expect(new Set((await place(await MANIFESTS[name](), zones)).map((index) => zones[index])).size).toBe(3);
    expect(new Set(await place(await MANIFESTS[name](), ["a", undefined, undefined])).size).toBe(3);
  },
);

test("a Helm upgrade with a larger storage.size succeeds, and the `grow` command then expands the claims without restarting a pod", async () => {
  const release = await Release.create();
  const { api, bed } = release;
  const className = api.namespace;
  const classes = "/apis/storage.k8s.io/v1/storageclasses";
  await request("POST", classes, { metadata: { name: className }, provisioner: "example.com/disks" });
  const install = (size: string) => release.install({ storage: { className, size }, hidden: { replicas: 1 } });
  const pods = async () =>
    (await api.call("GET", "pods")).items.map(({ metadata }) => [metadata.uid, metadata.ownerReferences?.length]);
  const sizes = async () => {
    const templates = (await api.call("GET", "statefulsets")).items.flatMap(({ spec }) => spec.volumeClaimTemplates);
    return [...new Set([...(await release.claims()), ...templates].map(({ spec }) => spec.resources.requests.storage))];
  };
  const env = {
    PATH: dirname(findTool("kubectl")),
    HOME: bed.directory,
    KUBECONFIG: bed.file("admin", api.adminKubeconfig),
  };
  const grow = (...args: string[]) =>
    runToEnd(process.execPath, ["dist/plugin.js", "grow", "-n", api.namespace, ...args], { env });
  await install("2Gi");
  await until(async () => (await pods()).length === 4);
  const before = await pods();
  for (const { metadata } of await release.claims())
    await api.call("PATCH", `persistentvolumeclaims/${metadata.name}/status`, { status: { phase: "Bound" } });

  expect(await install("20Gi")).toContain(`kubectl mongo-sidecar grow -n ${api.namespace} db-mongo`);
  expect(await grow()).toMatchObject({ code: 2, stderr: expect.stringContaining("must support resize") });
  expect(await grow("--size=1Gi")).toMatchObject({ code: 2, stderr: expect.stringContaining("cannot shrink") });
  expect(await sizes()).toEqual(["2Gi"]);
  await request("PATCH", `${classes}/${className}`, { allowVolumeExpansion: true });
  await until(async () => (await grow("db-mongo")).code === 0);
  expect(await sizes()).toEqual(["20Gi"]);
  await expect.poll(pods, { timeout: 30_000 }).toEqual(before);

  expect(await install("20Gi")).not.toContain("grow");
  expect(await install("10Gi")).toContain("cannot shrink");
  await release.helm("rollback", "db");
  await release.install({ storage: { className }, replicas: 5, sidecar: { image: "example.com/sidecar:2" } });
  await until(async () => (await release.claims()).length === 6);
  expect(await sizes()).toEqual(["20Gi"]);
});
