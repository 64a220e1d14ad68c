// Tests on a real API server of how the sidecar and the `status` command explain pods that are stuck or missing.
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { runCommand } from "../support/sidecar-process.js";
import { STUCK_PODS } from "../support/stuck-pods.js";
import { until } from "../support/wait.js";

async function stage(api: KubeApi, { pod, events = [] }) {
  await api.put("pods", pod);
  const { uid, name } = (await api.call("GET", "pods/mongo-1")).metadata;
  for (const [reason, message] of events) {
    const involvedObject = { kind: "Pod", namespace: api.namespace, name, uid };
    await api.call("POST", "events", {
      metadata: { generateName: "kubelet-" },
      involvedObject,
      type: "Warning",
      reason,
      message,
    });
  }
}

const CLAIM = {
  metadata: { name: "data-mongo-1" },
  spec: { storageClassName: "fast", accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};
const fromLaptop = (bed) =>
  runCommand(["status", "-n", bed.api.namespace, "-l", "app=mongo"], {
    KUBECONFIG: bed.file("laptop", bed.api.adminKubeconfig),
  });

fullRunTest(
  "a pod that is stuck, as when it cannot be scheduled or its container crashes, is explained in the log, at /status and by the `status` command, and is not added to the set",
  async () => {
    const bed = await testbed({ api: new KubeApi() });
    const [{ sidecar }] = await bed.form(1);
    await bed.declare(2);
    await bed.api.call("POST", "persistentvolumeclaims", CLAIM);
    for (const stuck of STUCK_PODS) {
      const { reason, words } = stuck;
      await stage(bed.api, stuck);
      await until(
        async () =>
          expect(await sidecar.finding("mongo-1")).toMatchObject({
            reason,
            message: expect.stringMatching(words),
          }) ?? true,
      );
      await until(() => sidecar.log.some((entry) => entry.reason === reason && words.test(entry.msg)));
      const { code, stdout } = await sidecar.exec("status");
      expect([code, stdout.replaceAll("\n  ", " ")]).toEqual([1, expect.stringMatching(words)]);
      expect(stdout).not.toContain("\u001B");
      await bed.api.remove("pods", "mongo-1");
    }
    expect((await bed.config()).members).toHaveLength(1);
  },
);

test("the `status` command explains a set in which no pod has started, in as much detail as the caller's Role can read", async () => {
  const bed = await testbed({ api: new KubeApi([{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }]) });
  expect(await fromLaptop(bed)).toMatchObject({ code: 2, stdout: expect.stringContaining("No pod in namespace") });
  await bed.api.call("POST", "persistentvolumeclaims", CLAIM);
  await stage(
    bed.api,
    STUCK_PODS.find(({ reason }) => reason === "claim-pending"),
  );
  expect(await fromLaptop(bed)).toMatchObject({ code: 1, stdout: expect.stringContaining("storage class fast") });
  const limited = await runCommand(["status", "-l", "app=mongo", "--json"], { KUBECONFIG: bed.env.KUBECONFIG });
  expect(JSON.parse(limited.stdout).findings[0]).toMatchObject({
    reason: "claim-pending",
    message: expect.stringContaining("claim data-mongo-1 is not bound"),
  });
});

test.each([
  ["own-pod-missing", undefined, /selector app=mango .* does not match this pod, mongo-0/],
  ["api-forbidden", [], /resources: \[pods\], verbs: \[list, watch\]/],
])("a sidecar that cannot find the set's pods says why, with the reason code %s", async (reason, rules, words) => {
  const bed = await testbed({ api: new KubeApi(rules), env: { MONGO_SIDECAR_POD_LABELS: "app=mango" } });
  const [pod] = await bed.declare(1);
  await pod.publish();
  pod.startSidecar();
  await until(() => pod.sidecar.log.some((entry) => entry.reason === reason && words.test(entry.msg)));
  expect(await pod.sidecar.status()).toMatchObject({ health: "unknown", next: { reason } });
  expect(await pod.sidecar.exec("status")).toMatchObject({ code: 2, stdout: expect.stringContaining(reason) });
});

test("a pod that a ResourceQuota keeps from being created is explained with the quota's own message", async () => {
  const bed = await testbed({ api: new KubeApi() });
  const [{ sidecar }] = await bed.form(1);
  await bed.declare(2);
  const refusal =
    'pods "mongo-1" is forbidden: exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1';
  await bed.api.call("POST", "events", {
    metadata: { generateName: "controller-" },
    involvedObject: { kind: "StatefulSet", namespace: bed.api.namespace, name: "mongo" },
    type: "Warning",
    reason: "FailedCreate",
    message: `create Pod mongo-1 in StatefulSet mongo failed error: ${refusal}`,
  });
  await until(async () => (await sidecar.finding("mongo-1")).message.includes(refusal));
  for (const { stdout } of [await sidecar.exec("status"), await fromLaptop(bed)]) {
    expect(stdout).toMatch(/^DEGRADED \(mongo-1: pod-absent\)/);
    expect(stdout.replace(/\s+/g, " ")).toContain(refusal);
    expect(stdout).not.toContain("steady");
  }
});
