// Tests on real mongods of how a new replica set forms, and of the pods that must not start or join a set.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { runningSet, testbed } from "../support/fixture.js";
import { seededRandom } from "../support/random.js";
import { until } from "../support/wait.js";

const initiations = (bed) => bed.steps().filter((step) => step.startsWith("initiate"));

test("five empty pods that start at random moments form one set", async () => {
  const bed = await testbed({ sidecarFirst: true });
  const pods = await bed.declare(5);
  const random = seededRandom(8);
  await Promise.all(pods.map((pod) => sleep(random() * 2000).then(() => pod.start())));
  await bed.settled(pods);
  await bed.startWriter();
  expect(initiations(bed)).toEqual(["initiate mongo-0"]);
  await bed.assertSafe();
});

test("pod 0, returning with an empty volume while its peers are absent, down or starting, starts no second set and later syncs from them", async () => {
  const { bed, pods } = await runningSet(3);
  const [first, ...peers] = pods;
  const { settings } = await bed.config();
  await bed.writer.stop();
  await until(
    async () => (await Promise.all(peers.map(({ client }) => bed.writer.missingFrom(client)))).flat().length === 0,
  );
  await Promise.all(peers.map((peer) => peer.run({ fsync: 1 })));
  await Promise.all(pods.map((pod) => pod.destroy()));
  first.wipe();

  const waits = async () => {
    await bed.letSidecarsRun(4, [first]);
    await expect(first.run({ replSetGetStatus: 1 })).rejects.toMatchObject({ code: 94 });
  };
  await first.start();
  await waits();
  await Promise.all(peers.map((peer) => peer.publish({ ready: true })));
  await waits();
  await Promise.all(peers.map((peer) => peer.start()));

  await bed.settled(pods);
  bed.writer.writeTo(pods.map(({ port }) => `127.0.0.1:${port}`));
  expect((await bed.config()).settings.replicaSetId).toEqual(settings.replicaSetId);
  expect(initiations(bed)).toHaveLength(1);
  await bed.assertSafe();
});

test("a mongod that has another set, other data or wrong flags is not added, and the sidecar reports the cause for each pod", async () => {
  const bed = await testbed();
  const pods = await bed.form(1);
  const [, twin, misnamed, standalone, loopback, laden] = await bed.declare(6);
  misnamed.replSet = "other";
  standalone.replSet = laden.replSet = undefined;
  loopback.loopbackOnly = true;
  await Promise.all([twin, misnamed, standalone, loopback, laden].map((pod) => pod.startMongod()));
  await twin.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 0, host: twin.host }] } });
  for (const pod of [twin, laden])
    await until(() =>
      pod.client
        .db("theirs")
        .collection("data")
        .insertOne({ _id: 1 }, { writeConcern: { j: true } }),
    );
  await laden.stopMongod("SIGTERM");
  laden.replSet = "rs0";
  await laden.startMongod();
  for (const pod of [twin, misnamed, standalone, loopback, laden]) await pod.publish({ ready: true });
  loopback.startSidecar();

  const ids = await Promise.all(
    [twin, pods[0]].map(async (pod) => String((await bed.config([pod])).settings.replicaSetId)),
  );
  const expected = [
    [twin, "other-set", new RegExp(ids.join(".*"))],
    [misnamed, "other-set-name", /--replSet other.*rs0/],
    [standalone, "no-replset", /--replSet/],
    [loopback, "mongod-unreachable", /--bind_ip_all/],
    [laden, "holds-data", /would erase/],
  ];
  for (const [pod, reason, words] of expected) {
    await until(async () => (await pods[0].sidecar.finding(pod.name)).reason === reason);
    await until(() =>
      pods[0].sidecar.log.some(
        (entry) => entry.subject === pod.name && entry.reason === reason && words.test(entry.msg),
      ),
    );
  }
  await until(async () => (await loopback.sidecar.finding(loopback.name)).reason === "loopback-only");
  expect((await bed.config(pods)).members).toHaveLength(1);
  expect(await twin.client.db("theirs").collection("data").countDocuments()).toBe(1);
});

test("a Deployment's pods form a set, and since such pods never come back, the member of a terminating pod is removed at once", async () => {
  const bed = await testbed({ owner: "ReplicaSet" });
  const pods = [await bed.pod("mongo-abcde"), await bed.pod("mongo-fghij"), await bed.pod("mongo-klmno")];
  await Promise.all(pods.map((pod) => pod.start()));
  await bed.settled(pods);
  await bed.startWriter();
  await pods[0].delete();
  await bed.settled(pods.slice(1));
  expect(initiations(bed)).toEqual(["initiate mongo-abcde"]);
  await bed.assertSafe();
});
