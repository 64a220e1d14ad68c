// Tests on real mongods of restoring a whole set: into a directory, into an empty set, across versions, and from the mongodump backups of
// release 8672e97.
import { cpSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fill, many, refusal, setOfOne, WITH_FAIL_POINTS, writeWithFastClock } from "../support/backup-sets.js";
import { contentsOf, onDirectory } from "../support/backups.js";
import { backupsTo, fullRunTest, testbed } from "../support/fixture.js";
import { rolesOf } from "../support/login.js";
import { runToEnd } from "../support/processes.js";
import { mongodOfVersion } from "../support/programs.js";
import { until } from "../support/wait.js";

const countOrders = (client) => client.db("shop").collection("orders").countDocuments();

fullRunTest(
  "after the primary's clock was 60 s fast for one write, a restore to `latest` has every write, and a restore to a time that the oplog passes twice is refused",
  async () => {
    const set = await setOfOne();
    const { pod, backups, store } = set;
    const orders = () => pod.client.db("shop").collection("orders");
    await orders().insertOne({ _id: "before" });
    await set.start();
    await writeWithFastClock(set);
    await orders().insertMany(many(100));
    const time = new Date().toISOString();
    // While the backups' last write carries the fast clock's time, their age does not show whether they are up to date. So wait for a write
    // with the true time.
    await until(async () => {
      await pod.run({ appendOplogNote: 1, data: {} });
      const [{ to }] = (await backups.list()).spans;
      return time < to && to < new Date().toISOString();
    });

    expect(await backups.restored("latest", countOrders)).toBe(102);
    const { code, stderr } = await backups.command(["restore", `--time=${time}`, `--to-directory=${store}-restored`]);
    const positions = [...stderr.matchAll(/--time (\S+)/g)].map(([, position]) => position);
    expect({ code, positions }).toMatchObject({ code: 2, positions: [expect.anything(), expect.anything()] });
    expect(await backups.restored(positions[1], countOrders)).toBe(102);
  },
);

test("a directory that a backup was restored into starts as a new set with correct document counts, records which time it was restored to, and is never restored into again", async () => {
  const [{ pod, shop, backups, start }, bed] = await Promise.all([setOfOne(), testbed({ quickElections: false })]);
  const [first] = await bed.declare(2);
  const restore = (time: string, ...args: string[]) => [
    "restore",
    `--time=${time}`,
    `--to-directory=${first.volume}`,
    ...args,
  ];
  expect(await backups.command(restore("latest"))).toMatchObject(refusal(/holds no backup/));
  await shop.collection("orders").insertMany(many(10));
  const emptied = {
    strict: { validator: { at: { $exists: true } } },
    capped: { capped: true, size: 4096 },
    clustered: { clusteredIndex: { key: { _id: 1 }, unique: true } },
    series: { timeseries: { timeField: "at", metaField: "tag" } },
  };
  for (const [name, options] of Object.entries(emptied))
    await (await shop.createCollection(name, options)).insertMany(many(3, (tag) => ({ tag, at: new Date() })));
  await shop.command({ createUser: "app", pwd: "app", roles: ["read"] });
  await start();
  for (const name of Object.keys(emptied)) await shop.collection(name).deleteMany();
  await shop.collection("orders").insertMany(many(90, () => ({})));
  const time = new Date().toISOString();
  await backups.coversIdle(pod);
  await shop.collection("orders").drop();
  await backups.coversIdle(pod);
  expect(await backups.command(restore("2020-01-01 10:00 UTC"))).toMatchObject(
    refusal(/do not hold[^]*can be restored/),
  );
  expect(await backups.command(restore(time, "--base=none"))).toMatchObject(refusal(/no base none/));

  // The `script` program gives the restore command a terminal.
  const command = [process.execPath, "dist/main.js", "backup", ...restore(time, "--without-users")].join(" ");
  const { stdout } = await runToEnd("script", ["-qec", command, "/dev/null"], { env: backups.env });
  expect(stdout).toMatch(/Fetching the base: \d+%, \d+ s left[^]*Replaying the oplog: \d+%/);
  const [, position] = new RegExp(`Restored ${time}, up to the position (\\d+:\\d+)`).exec(stdout);
  expect(await backups.command(restore("latest"))).toMatchObject(refusal(/has data/));
  expect(await backups.succeed(restore("latest", "--if-empty"))).toContain("nothing was restored");

  for (const { client } of await bed.form(2)) {
    const orders = client.db("shop").collection("orders", { readPreference: "nearest" });
    expect([await orders.countDocuments(), await orders.estimatedDocumentCount()]).toEqual([100, 100]);
  }
  for (const name of [...Object.keys(emptied), "system.buckets.series"]) {
    const collection = first.client.db("shop").collection(name);
    expect([name, await collection.countDocuments(), await collection.estimatedDocumentCount()]).toEqual([name, 0, 0]);
  }
  expect((await first.run({ usersInfo: 1 }, "shop")).users).toEqual([]);
  expect(await first.client.db("config").collection("mongo_k8s_sidecar").findOne()).toMatchObject({
    version: 4,
    asked: time,
    position,
  });
  await until(async () => (await first.sidecar.status()).health === "healthy");
});

