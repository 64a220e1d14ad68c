// Measures how long writes pause when the primary fails: with the sidecar, with MongoDB alone, and with an ideal operator's commands.
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { end, isRunning, launch } from "../support/processes.js";
import { CHART_DEFAULTS, CHART_OPTIONS, type Testbed } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { drawChart } from "./chart.js";
import { IN_NETWORK, withBed } from "./timing.js";
import { report } from "./usage.js";

/** A pause in writes that has not ended after this many seconds is recorded as this long. */
const GIVE_UP_SECONDS = 30;

/**
 * A wait between faults, since a sidecar calls no election within 5 s of its previous election. The random part makes the faults fall at
 * different moments between MongoDB's heartbeats and the sidecar's passes of the reconcile loop.
 */
const rest = () => sleep(3000 + Math.random() * 5000);

/** Elects a new primary with the quickest known commands, as an operator would who knew at once what had failed. */
async function electByHand(others) {
  const winner = await until(
    async () => {
      for (const pod of others) if (await pod.run({ replSetStepUp: 1 }).catch(() => false)) return pod;
    },
    30,
    10,
  );
  await winner.run({ replSetAbortPrimaryCatchUp: 1 }).catch(() => {});
  return winner;
}

const silence = {
  inflict: (bed: Testbed, victim) => bed.network.cut(victim.ip),
  async byHand(_victim, others) {
    await sleep(2000);
    const winner = await electByHand(others);
    await until(async () => (await winner.run({ hello: 1 })).isWritablePrimary, 30, 10);
    await others
      .find((pod) => pod !== winner)
      .run({ replSetSyncFrom: winner.host })
      .catch(() => {});
  },
};

/** The ways in which the primary is made to fail. Each `inflict` starts the fault, and returns the function that ends it. */
const FAULTS = {
  crash: {
    label: "mongod is killed",
    everyMs: 20,
    inflict: (_bed, victim) => victim.stopMongod().then(() => () => {}),
    byHand: (_victim, others) => electByHand(others),
  },
  silent: {
    label: "Silent node, the chart's defaults",
    options: CHART_DEFAULTS,
    uris: [CHART_OPTIONS, ""],
    hasRate: true,
    ...silence,
  },
  silentUntuned: { label: "Silent node, MongoDB's defaults", ...silence },
  hung: {
    label: "The disk hangs",
    options: { ...CHART_DEFAULTS, fileSystems: true },
    inflict: (_bed, victim) => victim.hangDisk().then(() => () => victim.mendDisk()),
    async byHand(_victim, others) {
      await sleep(5000);
      await electByHand(others);
    },
  },
};

/** The write rate in the slowest five seconds from 5 s to 30 s after a fault, as a share of the rate in the three seconds before it. */
async function slowestShare(application, from: number) {
  await sleep(Math.max(0, from + 30_000 - performance.now()));
  const rates = [5, 10, 15, 20, 25].map((second) => application.rate(from + 1000 * second, from + 1000 * (second + 5)));
  return Math.min(...rates) / application.rate(from - 3000, from);
}

