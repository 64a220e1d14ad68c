// Tests of failover from a node that goes silent, with packets dropped between network namespaces. MongoDB's election timer is
// set to ten minutes, so every election is a sidecar's.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { CHART_DEFAULTS, CHART_OPTIONS, QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

async function setInNetwork(mongodArgs = [], settings = {}) {
  const env = { ...QUICK, ...CHART_DEFAULTS.env, ...settings };
  const bed = await testbed({
    network: true,
    quickElections: false,
    env,
    mongodArgs: [...CHART_DEFAULTS.mongodArgs, ...mongodArgs],
  });
  const pods = await bed.form(3);
  const { settings: timers } = await bed.config();
  await bed.startWriter();
  await bed.stopElectionTimer();
  await bed.letSidecarsRun(0);
  return { bed, pods, settings: timers, term: await bed.term() };
}

test("a stalled primary, one secondary's lost link and short network outages cause no election, but the sidecars call an election when the primary's node stops answering altogether", async () => {
  const { bed, pods, settings, term } = await setInNetwork();
  expect(settings).toMatchObject({ electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000 });
  const [primary, ...others] = pods;
  const witnessed = async ({ sidecar }) => (await (await sidecar.get("/silence")).json()).silent;

  primary.mongod.kill("SIGSTOP");
  await bed.letSidecarsRun(3, others);
  expect(await Promise.all(others.map(witnessed))).toEqual([undefined, undefined]);
  primary.mongod.kill("SIGCONT");
  await bed.writable();

  const mendLink = bed.network.cut(primary.ip, others[0].ip);
  await until(async () => (await witnessed(others[0])) === primary.name);
  await bed.letSidecarsRun(2, others);
  mendLink();
  await until(async () => !(await witnessed(others[0])));

  // Each fixed sleep is how long a network outage lasts. It is not a wait for something to happen.
  await sleep(1000, bed.network.cut("all")).then((mend) => mend());
  await bed.letSidecarsRun(2);
  await bed.replicated(3);
  await sleep(2800, bed.network.cut(primary.ip)).then((mend) => mend());
  await bed.letSidecarsRun(2);
  expect(await bed.term()).toBe(term);

  const application = bed.startApplication(CHART_OPTIONS, 100);
  await until(() => application.hasWrittenSince(0));
  await bed.replicated(3);
  const mendNode = bed.network.cut(primary.ip);
  const winner = await bed.primary(others);
  const since = performance.now();
  await until(() => application.hasWrittenSince(since));
  await until(async () => (await winner.sidecar.status()).lastIncident?.pauseSeconds);
  expect((await winner.sidecar.status()).lastIncident).toMatchObject({
    kind: "failover",
    message: "The node of the primary, mongo-0, went silent.",
    primary: winner.name,
  });

  mendNode();
  await bed.settled(pods);
  await bed.assertSafe();
  expect(await application.missingFrom(winner.client)).toEqual([]);
  // The sidecars leave alone an electionTimeoutMillis that a person has set.
  expect((await bed.config()).settings.electionTimeoutMillis).toBe(600_000);
});

test("after a failover from a node that stopped answering, sequential majority writes do not each wait for a heartbeat, and the rapid heartbeats that the sidecar requested for that purpose stop later", async () => {
  const { bed, pods } = await setInNetwork();
  const [primary, ...others] = pods;
  await bed.replicated(3);
  // Turn off chaining. A secondary that syncs from the other secondary would have no replSetUpdatePosition in flight to the
  // silent primary.
  await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
  for (const pod of others)
    await until(async () => (await pod.run({ replSetGetStatus: 1 })).syncSourceHost === primary.host);
  await bed.replicated(3);
  const mend = bed.network.cut(primary.ip);
  const winner = await bed.primary(others);
  const follower = others.find((pod) => pod !== winner);
  const write = () => winner.run({ insert: "notes", documents: [{}], writeConcern: { w: "majority" } }, "app");
  const metricsOf = async (pod) => (await pod.run({ serverStatus: 1 })).metrics;
  const reports = async () => (await metricsOf(follower)).repl.network.replSetUpdatePosition.num;
  await write();
  const reportsBefore = await reports();
  for (let count = 0; count < 100; count++) await write();
  // The secondary's replSetUpdatePosition still waits for the silent node, for up to 30 s. If each write had waited for a normal
  // heartbeat, the 100 writes would have taken longer than that, and the new primary would have received a replSetUpdatePosition by
  // now.
  expect(await reports()).toBe(reportsBefore);

  mend();
  await bed.settled(pods);
  const heartbeats = async () => (await metricsOf(follower)).commands.replSetHeartbeat.total;
  await until(async () => {
    const before = await heartbeats();
    await bed.letSidecarsRun(1, [winner]);
    return (await heartbeats()) - before < 10;
  });
  await bed.assertSafe();
});

