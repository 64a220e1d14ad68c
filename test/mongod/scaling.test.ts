// Tests on real mongods of scaling a set down.
import { expect, test } from "vitest";
import { fullRunTest, inFullRun, runningSet } from "../support/fixture.js";
import { until } from "../support/wait.js";

test.each([
  { sizes: [1], policy: "parallel" },
  ...inFullRun(
    { sizes: [3, 1], policy: "ordered" },
    { sizes: [3, 1], policy: "parallel" },
    { sizes: [1], policy: "ordered" },
  ),
])(
  "scaling from 5 pods to $sizes ($policy) removes each leaving member once, although the primary is among the members that leave",
  async ({ sizes, policy }) => {
    const { bed, pods } = await runningSet(5);
    const formed = (await bed.allSteps()).length;
    for (const size of sizes) {
      await bed.makePrimary(pods[size]);
      await bed.scale(size, policy);
      await bed.settled(pods.slice(0, size));
      await bed.assertSafe();
    }
    const changes = (await bed.allSteps()).slice(formed).filter((step) => !step.startsWith("handover"));
    expect(changes.toSorted()).toEqual(["remove mongo-1", "remove mongo-2", "remove mongo-3", "remove mongo-4"]);
  },
);

test.each([2, ...inFullRun(0)])(
  "a scale-down to one pod leaves a writable set although pod 0 is deleted at the same moment (primary on pod %i)",
  async (primary) => {
    const { bed, pods } = await runningSet(3);
    await bed.makePrimary(pods[primary]);
    await bed.settled(pods);
    // Pause the sidecars so that they see the scale-down and the deletion at once, as they do when two kubectl commands follow
    // each other closely.
    for (const { sidecar } of pods) sidecar.process.kill("SIGSTOP");
    await bed.declare(1);
    for (const pod of pods) await pod.publish({ terminating: true });
    for (const { sidecar } of pods) sidecar.process.kill("SIGCONT");
    await Promise.all(pods.map((pod) => pod.delete()));
    await pods[0].start();
    await bed.settled([pods[0]]);
    await bed.assertSafe();
  },
);

fullRunTest(
  "pods that are scaled away while pod 0 restarts wait for pod 0 to return before they shut down",
  async () => {
    const { bed, pods } = await runningSet(3);
    await pods[0].delete();
    const scaledDown = bed.declare(1).then(() => Promise.all(pods.slice(1).map((pod) => pod.delete())));
    await until(() => pods[1].terminating && pods[2].terminating);
    await pods[0].start();
    await scaledDown;
    await bed.settled([pods[0]]);
    await bed.assertSafe();
  },
);

test.each([true, ...inFullRun(false)])(
  "a scale-down from two pods to one leaves a writable set although the sidecars' Kubernetes watches have silently died (preStop hook: %s)",
  async (hook) => {
    const { bed, pods } = await runningSet(2, { hook, graceSeconds: 10, quiesceMs: hook ? 300 : 2000 });
    await bed.makePrimary(pods[0]);
    await bed.letSidecarsRun(2);
    bed.api.silenceWatches();
    await bed.scale(1);
    await bed.settled([pods[0]]);
    await bed.assertSafe();
  },
);