async function sample(bed: Testbed, fault, who: string, isLast: boolean) {
  const { inflict, byHand, hasRate, uris = [""], everyMs = 100 } = fault;
  const applications = uris.map((options) => bed.startApplication(options, everyMs));
  const inSequence = hasRate && bed.startApplication(CHART_OPTIONS, 25, true);
  await until(() => applications.every((each) => each.hasWrittenSince(0)));
  await rest();
  const victim = await bed.primary();
  const others = bed.pods.filter((pod) => pod !== victim);
  const from = performance.now();
  const mend = await inflict(bed, victim);
  if (who === "by hand") await byHand(victim, others);
  const resumed = async () => {
    await bed.primary(others, 0);
    const since = performance.now();
    return until(() => applications.every((each) => each.hasWrittenSince(since)), GIVE_UP_SECONDS);
  };
  const hasEnded = await until(resumed, GIVE_UP_SECONDS).catch(() => false);
  const pauses = applications.map((each) => (hasEnded ? each.pauseMs(from) / 1000 : GIVE_UP_SECONDS));
  const share = inSequence && (await slowestShare(inSequence, from));
  if (inSequence) inSequence.stop();
  for (const each of applications) each.stopWriting();
  // Let the last writes finish. A write that was already on its way to the old primary ends only when the driver gives up on that
  // primary.
  if (isLast && uris.length > 1 && who === "with the sidecar")
    await until(() => applications.every(({ waiting }) => waiting === 0), 90);
  const slowest = applications.map(
    ({ acknowledged }) => Math.max(...acknowledged.map(({ sentAt, at }) => at - sentAt)) / 1000,
  );
  const held = applications[0].waiting;
  await mend();
  if (!isRunning(victim.mongod)) await victim.stopMongod().then(() => victim.startMongod());
  if (hasEnded) await until(async () => !(await victim.run({ hello: 1 })).isWritablePrimary);
  await bed.settled(bed.pods);
  await until(() => fault !== FAULTS.hung || applications[0].waiting === 0);
  const { client } = await bed.primary();
  const lost = (await Promise.all(applications.map((each) => each.missingFrom(client)))).flat().length;
  for (const each of applications) each.stop();
  const sum = (count) => applications.reduce((total, each) => total + count(each), 0);
  return {
    pauses,
    share,
    held,
    slowest,
    lost,
    errors: sum(({ errors }) => errors),
    writes: sum(({ acknowledged }) => acknowledged.length),
  };
}

function measure(fault, who: string, count: number) {
  const run = async (bed: Testbed) => {
    const pods = await bed.form(3);
    if (who !== "with the sidecar") for (const { sidecar } of pods) await end(sidecar.process);
    const samples = [];
    for (let index = 1; index <= count; index++) samples.push(await sample(bed, fault, who, index === count));
    const total = (name: string) => samples.reduce((sum, each) => sum + each[name], 0);
    for (const [index, options] of (fault.uris ?? [""]).entries()) {
      const name = `${fault.label}, ${who}, ${options ? "the chart's URI" : "a bare URI"}`;
      report(
        name,
        samples.map(({ pauses }) => pauses[index]),
        "s",
      );
      if (fault.uris && who === "with the sidecar")
        report("  The slowest write of the last sample", [samples.at(-1).slowest[index]], "s");
    }
    const column = (name: string) => samples.map((each) => each[name]);
    if (fault.hasRate) report("  Writes in sequence, from the 6th second on", column("share"), "of the old rate");
    if (fault === FAULTS.hung) report("  Writes that waited for the disk", column("held"), "");
    console.log(
      `  ${total("lost")} of ${total("writes")} acknowledged writes lost; ${total("errors")} returned an error`,
    );
    return samples.map(({ pauses }) => pauses[0]);
  };
  return withBed(run, { ...IN_NETWORK, ...fault.options });
}

export async function failover(_runs: number, { samples, faults = Object.keys(FAULTS).join(), only, chart }) {
  const chosen = faults.split(",").map((name) => FAULTS[name]);
  const groups = Object.fromEntries(
    chosen.map(({ label }) => [label, { "MongoDB alone": [], "with the sidecar": [], "by hand": [] }]),
  );
  const inTurn = async (who: string, some: typeof chosen) => {
    for (const fault of !only || who.includes(only) ? some : [])
      groups[fault.label][who] = await measure(fault, who, Number(samples));
  };
  // Failover after a crash is too quick to be timed while other sets run. The other faults mostly wait for timers, and so run in parallel.
  const [crash, slow] = [true, false].map((wanted) => chosen.filter((fault) => (fault === FAULTS.crash) === wanted));
  await inTurn("with the sidecar", crash);
  await inTurn("by hand", crash);
  const [early, late] = [0, 1].map((half) => chosen.filter((_fault, index) => index % 2 === half));
  await Promise.all([
    inTurn("with the sidecar", slow),
    inTurn("by hand", slow),
    inTurn("MongoDB alone", early),
    inTurn("MongoDB alone", late),
  ]);
  const title = `Pause in majority writes when the primary fails (${samples} samples each; bars are medians)`;
  if (chart) writeFileSync(chart, drawChart(title, groups, GIVE_UP_SECONDS));
}

