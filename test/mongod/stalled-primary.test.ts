// A primary that answers heartbeats, and commits nothing.
import { expect, test } from "vitest";
import { fullRunTest, runningSet } from "../support/fixture.js";
import { isRunning } from "../support/processes.js";
import { until } from "../support/wait.js";

const HANGS = 1e9;
const limitOf = async (pod) =>
  (await pod.run({ getParameter: 1, fassertOnLockTimeoutForStepUpDown: 1 })).fassertOnLockTimeoutForStepUpDown;

test("a lock is reported and left, a slow or briefly frozen disk causes nothing, and a hung one causes a failover", async () => {
  const { bed, pods } = await runningSet(3, { slowDisks: true });
  const [primary, ...others] = pods;
  await bed.stopElectionTimer();
  const term = await bed.term();

  await primary.run({ fsync: 1, lock: true });
  await until(async () => (await primary.sidecar.finding(primary.name))?.reason === "fsync-locked");
  const { code, stdout } = await others[0].sidecar.exec("status");
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/^DEGRADED \(mongo-0: fsync-locked\)[^]*db\.fsyncUnlock\(\)/),
  ]);
  await bed.watchFor(6, [primary]);
  await primary.run({ fsyncUnlock: 1 });

  for (const [delayMs, seconds] of [
    [300, 7],
    [HANGS, 3],
  ]) {
    primary.delayDisk(delayMs);
    await bed.watchFor(seconds, others);
    primary.delayDisk(0);
    await bed.writable();
  }
  expect([await bed.term(), await limitOf(primary)]).toEqual([term, expect.toSatisfy((seconds) => seconds >= 15)]);

  primary.hangDisk();
  const winner = await bed.primary(others, 25);
  await until(() => !isRunning(primary.mongod));
  await bed.assertSafe({ among: others });
  await until(async () =>
    /disk of the primary, mongo-0, hung/.test((await winner.sidecar.status()).lastIncident.message),
  );
});

fullRunTest("a write that is slow to commit holds up the oplog, and is not taken for a hung disk", async () => {
  const { bed } = await runningSet(3, { mongodArgs: ["--setParameter=enableTestCommands=1"] });
  await bed.stopElectionTimer();
  const [primary, term] = [await bed.primary(), await bed.term()];
  await primary.run({ create: "slow" }, "app");
  const holdUp = (mode: string) =>
    primary.run({ configureFailPoint: "hangAfterCollectionInserts", mode, data: { collectionNS: "app.slow" } });
  await holdUp("alwaysOn");
  const slow = primary.run({ insert: "slow", documents: [{}] }, "app");
  await bed.watchFor(11, [primary]);
  expect(await primary.sidecar.finding(primary.name)).toBeUndefined();
  await holdUp("off");
  await slow;
  await bed.assertSafe();
  expect(await bed.term()).toBe(term);
});

fullRunTest("when every disk hangs, the primary is left as it is", async () => {
  const { bed, pods } = await runningSet(3, { slowDisks: true });
  await bed.stopElectionTimer();
  const [primary, term] = [await bed.primary(), await bed.term()];
  const limit = await limitOf(primary);
  for (const pod of pods) pod.delayDisk(HANGS);
  await until(async () => (await primary.sidecar.finding(primary.name)).reason === "disk-stalled");
  await bed.watchFor(3, [primary]);
  for (const pod of pods) pod.delayDisk(0);
  await bed.assertSafe();
  await until(async () => (await limitOf(primary)) === limit);
  expect(await bed.term()).toBe(term);
});

fullRunTest("the limit on a step-down is put back when the election fails", async () => {
  const { bed, pods } = await runningSet(3, { slowDisks: true });
  const [primary, ...others] = pods;
  const limit = await limitOf(primary);
  for (const pod of others) await pod.run({ replSetFreeze: 600 });
  primary.hangDisk();
  await until(() => primary.sidecar.metric('steps_total{kind="restore-limit",outcome="applied"}').then(Boolean));
  primary.delayDisk(0);
  await bed.assertSafe();
  await until(async () => (await limitOf(primary)) === limit);
});
