// Tests on real mongods of manifests and sets that differ from the examples. Each must still get a working set, or advice in the
// status that leads to a working set.
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { securedBed } from "../support/login.js";
import { podManifest, statefulSetManifest } from "../support/manifests.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

test("the `recover` command works on a set that has an arbiter and no default write concern", async () => {
  // From MongoDB 8.1 on, this forced reconfiguration needs enableDefaultWriteConcernUpdatesForInitiate, which the server's
  // refusal names.
  const bed = await testbed({ mongodArgs: ["--setParameter", "enableTestCommands=1"] });
  const pods = await bed.declare(3);
  const [survivor, ...lost] = pods;
  pods[2].annotations = { "mongo-k8s-sidecar/arbiter": "true" };
  await Promise.all(pods.map((pod) => pod.startMongod()));
  const members = pods.map(({ host }, _id) => ({ _id, host, arbiterOnly: _id === 2 }));
  await survivor.run({
    replSetInitiate: { _id: "rs0", members, settings: { electionTimeoutMillis: 2000, heartbeatIntervalMillis: 500 } },
  });
  for (const pod of pods) await pod.publish({ ready: true });
  survivor.startSidecar();
  await bed.makePrimary(survivor);
  await bed.startWriter();
  await until(async () => (await bed.config()).members[1].tags.sidecarPod);
  await Promise.all(lost.map((pod) => pod.destroy()));
  await bed.next(survivor, "needs-recover");
  expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
  await bed.assertSafe({ forced: true, among: [survivor] });
  const parameter = "enableDefaultWriteConcernUpdatesForInitiate";
  expect((await survivor.run({ getParameter: 1, [parameter]: 1 }))[parameter]).toBe(false);
});

test("the sidecars ignore an exporter, a mongos and a Job's finished pods that match the pod selector", async () => {
  const bed = await testbed();
  const other = (name, owner, container, phase = "Running") => {
    const pod = podManifest({ name, owner, ip: "127.0.0.1", ready: phase === "Running" });
    return bed.api.put("pods", {
      ...pod,
      spec: { containers: [{ name: "main", ...container }] },
      status: { ...pod.status, phase },
    });
  };
  const router = { name: "main", image: "mongo:8.0", args: ["mongos", "--configdb=cfg/a:1"] };
  const port = (await bed.pod("mongo-0")).httpPort;
  await other("exporter-abcde", "ReplicaSet", {
    image: "percona/mongodb_exporter:0.43",
    ports: [{ containerPort: 9216 }],
  });
  await other("a-router-0", "StatefulSet", { ...router, ports: [{ name: "mongodb", containerPort: port }] });
  const routers = statefulSetManifest("a-router", 1);
  routers.spec.template.spec.containers = [router];
  await bed.api.put("statefulsets", routers);
  for (const id of ["a", "b", "c"])
    await other(`backup-${id}`, "Job", { image: "mongo:8.0", command: ["/backup.sh"] }, "Succeeded");
  const pods = await bed.scale(2);
  await until(async () => (await pods[0].sidecar.status()).health === "healthy", 30);
  await bed.settled(pods);
  expect((await pods[0].sidecar.status()).members.map(({ name }) => name)).toEqual(["mongo-0", "mongo-1"]);
});

const UNUSED_LOGIN = { ...QUICK, MONGO_USERNAME: "root", MONGO_PASSWORD: "unused" };

test("a set forms although the sidecars have a user name and password, and the mongods require no login", async () => {
  const bed = await testbed({ env: UNUSED_LOGIN });
  const pods = await bed.scale(2);
  await until(async () => (await pods[0].sidecar.status()).health === "healthy", 30);
  await bed.settled(pods);
  expect(await pods[1].sidecar.exec("status")).toMatchObject({ code: 0 });
});

test("when mongod refuses the sidecar's login, the message names the environment variables that the user actually set", async () => {
  const bed = await securedBed({ env: UNUSED_LOGIN });
  const [pod] = await bed.scale(1);
  const { message } = await bed.next(pod, "login-failed");
  expect(message).toContain("MONGO_USERNAME, MONGO_PASSWORD");
  expect(message).not.toContain("MONGODB_");
});

test("while the primary is outside Kubernetes, the status gives the rs.add command that adds a new pod", async () => {
  const bed = await testbed();
  const machine = await bed.pod("machine");
  await machine.startMongod();
  await machine.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 0, host: machine.host, priority: 2 }] } });
  const [first, second] = await bed.declare(2);
  await first.start();
  await bed.reconfigure(({ members }) => members.push({ _id: 1, host: first.host }));
  await until(async () => (await first.run({ hello: 1 })).secondary);
  await second.start();

  const { message } = await until(async () => {
    const finding = await first.sidecar.finding(second.name);
    return finding.reason === "foreign-primary" && finding;
  }, 20);
  expect((await first.sidecar.status()).next.message).not.toContain("its sidecar");
  expect((await second.sidecar.exec("status")).stdout).toContain(`rs.add("${second.host}")`);
  await bed.reconfigure(({ members }) => members.push({ _id: 2, host: /rs\.add\("(.*?)"\)/.exec(message)[1] }));
  await bed.settled([machine, first, second]);
});
