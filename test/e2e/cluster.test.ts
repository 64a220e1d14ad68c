// Tests the example manifests on a real cluster.
// Needs the images mongo-k8s-sidecar:dev and mongo:8.0 on the cluster's nodes, and a default StorageClass.
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { findTool } from "../support/programs.js";
import { until } from "../support/wait.js";
import { basicExample, CONTEXT, mustRun, Namespace } from "./namespace.js";

const rollout = (namespace) => namespace.kubectl("rollout", "restart", "statefulset/mongo");
const writeViaService = (namespace) =>
  namespace.startWriter("mongodb://mongo-primary", { directConnection: true, retryWrites: false });

test("the basic example manifest forms a set, restarts its pods with one election and no reconfiguration, and scales from 3 to 5, 1 and 3 without losing a write", async () => {
  const namespace = await basicExample();
  const writer = await namespace.startWriter();
  const viaService = await writeViaService(namespace);
  const report = async (phase) =>
    console.log(
      `${phase}: longest pause ${await writer.check()} ms; through the primary Service ${await viaService.check()} ms`,
    );
  expect(await namespace.kubectl("exec", "mongo-1", "-c", "sidecar", "--", "mongo-k8s-sidecar", "status")).toContain(
    "HEALTHY",
  );

  const { version, term } = await namespace.config();
  await rollout(namespace);
  await namespace.settled(3);
  await report("rollout");
  expect(await namespace.config()).toMatchObject({ version, term: term + 1 });

  for (const replicas of [5, 1, 3]) {
    await namespace.kubectl("scale", "statefulset/mongo", `--replicas=${replicas}`);
    await namespace.settled(replicas);
    await report(`scale to ${replicas}`);
  }
  // A forced reconfiguration raises the configuration version by tens of thousands, so a low version shows that none was forced.
  expect((await namespace.config()).version).toBeLessThan(100);
});

test("the Service that selects the primary leads to the new primary each time that the old primary's pod is deleted", async () => {
  const namespace = await basicExample();
  const writer = await writeViaService(namespace);
  const primary = async () => (await namespace.command({ hello: 1 })).primary.split(".")[0];
  const pauses = [];
  for (let round = 0; round < 7; round++) {
    await namespace.kubectl("delete", "pod", await primary());
    await namespace.settled(3);
    pauses.push(await writer.check());
    const labelled = await namespace.kubectl("get", "pods", "-l", "mongo-k8s-sidecar/role=primary", "-o=name");
    expect(labelled.trim()).toBe(`pod/${await primary()}`);
  }
  console.log(`handovers: pauses through the primary Service of ${pauses.join(", ")} ms`);
});

test("the example manifest with authentication and TLS forms a set in an empty namespace, and takes writes", async () => {
  const namespace = await Namespace.create();
  const env = { ...process.env, PATH: `${dirname(findTool("kubectl"))}:${process.env.PATH}` };
  await mustRun("k8s-examples/secured/create-secrets.sh", [namespace.name, "--context", CONTEXT], { env });
  await namespace.kubectl("apply", "-k", "k8s-examples/secured");
  await namespace.useSecrets();
  await namespace.settled(3);
  await (await namespace.startWriter()).check();
});

test("in the hidden-member example, the pod of a second StatefulSet joins the set as a hidden member with no vote", async () => {
  const namespace = await Namespace.create();
  await namespace.kubectl("apply", "-k", "k8s-examples/hidden-member");
  await namespace.settled(4, 3);
  expect((await namespace.config()).members.filter(({ hidden }) => hidden)).toMatchObject([
    { host: expect.stringMatching(/^mongo-reports-0/), votes: 0 },
  ]);
});

test("a manifest written for the original mongo-k8s-sidecar forms a set, and loses no write in a rolling restart, whichever pod is the primary", async () => {
  const namespace = await Namespace.create("baseline");
  await namespace.kubectl("apply", "-k", "k8s-examples/original");
  await namespace.settled(3);
  const writer = await namespace.startWriter();
  for (let round = 0; round < Number(process.env.E2E_ROLLOUTS ?? 3); round++) {
    const pod = `mongo-${round % 3}`;
    await until(() =>
      namespace.kubectl("exec", pod, "-c", "mongo-sidecar", "--", "mongo-k8s-sidecar", "switchover", "--to", pod),
    );
    const switching = await writer.check();
    await rollout(namespace);
    // Wait until the configuration has the last restarted pod's new address. Until then, heartbeats may still show that pod's old
    // mongod as a healthy secondary.
    const ips = await namespace.kubectl("get", "pods", "-l", "role=mongo", "-o=jsonpath={.items[*].status.podIP}");
    const addresses = async () => (await namespace.config()).members.map(({ host }) => host.replace(":27017", ""));
    await until(async () => (await addresses()).sort().join() === ips.split(" ").sort().join(), 180, 1000);
    await namespace.settled(3);
    console.log(`no hook, primary on ${pod}: switchover ${switching} ms, rollout ${await writer.check()} ms`);
  }
});

