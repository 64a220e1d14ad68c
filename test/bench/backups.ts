// Compares the time and memory of backups and restores with those of mongodump and mongorestore. --megabytes scales every part.
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addBackupMember, Backups, onDirectory, sourceOf, uriOf } from "../support/backups.js";
import { launch } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { until } from "../support/wait.js";
import { withBed } from "./timing.js";
import { report } from "./usage.js";

const NO_SCHEDULES = ["--schedule=@yearly", "--check-schedule=@yearly"];
const range = (count: number) => Array.from({ length: Math.ceil(count) }, (_, index) => index);

function readProc(path: string) {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

const memoryOf = (pid, field: string) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readProc(`${pid}/status`))?.[1] ?? 0) / 1024;
const childrenOf = (pid) => readProc(`${pid}/task/${pid}/children`).split(" ").filter(Boolean);
const familyRss = (pid) => childrenOf(pid).reduce((sum, child) => sum + familyRss(child), memoryOf(pid, "VmRSS"));

/** Collects a benchmark's samples by name and unit, and prints them at the end. */
class Samples {
  readonly #found = new Map<string, { unit: string; values: number[] }>();

  add(name: string, value: number, unit: string) {
    this.#found.set(name, { unit, values: [...(this.#found.get(name)?.values ?? []), value] });
  }

  /** Records how long the child process and `afterwards` take, and the child's peak RSS. Returns the seconds. */
  async measure(name: string, child, afterwards = async (): Promise<unknown> => undefined) {
    const start = performance.now();
    let [own, family, errors] = [0, 0, ""];
    const timer = setInterval(() => {
      [own, family] = [Math.max(own, memoryOf(child.pid, "VmHWM")), Math.max(family, familyRss(child.pid))];
    }, 20);
    child.stdout.resume();
    child.stderr.on("data", (chunk) => (errors = (errors + chunk).slice(-2000)));
    const [code] = await once(child, "close").finally(() => clearInterval(timer));
    if (code !== 0) throw new Error(`${name} exited with ${code}: ${errors}`);
    await afterwards();
    const seconds = (performance.now() - start) / 1000;
    this.add(name, seconds, "s");
    this.add(`${name}, peak RSS`, own, "MiB");
    if (child.spawnfile === process.execPath) this.add(`${name}, peak RSS with its child processes`, family, "MiB");
    return seconds;
  }

