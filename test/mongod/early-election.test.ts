// An election that the sidecar calls is never worse than waiting. MongoDB's own timer is off, so any election here is a sidecar's.
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

const lag = (pod, mode = "alwaysOn") => pod.run({ configureFailPoint: "stopReplProducer", mode });

/** Pod 0 is the primary, and the others sync from it. */
async function setOfThree(w: "majority" | 1, options = {}) {
  const mongodArgs = options.relayed ? [] : ["--setParameter", "enableTestCommands=1"];
  const bed = await testbed({ mongodArgs, ...options });
  const pods = await bed.form(3);
  await bed.makePrimary(pods[0]);
  await bed.reconfigure(({ settings }) =>
    Object.assign(settings, { chainingAllowed: false, heartbeatTimeoutSecs: 10 }),
  );
  await bed.stopElectionTimer();
  await bed.startWriter(20, w);
  await bed.replicated(3);
  await bed.watchFor(0);
  return { bed, pods };
}

/** Restarts the killed primary, and expects it to have all but the last half second of what was acknowledged. */
async function expectKeptAfterRestart(bed, primary) {
  const killedAt = bed.writer.acknowledged.at(-1).at;
  await primary.startMongod();
  await bed.makePrimary(primary);
  const missing = await bed.writer.missingFrom(primary.client);
  expect(bed.writer.acknowledged.filter(({ id, at }) => missing.includes(id) && at < killedAt - 500)).toEqual([]);
}

test("a lagging member is not elected with the vote of an emptied one", async () => {
  const { bed, pods } = await setOfThree("majority");
  const [primary, emptied, lagging] = pods;
  await lag(lagging);
  await bed.watchFor(2);
  await Promise.all([primary.stopMongod(), emptied.stopMongod()]);
  await lag(lagging, "off");
  emptied.wipe();
  await emptied.startMongod();
  await until(async () => (await emptied.run({ hello: 1 })).setName);
  await bed.watchFor(2);
  await primary.startMongod();
  await bed.makePrimary(primary);
  expect(await bed.writer.missingFrom(primary.client)).toEqual([]);
  await bed.assertSafe();
});

test("members that lag are not elected in place of a primary that restarts at once", async () => {
  const { bed, pods } = await setOfThree(1);
  const [primary, ...others] = pods;
  await Promise.all(others.map((pod) => lag(pod)));
  await bed.watchFor(3);
  await primary.stopMongod();
  await Promise.all(others.map((pod) => lag(pod, "off")));
  await expectKeptAfterRestart(bed, primary);
});

fullRunTest("nor are members that were cut off from it, whose sidecars have not heard its last writes", async () => {
  const { bed, pods } = await setOfThree(1, { relayed: true });
  bed.isolated = [pods[0]];
  await bed.watchFor(2, [pods[0]]);
  await pods[0].stopMongod();
  bed.isolated = [];
  await bed.watchFor(2);
  await expectKeptAfterRestart(bed, pods[0]);
});
