// Tests on real mongods whose disks are slow or hang, by means of a preloaded library. test/disks has the tests on real frozen
// file systems.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { writeToDisk } from "../../src/io/mongo/disk.js";
import { compareWithAlone } from "../support/comparison.js";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { isRunning } from "../support/processes.js";
import { until } from "../support/wait.js";

const HANGS = 1e9;
/** The mongod's fassertOnLockTimeoutForStepUpDown. Undefined on a server that is too old to have that parameter. */
const abortLimitOf = async (pod) => (await pod.run({ getParameter: "*" })).fassertOnLockTimeoutForStepUpDown;

test("a primary under fsyncLock, or with a slow or briefly frozen disk, stays primary; one whose disk hangs is replaced, even while the Kubernetes API is down", async () => {
  const { bed, pods } = await runningSet(3, { slowDisks: true });
  const [primary, ...others] = pods;
  await bed.stopElectionTimer();
  const term = await bed.term();
  const limit = (await abortLimitOf(primary)) && 3;
  if (limit) await primary.run({ setParameter: 1, fassertOnLockTimeoutForStepUpDown: limit });

  await primary.run({ fsync: 1, lock: true });
  await until(async () => (await primary.sidecar.finding(primary.name))?.reason === "fsync-locked");
  const { code, stdout } = await others[0].sidecar.exec("status");
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/^DEGRADED \(mongo-0: fsync-locked\)[^]*db\.fsyncUnlock\(\)/),
  ]);
  await bed.letSidecarsRun(6, [primary]);
  await primary.run({ fsyncUnlock: 1 });

  for (const [delayMs, seconds] of [
    [300, 7],
    [HANGS, 3],
  ]) {
    primary.delayDisk(delayMs);
    await bed.letSidecarsRun(seconds, others);
    expect((await primary.sidecar.status()).findings).toEqual([]);
    primary.delayDisk(0);
    await bed.writable();
  }
  expect([await bed.term(), await abortLimitOf(primary)]).toEqual([term, limit]);

  bed.api.fail("hang");
  await primary.hangDisk();
  const winner = await bed.primary(others, 25);
  await bed.assertSafe({ among: others });
  bed.api.fail();
  await until(async () =>
    /disk of the primary, mongo-0, hung/.test((await winner.sidecar.status()).lastIncident.message),
  );
  await bed.letSidecarsRun(4, others);
  expect(isRunning(primary.mongod)).toBe(true);
  await primary.mendDisk();
  await bed.settled(pods);
  await until(async () => (await abortLimitOf(primary)) === limit);
});

test("the write with which the sidecar tests a member's disk succeeds on a working disk, and fails on a hung disk even while the journal's buffer has room", async () => {
  const bed = await testbed({ slowDisks: true });
  const [pod] = await bed.form(1);
  const connection = { run: (command, _ms, database) => pod.run(command, database) };
  const isWritten = (ms: number) => writeToDisk(connection, AbortSignal.timeout(ms)).catch(() => false);
  expect(await isWritten(30_000)).toBe(true);
  pod.delayDisk(HANGS);
  expect(await isWritten(1500)).toBe(false);
  pod.delayDisk(0);
});

fullRunTest(
  "a primary whose disk hangs stays primary for as long as the secondaries commit its few writes, and no incident is recorded",
  async () => {
    const { bed, pods } = await runningSet(3, { slowDisks: true });
    const [primary, ...others] = pods;
    await bed.writer.stop();
    await bed.startWriter(500);
    await bed.stopElectionTimer();
    const { version } = await primary.run({ buildInfo: 1 });
    const [term, from] = [await bed.term(), performance.now()];
    // Force a checkpoint now, because a checkpoint during the hang would wait for the disk too.
    await primary.run({ fsync: 1 });
    primary.delayDisk(HANGS);
    await until(async () => (await primary.sidecar.finding(primary.name)).reason === "disk-stalled");
    // Before MongoDB 8.0, a majority write waits for the primary's own journal, so the hung primary commits nothing and is replaced.
    const commits = Number.parseInt(version) >= 8;
    await (commits ? bed.letSidecarsRun(5, others) : bed.primary(others, 25));
    const { lastIncident, set } = await primary.sidecar.status();
    const stayed = { term, lastIncident: undefined, tolerance: 0, wrote: true };
    const seen = {
      term: await bed.term(commits ? pods : others),
      lastIncident,
      tolerance: set.tolerance,
      wrote: bed.writer.longestPauseMs(from) < 5000,
    };
    expect(seen).toMatchObject(commits ? stayed : { term: term + 1 });
    primary.delayDisk(0);
    await bed.assertSafe();
  },
);

