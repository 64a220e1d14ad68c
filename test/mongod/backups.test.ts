// Tests on real mongods of backups under failures, and of restores that must be refused. A base is a full dump, and a slice is a
// piece of the oplog.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { contentsOf, startS3, uriOf } from "../support/backups.js";
import { backupsTo, fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { rolesOf } from "../support/login.js";
import { until } from "../support/wait.js";

async function emptySet() {
  const bed = await testbed({ quickElections: false });
  const [pod] = await bed.form(1);
  const databases = async () => (await pod.run({ listDatabases: 1, nameOnly: true })).databases.map(({ name }) => name);
  return { bed, pod, uri: `--uri=${uriOf(bed)}`, databases };
}

const fill = (pod, megabytes: number, name = "bulk") =>
  pod.client
    .db("shop")
    .collection(name)
    .insertMany(Array.from({ length: megabytes }, () => ({ bytes: randomBytes(1e6) })));

/**
 * Makes `command` on `namespace` block for four seconds on each pod. `reached` resolves with the pod on which a backup tool has
 * hit the block.
 */
async function holdUp(pods, command: string, namespace: string) {
  const data = { failCommands: [command], namespace, blockConnection: true, blockTimeMS: 4000 };
  const set = (pod, mode) => pod.run({ configureFailPoint: "failCommand", mode, data });
  const counts = await Promise.all(pods.map(async (pod) => (await set(pod, "alwaysOn")).count));
  const entered = (pod, index) =>
    pod.run({ waitForFailPoint: "failCommand", timesEntered: counts[index] + 1, maxTimeMS: 100 }).then(() => pod);
  return {
    reached: () => until(() => Promise.any(pods.map(entered))),
    release: () => Promise.allSettled(pods.map((pod) => set(pod, "off"))),
  };
}

/**
 * Waits until the backups cover the present. It writes no-ops meanwhile, because an idle set adds to its oplog only every ten
 * seconds.
 */
async function coversIdle(backups, primary) {
  const notes = setInterval(() => primary.run({ appendOplogNote: 1, data: {} }).catch(() => {}), 100);
  await backups.covers().finally(() => clearInterval(notes));
}

const WITH_FAIL_POINTS = { mongodArgs: ["--setParameter=enableTestCommands=1"] };

test("backups stay restorable without a gap when members, the S3 store and the backup pod fail in turn", async () => {
  const [{ bed, pods }, target] = await Promise.all([runningSet(3, WITH_FAIL_POINTS), emptySet()]);
  await fill(await bed.primary(), 10);
  await fill(await bed.primary(), 1, "last");
  const s3 = await startS3(bed);
  onTestFinished(s3.stop);
  const backups = backupsTo("s3://backups", { ...s3.env, MONGODB_URI: uriOf(bed) });
  const start = () => backups.start("--slice-seconds=0.5");

  let hold = await holdUp(pods, "find", "shop.last");
  await start();
  const dumped = await hold.reached();
  expect(dumped).not.toBe(await bed.primary());
  await backups.kill();
  expect(await backups.list()).toEqual({ bases: [], spans: [] });

  hold = await holdUp(pods, "find", "shop.last");
  await start();
  const victim = await hold.reached();
  await victim.stopMongod();
  await hold.release();
  await victim.startMongod();
  await backups.covers();
  await bed.settled(pods);

  await (await bed.primary()).stopMongod();
  await bed.writable();
  await backups.covers();
  await s3.stop();
  const failures = await backups.metric('failures_total{task="slice"}');
  await until(async () => (await backups.metric('failures_total{task="slice"}')) > failures);
  await backups.kill();
  await bed.writable();
  await s3.start();
  await start();
  await bed.writable();
  await bed.writer.stop();
  await coversIdle(backups, await bed.primary());

  expect((await backups.list()).spans).toHaveLength(1);
  await backups.succeed(["restore", target.uri, "--time", "LATEST"]);
  expect(await bed.writer.missingFrom(target.pod.client)).toEqual([]);
  expect(await contentsOf(target.pod.client, "shop")).toEqual(await contentsOf((await bed.primary()).client, "shop"));
});

test("a gap in the oplog backup is reported and followed by a new base backup, and a restore that would be incomplete is refused", async () => {
  const [{ bed, pods }, target] = await Promise.all([runningSet(1, { quickElections: false }), emptySet()]);
  const [pod] = pods;
  const store = join(bed.directory, "store");
  const backups = backupsTo(store, { MONGODB_URI: uriOf(bed) });
  const start = () => backups.start("--slice-seconds=0.3", "--check-schedule=@yearly");
  const restore = (time: string, uri = target.uri) => backups.command(["restore", uri, `--time=${time}`]);
  const slices = () =>
    readdirSync(join(store, "slices"))
      .sort()
      .map((name) => join(store, "slices", name));
  const refusal = (words: RegExp) => ({ code: 2, stdout: "", stderr: expect.stringMatching(words) });

  expect(await restore("latest")).toMatchObject(refusal(/holds no backup/));
  await start();
  await backups.covers("checked", 0);
  await until(() => slices().length > 4);
  await backups.kill();
  const [{ from, to }] = (await backups.list()).spans;
  const restorable = new RegExp(`can be restored:\\s+${from} to `);

  expect(await restore("2020-01-01 10:00 UTC")).toMatchObject(refusal(restorable));
  expect(await restore(new Date(Date.parse(to) + 1).toISOString())).toMatchObject(refusal(restorable));
  expect(await restore(to.replace("Z", ""))).toMatchObject(refusal(/has no zone/));
  expect(await restore(to, `--uri=${uriOf(bed)}`)).toMatchObject(
    refusal(/has data, such as app.writes[^]*can be restored/),
  );
  const middle = slices()[2];
  const whole = readFileSync(middle);
  writeFileSync(middle, whole.subarray(1));
  expect(await restore(to)).toMatchObject(refusal(new RegExp(`is damaged[^]*${restorable.source}`)));
  rmSync(middle);
  expect(await restore(to)).toMatchObject(refusal(restorable));
  writeFileSync(middle, whole);
  const archive = join(
    store,
    "bases",
    readdirSync(join(store, "bases")).find((name) => name.endsWith(".gz")),
  );
  renameSync(archive, `${archive}.whole`);
  writeFileSync(archive, "damaged");
  expect(await restore(to)).toMatchObject(refusal(/archive.gz is damaged/));
  renameSync(`${archive}.whole`, archive);
  expect(await backups.command(["now", target.uri])).toMatchObject(refusal(/another replica set/));
  expect(await target.databases()).toEqual(["admin", "config", "local"]);

  // A slice that is deleted from the store is uploaded again, as long as the oplog still has its entries.
  rmSync(middle);
  await start();
  await backups.covers();
  expect((await backups.list()).bases).toHaveLength(1);
  await backups.kill();

  const oldest = async () => (await pod.client.db("local").collection("oplog.rs").findOne()).wall;
  const stoppedAt = new Date();
  await until(async () => {
    await fill(pod, 30);
    await pod.client.db("shop").dropDatabase();
    await pod.run({ fsync: 1 });
    return (await oldest()) > stoppedAt;
  });
  await start();
  await backups.covers();
  expect(backups.log).toContainEqual(expect.objectContaining({ reason: "gap" }));
  expect(await backups.metric("gaps_total")).toBe(1);
  const { spans } = await backups.list();
  expect(spans).toHaveLength(2);
  expect(await restore(new Date(Date.parse(spans[0].to) + 5).toISOString())).toMatchObject(refusal(restorable));

  // With --keep-days=0 every old base has expired, but the first base stays, because it is the only base that has passed a
  // restore check.
  await backups.kill();
  await backups.start("--slice-seconds=0.3", "--check-schedule=@yearly", "--keep-days=0");
  await backups.covers();
  expect((await backups.list()).spans[0]).toEqual(spans[0]);
  await backups.kill();
  expect(await backups.succeed(["verify"])).toMatch(/documents in 1 collections are valid/);
  await backups.start("--slice-seconds=0.3", "--check-schedule=@yearly", "--keep-days=0");
  await until(() => backups.log.some(({ task }) => task === "retention"));
  expect((await backups.list()).spans).toMatchObject([{ from: spans[1].from }]);
  await backups.succeed(["restore", target.uri, "--time=latest"]);
});

test("an interrupted restore shows in the status, blocks backups of the half-restored set, and starts again only with --start-over", async () => {
  const [source, bed] = await Promise.all([emptySet(), testbed({ ...WITH_FAIL_POINTS, quickElections: false })]);
  const [pod] = await bed.form(1);
  await fill(source.pod, 2);
  await source.pod.run({ createUser: "app", pwd: "app", roles: [] }, "shop");
  await source.pod.run({ createIndexes: "bulk", indexes: [{ key: { a: 1 }, name: "a" }] }, "shop");
  const backups = backupsTo(join(bed.directory, "store"), { MONGODB_URI: uriOf(bed) });
  await backups.succeed(["now", source.uri]);

  const hold = await holdUp([pod], "createIndexes", "shop.bulk");
  const interrupted = backups.launch(["restore", "--time=latest"]);
  await hold.reached();
  await backups.kill(interrupted);
  await hold.release();
  await until(async () => (await pod.sidecar.status()).cause?.reason === "restore-unfinished");
  for (const args of [
    ["restore", "--time=latest", "--if-empty"],
    ["now", `--store=${bed.directory}/other`],
  ])
    expect(await backups.command(args)).toMatchObject({ code: 2, stderr: expect.stringContaining("has not finished") });

  await pod.client.db("shop").collection("stray").insertOne({});
  await backups.succeed(["restore", "--time=latest", "--start-over"]);
  expect(await contentsOf(pod.client, "shop")).toEqual(await contentsOf(source.pod.client, "shop"));
  expect((await pod.run({ usersInfo: 1 }, "shop")).users).toHaveLength(1);
  expect(await pod.run({ getParameter: 1, ttlMonitorEnabled: 1 })).toMatchObject({ ttlMonitorEnabled: true });
  await until(async () => (await pod.sidecar.status()).health === "healthy");
  expect(await backups.command(["restore", "--time=latest", "--start-over"])).toMatchObject({ code: 2 });
  expect(await backups.succeed(["restore", "--time=latest", "--if-empty"])).toContain("nothing was restored");
});

fullRunTest(
  "a base backup that is taken during updates and deletes restores to the same data as the source",
  async () => {
    const [source, target] = await Promise.all([emptySet(), emptySet()]);
    const items = source.pod.client.db("shop").collection("items");
    await items.insertMany(
      Array.from({ length: 100_000 }, (_, _id) => ({ _id, key: _id, nested: { count: 0 }, text: "x".repeat(300) })),
    );
    await items.createIndex({ key: 1 }, { unique: true });
    const backups = backupsTo(join(source.bed.directory, "store"), { MONGODB_URI: uriOf(source.bed) });
    let running = true;
    const churn = (async () => {
      for (let step = 0; running; step++) {
        const [low, high] = [step, 99_999 - step];
        await items.updateOne({ _id: high }, { $inc: { "nested.count": 1 } });
        await items.deleteMany({ _id: { $in: [low, high] } });
        await items.insertOne({ _id: low, key: high, nested: "now text" });
      }
    })();
    await backups.start("--slice-seconds=0.5");
    await backups.covers("checked", 0).finally(() => (running = false));
    await churn;
    await coversIdle(backups, source.pod);
    await backups.succeed(["restore", target.uri, "--time=latest"]);
    expect(await contentsOf(target.pod.client, "shop")).toEqual(await contentsOf(source.pod.client, "shop"));
  },
);

test("a restore bypasses document validators, keeps the target's own users, and never brings back an index whose build did not finish", async () => {
  const [bed, target] = await Promise.all([testbed({ ...WITH_FAIL_POINTS, quickElections: false }), emptySet()]);
  const [pod] = await bed.form(1);
  const shop = pod.client.db("shop");
  const validated = { validator: { must: { $exists: true } }, validationLevel: "strict", validationAction: "error" };
  const bypass = (name: string) => shop.collection(name).insertOne({}, { bypassDocumentValidation: true });
  await shop.createCollection("early", validated);
  await bypass("early");
  const backups = backupsTo(join(bed.directory, "store"), {
    MONGODB_URI: uriOf(bed, "&serverSelectionTimeoutMS=1000"),
  });

  const holdBuilds = (mode: string) => pod.run({ configureFailPoint: "hangAfterStartingIndexBuildUnlocked", mode });
  await holdBuilds("alwaysOn");
  const build = shop
    .collection("early")
    .createIndex({ at: 1 }, { expireAfterSeconds: 1 })
    .catch(() => {});
  await until(async () => (await shop.collection("early").indexes()).length === 2);
  expect(await backups.command(["now"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("index was being built"),
  });
  await Promise.all([
    shop
      .collection("early")
      .dropIndex("at_1")
      .catch(() => {}),
    holdBuilds("off"),
    build,
  ]);

  await target.pod.run({ createUser: "boss", pwd: "ours", roles: ["root"] });
  await pod.run({ createUser: "boss", pwd: "theirs", roles: ["read"] });
  await backups.succeed(["now"]);

  // The backup service starts while the set's only mongod is down.
  await pod.stopMongod("SIGTERM");
  await backups.start("--slice-seconds=0.5");
  await until(() => backups.log.some(({ task }) => task === "slice"));
  await pod.startMongod();
  await bed.primary();
  const later = pod.client.db("shop");
  await later.createCollection("late", validated);
  for (const name of ["early", "late"]) await later.collection(name).insertOne({}, { bypassDocumentValidation: true });
  await coversIdle(backups, pod);

  const restore = (...args: string[]) => backups.command(["restore", target.uri, "--time=latest", ...args]);
  expect(await restore("--base=none")).toMatchObject({ code: 2, stderr: expect.stringContaining("no base none") });
  expect(await restore(`--base=${(await backups.list()).bases[0].id}`)).toMatchObject({ code: 0 });
  expect(await contentsOf(target.pod.client, "shop")).toEqual(await contentsOf(pod.client, "shop"));
  expect(await rolesOf(target.pod, "boss", "ours")).toEqual([{ role: "root", db: "admin" }]);
});