test("a restore into a set that an application writes to during the restore fails, shows in the status, and starts again only with --start-over", async () => {
  const [source, { pod, shop, uri, backups: targetBackups }] = await Promise.all([
    setOfOne(),
    setOfOne(WITH_FAIL_POINTS),
  ]);
  const { backups } = source;
  await fill(source.pod, 2);
  await source.shop.createCollection("strict", { validator: { must: { $exists: true } } });
  await source.shop.collection("strict").insertOne({}, { bypassDocumentValidation: true });
  await source.shop.collection("bulk").createIndex({ at: 1 }, { expireAfterSeconds: 60 });
  await source.shop.command({ createUser: "app", pwd: "app", roles: [] });
  await source.pod.run({ createUser: "boss", pwd: "theirs", roles: ["read"] });
  await pod.run({ createUser: "boss", pwd: "ours", roles: ["root"] });
  await source.takeBase();
  const restore = (...args: string[]) => backups.command(["restore", uri, "--time=latest", ...args]);
  expect(await restore(source.uri)).toMatchObject(refusal(/has data, such as shop/));

  const data = { failCommands: ["createIndexes"], namespace: "shop.bulk", blockConnection: true, blockTimeMS: 1500 };
  const { count } = await pod.run({ configureFailPoint: "failCommand", mode: { times: 1 }, data });
  const disturbed = restore();
  await pod.run({ waitForFailPoint: "failCommand", timesEntered: count + 1, maxTimeMS: 60_000 });
  await shop.collection("bulk").updateOne({}, { $set: { bytes: "the application's" } });
  expect(await disturbed).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the documents of shop.bulk differ"),
  });
  await until(async () => (await pod.sidecar.status()).cause?.reason === "restore-unfinished");
  expect(await restore("--if-empty")).toMatchObject(refusal(/has not finished/));
  expect(await targetBackups.command(["now", "--lock-voter"])).toMatchObject(refusal(/has not finished/));

  await shop.collection("stray").insertOne({});
  expect(await restore("--start-over")).toMatchObject({ code: 0 });
  expect(await contentsOf(pod.client, "shop")).toEqual(await contentsOf(source.pod.client, "shop"));
  expect(await rolesOf(pod, "app", "app", "shop")).toEqual([]);
  expect(await rolesOf(pod, "boss", "ours")).toEqual([{ role: "root", db: "admin" }]);
  await until(async () => (await pod.sidecar.status()).health === "healthy");
  expect(await restore("--start-over")).toMatchObject({ code: 2 });
  expect((await restore("--if-empty")).stdout).toContain("nothing was restored");
});

test("a backup store that release 8672e97 wrote, with a mongodump archive and oplog slices, is listed, passes the restore check, and is restored to an oplog position", async () => {
  const bed = await testbed();
  const store = join(bed.directory, "store");
  cpSync("test/fixtures/format-3-store", store, { recursive: true });
  const backups = backupsTo(store);
  expect((await backups.list()).bases).toMatchObject([
    { server: expect.stringMatching(/^5\.0/), checkedTo: expect.any(String) },
  ]);
  await backups.restored("latest", async (client) => {
    const shop = client.db("shop");
    expect(await countOrders(client)).toBe(102);
    expect((await shop.collection("orders").indexes()).map(({ name }) => name)).toEqual(["_id_", "item_1"]);
    expect(await shop.collection("final").find().toArray()).toEqual([{ _id: "renamed" }]);
    expect((await shop.command({ usersInfo: 1 })).users.map(({ user }) => user)).toEqual(["early", "late"]);
  });
  expect(await backups.succeed(["verify"])).toContain("103 documents in 2 collections are valid");
  expect(readdirSync(join(store, "bases"))).toHaveLength(2);
});

fullRunTest(
  "after an upgrade from MongoDB 7.0 to 8.0 is rolled back, a restore starts from a base backup that 7.0 can open, or names the release to use",
  async () => {
    const [seven, eight] = ["7.0", "8.0"].map(mongodOfVersion);
    const { bed, pod, backups, start, takeBase } = await setOfOne({}, (each) => (each.binary = seven));
    const withMongod = (mongod: string) => ({ PATH: `${dirname(mongod)}:${backups.env.PATH}` });
    Object.assign(backups.env, withMongod(eight));
    const insert = (_id: string) => pod.client.db("shop").collection("orders").insertOne({ _id });
    await insert("on 7.0");
    await start();
    await pod.stopMongod("SIGTERM");
    pod.binary = eight;
    await pod.startMongod();
    await bed.primary();
    await insert("on 8.0");
    await takeBase();
    const time = new Date().toISOString();
    await backups.coversIdle(pod);
    expect(await backups.succeed(["verify"])).toContain("give the same data");
    const [older, newer] = (await backups.list()).bases;
    await pod.run({ setFeatureCompatibilityVersion: "8.0", confirm: true });
    await backups.coversIdle(pod);

    const directory = join(bed.directory, "restored");
    const restore = (...args: string[]) =>
      backups.command(["restore", `--to-directory=${directory}`, ...args], withMongod(seven));
    expect(await restore(`--time=${time}`, `--base=${newer.id}`)).toMatchObject(refusal(/Restore with MongoDB 8\.0/));
    expect(await restore("--time=latest")).toMatchObject(refusal(/Restore with MongoDB 8\.0/));
    expect((await restore(`--time=${time}`)).stdout).toContain(older.id);
    expect(await onDirectory(directory, countOrders, seven)).toBe(2);
  },
);
