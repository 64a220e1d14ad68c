// Tests on real mongods of what keeps a backup store trustworthy: the restore check, its ownership by one replica set, gaps in the stored
// oplog, and retention.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesIn, fill, many, refusal, setOfOne } from "../support/backup-sets.js";
import { contentsOf, sourceOf, uriOf } from "../support/backups.js";
import { backupsTo, fullRunTest, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

const countOrders = (client) => client.db("shop").collection("orders").countDocuments();

/**
 * A backup store with two base backups, and at least three oplog slices between them. `middle` is the path of a slice that touches neither
 * base. `between` runs before the second base is taken.
 */
async function twoBases(between = async (_set) => {}) {
  const set = await setOfOne();
  const { backups, pod, shop, store } = set;
  const newestSlices = [];
  await shop.collection("orders").insertOne({ _id: "first" });
  await set.start();
  for (const document of many(3)) {
    await shop.collection("orders").insertOne(document);
    await backups.coversIdle(pod);
    newestSlices.push(filesIn(store, "slices").at(-1));
  }
  await between(set);
  await set.takeBase();
  await backups.coversIdle(pod);
  await backups.kill();
  return { ...set, middle: newestSlices[1] };
}

test("a damaged oplog slice between two base backups fails the restore check, and its times are not listed as restorable until the slice has been made again", async () => {
  const { backups, store, pod, start, middle } = await twoBases();
  expect(await backups.succeed(["verify"])).toMatch(
    /give the same data as the base.* 4 documents in 1 collections are valid/,
  );
  const [whole] = (await backups.list()).spans;
  const time = new Date(Number(/_\d+-\d+-\d+-(\d+)_/.exec(middle)[1])).toISOString();
  writeFileSync(middle, readFileSync(middle).subarray(1));
  const restore = () => backups.command(["restore", `--time=${time}`, `--to-directory=${store}-restored`]);
  expect(await restore()).toMatchObject(refusal(/is damaged/));

  expect(await backups.command(["verify"])).toMatchObject({ code: 1, stderr: expect.stringContaining("is damaged") });
  const { spans } = await backups.list();
  expect(spans).toHaveLength(2);
  expect(spans[0].to < time && time < spans[1].from).toBe(true);

  await start();
  await backups.coversIdle(pod);
  await until(async () => expect((await backups.list()).spans).toMatchObject([{ from: whole.from }]));
  expect(await restore()).toMatchObject({ code: 0 });
});

fullRunTest(
  "the restore check fails if replaying the oplog slices does not give the newest base's data, and a restore skips a damaged base backup for an older one",
  async () => {
    const { backups, store } = await twoBases(async ({ pod, bed }) => {
      // A write to a member that runs without --replSet is in no oplog.
      await pod.stopMongod("SIGTERM");
      await pod.fillAsStandalone((client) =>
        client
          .db("shop")
          .collection("orders")
          .updateOne({ _id: "first" }, { $set: { a: 1 } }),
      );
      await pod.startMongod();
      await bed.primary();
    });
    expect(await backups.command(["verify"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("the documents of shop.orders differ"),
    });
    const [older, newer] = (await backups.list()).bases;
    expect(newer).toMatchObject({ checkFailed: true });

    rmSync(filesIn(store, "parts").find((path) => path.includes(newer.id)));
    expect(await backups.command(["restore", "--time=latest", `--to-directory=${store}-restored`])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(older.id),
      stderr: expect.stringContaining("is missing"),
    });
  },
);

fullRunTest(
  "a staging set that is made from a volume snapshot cannot write to production's backup store, until a person runs `backup take-over`",
  async () => {
    const production = await setOfOne();
    const { backups, store, pod, shop } = production;
    await shop.collection("orders").insertMany(many(10));
    await production.bed.stampOf(pod);
    await production.start();
    const bed = await testbed({ quickElections: false });
    bed.env.MONGO_SIDECAR_RECOVERY = "restore";
    const [clone] = await bed.declare(1, "staging");
    await pod.run({ fsync: 1 });
    await pod.snapshot(clone.volume);
    await clone.start();
    await bed.primary();
    await clone.client.db("shop").collection("orders").deleteMany();
    await backups.coversIdle(pod);
    await backups.kill();
    const contents = () => ["bases", "parts", "slices", "owner", "checks"].flatMap((folder) => filesIn(store, folder));
    const before = contents();

    const staging = backupsTo(store, { MONGODB_URI: uriOf(bed), ...sourceOf(clone) });
    await staging.start("--lock-voter", "--slice-seconds=0.3", "--keep-days=0");
    const notes = () => clone.run({ appendOplogNote: 1, data: {} });
    await until(async () => (await notes(), staging.log.some(({ msg }) => /another replica set/.test(msg))));
    expect(await staging.command(["now", "--lock-voter"])).toMatchObject(refusal(/another replica set.*take-over/));
    expect(await staging.metric("slice_age_seconds")).toBe(Infinity);
    expect(contents()).toEqual(before);
    const [{ to }] = (await backups.list()).spans;

    await staging.succeed(["take-over"]);
    await staging.kill();
    await staging.takeBase("--lock-voter");
    expect(await backups.command(["now", "--lock-voter"])).toMatchObject(refusal(/another replica set/));
    expect(await backups.restored("latest", countOrders)).toBe(0);
    expect(await backups.restored(to, countOrders)).toBe(10);
  },
);

fullRunTest(
  "when the set's oplog no longer goes on from the last oplog entry in the backups, a new base backup is taken, and the writes that the set has lost can still be restored",
  async () => {
    const { bed, pod, backups, start } = await setOfOne();
    const orders = () => pod.client.db("shop").collection("orders");
    await orders().insertMany(many(10));
    await start();
    const older = await pod.snapshot(join(bed.directory, "older"));
    await orders().insertOne({ _id: "lost" });
    const beforeFork = new Date().toISOString();
    await backups.coversIdle(pod);
    await pod.stopMongod();
    pod.wipe();
    cpSync(older, pod.volume, { recursive: true });
    await pod.startMongod();
    await bed.primary();
    await orders().insertOne({ _id: "new" });
    await backups.coversIdle(pod);

    expect(await backups.metric("gaps_total")).toBe(1);
    expect((await backups.list()).spans).toHaveLength(2);
    const namedIds = (client) =>
      client
        .db("shop")
        .collection("orders")
        .distinct("_id", { _id: { $type: "string" } });
    expect(await backups.restored(beforeFork, namedIds)).toEqual(["lost"]);
    expect(await backups.restored("latest", namedIds)).toEqual(["new"]);
  },
);

fullRunTest(
  "after the oplog has rolled over, a restore to a time that the backups missed is refused, and retention keeps the last base backup that passed a restore check",
  async () => {
    const { pod, shop, backups, store, start } = await setOfOne();
    await shop.collection("orders").insertMany(many(10));
    await start();
    await backups.kill();
    const oldest = async () => (await pod.client.db("local").collection("oplog.rs").findOne()).wall;
    const stoppedAt = new Date();
    await until(async () => {
      await fill(pod, 30);
      await shop.dropCollection("bulk");
      await pod.run({ fsync: 1 });
      return (await oldest()) > stoppedAt;
    });
    await start("--keep-days=0");
    await backups.coversIdle(pod);
    expect(backups.log).toContainEqual(expect.objectContaining({ reason: "gap" }));
    const { spans } = await backups.list();
    expect(spans).toHaveLength(2);
    const inGap = new Date(Date.parse(spans[0].to) + 5).toISOString();
    expect(await backups.command(["restore", `--time=${inGap}`, `--to-directory=${store}-restored`])).toMatchObject(
      refusal(/can be restored/),
    );

    await backups.kill();
    await backups.succeed(["verify"]);
    await start("--keep-days=0");
    await until(async () => (await backups.list()).spans.length < 2, 20);
    expect((await backups.list()).spans).toMatchObject([{ from: spans[1].from }]);
    expect(await backups.restored("latest", (client) => contentsOf(client, "shop"))).toEqual(
      await contentsOf(pod.client, "shop"),
    );
  },
);
