// Tests of membership on a real API server: DNS names, RBAC, role labels and Events.
import { expect, test } from "vitest";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { end } from "../support/processes.js";
import { runCommand } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

const LIST_ONLY = [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }];

test("with no settings and the basic example's Role, members get DNS names, and the role labels and Events follow the death of the primary's node", async () => {
  const api = new KubeApi();
  const { bed, pods, version } = await runningSet(3, { api, dns: true, graceSeconds: 2 });
  const labelled = async (role) =>
    (await api.call("GET", `pods?labelSelector=mongo-k8s-sidecar/role=${role}`)).items
      .map(({ metadata }) => metadata.name)
      .join();
  const [victim, ...survivors] = pods;
  await bed.makePrimary(victim);
  await until(
    async () => (await labelled("primary")) === "mongo-0" && (await labelled("secondary")) === "mongo-1,mongo-2",
  );

  const laptop = { KUBECONFIG: bed.file("admin", api.adminKubeconfig) };
  const status = (...args) =>
    runCommand(["status", "-n", api.namespace, "-l", "app=mongo", "--context", "test", ...args], laptop);
  await until(async () => (await status()).code === 0);
  expect(await pods[1].sidecar.exec("status")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("survives 1 more failure"),
  });

  await bed.replicated(3);
  await victim.killNode();
  await victim.publish({ terminating: true });
  await bed.settled(survivors);
  const primary = await bed.primary(survivors);
  await until(async () => (await labelled("primary")) === primary.name);

  await until(async () => (await primary.sidecar.finding("mongo-0")).reason === "terminating-overdue");
  const degraded = await status("--json");
  expect(degraded.code).toBe(1);
  expect(JSON.parse(degraded.stdout).findings).toEqual([
    {
      pod: "mongo-0",
      reason: "terminating-overdue",
      message: expect.stringMatching(/node node-mongo-0.*Force-deleting/),
    },
  ]);

  const reasons = async () =>
    (await api.call("GET", "events?fieldSelector=involvedObject.name=mongo-0")).items.map(({ reason }) => reason);
  await until(async () => (await reasons()).includes("TerminatingOverdue"));
  await bed.letSidecarsRun(3, survivors);
  expect((await reasons()).filter((reason) => /Bootstrap|Terminating/.test(reason)).sort()).toEqual([
    "Bootstrap",
    "StuckTerminating",
    "TerminatingOverdue",
  ]);
  expect((await bed.config(survivors)).version).toBe(version + 1);
  expect(bed.lines.filter((line) => line.includes("RBAC"))).toEqual([]);
  await bed.assertSafe({ among: survivors });
});

test("a set forms under a Role that only lists pods, and each missing permission is logged once", async () => {
  const { bed, pods } = await runningSet(2, { api: new KubeApi(LIST_ONLY), dns: true });
  await bed.letSidecarsRun(2);
  const missing = pods[0].sidecar.log.flatMap(({ permission }) => permission ?? []);
  expect(missing).toEqual(expect.arrayContaining(["watch pods", "list statefulsets", "patch pods", "create events"]));
  expect(missing).toEqual([...new Set(missing)]);
  await bed.assertSafe();
});

fullRunTest(
  "a member that was initiated as localhost is renamed to its pod's DNS name, and a wrong service name is explained",
  async () => {
    const bed = await testbed({ api: new KubeApi(), dns: true });
    const pods = await bed.declare(2);
    const [first] = pods;
    await first.startMongod();
    await first.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 7, host: `localhost:${first.port}` }] } });
    await first.publish({ ready: true });
    await pods[1].start();

    first.env = { KUBERNETES_MONGO_SERVICE_NAME: "mongodb" };
    first.startSidecar();
    await until(async () =>
      /mongodb.*subdomain.*mongo\..*publishNotReadyAddresses/.test((await first.sidecar.finding("mongo-1")).message),
    );
    await end(first.sidecar.process);

    first.env = {};
    first.startSidecar();
    await bed.settled(pods);
    expect((await bed.config()).members.map(({ _id, host }) => [_id, host])).toEqual([
      [7, first.host],
      [8, pods[1].host],
    ]);
  },
);

fullRunTest(
  "the log does not announce the removal of a restarted member while DNS still has its pod's old address",
  async () => {
    const { bed, pods } = await runningSet(3, { api: new KubeApi(), dns: true });
    const [primary, , restarted] = pods;
    await bed.makePrimary(primary);
    await restarted.delete();
    restarted.staleDns = true;
    const data = { failCommands: ["replSetHeartbeat"], failInternalCommands: true, errorCode: 6 };
    const deaf = `failpoint.failCommand=${JSON.stringify({ mode: "alwaysOn", data })}`;
    restarted.mongodArgs = ["--setParameter", "enableTestCommands=1", "--setParameter", deaf];
    await restarted.start();
    await until(async () => (await primary.sidecar.status()).members[2].state === "down");
    await bed.letSidecarsRun(3);
    expect(await primary.sidecar.status()).toMatchObject({
      next: { reason: "settling" },
      findings: [{ pod: "mongo-2", reason: "joining" }],
    });
    expect(bed.lines.filter((line) => line.includes("Remove"))).toEqual([]);
  },
);
