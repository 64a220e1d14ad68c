// Tests on real mongods of rolling restarts.
import { expect, test } from "vitest";
import { fullRunTest, inFullRun, runningSet } from "../support/fixture.js";

test.each([3, ...inFullRun(5)])("a rolling restart of %i members makes no reconfiguration", async (replicas) => {
  // Use the sidecar's default waiting times, because a slow machine may take longer over a restart than the tests' usual shortened
  // waiting times allow.
  const { bed, pods, version } = await runningSet(replicas, { env: {} });
  await bed.rollout();
  await bed.settled(pods);
  expect((await bed.config()).version).toBe(version);
  await bed.assertSafe();
});

fullRunTest(
  "in a rollout of members named by IP, each restart changes one host and keeps the member's options",
  async () => {
    const { bed, pods } = await runningSet(3);
    await bed.reconfigure(({ members }) =>
      Object.assign(members[1], { priority: 0.5, tags: { ...members[1].tags, rack: "r1" } }),
    );
    const before = await bed.config();
    await bed.rollout({ newIps: true });
    await bed.settled(pods);
    const after = await bed.config();
    const withoutHosts = ({ members, settings }) => ({
      settings,
      members: members.map((member) => ({ ...member, host: "" })),
    });
    expect(withoutHosts(after)).toEqual(withoutHosts(before));
    expect(after.version).toBe(before.version + 3);
    await bed.assertSafe();
  },
);

fullRunTest(
  "a new primary that has every write is told to end its catch-up phase, instead of waiting for a member that does not answer",
  async () => {
    const { bed, pods } = await runningSet(5, { env: {} });
    await bed.makePrimary(pods[0]);
    // With these timers, the new primary's catch-up would wait ten minutes for the silent member unless a sidecar ended it.
    const patient = { chainingAllowed: false, heartbeatTimeoutSecs: 600, electionTimeoutMillis: 600_000 };
    await bed.reconfigure(({ settings }) => Object.assign(settings, patient));
    await bed.settled(pods);
    await pods[4].killNode();
    await pods[0].delete();
    const among = pods.slice(1, 4);
    const { electionMetrics } = await (await bed.primary(among)).run({ serverStatus: 1 });
    expect(electionMetrics.numCatchUpsFailedWithReplSetAbortPrimaryCatchUpCmd).toBe(1);
    await bed.assertSafe({ among });
  },
);
