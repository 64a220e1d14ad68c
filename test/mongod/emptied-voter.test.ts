// Tests that the sidecar's startup probe keeps a mongod on an emptied volume from starting while its vote could elect a member that
// lacks writes. The tests play the kubelet, which polls /startupz.
import { expect, test } from "vitest";
import { runningSet, testbed } from "../support/fixture.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

const HELD = { hold: true, mongodArgs: ["--setParameter=enableTestCommands=1"] };

async function replaceVolume(pod) {
  await pod.destroy();
  pod.wipe();
  await pod.launchSidecar();
}

test("a voter with an emptied volume is kept from starting while the primary is away, so that it cannot help elect a lagging member", async () => {
  const { bed, pods } = await runningSet(3, HELD);
  const [primary, lagging, emptied] = pods;
  const fetching = (mode) => lagging.run({ configureFailPoint: "stopReplProducer", mode });
  await bed.replicated(3);
  await fetching("alwaysOn");
  await bed.writable();
  await bed.writable();
  await end(primary.sidecar.process);
  await primary.stopMongod();
  await fetching("off");
  await replaceVolume(emptied);

  const starting = emptied.startWhenAllowed();
  // Wait for twice MongoDB's election timeout, plus the time of an initial sync, to show that no lagging member gets elected.
  await bed.letSidecarsRun(10, [lagging]);
  expect([emptied.mongod, (await lagging.run({ hello: 1 })).secondary]).toEqual([undefined, true]);
  expect((await emptied.sidecar.status()).next).toMatchObject({
    reason: "start-held",
    message: expect.stringMatching(/mongo-0 may have the only copy/),
  });
  expect(await lagging.sidecar.finding(emptied.name)).toMatchObject({ reason: "start-held" });

  await primary.startMongod();
  primary.startSidecar();
  await starting;
  await emptied.awaitReady();
  await bed.settled(pods);
  await bed.assertSafe();
});

test("the mongod of a voter with an emptied volume is allowed to start once the primary's sidecar has taken its vote away or, if the primary is lost, once a person runs the `recover` command", async () => {
  const { bed, pods } = await runningSet(3, HELD);
  const [primary, survivor, emptied] = pods;
  await replaceVolume(emptied);
  await until(() => emptied.mayStart());
  expect((await bed.config()).members.find(({ host }) => host === emptied.host).votes).toBe(0);
  await emptied.startWhenAllowed();
  await emptied.awaitReady();
  await bed.settled(pods);

  await bed.flushWrites(3);
  await primary.destroy();
  await emptied.destroy();
  await until(async () => (await survivor.run({ hello: 1 })).secondary);
  await replaceVolume(emptied);
  expect(await emptied.mayStart()).toBe(false);
  await until(async () => (await survivor.sidecar.exec("recover", "--yes")).code === 0);
  await emptied.startWhenAllowed();
  await emptied.awaitReady();
  await bed.settled([survivor, emptied]);
  bed.aimWriter();
  await bed.assertSafe({ forced: true });
});

test("the sidecar's startup probe lets mongod start at once for a volume with data, and also when the data directory cannot be read", async () => {
  const bed = await testbed(HELD);
  const [pod] = await bed.form(1);
  await pod.destroy();
  bed.api.fail("hang");
  await pod.launchSidecar();
  expect((await until(() => pod.sidecar.get("/startupz"))).status).toBe(200);

  await pod.destroy();
  pod.wipe();
  pod.startSidecar();
  expect((await until(() => pod.sidecar.get("/startupz"))).status).toBe(200);
  expect(pod.sidecar.log.map(({ msg }) => msg)).toContainEqual(
    expect.stringMatching(/^MONGO_SIDECAR_DATA_DIR cannot be read/),
  );
});