test("with a default write concern of w: 1, the sidecars call no election against a cut-off primary, which keeps its writes", async () => {
  const { bed, pods, term } = await setInNetwork([], { MONGO_SIDECAR_DEFAULT_WRITE_CONCERN: "1" });
  const [primary, ...others] = pods;
  await until(async () => (await primary.run({ getDefaultRWConcern: 1 })).defaultWriteConcern.w === 1);
  await bed.replicated(3);
  const mends = others.map(({ ip }) => bed.network.cut(primary.ip, ip));
  await primary.run({ insert: "notes", documents: [{}] }, "app");
  await bed.letSidecarsRun(6, others);
  for (const mend of mends) mend();
  await bed.assertSafe();
  expect([await bed.term(), (await primary.run({ count: "notes" }, "app")).n]).toEqual([term, 1]);
});

test("the status names a secondary that is stuck connecting to a node that does not answer, and the kubectl command that it gives unsticks the secondary", async () => {
  const { bed, pods } = await setInNetwork(["--setParameter=enableTestCommands=1"]);
  const [primary, winner, waiting] = pods;
  await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
  await bed.replicated(3);
  await waiting.stopMongod();
  // The primary answers no new oplog connection, so the restarted secondary is still connecting when the node goes silent.
  const data = {
    failCommands: ["hello", "isMaster"],
    appName: "OplogFetcher",
    failInternalCommands: true,
    blockConnection: true,
    blockTimeMS: 600_000,
  };
  const { count } = await primary.run({ configureFailPoint: "failCommand", mode: "alwaysOn", data });
  await waiting.startMongod();
  await primary.run({ waitForFailPoint: "failCommand", timesEntered: count + 1, maxTimeMS: 14_000 });
  bed.network.cut(primary.ip);
  await bed.primary([winner]);

  const { message } = await until(async () => {
    const finding = await winner.sidecar.finding(waiting.name);
    return finding.reason === "replication-stalled" && finding;
  }, 30);
  expect(message).toMatch(/waits for mongo-0, which is down.*kubectl delete pod mongo-2 --grace-period=1$/);
  // Play the kubelet, which kills the mongod when the advised grace period of one second ends.
  await waiting.stopMongod();
  await waiting.startMongod();
  await bed.assertSafe({ among: [winner, waiting] });
});

fullRunTest(
  "the sidecars call no election to replace a primary whose node stops answering, if the secondaries lack that primary's last writes",
  async () => {
    const { bed, pods, term } = await setInNetwork(["--setParameter", "enableTestCommands=1"]);
    const [primary, ...others] = pods;
    const failPoint = (mode) =>
      Promise.all(others.map((pod) => pod.run({ configureFailPoint: "stopReplProducer", mode })));
    await failPoint("alwaysOn");
    for (let round = 0; round < 3; round++) {
      await primary.run({ insert: "notes", documents: [{}], writeConcern: { w: 1 } }, "app");
      await bed.letSidecarsRun(0.5);
    }
    const mend = bed.network.cut(primary.ip);
    await until(async () => (await others[0].sidecar.status()).next.reason === "failover");
    await bed.letSidecarsRun(3, others);
    mend();
    await failPoint("off");
    await bed.assertSafe();
    expect([await bed.term(), (await primary.run({ count: "notes" }, "app")).n]).toEqual([term, 3]);
  },
);
