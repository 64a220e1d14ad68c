// Tests on real mongods under the original sidecar's manifest: no preStop hook, no probes, 10 s of grace and a Role that only
// lists pods.
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/io/mongo/connection.js";
import { readPeer } from "../../src/io/mongo/read.js";
import { fullRunTest, inFullRun, runningSet, testbed } from "../support/fixture.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

const ORIGINAL = { hook: false, listOnly: true, graceSeconds: 10, quiesceMs: 15_000, quickElections: false, env: {} };

test.each([
  { from: 3, to: 1, policy: "ordered", primary: 2 },
  ...inFullRun({ from: 3, to: 1, policy: "ordered", primary: 1 }),
  ...inFullRun({ from: 5, to: 1, policy: "ordered", primary: 3 }, { from: 5, to: 3, policy: "parallel", primary: 4 }),
])(
  "under the original sidecar's manifest (no preStop hook, 10 s of grace, a Role that only lists pods), scaling from $from to $to pods ($policy) leaves a writable set (primary on pod $primary)",
  async ({ from, to, policy, primary }) => {
    const { bed, pods } = await runningSet(from, ORIGINAL);
    await bed.makePrimary(pods[primary]);
    await bed.scale(to, policy);
    await bed.settled(pods.slice(0, to));
    await bed.assertSafe();
    expect(pods[0].sidecar.log.filter(({ permission }) => permission === "list statefulsets")).toHaveLength(1);
  },
);

test.each([0, ...inFullRun(1, 2)])(
  "when pods without probes restart back to back, each new primary is elected without waiting for MongoDB's election timeout (primary on pod %i)",
  async (primary) => {
    const { bed, pods } = await runningSet(3, ORIGINAL);
    await bed.makePrimary(pods[primary]);
    await bed.stopElectionTimer();
    const starts = [];
    for (const pod of pods.toReversed()) {
      await pod.delete();
      pod.moveToNewIp();
      // A pod without probes is Ready before its mongod listens, so the rollout deletes the next pod at once.
      await pod.publish({ uid: `new-${pod.name}`, terminating: false, labels: { "controller-revision-hash": "new" } });
      pod.startSidecar();
      starts.push(pod.startMongod());
    }
    await Promise.all(starts);
    await bed.settled(pods);
    await bed.assertSafe();
    expect(bed.lines.join()).toContain("the rollout takes mongo-0 next");
  },
);

fullRunTest("in a rollout, a mongod at a new IP gets the configuration without waiting for a heartbeat", async () => {
  const bed = await testbed();
  const [primary, next, moved] = await bed.form(3);
  await bed.makePrimary(primary);
  await moved.destroy();
  moved.moveToNewIp();
  await bed.reconfigure(({ members, settings }) => {
    members[2].host = moved.host;
    Object.assign(settings, { heartbeatIntervalMillis: 300_000, electionTimeoutMillis: 900_000 });
  });
  await next.killNode();
  await moved.start();
  expect((await moved.run({ hello: 1 })).setName).toBeUndefined();
  await next.publish({ terminating: true });
  await until(async () => (await moved.run({ hello: 1 })).secondary);
});

test("when a majority of the pods is scaled away at once without the preStop hook, the sidecar forces no reconfiguration, and the status advises running the `recover` command", async () => {
  const { bed, pods, version } = await runningSet(3, { hook: false, listOnly: true, graceSeconds: 10 });
  await bed.scale(1, "parallel");
  const { next } = await until(async () => {
    const status = await pods[0].sidecar.status();
    return status.next.reason === "needs-recover" && status;
  });
  expect(next.message).toContain("mongo-k8s-sidecar recover");
  expect((await pods[0].run({ replSetGetConfig: 1 })).config.version).toBe(version);
  await bed.scale(3);
  await bed.settled(pods);
  await bed.assertSafe();
});

test("the sidecar sees that another pod's mongod is shutting down, over a connection that was opened before the shutdown", async () => {
  const bed = await testbed(ORIGINAL);
  const pods = await bed.form(2);
  const { ip, port, mongod } = pods[1];
  const connection = new Connection({ ip, port, names: [] }, {}, { appName: "test" });
  onTestFinished(() => connection.close());
  expect((await readPeer(connection)).kind).toBe("member");
  mongod.kill("SIGTERM");
  const seen = await until(async () => {
    const { kind } = await readPeer(connection);
    return kind !== "member" && kind;
  });
  expect(seen).toBe("stopping");
});

fullRunTest(
  "when the primary steps down, its chosen successor that still lacks the last writes is elected once it has caught up",
  async () => {
    const bed = await testbed({ ...ORIGINAL, env: QUICK, mongodArgs: ["--setParameter", "enableTestCommands=1"] });
    const pods = await bed.form(3);
    const [successor, primary, leaver] = pods;
    await bed.makePrimary(primary);
    // Turn off MongoDB's election timeout. That does not make the test harder than reality: with the default timeout, too, no member
    // would stand by itself within the pod's 10 s grace period.
    await bed.reconfigure(({ settings }) => (settings.electionTimeoutMillis = 600_000));
    await bed.settled(pods);
    await until(async () => {
      await leaver.run({ replSetSyncFrom: primary.host });
      return (await leaver.run({ replSetGetStatus: 1 })).syncSourceHost === primary.host;
    });
    const write = (w) => primary.run({ insert: "notes", documents: [{ w }], writeConcern: { w } }, "test");
    await write(3);
    const { count } = await successor.run({ configureFailPoint: "stopReplProducer", mode: "alwaysOn" });
    await write(2);
    await successor.run({ waitForFailPoint: "stopReplProducer", timesEntered: count + 1, maxTimeMS: 10_000 });
    await write("majority");

    await leaver.publish({ terminating: true });
    await until(async () => (await primary.run({ hello: 1 })).secondary);
    await successor.run({ configureFailPoint: "stopReplProducer", mode: "off" });
    expect((await bed.primary()).name).toBe(successor.name);
    expect((await successor.run({ count: "notes" }, "test")).n).toBe(3);
  },
);
