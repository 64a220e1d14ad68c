// Which other StatefulSets belong to the set of a sidecar that has no MONGO_SIDECAR_POD_LABELS.
import { expect, test } from "vitest";
import { KubernetesSource } from "../../../src/io/kube/source.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { podManifest, statefulSetManifest } from "../../support/manifests.js";

const SETTING = { name: "MONGO_SIDECAR_POD_LABELS", value: "app=mongo" };
const withSidecar = (spec, env) =>
  Object.assign(spec, {
    initContainers: [{ name: "sidecar", image: "mongo-k8s-sidecar", restartPolicy: "Always", env }],
  });

/** What mongo-0's sidecar sees, given the variables of the other StatefulSet's template and of its pod. */
async function seen({ template = [], pod = template, own = {} }) {
  const [otherPod, otherSet] = [podManifest({ name: "other-0", ip: "10.0.1.0" }), statefulSetManifest("other", 1)];
  withSidecar(otherPod.spec, pod);
  withSidecar(otherSet.spec.template.spec, template);
  const lists = {
    pods: [podManifest({ name: "mongo-0", ip: "10.0.0.0" }), otherPod],
    statefulsets: [statefulSetManifest("mongo", 1), otherSet],
  };
  const api = { namespace: "db", call: async (resource) => ({ metadata: {}, items: lists[resource] }) };
  const source = new KubernetesSource(api, readSettings({ POD_NAME: "mongo-0", ...own }).discovery);
  const { pods, statefulSets } = (await source.read(true)).discovery;
  return [...pods, ...statefulSets].map(({ name }) => name);
}

test.each([
  ["neither has the setting", {}],
  ["its setting is blank", { template: [{ ...SETTING, value: " " }] }],
  ["its setting does not match our pods", { template: [{ ...SETTING, value: "app=mongo,team=other" }] }],
])("another StatefulSet with our selector is another set if %s", async (_name, facts) =>
  expect(await seen(facts)).toEqual(["mongo-0", "mongo"]),
);

test.each([
  ["its sidecars have the setting, as the chart's arbiter does", { template: [SETTING] }],
  ["they have it under its other name", { template: [{ ...SETTING, name: "KUBERNETES_POD_LABELS" }] }],
  ["they take it from a ConfigMap", { template: [{ name: SETTING.name, valueFrom: {} }] }],
  ["only its template has the setting so far", { template: [SETTING], pod: [] }],
  ["only its pod still has the setting", { pod: [SETTING] }],
  ["our own sidecar has the setting", { own: { [SETTING.name]: SETTING.value } }],
])("another StatefulSet with our selector is part of our set if %s", async (_name, facts) =>
  expect(await seen(facts)).toEqual(["mongo-0", "other-0", "mongo", "other"]),
);
