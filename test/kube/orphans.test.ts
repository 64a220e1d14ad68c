// Tests of `kubectl delete statefulset --cascade=orphan`. The tests play the garbage collector, which removes the pods' owner
// references.
import { expect, test } from "vitest";
import { fullRunTest, runningSet } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";

async function orphan(bed, name: string, pods) {
  await bed.api.call("DELETE", `statefulsets/${name}`, { propagationPolicy: "Orphan" });
  await bed.letSidecarsRun(1);
  for (const pod of pods) await bed.api.call("PATCH", `pods/${pod.name}`, { metadata: { ownerReferences: null } });
  await bed.api.call("PATCH", `statefulsets/${name}`, { metadata: { finalizers: null } });
  await bed.letSidecarsRun(1);
}

fullRunTest(
  "orphaning the pods of one of a set's two StatefulSets, and then applying that StatefulSet again, makes no reconfiguration",
  async () => {
    const { bed, pods } = await runningSet(2, { api: new KubeApi() });
    const [extra] = await bed.declare(1, "reports");
    await extra.start();
    await bed.settled([...pods, extra]);
    const { version } = await bed.config();
    await orphan(bed, "reports", [extra]);
    await bed.declare(1, "reports");
    await extra.publish();
    await bed.letSidecarsRun(1);
    expect((await bed.config()).version).toBe(version);
    await bed.assertSafe();
  },
);

test("after its StatefulSet is deleted with --cascade=orphan, a pod that is deleted is not removed from the replica set", async () => {
  const { bed, pods, version } = await runningSet(3, { api: new KubeApi() });
  await bed.makePrimary(pods[0]);
  await orphan(bed, "mongo", pods);
  await bed.api.call("DELETE", "pods/mongo-2", { gracePeriodSeconds: 30 });
  await pods[2].sidecar.get("/prestop");
  await pods[2].destroy();
  await bed.letSidecarsRun(7);
  expect((await bed.config()).version).toBe(version);
  await bed.scale(3);
  await bed.settled(pods);
  await bed.assertSafe();
});