  print(title: string) {
    console.log(title);
    for (const [name, { values, unit }] of this.#found) report(`  ${name}`, values, unit);
  }
}

/** Fills a collection with documents of 1 kB, half of each random text, with three indexes. */
async function fillOrders(shop, megabytes: number) {
  const orders = shop.collection("orders");
  const document = (_id: number) => ({
    _id,
    key: Math.random(),
    customer: _id % 50_000,
    random: randomBytes(240).toString("hex"),
    text: "an order ".repeat(51),
  });
  await orders.createIndexes([{ key: { key: 1 } }, { key: { customer: 1, key: 1 } }]);
  for (const batch of range(megabytes)) await orders.insertMany(range(1000).map((at) => document(1000 * batch + at)));
}

/** Fills a database with a tenth of `megabytes`, as documents of 100 bytes in collections of 5,000 documents, each with two indexes. */
async function fillSmallCollections(shop, megabytes: number) {
  for (const number of range(megabytes / 5)) {
    const collection = shop.collection(number === 0 ? "orders" : `tenant${number}`);
    await collection.createIndex({ key: 1 });
    await collection.insertMany(
      range(5000).map((_id) => ({ _id, key: Math.random(), text: randomBytes(32).toString("hex") })),
    );
  }
}

/** Fills ten collections with nested documents of 2 kB. Each collection has two more indexes, one of them on an array. */
async function fillNestedDocuments(shop, megabytes: number) {
  const item = () => ({ sku: randomInt(100_000), price: Math.random(), note: randomBytes(90).toString("base64") });
  const document = (_id: number) => ({
    _id,
    placed: new Date(randomInt(2 ** 40)),
    address: { city: `city ${_id % 300}`, lines: "a street ".repeat(130) },
    items: range(5).map(item),
  });
  for (const number of range(10)) {
    const collection = shop.collection(number === 0 ? "orders" : `archive${number}`);
    await collection.createIndexes([{ key: { placed: 1 } }, { key: { "items.sku": 1 } }]);
    for (const batch of range(megabytes / 10))
      await collection.insertMany(range(500).map((at) => document(500 * batch + at)));
  }
}

/** Sixteen clients make single inserts and updates with w: "majority". The updated documents fit in the cache. */
async function write(shop, count: number) {
  const orders = shop.collection("orders", { writeConcern: { w: "majority" } });
  let left = count;
  const client = async () => {
    while (left-- > 0)
      await (left % 2
        ? orders.insertOne({ key: Math.random(), text: "a new order" })
        : orders.updateOne({ _id: left % 5000 }, { $inc: { changes: 1 } }));
  };
  await Promise.all(range(16).map(client));
}

const tool = (name: string, ...args: string[]) => launch(join(dirname(findTool("mongodump")), name), args);

/** Runs `use` with the URI of an empty standalone mongod, which is the quickest target for mongorestore. */
function withStandalone(directory: string, use: (uri: string) => Promise<unknown>) {
  mkdirSync(directory);
  return onDirectory(directory, async (client) => use(`mongodb://${(await client.connect()).options.hosts.join()}`));
}

function restoreToFirstQuery(samples: Samples, name: string, commands: Backups, directory: string, time = "latest") {
  let closed;
  const query = () =>
    new Promise((resolve, reject) => {
      closed = onDirectory(directory, (client) => client.db("shop").collection("orders").findOne().then(resolve));
      closed.catch(reject);
    });
  const child = commands.launch(["restore", `--time=${time}`, `--to-directory=${directory}`]);
  return samples.measure(name, child, query).finally(() => closed);
}

/** Runs `use` with a set that has a backup member, once every member has what `fill` wrote. */
function withFilledSet(voters: number, fill, use) {
  return withBed(async (bed) => {
    Object.assign(bed.env, { MONGO_SIDECAR_POD_LABELS: "app=mongo", KUBERNETES_MONGO_SERVICE_NAME: "mongo" });
    await bed.form(voters);
    const { member, env } = await addBackupMember(bed);
    const primary = await bed.primary();
    const shop = primary.client.db("shop", { writeConcern: { w: voters + 1 } });
    await fill(shop);
    for (const pod of bed.pods) await pod.run({ fsync: 1 });
    const store = join(bed.directory, "store");
    const commands = new Backups(store, env);
    await use({ bed, primary, member, shop, store, commands }).finally(() => commands.kill());
  });
}

async function compareOnce({ bed, primary, shop, store, commands }, samples: Samples, writes: number) {
  const [archive, oplog, target] = ["archive", "oplog", "target"].map((name) => join(bed.directory, name));
  const dump = ["--gzip", `--archive=${archive}`];
  for (const path of [store, oplog]) rmSync(path, { recursive: true, force: true });
  await samples.measure("mongodump --gzip", tool("mongodump", uriOf(bed), "--db=shop", ...dump));
  await samples.measure("backup now", commands.launch(["now"]));
  await restoreToFirstQuery(samples, "backup restore, to the first query", commands, target);

  await commands.start("--slice-seconds=1", ...NO_SCHEDULES);
  await commands.covers("checked", 0);
  // One new document makes the restore validate its collection, at a cost that does not grow with the writes that are replayed.
  await write(shop, 2);
  const { t, i } = (await primary.run({ hello: 1 })).lastWrite.opTime.ts;
  const start = performance.now();
  await write(shop, writes);
  samples.add("The set of three took the writes", (1000 * writes) / (performance.now() - start), "a second");
  await commands.coversIdle(primary);
  await commands.kill();
  const query = JSON.stringify({ ts: { $gt: { $timestamp: { t, i } } }, ns: "shop.orders" });
  const entries = tool("mongodump", uriOf(bed), "-d", "local", "-c", "oplog.rs", "-q", query, "-o", oplog);
  await new Samples().measure("mongodump of the oplog", entries);

  const nameWith = (count: number) => `backup restore with ${count} writes since the base, to the first query`;
  const few = await restoreToFirstQuery(samples, nameWith(2), commands, target, `${t}:${i}`);
  const all = await restoreToFirstQuery(samples, nameWith(2 + writes), commands, target);
  samples.add("Our replay, as the difference between those two restores", all - few, "s");
  await withStandalone(target, async (uri) => {
    const loaded = await samples.measure("mongorestore --gzip", tool("mongorestore", uri, ...dump));
    mkdirSync(join(oplog, "empty"));
    const replay = ["--oplogReplay", `--oplogFile=${oplog}/local/oplog.rs.bson`, `--dir=${oplog}/empty`];
    const seconds = await samples.measure("mongorestore --oplogReplay", tool("mongorestore", uri, ...replay));
    samples.add(`mongorestore --gzip and the replay of ${writes} writes`, loaded + seconds, "s");
  });
}

/** Measures a client's longest majority write, and the greatest age of the newest restorable moment, with and without a base backup. */
async function disturbance({ shop, commands }, samples: Samples, runs: number) {
  const pings = shop.collection("pings", { writeConcern: { w: "majority" } });
  const watch = async (name: string, work: Promise<unknown>) => {
    let [isDone, longest, oldest] = [false, 0, 0];
    const repeat = async (step, everyMs: number) => {
      for (; !isDone; await sleep(everyMs)) await step();
    };
    const ping = async () => {
      const start = performance.now();
      await pings.insertOne({});
      longest = Math.max(longest, performance.now() - start);
    };
    const readAge = async () => (oldest = Math.max(oldest, await commands.metric("slice_age_seconds")));
    await Promise.all([work.finally(() => (isDone = true)), repeat(ping, 10), repeat(readAge, 200)]);
    samples.add(`The longest majority write, ${name}`, longest, "ms");
    samples.add(`The newest restorable moment at its oldest, ${name}`, oldest, "s");
  };
  await pings.insertOne({});
  await commands.start(...NO_SCHEDULES);
  await commands.covers();
  // Each period of measurement is longer than the default time between oplog slices.
  await watch("without a base", sleep(11_000));
  for (const _ of range(runs)) await watch("during a base", Promise.all([commands.takeBase(), sleep(11_000)]));
  await commands.kill();
}

async function bringBack({ primary, shop, commands }, samples: Samples) {
  await commands.start("--slice-seconds=1", ...NO_SCHEDULES);
  const time = new Date().toISOString();
  await commands.coversIdle(primary);
  await shop.collection("orders").drop();
  await commands.coversIdle(primary);
  await commands.kill();
  await samples.measure("backup find", commands.launch(["find", "shop.orders"]));
  await samples.measure("backup restore --only", commands.launch(["restore", `--time=${time}`, "--only=shop.orders"]));
}

export async function backups(runs: number, { megabytes }) {
  const shapes = [
    [`${megabytes} MB in one collection with three indexes`, fillOrders],
    [`${megabytes} MB of nested documents in ten collections`, fillNestedDocuments],
    [`${Math.ceil(megabytes / 5)} collections of 5,000 small documents`, fillSmallCollections],
  ] as const;
  for (const [title, fill] of shapes)
    await withFilledSet(
      3,
      (shop) => fill(shop, Number(megabytes)),
      async (set) => {
        const samples = new Samples();
        try {
          for (const _ of range(runs)) await compareOnce(set, samples, 20 * megabytes);
          if (fill === fillOrders) await disturbance(set, samples, runs);
          await bringBack(set, samples);
        } finally {
          samples.print(title);
        }
      },
    );
}

/** Runs `use` with a set of one member, from which the base backups are taken. */
function withLoneMember(title: string, use) {
  return withBed(async (bed) => {
    const [pod] = await bed.form(1);
    const [samples, store] = [new Samples(), join(bed.directory, "store")];
    const commands = new Backups(store, { MONGODB_URI: uriOf(bed), ...sourceOf(pod) });
    await use({ bed, pod, shop: pod.client.db("shop"), store, commands, samples }).finally(() => commands.kill());
    samples.print(title);
  });
}

/** Measures the peak memory of the `backup` commands with ten times as much data. */
export function backupsLarge(_runs: number, { megabytes }) {
  return withLoneMember(`${10 * megabytes} MB with three indexes`, async ({ bed, pod, shop, commands, samples }) => {
    await fillOrders(shop, 10 * megabytes);
    await pod.run({ fsync: 1 });
    await samples.measure("backup now", commands.launch(["now", "--lock-voter"]));
    await restoreToFirstQuery(samples, "backup restore, to the first query", commands, join(bed.directory, "target"));
  });
}

/** Measures a restore check that replays GridFS chunks from one base backup to the next. */
export function backupsGridFs(_runs: number, { megabytes }) {
  return withLoneMember(`${1.25 * megabytes} MB of GridFS chunks`, async ({ pod, shop, commands, samples }) => {
    await pod.run({ replSetResizeOplog: 1, size: Math.max(990, 2 * megabytes) });
    await commands.start("--lock-voter", "--slice-seconds=1", ...NO_SCHEDULES);
    await commands.covers("checked", 0);
    const chunks = shop.collection("fs.chunks");
    await chunks.createIndex({ files_id: 1, n: 1 }, { unique: true });
    for (const files_id of range((1.25e6 * megabytes) / (20 * 261_120)))
      await chunks.insertMany(range(20).map((n) => ({ files_id, n, data: randomBytes(261_120) })));
    await commands.takeBase("--lock-voter");
    await commands.coversIdle(pod);
    samples.add("backup run, peak RSS", memoryOf(commands.service.pid, "VmHWM"), "MiB");
    await commands.kill();
    await samples.measure("backup verify", commands.launch(["verify"]));
  });
}

/**
 * Measures the `backup` commands on a backup store with a long history of ten-second oplog slices: unmerged, as release 8672e97 named them,
 * and merged by the hour. The files are empty: `backup list` reads only their names, and `backup run` lists them and then deletes them as
 * expired.
 */
export async function backupsHistory(_runs: number, { megabytes }) {
  const slices = 600 * megabytes;
  for (const [kind, step, suffix] of [
    ["unmerged", 10, ""],
    ["merged", 3600, "_0_1000"],
  ] as const)
    await withLoneMember(`${slices} slices' worth of history, ${kind}`, async ({ store, commands, samples }) => {
      await commands.takeBase("--lock-voter");
      const first = Math.floor(Date.now() / 1000) - 10 * slices - 30 * 86_400;
      const position = (index: number) => `${first + step * index}-1-1-${1000 * (first + step * index)}`;
      const folder = join(store, "slices");
      mkdirSync(folder, { recursive: true });
      for (const index of range((10 * slices) / step))
        writeFileSync(`${folder}/${position(index)}_${position(index + 1)}_${"0".repeat(64)}${suffix}.bson.gz`, "");
      await samples.measure("backup list", commands.launch(["list"]));
      await commands.start("--lock-voter", ...NO_SCHEDULES);
      await until(() => commands.log.some(({ task }) => task === "retention"), 600);
      await commands.covers("checked", 0);
      samples.add("backup run, peak RSS", memoryOf(commands.service.pid, "VmHWM"), "MiB");
      samples.add("Slices left after retention", readdirSync(folder).length, "files");
    });
}
