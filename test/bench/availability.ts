// Measures how long writes, or changes of membership, wait after a failure. MongoDB and the sidecars have their default settings.
import { setTimeout as sleep } from "node:timers/promises";
import { end } from "../support/processes.js";
import type { Testbed } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { IN_NETWORK, seconds, withBed } from "./timing.js";
import { report } from "./usage.js";

/**
 * A wait between faults, since a sidecar calls no election within 5 s of its previous election. The random part makes the faults fall
 * at different moments between MongoDB's heartbeats.
 */
const rest = () => sleep(4000 + Math.random() * 2000);

async function killRepeatedly(name: string, bed: Testbed, pods, kills: number, w: "majority" | 1) {
  const application = bed.startApplication(`&w=${w}`);
  const pauses = [];
  for (let kill = 0; kill < kills; kill++) {
    await rest();
    const [victim, from] = [await bed.primary(), performance.now()];
    await victim.stopMongod();
    const killedAt = performance.now();
    await until(() => application.hasWrittenSince(killedAt));
    pauses.push(application.pauseMs(from) / 1000);
    await victim.startMongod();
    await bed.settled(pods);
  }
  const lost = await application.missingFrom((await bed.primary()).client);
  report(`Pause after a kill, ${name}, w: ${w}`, pauses, "s");
  console.log(`${lost.length} of ${application.acknowledged.length} acknowledged writes lost`);
}

/** Times failovers in sets with an arbiter. With only two data members a majority write needs both, so that set is timed with `w: 1`. */
export async function arbiterFailover(_runs: number, { samples }) {
  const measure = (name: string, size: number, w) =>
    withBed(async (bed) => killRepeatedly(name, bed, await bed.formWithArbiter(size), Number(samples), w));
  await measure("two members and an arbiter", 3, 1);
  await measure("four members and an arbiter", 5, "majority");
}

export function standIn(runs: number) {
  return withBed(async (bed) => {
    const [primary] = await bed.form(3);
    await end(primary.sidecar.process);
    const times = [];
    for (let size = 4; size < runs + 4; size++) {
      // A secondary's sidecar that has just changed the set in place of the primary's dead sidecar would make the next change without its
      // usual delay. Wait until that sidecar has stopped acting for the primary's, so that the delay is measured.
      await rest();
      const pods = await bed.declare(size);
      await pods.at(-1).launch();
      const added = () => until(async () => (await bed.config()).members.length === size);
      times.push(await seconds(() => pods.at(-1).publish({ ready: true }).then(added)));
      await bed.settled(pods);
    }
    report("Ready to added, with the primary's sidecar killed", times, "s");
  });
}

export async function arbiterStall(runs: number) {
  const pauses = [];
  const silence = async (bed: Testbed) => {
    const [, secondary] = await bed.formWithArbiter();
    const application = bed.startApplication();
    await rest();
    const from = performance.now();
    bed.network.cut(secondary.ip);
    await until(() => application.hasWrittenSince(from + 1000));
    pauses.push(application.pauseMs(from) / 1000);
  };
  for (let run = 0; run < runs; run++) await withBed(silence, IN_NETWORK);
  report("Pause when the secondary beside an arbiter goes silent", pauses, "s");
}
