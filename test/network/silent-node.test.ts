// Packets are dropped between network namespaces. MongoDB's election timer is set to ten minutes, so every election is a sidecar's.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { CHART_DEFAULTS, CHART_OPTIONS, QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

async function setInNetwork(mongodArgs = []) {
  const env = { ...QUICK, ...CHART_DEFAULTS.env };
  const bed = await testbed({
    network: true,
    quickElections: false,
    env,
    mongodArgs: [...CHART_DEFAULTS.mongodArgs, ...mongodArgs],
  });
  const pods = await bed.form(3);
  const { settings } = await bed.config();
  await bed.startWriter();
  await bed.stopElectionTimer();
  await bed.watchFor(0);
  return { bed, pods, settings, term: await bed.term() };
}

test("a stall, a link that one follower loses and a short outage call no election; a silent node calls one", async () => {
  const { bed, pods, settings, term } = await setInNetwork();
  expect(settings).toMatchObject({ electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000 });
  const [primary, ...others] = pods;
  const witnessed = async ({ sidecar }) => (await (await sidecar.get("/silence")).json()).silent;

  primary.mongod.kill("SIGSTOP");
  await bed.watchFor(3, others);
  expect(await Promise.all(others.map(witnessed))).toEqual([undefined, undefined]);
  primary.mongod.kill("SIGCONT");
  await bed.writable();

  const mendLink = bed.network.cut(primary.ip, others[0].ip);
  await until(async () => (await witnessed(others[0])) === primary.name);
  await bed.watchFor(2, others);
  mendLink();
  await until(async () => !(await witnessed(others[0])));

  // The fault's length, and no wait for a result.
  await sleep(1000, bed.network.cut("all")).then((mend) => mend());
  await bed.watchFor(2);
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
  // A timer that a person has set is left alone.
  expect((await bed.config()).settings.electionTimeoutMillis).toBe(600_000);
});

fullRunTest("nobody stands in place of a silent primary whose last writes the secondaries lack", async () => {
  const { bed, pods, term } = await setInNetwork(["--setParameter", "enableTestCommands=1"]);
  const [primary, ...others] = pods;
  const failPoint = (mode) =>
    Promise.all(others.map((pod) => pod.run({ configureFailPoint: "stopReplProducer", mode })));
  await failPoint("alwaysOn");
  for (let round = 0; round < 3; round++) {
    await primary.run({ insert: "notes", documents: [{}], writeConcern: { w: 1 } }, "app");
    await bed.watchFor(0.5);
  }
  const mend = bed.network.cut(primary.ip);
  await until(async () => (await others[0].sidecar.status()).next.reason === "failover");
  await bed.watchFor(3, others);
  mend();
  await failPoint("off");
  await bed.assertSafe();
  expect([await bed.term(), (await primary.run({ count: "notes" }, "app")).n]).toEqual([term, 3]);
});
