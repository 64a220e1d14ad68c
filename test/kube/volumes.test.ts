// Tests that a sidecar initiates a new set only when the volume claims prove that there is no old set. Also tests the sidecar's other
// uses of volume claims.
import { expect, test } from "vitest";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { KubeApi, listOnlyApi } from "../support/kube-api.js";
import { setWithLeastRole } from "../support/login.js";
import { podManifest, statefulSetManifest } from "../support/manifests.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

const withClaims = (options = {}) => ({ api: new KubeApi(), claims: true, ...options });
const isUninitiated = (pod) => expect(pod.run({ replSetGetStatus: 1 })).rejects.toMatchObject({ code: 94 });
const waitsFor = (pod, words) =>
  until(async () => {
    const { reason, message } = (await pod.sidecar.status()).next;
    return reason === "unseen-volumes" && words.test(message);
  });

/** Forms a set of three, scales it to zero, and then replaces pod 0's volume with an empty one. */
async function stoppedSetWithNewFirstVolume() {
  const { bed, pods } = await runningSet(3, withClaims());
  await bed.flushWrites(3);
  await bed.scale(0);
  pods[0].wipe();
  await bed.api.removeClaim("data-mongo-0");
  bed.writer.writeTo(pods.map(({ port }) => `127.0.0.1:${port}`));
  return { bed, pods };
}

test("when pod 0 returns alone with a new volume, it starts no new set, gives the other pods' volume claims as its reason, and syncs once those pods are back", async () => {
  const { bed, pods } = await stoppedSetWithNewFirstVolume();
  await bed.scale(1);
  await bed.letSidecarsRun(3);
  await isUninitiated(pods[0]);
  await waitsFor(pods[0], /data-mongo-1, data-mongo-2 .*Scale up.*delete/);
  await bed.scale(3);
  await bed.settled(pods);
  await bed.assertSafe();
});

fullRunTest(
  "a majority of empty pods does not initiate a set while the pods that hold the data are Pending",
  async () => {
    const { bed, pods } = await stoppedSetWithNewFirstVolume();
    const all = await bed.declare(5);
    for (const { name } of pods.slice(1))
      await bed.api.put("pods", podManifest({ name, ready: false, claim: `data-${name}` }));
    await Promise.all([0, 3, 4].map((ordinal) => all[ordinal].start()));
    // Wait for over a minute. Without the old claims, a majority of empty pods would initiate a set after one minute.
    await bed.letSidecarsRun(62);
    await isUninitiated(pods[0]);
    await waitsFor(pods[0], /data-mongo-1, data-mongo-2 /);
  },
);

test("no set is initiated while an init container restores files onto a new claim, and the restored set comes back", async () => {
  const { bed, pods } = await runningSet(3, withClaims({ dns: true }));
  await bed.flushWrites(3);
  await bed.scale(0);
  const [first, second, restored] = await bed.declare(3);
  for (const pod of [first, second]) pod.wipe();
  const claim = `data-${restored.name}`;
  await bed.api.removeClaim(claim);
  await bed.api.claim(claim, { volumeName: "new" }, { "volume.kubernetes.io/storage-provisioner": "csi.example.com" });
  const copying = podManifest({ name: restored.name, ready: false, claim });
  const container = { name: "copy", image: "busybox" };
  copying.spec.initContainers = [{ ...container, volumeMounts: [{ name: "data", mountPath: "/data" }] }];
  copying.status.initContainerStatuses = [
    { ...container, imageID: "", ready: false, restartCount: 0, state: { running: {} } },
  ];
  await bed.api.put("pods", copying);

  await Promise.all([first.start(), second.start()]);
  // Without the restore, a majority of empty pods would initiate a set after a minute, and `dueInSeconds` in the status would count
  // down to that initiation.
  await bed.letSidecarsRun(process.env.FULL_RUN ? 62 : 2);
  await isUninitiated(first);
  const { reason, message, dueInSeconds } = (await first.sidecar.status()).next;
  expect([reason, message, dueInSeconds]).toEqual(["awaiting-pods", expect.stringContaining(claim), undefined]);

  await bed.api.remove("pods", restored.name);
  await restored.start();
  await bed.settled(pods);
  bed.aimWriter();
  await bed.assertSafe();
});

test("a left-over volume claim at a high ordinal, or a claim that is being restored, keeps a new set from being initiated until that claim is deleted, even with BOOTSTRAP=eager", async () => {
  const bed = await testbed(withClaims({ env: { ...QUICK, MONGO_SIDECAR_BOOTSTRAP: "eager" } }));
  await bed.api.claim("data-mongo-37", { volumeName: "left-over" });
  await bed.api.claim("data-mongo-1", { dataSource: { kind: "PersistentVolumeClaim", name: "backup" } });
  await bed.api.claim("data-mongo-2");
  const pods = await bed.scale(1);
  await bed.letSidecarsRun(2);
  await isUninitiated(pods[0]);
  await waitsFor(pods[0], /claims data-mongo-1, data-mongo-37 may/);
  for (const name of ["data-mongo-1", "data-mongo-37"]) await bed.api.removeClaim(name);
  await bed.settled(pods);
});

fullRunTest(
  "a StatefulSet that is created with zero replicas and scaled up forms a set, which comes back after an uninstall that kept the volumes",
  async () => {
    const bed = await testbed(withClaims());
    await bed.declare(0);
    const pods = await bed.form(3);
    await bed.startWriter();
    await bed.api.remove("statefulsets", "mongo");
    for (const pod of pods) await pod.publish({ terminating: true });
    await Promise.all(pods.map((pod) => pod.delete()));
    await bed.settled(await bed.scale(3));
    expect(bed.steps().filter((step) => step.startsWith("initiate"))).toHaveLength(1);
    await bed.assertSafe();
  },
);

test("a new pod that refuses the sidecar's password login still joins if its volume was newly provisioned for it", async () => {
  const { bed } = await setWithLeastRole(1, withClaims());
  await bed.api.claim(
    "data-mongo-1",
    { volumeName: "new" },
    { "volume.kubernetes.io/storage-provisioner": "csi.example.com" },
  );
  const pods = await bed.scale(2);
  await bed.settled(pods);
  expect(await bed.allSteps()).toContain("add mongo-1");
});

test("under a Role that only lists pods, the sidecar of a StatefulSet whose ordinals start at 1 says why it forms no set", async () => {
  const bed = await testbed({ api: listOnlyApi() });
  await bed.api.put("statefulsets", statefulSetManifest("mongo", 1, {}, { ordinals: { start: 1 } }));
  const pod = await bed.pod("mongo-1");
  await pod.start();
  await bed.letSidecarsRun(1);
  expect((await pod.sidecar.status()).next.message).toMatch(
    /mongo-0 does not exist.*ordinals start higher.*list statefulsets/,
  );
});

test("a running member whose claim has been deleted makes the set degraded, with the reason claim-deleted", async () => {
  const bed = await testbed(withClaims());
  const [first, second] = await bed.form(2);
  await until(async () => (await first.sidecar.status()).health === "healthy");
  await bed.api.call("DELETE", "persistentvolumeclaims/data-mongo-1");
  const finding = await until(() => first.sidecar.finding("mongo-1"), 10);
  expect(finding).toMatchObject({ reason: "claim-deleted", message: expect.stringMatching(/data-mongo-1 .*Retain/) });
  expect((await first.sidecar.status()).health).toBe("degraded");
  expect(await second.sidecar.exec("status")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("claim-deleted"),
  });
});
