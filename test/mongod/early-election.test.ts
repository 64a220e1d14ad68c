// Tests that an election called by a sidecar never loses writes that waiting for the primary would have kept. MongoDB's own
// election timer is set to ten minutes, so any election here is a sidecar's.
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

const lag = (pod, mode = "alwaysOn") => pod.run({ configureFailPoint: "stopReplProducer", mode });

/** Forms a set of three in which pod 0 is the primary, and both secondaries sync straight from pod 0. */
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
  await bed.letSidecarsRun(0);
  return { bed, pods };
}

/**
 * Restarts the killed primary, makes it primary again, and expects it to have every acknowledged write except those of the last
 * half second.
 */
async function expectKeptAfterRestart(bed, primary) {
  const killedAt = bed.writer.acknowledged.at(-1).at;
  await primary.startMongod();
  await bed.makePrimary(primary);
  const missing = await bed.writer.missingFrom(primary.client);
  expect(bed.writer.acknowledged.filter(({ id, at }) => missing.includes(id) && at < killedAt - 500)).toEqual([]);
}

test("after the primary crashes, the sidecars do not elect a lagging member with the vote of a member whose volume was emptied", async () => {
  const { bed, pods } = await setOfThree("majority");
  const [primary, emptied, lagging] = pods;
  await lag(lagging);
  await bed.letSidecarsRun(2);
  await Promise.all([primary.stopMongod(), emptied.stopMongod()]);
  await lag(lagging, "off");
  emptied.wipe();
  await emptied.startMongod();
  await until(async () => (await emptied.run({ hello: 1 })).setName);
  await bed.letSidecarsRun(2);
  await primary.startMongod();
  await bed.makePrimary(primary);
  expect(await bed.writer.missingFrom(primary.client)).toEqual([]);
  await bed.assertSafe();
});

test("the sidecars do not elect a lagging secondary in place of a crashed primary that restarts at once with the newer writes", async () => {
  const { bed, pods } = await setOfThree(1);
  const [primary, ...others] = pods;
  await Promise.all(others.map((pod) => lag(pod)));
  await bed.letSidecarsRun(3);
  await primary.stopMongod();
  await Promise.all(others.map((pod) => lag(pod, "off")));
  await expectKeptAfterRestart(bed, primary);
});

fullRunTest(
  "the sidecars do not elect a secondary that was cut off from the primary before the primary crashed, even though its sidecar never heard of the primary's last writes",
  async () => {
    const { bed, pods } = await setOfThree(1, { relayed: true });
    bed.isolated = [pods[0]];
    await bed.letSidecarsRun(2, [pods[0]]);
    await pods[0].stopMongod();
    bed.isolated = [];
    await bed.letSidecarsRun(2);
    await expectKeptAfterRestart(bed, pods[0]);
  },
);
