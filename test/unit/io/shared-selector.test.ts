// Tests which other StatefulSets count as part of the replica set, when their pods match the selector of the sidecar's own
// StatefulSet.
import { expect, test } from "vitest";
import { KubernetesSource } from "../../../src/io/kube/source.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { podManifest, statefulSetManifest } from "../../support/manifests.js";

const SETTING = { name: "MONGO_SIDECAR_POD_LABELS", value: "app=mongo" };
const withSidecar = (spec, env) =>
  Object.assign(spec, {
    initContainers: [{ name: "sidecar", image: "mongo-k8s-sidecar", restartPolicy: "Always", env }],
  });

/** The pods and StatefulSets that mongo-0's sidecar finds, given the sidecar's variables in the other StatefulSet's template and pod. */
async function discoveredNames({ template = [], pod = template, own = {} }) {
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
  ["neither StatefulSet sets MONGO_SIDECAR_POD_LABELS", {}],
  ["its MONGO_SIDECAR_POD_LABELS is blank", { template: [{ ...SETTING, value: " " }] }],
  [
    "its MONGO_SIDECAR_POD_LABELS does not match the first StatefulSet's pods",
    { template: [{ ...SETTING, value: "app=mongo,team=other" }] },
  ],
])("a second StatefulSet with the same label selector is a separate replica set if %s", async (_name, facts) =>
  expect(await discoveredNames(facts)).toEqual(["mongo-0", "mongo"]),
);

test.each([
  ["its sidecars set MONGO_SIDECAR_POD_LABELS, as the chart's arbiter does", { template: [SETTING] }],
  ["its sidecars set the alias KUBERNETES_POD_LABELS", { template: [{ ...SETTING, name: "KUBERNETES_POD_LABELS" }] }],
  [
    "its sidecars take MONGO_SIDECAR_POD_LABELS from a ConfigMap",
    { template: [{ name: SETTING.name, valueFrom: {} }] },
  ],
  ["only its pod template sets MONGO_SIDECAR_POD_LABELS so far", { template: [SETTING], pod: [] }],
  ["only its running pod still sets MONGO_SIDECAR_POD_LABELS", { pod: [SETTING] }],
  ["the first StatefulSet's sidecar sets MONGO_SIDECAR_POD_LABELS", { own: { [SETTING.name]: SETTING.value } }],
])(
  "a second StatefulSet with the same label selector is part of the first one's replica set if %s",
  async (_name, facts) => expect(await discoveredNames(facts)).toEqual(["mongo-0", "other-0", "mongo", "other"]),
);
