// Tests on real mongods of network partitions.
import { expect, test } from "vitest";
import { inFullRun, runningSet } from "../support/fixture.js";
import { until } from "../support/wait.js";

test("when a secondary and then the primary are cut off, the cut-off pod's sidecar changes nothing, and the majority stays writable", async () => {
  const { bed, pods, version } = await runningSet(3, { relayed: true });
  await bed.makePrimary(pods[0]);
  for (const pod of [pods[1], pods[0], ...inFullRun(pods[2])]) {
    await bed.replicated(3);
    bed.isolated = [pod];
    await until(async () => (await pod.sidecar.status()).next.reason === "needs-recover");
    await bed.primary(pods.filter((other) => other !== pod));
    await bed.writable();
    expect((await pod.run({ replSetGetConfig: 1 })).config.version).toBe(version);
    bed.isolated = [];
    await bed.settled(pods);
  }
  expect((await bed.config()).version).toBe(version);
  await bed.assertSafe();
});