test("when mongo-0 returns alone with an empty volume after a scale to zero, it does not initiate a second replica set", async () => {
  const namespace = await basicExample();
  const writer = await namespace.startWriter();
  const { settings } = await namespace.config();
  const scale = (replicas) => namespace.kubectl("scale", "statefulset/mongo", `--replicas=${replicas}`);
  await scale(0);
  await namespace.kubectl("wait", "--for=delete", "pods", "-l", "app=mongo", "--timeout=120s");
  await namespace.kubectl("delete", "pvc", "data-mongo-0");
  await scale(1);
  await until(
    async () =>
      /start-held.*data-mongo-1, data-mongo-2 may hold a set/.test(
        await namespace.kubectl("logs", "mongo-0", "-c", "sidecar"),
      ),
    120,
    1000,
  );
  await scale(3);
  await namespace.settled(3);
  await writer.check();
  expect((await namespace.config()).settings.replicaSetId).toBe(settings.replicaSetId);
  console.log(`new first volume: ${writer.count()} acknowledged writes, none lost`);
});

test("when mongo-0 returns alone with an empty volume, it does not initiate a second replica set even under a Role that cannot read volume claims", async () => {
  const namespace = await Namespace.create("baseline");
  await namespace.kubectl("apply", "-k", "k8s-examples/original");
  await namespace.settled(3);
  const writer = await namespace.startWriter();
  const { settings } = await namespace.config();
  // The pods are deleted all at once, since under this manifest a scale-down, pod by pod, would first remove their members from the set.
  await namespace.kubectl("delete", "statefulset", "mongo", "--cascade=foreground");
  await namespace.kubectl("delete", "pvc", "data-mongo-0");
  await namespace.shell(
    "kubectl kustomize k8s-examples/original | sed 's/replicas: 3/replicas: 1/' | kubectl apply -f -",
  );
  const says = async () =>
    (await namespace.kubectl("logs", "mongo-0", "-c", "mongo-sidecar")).includes("claims-unreadable");
  await until(says, 120, 1000);
  await namespace.kubectl("scale", "statefulset/mongo", "--replicas=3");
  await namespace.settled(3);
  await writer.check();
  expect((await namespace.config()).settings.replicaSetId).toBe(settings.replicaSetId);
  console.log(`new first volume, original's Role: ${writer.count()} acknowledged writes, none lost`);
});

test("deleting the StatefulSet with --cascade=orphan, and applying it again, causes no reconfiguration and loses no write", async () => {
  const namespace = await basicExample();
  const writer = await namespace.startWriter();
  const { version } = await namespace.config();
  for (const restart of [false, false, true]) {
    await namespace.kubectl("delete", "statefulset", "mongo", "--cascade=orphan");
    if (restart) await namespace.kubectl("delete", "pod", "mongo-2");
    await writer.check();
    await namespace.kubectl("apply", "-k", "k8s-examples/basic");
    await namespace.settled(3);
  }
  await writer.check();
  expect((await namespace.config()).version).toBe(version);
  console.log(`orphaned three times: ${writer.count()} acknowledged writes, none lost`);
});

test("the sharded example manifest forms two shards of three members, and an insert through mongos reaches both shards", async () => {
  const namespace = await Namespace.create();
  await namespace.kubectl("apply", "-k", "k8s-examples/sharded");
  await namespace.kubectl("wait", "--for=condition=Complete", "job/add-shards", "--timeout=600s");
  const run = (command, database = "admin") => namespace.command(command, database, "mongodb://mongos");
  const hosts = async () =>
    (await run({ listShards: 1 })).shards.map(({ host }) => host.match(/:27018/g).length).join();
  await until(async () => (await hosts()) === "3,3", 180, 1000);
  await run({ shardCollection: "app.orders", key: { _id: "hashed" } });
  const documents = Array.from({ length: 20 }, (_, _id) => ({ _id }));
  expect(await run({ insert: "orders", documents, writeConcern: { w: "majority" } }, "app")).toMatchObject({ n: 20 });
  for (const shard of ["shard-a", "shard-b"])
    expect(
      (await namespace.command({ count: "orders" }, "app", `mongodb://${shard}-mongo:27018/?replicaSet=${shard}`)).n,
    ).toBeGreaterThan(0);
});
