// Tests on real mongods of planned changes of primary: from a primary that is not Ready, and by the `switchover` command.
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

test("a primary whose pod stays not Ready steps down once, but does not step down while its readiness flaps or while no pod is Ready", async () => {
  const { bed, pods } = await runningSet(3, { env: { ...QUICK, MONGO_SIDECAR_UNHEALTHY_SECONDS: "4" } });
  const [primary, ...others] = pods;
  await bed.makePrimary(primary);
  const term = await bed.term();
  for (const ready of [false, true, false, true, false, true, false, true]) {
    await primary.publish({ ready });
    await bed.letSidecarsRun(0, [primary]);
  }
  for (const pod of pods) await pod.publish({ ready: false });
  await bed.letSidecarsRun(5, [primary]);
  expect(await bed.term()).toBe(term);

  for (const pod of others) await pod.publish({ ready: true });
  await bed.primary(others);
  await bed.assertSafe();
  expect((await bed.allSteps()).filter((step) => step.startsWith("handover"))).toEqual(["handover mongo-0"]);
});

test("the `switchover` command moves the primary role to the named pod and back, and says why it refuses an unsuitable pod", async () => {
  const { bed, pods } = await runningSet(3, { mongodArgs: ["--setParameter", "enableTestCommands=1"] });
  await bed.makePrimary(pods[0]);
  await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
  await bed.stopElectionTimer();
  const switchover = (...args) => pods[1].sidecar.exec("switchover", ...args);
  const refusal = async (words, ...args) =>
    expect(await switchover(...args)).toMatchObject({ code: 1, stdout: expect.stringMatching(words) });

  expect(await switchover("--to", " Pod/Mongo-2 ")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^Hand the primary role to mongo-2: .*\nmongo-2 is the primary, after \d+\.\d\d s\.\n$/,
    ),
  });
  expect((await pods[2].run({ hello: 1 })).isWritablePrimary).toBe(true);
  // The first switchover has left the other two members frozen by replSetFreeze or replSetStepDown, so retry until a freeze ends.
  await until(async () => (await switchover()).code === 0);
  expect((await bed.primary()).name).toBe("mongo-0");
  const term = await bed.term();

  expect(await switchover("--to=mongo-0")).toMatchObject({ code: 0, stdout: "mongo-0 is already the primary.\n" });
  expect(await switchover("--to", "mongo 2")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("a pod's name"),
  });
  await pods[2].run({ configureFailPoint: "stopReplProducer", mode: "alwaysOn" });
  await until(async () => (await pods[0].sidecar.status()).members[2].lagSeconds > 2);
  await refusal(/mongo-2 is not caught up/, "--to", "mongo-2");
  await pods[2].run({ configureFailPoint: "stopReplProducer", mode: "off" });
  await bed.reconfigure(({ members }) => {
    members[0].priority = 2;
    Object.assign(members[2], { priority: 0, hidden: true });
  });
  await refusal(/mongo-1 has priority 1, so mongo-0 would take the role.*mongo-2 is hidden/);
  await pods[1].publish({ terminating: true });
  await refusal(/mongo-1 is leaving/, "--to", "mongo-1");
  expect(await bed.term()).toBe(term);
  await bed.assertSafe();
});
