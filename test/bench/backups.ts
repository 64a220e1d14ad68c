// Compares the time and memory of the sidecar's backups and restores with those of plain mongodump and mongorestore.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Backups, uriOf } from "../support/backups.js";
import { launch } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import type { Testbed } from "../support/testbed.js";
import { withBed } from "./timing.js";
import { report } from "./usage.js";

/** Measures how long a child process runs, and its peak RSS in MiB, without the processes that it starts. */
async function measure(child) {
  const start = performance.now();
  let peak = 0;
  const timer = setInterval(() => {
    peak = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1] ?? 1024 * peak) / 1024;
  }, 50);
  child.stderr.resume();
  const [code] = await once(child, "exit").finally(() => clearInterval(timer));
  if (code !== 0) throw new Error(`${child.spawnargs.join(" ")} exited with ${code}`);
  return { seconds: (performance.now() - start) / 1000, peak };
}

/** Fills a collection with this many megabytes of 1 kB documents. Half of each document is random text. */
async function fill(pod, megabytes: number) {
  const document = () => ({
    key: Math.random(),
    random: randomBytes(240).toString("hex"),
    text: "an order ".repeat(53),
  });
  const orders = pod.client.db("shop").collection("orders");
  for (let batch = 0; batch < megabytes / 10; batch++)
    await orders.insertMany(Array.from({ length: 10_000 }, document));
  await orders.createIndex({ key: 1 });
  await pod.run({ fsync: 1 });
}

async function compare(source: Testbed, target: Testbed, megabytes: number, runs: number) {
  const tool = (name: string, ...args: string[]) =>
    launch(join(dirname(findTool("mongodump")), name), [...args, "--gzip", `--archive=${source.directory}/bare`]);
  const store = join(source.directory, "store");
  const backups = new Backups(store);
  const emptied = async (start) => {
    await target.pods[0].client.db("shop").dropDatabase();
    await target.pods[0].run({ fsync: 1 });
    return start();
  };
  const tasks = {
    "mongodump --gzip": () => tool("mongodump", uriOf(source), "--oplog"),
    "backup now": () => (
      rmSync(store, { recursive: true, force: true }),
      backups.launch(["now", `--uri=${uriOf(source)}`])
    ),
    "mongorestore --gzip": () => emptied(() => tool("mongorestore", uriOf(target), "--oplogReplay")),
    "backup restore": () => emptied(() => backups.launch(["restore", `--uri=${uriOf(target)}`, "--time=latest"])),
  };
  const found = Object.fromEntries(Object.keys(tasks).map((name) => [name, []]));
  for (let run = 0; run < runs; run++)
    for (const [name, start] of Object.entries(tasks)) found[name].push(await measure(await start()));
  for (const [name, samples] of Object.entries(found)) {
    report(
      `${megabytes} MB, ${name}`,
      samples.map(({ seconds }) => seconds),
      "s",
    );
    report(
      "  Its peak RSS",
      samples.map(({ peak }) => peak),
      "MiB",
    );
  }
}

export function backups(runs: number) {
  return withBed((source) =>
    withBed(async (target) => {
      const [[pod]] = await Promise.all([source.form(1), target.form(1)]);
      await fill(pod, 100);
      await compare(source, target, 100, runs);
      await fill(pod, 900);
      await compare(source, target, 1000, runs);
    }),
  );
}

export function slices() {
  return withBed(async (bed) => {
    await bed.form(3);
    bed.startApplication();
    const service = new Backups(join(bed.directory, "store"), { MONGODB_URI: uriOf(bed) });
    try {
      await service.start();
      await service.covers();
      const ages = [];
      for (let count = 0; count < 300; count++, await sleep(200)) ages.push(await service.metric("slice_age_seconds"));
      report("The newest restorable moment, at its oldest in a minute of writes", [Math.max(...ages)], "s");
    } finally {
      await service.kill();
    }
  });
}