test("secondaries whose disks hang make the set degraded, and neither the preStop hook nor the `status --until-survives` command counts them as healthy voters", async () => {
  const { bed, pods } = await runningSet(3, { slowDisks: true });
  const [primary, first, second] = pods;
  const reasons = async () => (await primary.sidecar.status()).findings.map(({ pod, reason }) => `${pod} ${reason}`);

  second.delayDisk(HANGS);
  await until(async () => (await reasons()).includes("mongo-2 replication-stalled"), 20);
  await until(async () => (await first.sidecar.status()).set.tolerance === 0);
  const { code, stdout } = await first.sidecar.exec("status");
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^DEGRADED \(mongo-2: \S+-stalled\).* survives 0 more/)]);
  const survives = first.sidecar.exec("status", "--until-survives", "1");
  await first.publish({ terminating: true });
  const hook = first.sidecar.get("/prestop");
  await until(() => first.sidecar.log.some(({ msg }) => /Holding back.*not a healthy majority/.test(msg)));
  expect(await Promise.race([survives, hook, bed.letSidecarsRun(1).then(() => "both wait")])).toBe("both wait");

  first.delayDisk(HANGS);
  await until(async () => (await reasons()).includes("mongo-0 commit-stalled"), 20);
  expect((await primary.sidecar.status()).cause).toMatchObject({ reason: "replication-stalled" });
  for (const pod of pods) pod.delayDisk(0);
  expect(await (await hook).text()).toMatch("may go");
  await first.publish({ terminating: false });
  expect((await survives).code).toBe(0);
  await bed.assertSafe();
});

test("in a set of five, a secondary whose disk hangs is not asked to stand for election when the primary crashes", async () => {
  const { bed, pods } = await runningSet(5, { slowDisks: true });
  const [primary, hung, ...others] = pods;
  await bed.stopElectionTimer();
  const term = await bed.term();
  hung.delayDisk(HANGS);
  await bed.writable();
  await bed.flushWrites(4);
  await bed.letSidecarsRun(1, others);
  await primary.stopMongod();
  await bed.primary(others, 20);
  // The term has risen by only one. Sending replSetStepUp to the hung member first would have cost another term.
  expect(await bed.term(others)).toBe(term + 1);
  bed.aimWriter();
  hung.delayDisk(0);
  await bed.assertSafe({ among: others });
});

test("in a set of five, when the primary crashes and the first candidate's disk hangs although it has every write, the sidecars have another secondary elected", async () => {
  const { bed, pods } = await runningSet(5, { slowDisks: true });
  const [primary, hung, ...others] = pods;
  await bed.stopElectionTimer();
  const term = await bed.term();
  await bed.flushWrites(5);
  await bed.letSidecarsRun(1);
  hung.delayDisk(HANGS);
  await primary.stopMongod();
  await bed.primary(others, 5);
  // The sidecars had no way to see the hung disk beforehand, so they may have asked that member to stand first. That costs one extra
  // election term, which the test allows.
  expect(await bed.term(others)).toBeLessThanOrEqual(term + 2);
  bed.aimWriter();
  hung.delayDisk(0);
  await bed.assertSafe({ among: others });
});

fullRunTest(
  "when every disk stalls during a bulk import, the sidecars call no election and make no mongod abort",
  async () => {
    const { ours } = await compareWithAlone({ slowDisks: true }, async (_bed, [primary, ...others]) => {
      const batch = () => ({
        insert: "bulk",
        documents: Array.from({ length: 20 }, () => ({ text: randomBytes(10_000) })),
      });
      await primary.run(batch(), "app");
      // The primary's disk stalls first, so the secondaries have stored all that they have fetched.
      primary.delayDisk(HANGS);
      await primary.run({ insert: "bulk", documents: [{}], writeConcern: { w: 1 } }, "app");
      await sleep(300);
      for (const pod of others) pod.delayDisk(HANGS);
      for (let count = 0; count < 5; count++) primary.run(batch(), "app").catch(() => {});
      // This fixed sleep is how long the disks stay stalled. It is not a wait for something to happen.
      await sleep(process.env.FULL_RUN ? 25_000 : 16_000);
      for (const pod of [...others, primary]) pod.delayDisk(0);
    });
    expect(ours.elections).toBe(0);
  },
);

fullRunTest(
  "a slow write that holds up the oplog is reported as commit-stalled, and is not mistaken for a hung disk, so the primary is not replaced",
  async () => {
    const { bed } = await runningSet(3, { mongodArgs: ["--setParameter=enableTestCommands=1"] });
    await bed.stopElectionTimer();
    const [primary, term] = [await bed.primary(), await bed.term()];
    await primary.run({ create: "slow" }, "app");
    const holdUp = (mode: string) =>
      primary.run({ configureFailPoint: "hangAfterCollectionInserts", mode, data: { collectionNS: "app.slow" } });
    await holdUp("alwaysOn");
    const slow = primary.run({ insert: "slow", documents: [{}] }, "app");
    await bed.letSidecarsRun(11, [primary]);
    expect((await primary.sidecar.status()).findings).toMatchObject([{ pod: primary.name, reason: "commit-stalled" }]);
    await holdUp("off");
    await slow;
    await bed.assertSafe();
    expect(await bed.term()).toBe(term);
  },
);

fullRunTest(
  "when no secondary can replace a primary with a hung disk, the sidecar sets that primary's fassertOnLockTimeoutForStepUpDown back from 0 to its original value",
  async () => {
    const { bed, pods } = await runningSet(3, { slowDisks: true });
    const [primary, ...others] = pods;
    const limit = await abortLimitOf(primary);
    for (const pod of others) await pod.run({ replSetFreeze: 600 });
    await primary.hangDisk();
    await until(async () => !(await abortLimitOf(primary)));
    primary.delayDisk(0);
    await bed.assertSafe();
    await until(async () => (await abortLimitOf(primary)) === limit);
    expect(await bed.primary()).toBe(primary);
  },
);
