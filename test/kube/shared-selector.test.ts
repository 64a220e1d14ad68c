// Tests of two StatefulSets whose selectors match each other's pods.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { MAIN } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

/** Creates the StatefulSet of k8s-examples/basic under another name, with one replica, and returns its pod. */
async function addStatefulSet(bed, name: string) {
  const { spec } = load(readFileSync("k8s-examples/basic/statefulset.yaml", "utf8"));
  await bed.api.call("POST", "statefulsets", { metadata: { name }, spec: { ...spec, replicas: 1 } });
  return bed.pod(`${name}-0`);
}

test("two StatefulSets with the same selector form two replica sets, and the kubectl plugin tells the sets apart", async () => {
  const bed = await testbed({ api: new KubeApi(), dns: true });
  const pods = [await addStatefulSet(bed, "orders"), await addStatefulSet(bed, "users")];
  await Promise.all(pods.map((pod) => pod.start()));
  for (const { sidecar } of pods) await until(async () => (await sidecar.status()).health === "healthy");

  const PATH = `${dirname(findTool("kubectl"))}:${process.env.PATH}`;
  const env = { PATH, HOME: bed.directory, KUBECONFIG: bed.file("admin", bed.api.adminKubeconfig) };
  const status = (...args: string[]) =>
    runToEnd(process.execPath, [join(dirname(MAIN), "plugin.js"), "status", "-n", bed.api.namespace, ...args], { env });
  for (const pod of pods) {
    expect((await pod.run({ hello: 1 })).hosts).toEqual([pod.host]);
    const { members } = JSON.parse((await status(pod.name.replace("-0", ""), "--json")).stdout);
    expect(members.map(({ name }) => name)).toEqual([pod.name]);
  }
  expect(await status()).toMatchObject({ code: 2, stderr: expect.stringMatching(/several sets.*orders, users/) });
});

test("a set that already spans two StatefulSets with the same selector keeps the second StatefulSet's member, even while that member is down", async () => {
  const bed = await testbed({ api: new KubeApi(), dns: true });
  Object.assign(bed.env, {
    MONGO_SIDECAR_POD_LABELS: "app=mongo",
    KUBERNETES_MONGO_SERVICE_NAME: "mongo",
    MONGO_SIDECAR_DEAD_SECONDS: "2",
  });
  const [own, [other]] = [await bed.declare(2), await bed.declare(1, "other")];
  const pods = [...own, other];
  await Promise.all(pods.map((pod) => pod.start()));
  await bed.settled(pods);
  await bed.makePrimary(own[0]);
  await bed.startWriter();

  Object.assign(bed.env, { MONGO_SIDECAR_POD_LABELS: "", KUBERNETES_MONGO_SERVICE_NAME: "" });
  await Promise.all(pods.map((pod) => pod.restartSidecar()));
  const { members } = await bed.config();
  await other.destroy();
  await until(async () => (await own[0].sidecar.status()).members.some(({ state }) => state === "down"));
  await bed.letSidecarsRun(4);
  expect((await bed.config()).members).toEqual(members);

  await other.start();
  await bed.settled(pods);
  await bed.assertSafe();
});
