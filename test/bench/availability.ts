// How long writes, or changes of membership, wait after a failure. MongoDB and the sidecars have their default settings.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { end } from "../support/processes.js";
import type { Testbed } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { longestGap } from "../support/writer.js";
import { Application } from "./application.js";
import { drawChart } from "./chart.js";
import { seconds, withBed } from "./timing.js";
import { median, report } from "./usage.js";

/** Longer than the sidecar keeps between two failovers. The random part spreads the kills over MongoDB's heartbeats. */
const rest = () => sleep(4000 + Math.random() * 2000);

async function killRepeatedly(name: string, bed: Testbed, pods, kills: number, w: "majority" | 1) {
  await bed.startWriter(10, w);
  const application = new Application(
    pods.map(({ host }) => host),
    w,
  );
  const pauses = { direct: [], uri: [] };
  for (let kill = 0; kill < kills; kill++) {
    await rest();
    const victim = await bed.primary();
    const from = performance.now() - 200;
    await victim.stopMongod();
    const killedAt = performance.now();
    await bed.writable();
    await until(() => application.acknowledgedAt.at(-3) > killedAt);
    pauses.direct.push(bed.writer.longestPauseMs(from) / 1000);
    pauses.uri.push(longestGap(application.acknowledgedAt, from) / 1000);
    await victim.startMongod();
    await bed.settled(pods);
  }
  await application.stop();
  const lost = await bed.writer.missingFrom((await bed.primary()).client);
  report(`Pause after a kill, ${name}, w: ${w}`, pauses.direct, "s");
  report(`The same through a replica-set URI, with ${application.errors} errors`, pauses.uri, "s");
  console.log(`${lost.length} of ${bed.writer.acknowledged.length} acknowledged writes lost`);
  return pauses;
}

const measure = (name: string, kills: string, form, w: "majority" | 1 = "majority") =>
  withBed(async (bed) => killRepeatedly(name, bed, await form(bed), Number(kills), w));

export async function failover(_runs: number, { kills, chart }) {
  const ours = await measure("with the sidecar", kills, (bed) => bed.form(3));
  const alone = await measure("MongoDB alone", kills, async (bed) => {
    const pods = await bed.form(3);
    for (const { sidecar } of pods) await end(sidecar.process);
    return pods;
  });
  report("MongoDB alone against the sidecar", [median(alone.direct) / median(ours.direct)], "times");
  const rows = {
    "MongoDB alone": alone.direct,
    "With the sidecar": ours.direct,
    "The same, by a replica-set URI": ours.uri,
  };
  const title = `Pause in majority writes when the primary's mongod is killed (${kills} kills each; bars are medians)`;
  if (chart) writeFileSync(chart, drawChart(title, rows));
}

/** With two members that hold data, a majority write needs both, so only the election can be timed. */
export async function arbiterFailover(_runs: number, { kills }) {
  await measure("two members and an arbiter", kills, (bed) => bed.formWithArbiter(3), 1);
  await measure("four members and an arbiter", kills, (bed) => bed.formWithArbiter(5));
}

export function standIn(runs: number) {
  return withBed(async (bed) => {
    const [primary] = await bed.form(3);
    await end(primary.sidecar.process);
    const times = [];
    for (let size = 4; size < runs + 4; size++) {
      // A stand-in that has just acted does not wait again.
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
    const [primary, secondary] = await bed.formWithArbiter();
    await bed.startWriter(10);
    await rest();
    const from = performance.now() - 200;
    await secondary.killNode();
    await bed.assertSafe({ among: [primary] });
    pauses.push(bed.writer.longestPauseMs(from) / 1000);
  };
  for (let run = 0; run < runs; run++) await withBed(silence);
  report("Pause when the secondary beside an arbiter goes silent", pauses, "s");
}
