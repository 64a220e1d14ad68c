// Real file systems under fsfreeze, as for a snapshot. Each fault meets a set with sidecars and one without.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { compareWithAlone } from "../support/comparison.js";
import { fullRunTest } from "../support/fixture.js";

/** Each sleep is the length of a fault, and no wait for a result. */
async function freeze(pods, seconds: number) {
  await Promise.all(pods.map((pod) => pod.hangDisk()));
  await sleep(1000 * seconds);
  await Promise.all(pods.map((pod) => pod.mendDisk()));
}

test("a freeze of 15 s on each volume in turn ends no mongod, and pauses writes no longer than with MongoDB alone", async () => {
  const { ours, bed } = await compareWithAlone({ fileSystems: true }, async (_bed, pods) => {
    for (const pod of pods) await freeze([pod], 15);
  });
  expect(ours.elections).toBeGreaterThan(0);
  await bed.settled(bed.pods);
});

test("a freeze of every volume at once causes no election", async () => {
  const { ours } = await compareWithAlone({ fileSystems: true }, (_bed, pods) => freeze(pods, 12));
  expect(ours.elections).toBe(0);
});

fullRunTest(
  "a primary that is replaced, and stays frozen for longer than mongod allows a step-down, does not abort",
  async () => {
    const { ours, alone } = await compareWithAlone({ fileSystems: true }, (_bed, [primary]) => freeze([primary], 42));
    expect([ours.elections, alone.elections]).toEqual([1, 0]);
  },
);
