// Tests on real mongods of taking base backups from a hidden member's files: that they restore exactly, and what becomes of the member's
// `fsyncLock`.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { BSONRegExp } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { fill, isLocked, many, refusal, setOfOne, WITH_FAIL_POINTS } from "../support/backup-sets.js";
import { addBackupMember, contentsOf, onDirectory, sourceOf, startS3, uriOf } from "../support/backups.js";
import { backupsTo, fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { mongodOfVersion } from "../support/programs.js";
import { s3Proxy } from "../support/s3-proxy.js";
import { until } from "../support/wait.js";

const NO_CHECKS = "--check-schedule=@yearly";

test("a base backup that is taken during a job queue's writes, a $out and an index build restores exactly, and so does every later change of schema", async () => {
  const bed = await testbed({ ...WITH_FAIL_POINTS, quickElections: false });
  const [primary] = await bed.form(1);
  const { env } = await addBackupMember(bed);
  const backups = backupsTo(join(bed.directory, "store"), env);
  const shop = primary.client.db("shop");
  const [jobs, orders] = [shop.collection("jobs"), shop.collection("orders")];
  await shop.createCollection("jobs", { validator: { $jsonSchema: { required: ["kind"] } } });
  await orders.insertMany(many(1000, (_id) => ({ _id, key: _id })));
  const holdBuilds = (mode: string) => primary.run({ configureFailPoint: "hangAfterStartingIndexBuildUnlocked", mode });
  await holdBuilds("alwaysOn");
  const build = orders.createIndex({ key: 1 });
  await until(async () => (await orders.indexes()).length === 2);
  let running = true;
  const queue = (async () => {
    for (let _id = 0; running; _id++) {
      await jobs.insertOne({ _id, kind: "mail" });
      await jobs.updateOne({ _id }, { $set: { taken: true } });
      if (_id % 3 > 0) await jobs.deleteOne({ _id });
      if (_id % 20 === 0) await jobs.aggregate([{ $limit: 5 }, { $out: "report" }]).toArray();
    }
  })();
  await backups.start("--slice-seconds=0.3", NO_CHECKS);
  await backups.covers().finally(() => (running = false));
  await queue;
  const duringBuild = new Date().toISOString();
  await backups.coversIdle(primary);
  await Promise.all([holdBuilds("off"), build]);

  await primary.run({ setDefaultRWConcern: 1, defaultWriteConcern: { w: "majority" } });
  await shop.createCollection("open", { viewOn: "jobs", pipeline: [{ $match: { taken: true } }] });
  await shop.command({ createRole: "clerk", roles: ["read"], privileges: [] });
  await shop.command({ collMod: "orders", validator: { name: new BSONRegExp("(?i)^a", "x") } });
  await shop.createCollection("log", { capped: true, size: 4096 });
  for (const document of many(200)) await shop.collection("log").insertOne({ ...document, text: "x".repeat(50) });
  // The oplog entry for a document of the largest size is larger than any document that mongod takes by default.
  await shop.collection("large").insertOne({ _id: 1, text: "x".repeat(16 * 2 ** 20 - 25) });
  await shop.collection("deep").insertOne(many(178).reduce((inner) => ({ inner }), {}));
  await shop.collection("numbered").insertOne({
    fields: new Map([
      ["b", 1],
      ["2", 1],
      ["1", 1],
    ]),
  });
  await backups.coversIdle(primary);

  const expected = await contentsOf(primary.client, "shop");
  await backups.restored("latest", async (client) => {
    expect(await contentsOf(client, "shop")).toEqual(expected);
    expect(await client.db("shop").collection("jobs").estimatedDocumentCount()).toBe(await jobs.countDocuments());
    expect((await client.db("shop").command({ rolesInfo: "clerk" })).roles).toHaveLength(1);
  });
  await backups.restored(duringBuild, async (client) => {
    expect((await client.db("shop").collection("orders").indexes()).map(({ name }) => name)).toEqual(["_id_"]);
    expect((await contentsOf(client, "shop")).hashes.jobs).toBe(expected.hashes.jobs);
  });
  expect(backups.log.filter(({ level }) => level === "error")).toEqual([]);
});

test("while the backup member is under fsyncLock, writes and oplog slices go on and the set is healthy; the lock is released after the backup process gets a signal or is killed", async () => {
  const {
    bed,
    pods: [primary],
  } = await runningSet(1, { ...WITH_FAIL_POINTS, quickElections: false });
  const [{ member, env }, s3] = await Promise.all([addBackupMember(bed), startS3(bed)]);
  onTestFinished(s3.stop);
  const proxy = await s3Proxy(s3.env.AWS_ENDPOINT_URL);
  const backups = backupsTo("s3://backups", { ...env, ...s3.env, AWS_ENDPOINT_URL: proxy.url });
  await backups.takeBase();
  let releaseParts;
  proxy.partsWaitFor = new Promise((resolve) => (releaseParts = resolve));

  const interrupted = backups.launch(["now"]);
  await until(() => isLocked(member));
  expect(await backups.command(["now"])).toMatchObject(refusal(/Another base backup is being taken/));
  interrupted.kill("SIGTERM");
  await once(interrupted, "exit");
  expect(await isLocked(member)).toBe(false);

  await backups.start("--slice-seconds=0.3", "--schedule=* * * * * *", NO_CHECKS);
  await until(() => isLocked(member));
  // Wait for longer than the 5 s after which a member that stores no writes would be reported as stalled.
  await bed.letSidecarsRun(7);
  await bed.writable();
  await backups.covers();
  for (const pod of [primary, member]) expect(await pod.sidecar.status()).toMatchObject({ health: "healthy" });
  await backups.kill();
  expect(await isLocked(member)).toBe(true);
  releaseParts();
  await backups.start("--slice-seconds=0.3", "--schedule=@yearly", NO_CHECKS);
  await until(async () => !(await isLocked(member)));

  // The running backup service also releases the `fsyncLock` of a `backup now` command that is killed, long before the next base backup is
  // due.
  proxy.partsWaitFor = new Promise((resolve) => (releaseParts = resolve));
  await backups.coversIdle(primary);
  const killed = backups.launch(["now"]);
  await until(() => isLocked(member));
  await backups.kill(killed);
  releaseParts();
  await until(async () => !(await isLocked(member)), 25);
  expect((await backups.list()).bases).toHaveLength(1);

  await member.run({ fsync: 1, lock: true });
  expect(await backups.command(["now"])).toMatchObject(refusal(/someone else has locked/));
  expect(await isLocked(member)).toBe(true);
});

fullRunTest(
  "oplog slices are written while the backup member is still syncing, and the first base backup waits for that member and says why",
  async () => {
    const { bed, pods } = await runningSet(1, { quickElections: false });
    const [member] = await bed.declare(1, "backup");
    member.annotations = { "mongo-k8s-sidecar/hidden": "true", "mongo-k8s-sidecar/votes": "0" };
    member.mongodArgs = ["--setParameter=enableTestCommands=1"];
    await member.startMongod();
    // The member is held before it knows its feature compatibility version, when mongod refuses to list all its parameters.
    const holdSync = (mode: string) => member.run({ configureFailPoint: "initialSyncHangBeforeCreatingOplog", mode });
    await holdSync("alwaysOn");
    await member.publish({ ready: true });
    member.startSidecar();
    const store = join(bed.directory, "store");
    const backups = backupsTo(store, { MONGODB_URI: uriOf({ pods }), ...sourceOf(member) });
    await backups.start("--slice-seconds=0.3", NO_CHECKS);
    await until(
      () =>
        backups.log.some(({ msg }) => /base backup waits for .* STARTUP2/.test(msg)) &&
        existsSync(join(store, "slices")),
    );
    expect(await backups.metric("base_age_seconds")).toBe(Infinity);
    expect(await backups.metric('failures_total{task="base"}')).toBe(0);

    await holdSync("off");
    await backups.covers();
    await bed.writer.stop();
    await backups.coversIdle(pods[0]);
    await backups.restored("latest", async (client) => expect(await bed.writer.missingFrom(client)).toEqual([]));
  },
);

test("a base backup is refused if no member is named, if the member votes, or if --dbpath is not that member's data directory, and nothing stays locked or stored", async () => {
  const { bed, pod, backups, takeBase } = await setOfOne({
    mongodArgs: ["--directoryperdb", "--wiredTigerDirectoryForIndexes"],
  });
  await fill(pod, 9);
  for (const command of ["now", "run"])
    expect(await backups.command([command], { MONGO_BACKUP_MEMBER: "" })).toMatchObject(
      refusal(/hidden member.*--member HOST:PORT/),
    );
  expect(await backups.command(["now"])).toMatchObject(refusal(/has a vote.*--lock-voter/));
  await until(async () =>
    expect(await backups.command(["now", "--lock-voter", `--dbpath=${bed.directory}`])).toMatchObject(
      refusal(/not the member's data directory/),
    ),
  );
  expect(await isLocked(pod)).toBe(false);
  expect(await backups.list()).toEqual({ bases: [], spans: [] });

  await takeBase();
  const directory = join(bed.directory, "restored");
  await backups.succeed(["restore", "--time=latest", `--to-directory=${directory}`]);
  const restored = await onDirectory(
    directory,
    (client) => contentsOf(client, "shop"),
    undefined,
    bed.options.mongodArgs,
  );
  expect(restored).toEqual(await contentsOf(pod.client, "shop"));
});

test("the backup commands refuse to back up a shard of a sharded cluster", async () => {
  const { backups } = await setOfOne({ mongodArgs: ["--shardsvr"] });
  expect(await backups.command(["now", "--lock-voter"])).toMatchObject(refusal(/part of a sharded cluster/));
  expect(await backups.list()).toEqual({ bases: [], spans: [] });
});

fullRunTest(
  "no base backup is taken of MongoDB 5.0, which cannot replay a large transaction onto its files",
  async () => {
    const { backups } = await setOfOne({}, (pod) => (pod.binary = mongodOfVersion("5.0")));
    expect(await backups.command(["now", "--lock-voter"])).toMatchObject(
      refusal(/MongoDB 5\.0.* Upgrade to the newest 6\.0/),
    );
  },
);

fullRunTest(
  "the backups have no gap in their oplog when the primary, the S3 server and the backup process fail in turn",
  async () => {
    const { bed, pods } = await runningSet(3);
    const [{ env }, s3] = await Promise.all([addBackupMember(bed), startS3(bed)]);
    onTestFinished(s3.stop);
    const backups = backupsTo("s3://backups", { ...s3.env, ...env });
    const start = () => backups.start("--slice-seconds=0.5");
    await start();
    await backups.covers();
    await (await bed.primary()).stopMongod();
    await bed.writable();
    await backups.covers();
    await s3.stop();
    await bed.writable();
    await backups.kill();
    await s3.start();
    await start();
    await bed.writable();
    await bed.writer.stop();
    await backups.coversIdle(await bed.primary(pods));
    expect((await backups.list()).spans).toHaveLength(1);
    await backups.restored(" LATEST ", async (client) => expect(await bed.writer.missingFrom(client)).toEqual([]));
  },
);

test("a restore is exact when its oplog slices are larger than the whole oplog of the base backup's member", async () => {
  const { pod, backups, takeBase, start } = await setOfOne();
  await takeBase();
  // The base backup has an oplog of 50 MB. The source needs a larger one, or its oplog would roll over before the slices are written.
  await pod.run({ replSetResizeOplog: 1, size: 990 });
  await start("--schedule=@yearly");
  await fill(pod, 120);
  await backups.coversIdle(pod);
  expect(await backups.restored("latest", (client) => contentsOf(client, "shop"))).toEqual(
    await contentsOf(pod.client, "shop"),
  );
});

test("a base backup leaves out the space that a burst of writes has left free in the oplog's file", async () => {
  const bed = await testbed({ mongodArgs: [...WITH_FAIL_POINTS.mongodArgs, "--syncdelay=1"] });
  const [primary] = await bed.form(1);
  const { member, env } = await addBackupMember(bed);
  const backups = backupsTo(join(bed.directory, "store"), env);
  const files = primary.client.db("shop").collection("files", { writeConcern: { w: 2 } });
  const rewrite = (bytes: number) => files.replaceOne({ _id: 1 }, { data: randomBytes(bytes) }, { upsert: true });
  const oplog = () => member.client.db("local").command({ collStats: "oplog.rs" });
  // mongod truncates its oplog, here to 50 MB, only behind a checkpoint.
  await member.run({ configureFailPoint: "pauseCheckpointThread", mode: "alwaysOn" });
  for (const _ of many(200)) await rewrite(1e6);
  await member.run({ fsync: 1 });
  await member.run({ configureFailPoint: "pauseCheckpointThread", mode: "off" });
  await until(async () => (await rewrite(2e5)) && (await oplog()).size < 60e6, 30);
  expect((await oplog()).storageSize).toBeGreaterThan(190e6);

  await backups.takeBase();
  const [name] = readdirSync(join(backups.store, "bases"));
  const manifest = JSON.parse(readFileSync(join(backups.store, "bases", name), "utf8"));
  const oplogFile = `${(await oplog()).wiredTiger.uri.split(":").at(-1)}.wt`;
  expect(manifest.files.find(({ path }) => path === oplogFile).bytes).toBeLessThan(100e6);
  const expected = await contentsOf(primary.client, "shop");
  await backups.restored("latest", async (client) => expect(await contentsOf(client, "shop")).toEqual(expected));
});
