// Tests on real file systems that fsfreeze freezes, as for a volume snapshot. Each fault hits one set with sidecars and one set
// without.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { compareWithAlone } from "../support/comparison.js";
import { fullRunTest } from "../support/fixture.js";

/** Freezes the pods' volumes for `seconds`. The fixed sleep is how long the freeze lasts, and is not a wait for something to happen. */
async function freeze(pods, seconds: number) {
  await Promise.all(pods.map((pod) => pod.hangDisk()));
  await sleep(1000 * seconds);
  await Promise.all(pods.map((pod) => pod.mendDisk()));
}

test("freezing each volume in turn for 15 s makes no mongod exit, and pauses writes no longer than with MongoDB alone", async () => {
  const { ours, bed } = await compareWithAlone({ fileSystems: true }, async (_bed, pods) => {
    for (const pod of pods) await freeze([pod], 15);
  });
  expect(ours.elections).toBeGreaterThan(0);
  await bed.settled(bed.pods);
});

test("freezing every member's volume at once causes no election", async () => {
  const { ours } = await compareWithAlone({ fileSystems: true }, (_bed, pods) => freeze(pods, 12));
  expect(ours.elections).toBe(0);
});

fullRunTest(
  "a replaced primary does not abort although its volume stays frozen for longer than mongod's time limit for a step-down",
  async () => {
    const { ours, alone } = await compareWithAlone({ fileSystems: true }, (_bed, [primary]) => freeze([primary], 42));
    expect([ours.elections, alone.elections]).toEqual([1, 0]);
  },
);
