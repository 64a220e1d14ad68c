// Checks that the sidecars never do worse than MongoDB alone. The same fault hits two real sets at once, and one set has its
// sidecars stopped.
import { expect } from "vitest";
import { testbed } from "./fixture.js";
import { isRunning } from "./processes.js";
import { CHART_DEFAULTS } from "./testbed.js";
import { until } from "./wait.js";

/** How much the write pauses of two sets may differ under the same fault, because of heartbeat timing and the machine's load. */
const NOISE_SECONDS = 3;

async function meet(bed, fault) {
  const application = bed.startApplication("", 50);
  await until(() => application.hasWrittenSince(0));
  const [term, from] = [await bed.term(), performance.now()];
  await fault(bed, bed.pods);
  const endedAt = performance.now();
  await until(() => application.hasWrittenSince(endedAt));
  application.stopWriting();
  const running = bed.pods.filter(({ mongod }) => isRunning(mongod));
  await until(
    async () =>
      (await Promise.all(running.map((pod) => pod.run({ replSetGetStatus: 1 })))).filter(({ myState }) => myState === 1)
        .length === 1,
  );
  return {
    pauseSeconds: application.pauseMs(from) / 1000,
    elections: (await bed.term()) - term,
    ended: bed.pods.filter(({ mongod }) => !isRunning(mongod)).map(({ name }) => name),
    lost: await application.missingFrom((await bed.primary()).client),
  };
}

/**
 * Runs `fault`, which must both inflict a fault and end it, on a set with sidecars and on a set without. Fails if the set with
 * sidecars loses a write, loses a mongod that the other set keeps, or pauses writes for longer.
 */
export async function compareWithAlone(options, fault, replicas = 3) {
  const beds = await Promise.all([0, 1].map(() => testbed({ ...CHART_DEFAULTS, quickElections: false, ...options })));
  await Promise.all(beds.map((bed) => bed.form(replicas)));
  await beds[1].stopSidecars();
  const [ours, alone] = await Promise.all(beds.map((bed) => meet(bed, fault)));
  expect({ lost: ours.lost, ended: ours.ended.filter((name) => !alone.ended.includes(name)) }).toEqual({
    lost: [],
    ended: [],
  });
  expect(ours.pauseSeconds).toBeLessThan(alone.pauseSeconds + NOISE_SECONDS);
  return { ours, alone, bed: beds[0] };
}
