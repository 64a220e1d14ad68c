// Tests of fast failover on real mongods. Most set MongoDB's own election timer to ten minutes, so that every election is a
// sidecar's. The benchmark, not this file, measures how long a failover takes.
import { expect, test } from "vitest";
import { inFullRun, runningSet, testbed } from "../support/fixture.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

test.each([3, ...inFullRun(5)])(
  "in a set of %i members, a killed primary is replaced, even when its sidecar is killed too and the Kubernetes API hangs",
  async (replicas) => {
    const { bed, pods, version } = await runningSet(replicas);
    await bed.stopElectionTimer();
    const first = await bed.killIdlePrimary(replicas);
    await bed.writable();
    const { name, sidecar } = await bed.primary();
    const report = await until(() => sidecar.log.find(({ pauseSeconds }) => pauseSeconds));
    expect(report.msg).toMatch(`The primary's mongod in ${first.name} stopped. ${name} took writes`);
    expect(await sidecar.metric("failover_pause_seconds_count")).toBe(1);
    expect(await sidecar.metric("failover_pause_seconds_sum")).toBeCloseTo(report.pauseSeconds, 2);
    await first.startMongod();
    await bed.settled(pods);

    bed.api.fail("hang");
    await until(async () => (await sidecar.status()).next.reason === "api-unavailable");
    await end(sidecar.process);
    await bed.killIdlePrimary(replicas);
    await bed.assertSafe();
    if (replicas === 3) expect((await bed.config()).version).toBe(version + 1);
  },
);

test("a primary that crashes under load is replaced by a sidecar's election, and no majority write is lost", async () => {
  const bed = await testbed();
  const pods = await bed.form(3);
  await bed.reconfigure(({ settings }) => (settings.electionTimeoutMillis = 15_000));
  const application = bed.startApplication("", 10);
  // If a secondary is behind at the crash, the sidecars rightly leave the election to MongoDB's timer. So the test tries up to
  // three crashes.
  const reasons = [];
  while (reasons.length < 3 && !reasons.includes("stepUpRequest")) {
    await bed.settled(pods);
    await bed.letSidecarsRun(2);
    const victim = await bed.primary();
    await victim.stopMongod();
    const killedAt = performance.now();
    await until(() => application.hasWrittenSince(killedAt));
    reasons.push(
      (await (await bed.primary()).run({ replSetGetStatus: 1 })).electionCandidateMetrics.lastElectionReason,
    );
    await victim.startMongod();
  }
  expect(reasons).toContain("stepUpRequest");
  expect(await application.missingFrom((await bed.primary()).client)).toEqual([]);
});

test("the sidecars call no election for a primary that only stalls, or that a firewall hides from one secondary, and call only one election for a primary that keeps crashing", async () => {
  const { bed, pods } = await runningSet(3, { relayed: true });
  const [primary, follower] = pods;
  await bed.makePrimary(primary);
  await bed.reconfigure(({ settings }) => (settings.heartbeatTimeoutSecs = 10));
  await bed.stopElectionTimer();
  const term = await bed.term();

  primary.mongod.kill("SIGSTOP");
  await bed.letSidecarsRun(3, pods.slice(1));
  primary.mongod.kill("SIGCONT");
  await bed.writable();
  expect(await bed.term()).toBe(term);

  bed.isolated = [follower];
  primary.relay.refuse();
  bed.isolated = [];
  await until(async () => (await follower.sidecar.status()).next.reason === "failover");
  await bed.letSidecarsRun(3, [follower]);
  expect(await bed.term()).toBe(term);

  await primary.stopMongod();
  await bed.writable();
  const termAfter = await bed.term();
  for (let round = 0; round < 2; round++) {
    await primary.startMongod();
    await until(async () => (await primary.run({ hello: 1 })).secondary);
    await primary.stopMongod();
  }
  await bed.assertSafe();
  expect(await bed.term()).toBe(termAfter);
});

test("in a dry run a sidecar only logs the election that it would call, and with FAST_FAILOVER=false it plans no election", async () => {
  const bed = await testbed();
  const [primary, dry, off] = await bed.form(3);
  await bed.makePrimary(primary);
  await bed.stopElectionTimer();
  dry.env = { MONGO_SIDECAR_DRY_RUN: "true" };
  off.env = { MONGO_SIDECAR_FAST_FAILOVER: "false" };
  await Promise.all([dry.restartSidecar(), off.restartSidecar()]);
  await bed.letSidecarsRun(0);
  await primary.stopMongod();
  await until(() => dry.sidecar.log.some(({ msg }) => /^Dry run, not done: Ask .* to stand/.test(msg)));
  await until(async () => (await off.sidecar.status()).next.reason === "needs-recover");
  for (const pod of [dry, off]) expect((await pod.run({ hello: 1 })).secondary).toBe(true);
});

test("in a set with an arbiter, majority writes resume while the secondary is down only if MONGO_SIDECAR_ONE_COPY_WRITES is set, and a killed primary is replaced", async () => {
  const bed = await testbed();
  const pods = await bed.formWithArbiter();
  const [primary, secondary] = pods;
  await bed.makePrimary(primary);
  await bed.startWriter();
  await secondary.killNode();
  await until(
    async () => /wait for mongo-1.*ONE_COPY_WRITES=true/.test((await primary.sidecar.status()).next.message),
    30,
  );
  const acknowledged = bed.writer.acknowledged.length;
  await bed.letSidecarsRun(2, [primary]);
  expect([bed.writer.acknowledged.length, (await bed.config([primary])).members[1].votes]).toEqual([acknowledged, 1]);

  bed.env.MONGO_SIDECAR_ONE_COPY_WRITES = "true";
  await primary.restartSidecar();
  await until(
    async () => !(await bed.config([primary])).members.some(({ host, votes }) => host === secondary.host && votes),
  );
  await bed.writable();

  await secondary.destroy();
  await secondary.start();
  await until(async () => (await bed.config()).members.find(({ host }) => host === secondary.host).priority === 1);
  expect((await bed.allSteps()).slice(-2)).toEqual(["promote mongo-1", "update mongo-1"]);
  await bed.settled(pods);

  await bed.stopElectionTimer();
  await bed.killIdlePrimary(2);
  await (await bed.primary()).run({ insert: "notes", documents: [{}], writeConcern: { w: 1 } }, "app");
  await until(async () => /Majority writes wait for mongo-0/.test((await secondary.sidecar.status()).next.message));
  await primary.startMongod();
  await bed.assertSafe({ among: [primary, secondary] });
});