async function freeze(pods, seconds: number) {
  await Promise.all(pods.map((pod) => pod.hangDisk()));
  await sleep(1000 * seconds);
  await Promise.all(pods.map((pod) => pod.mendDisk()));
}

const FREEZES = {
  async "A freeze of 15 s on each volume in turn"(pods) {
    for (const pod of pods) await freeze([pod], 15);
  },
  "A freeze of 25 s on all volumes": (pods) => freeze(pods, 25),
};

/** Measures write pauses while volumes are frozen for a time, as for a snapshot, with and without sidecars. The sets run in parallel. */
export function freezes(_runs: number, { samples }) {
  const measureOne = async (bed: Testbed, name: string, who: string) => {
    const pods = await bed.form(3);
    if (who === "MongoDB alone") await bed.stopSidecars();
    const [application, pauses, term] = [bed.startApplication("", 100), [], await bed.term()];
    const writes = (since = performance.now()) => until(() => application.hasWrittenSince(since));
    const allRun = () => pods.every(({ mongod }) => isRunning(mongod));
    while (pauses.length < Number(samples) && allRun()) {
      await writes().then(rest);
      const from = performance.now();
      await FREEZES[name](pods);
      await writes();
      pauses.push(application.pauseMs(from) / 1000);
    }
    const lost = await application.missingFrom((await bed.primary()).client);
    const elections = (await bed.term()) - term;
    report(`${name}, ${who}`, pauses, "s");
    console.log(
      `  ${elections} elections; ${allRun() ? "no" : "a"} mongod ended; ${lost.length} of ${application.acknowledged.length} acknowledged writes lost; ${application.errors} returned an error`,
    );
  };
  const options = { ...IN_NETWORK, ...CHART_DEFAULTS, fileSystems: true };
  return Promise.all(
    Object.keys(FREEZES).flatMap((name) =>
      ["with the sidecar", "MongoDB alone"].map((who) => withBed((bed) => measureOne(bed, name, who), options)),
    ),
  );
}

const DISTURBANCES = {
  async "the primary's process stalls for 3 s"(_bed, primary) {
    primary.mongod.kill("SIGSTOP");
    await sleep(3000);
    primary.mongod.kill("SIGCONT");
  },
  "one follower loses the primary for 8 s": (bed, primary, follower) =>
    sleep(8000, bed.network.cut(primary.ip, follower.ip)).then((mend) => mend()),
  "the primary's node is cut off for 3 s": (bed, primary) =>
    sleep(3000, bed.network.cut(primary.ip)).then((mend) => mend()),
  "all links drop for 3 s": (bed) => sleep(3000, bed.network.cut("all")).then((mend) => mend()),
  "the primary's volume is frozen for 4 s": (_bed, primary) => freeze([primary], 4),
  async "the CPUs are saturated for 10 s"() {
    const loops = Array.from({ length: 4 * cpus().length }, () => launch("sh", ["-c", "while :; do :; done"]));
    await sleep(10_000);
    await Promise.all(loops.map((loop) => end(loop)));
  },
};

/** Counts the elections during brief stalls, network cuts and CPU load. There should be none, even with the chart's short timeouts. */
export function disturbances(_runs: number, { minutes }) {
  const run = async (bed: Testbed) => {
    const pods = await bed.form(3);
    const application = bed.startApplication(CHART_OPTIONS, 100);
    let [rounds, elections, term] = [0, 0, await bed.term()];
    for (const last = performance.now() + Number(minutes) * 60_000; performance.now() < last; rounds++) {
      for (const [name, disturb] of Object.entries(DISTURBANCES)) {
        const primary = await bed.primary();
        await disturb(bed, primary, pods.filter((pod) => pod !== primary)[rounds % 2]);
        await rest();
        const [before, after] = [term, (term = await bed.term())];
        if (after !== before) console.log(`Election ${++elections}: ${name}`);
      }
    }
    const lost = await application.missingFrom((await bed.primary()).client);
    console.log(`${elections} elections in ${minutes} minutes, with ${rounds} of each disturbance`);
    console.log(
      `${lost.length} of ${application.acknowledged.length} acknowledged writes lost; ${application.errors} returned an error`,
    );
  };
  return withBed(run, { ...IN_NETWORK, ...CHART_DEFAULTS, fileSystems: true });
}
