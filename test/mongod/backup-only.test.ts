// Tests on real mongods of finding when data was lost, and of bringing one collection or database back into the live set.
import { expect, test } from "vitest";
import { many, refusal, setOfOne } from "../support/backup-sets.js";
import { contentsOf } from "../support/backups.js";
import { fullRunTest } from "../support/fixture.js";

/** Inserts documents with rising string ids until `stop` is called, which returns the ids that were acknowledged. */
function keepWriting(collection) {
  const ids: string[] = [];
  let running = true;
  const writing = (async () => {
    while (running)
      ids.push((await collection.insertOne({ _id: `live ${ids.length}`, item: `live ${ids.length}` })).insertedId);
  })();
  return { stop: async () => ((running = false), await writing, ids) };
}

test("`backup find` gives the time before a drop or a large delete, and `backup restore --only` brings the documents back while the application keeps writing", async () => {
  const { pod, shop, backups, start } = await setOfOne();
  const [orders, jobs] = [shop.collection("orders"), shop.collection("jobs")];
  await orders.insertMany(many(500, (_id) => ({ _id, item: `item ${_id}` })));
  await orders.createIndex({ item: 1 }, { unique: true });
  await orders.createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
  await jobs.insertMany(many(500));
  await start();
  await orders.insertOne({ _id: "last", item: "last" });
  const { hashes, collections } = await contentsOf(pod.client, "shop");
  await orders.drop();
  const application = keepWriting(orders);
  for (const { _id } of many(150)) await jobs.deleteOne({ _id });
  await jobs.deleteMany({ _id: { $gte: 300 } });
  await jobs.updateOne({ _id: 200 }, { $set: { done: true } });
  await backups.coversIdle(pod);
  const find = async (scope: string) => JSON.parse(await backups.succeed(["find", scope, "--json"]));
  const [drop, deletion] = await find(" shop ");
  expect([drop.what, deletion.what]).toEqual(["shop.orders was dropped", "200 documents were deleted from shop.jobs"]);
  expect(await find("shop.orders")).toEqual([drop]);
  const restore = (time: string, ...args: string[]) => backups.command(["restore", `--time=${time}`, ...args]);

  expect(await restore(drop.position, "--only=shop.orders")).toMatchObject(
    refusal(/shop.orders exists.*--as.*--merge.*--replace/),
  );
  expect((await restore(drop.position, "--only=shop.orders", "--as=old*")).stdout).toContain(
    "Made shop.old*: 501 documents",
  );
  const afterAs = await contentsOf(pod.client, "shop");
  expect(afterAs.hashes["old*"]).toBe(hashes.orders);
  expect(afterAs.collections.find(({ name }) => name === "old*").indexes).toEqual(
    collections.find(({ name }) => name === "orders").indexes,
  );

  expect((await restore(deletion.time, "--only=shop.jobs", "--merge")).stdout).toMatch(
    /Added 20[01] documents to shop.jobs/,
  );
  expect(await jobs.countDocuments({ _id: { $gte: 150 } })).toBe(350);
  expect(await jobs.findOne({ _id: 200 })).toEqual({ _id: 200, done: true });

  const [, kept] = /replaces is now shop\.(\S+)\./.exec(
    (await restore(drop.position, "--only=shop.orders", "--replace")).stdout,
  );
  const acknowledged = await application.stop();
  expect(await orders.countDocuments({ _id: { $not: /^live/ } })).toBe(501);
  const liveIds = [
    ...(await shop.collection(kept).distinct("_id")),
    ...(await orders.distinct("_id", { _id: /^live/ })),
  ];
  expect(new Set(liveIds)).toEqual(new Set(acknowledged));
  expect((await shop.listCollections().toArray()).map(({ name }) => name).sort()).toEqual([
    "jobs",
    "old*",
    "orders",
    kept,
  ]);
});

fullRunTest(
  "`backup restore --only` brings a dropped database back with its views and time series, and --merge adds no TTL index that would delete live documents",
  async () => {
    const { pod, shop, backups, takeBase } = await setOfOne();
    const users = shop.collection("users");
    await users.insertMany(many(3, (_id) => ({ _id, mail: `${_id}@example.com` })));
    await users.createIndexes([
      { key: { mail: 1 }, unique: true },
      { key: { seen: 1 }, expireAfterSeconds: 60 },
      { key: { age: 1 } },
    ]);
    await shop.createCollection("weather", { timeseries: { timeField: "at" }, expireAfterSeconds: 86_400 });
    await shop.collection("weather").insertMany(many(5, (index) => ({ at: new Date(), index })));
    await shop.createCollection("log", { capped: true, size: 4096 });
    await shop.createCollection("first", { viewOn: "users", pipeline: [{ $limit: 1 }] });
    await pod.client.db("other").collection("notes").insertOne({});
    await takeBase();
    const expected = await contentsOf(pod.client, "shop");
    await shop.dropDatabase();
    await pod.client.db("other").collection("notes").deleteMany();
    const restore = (...args: string[]) => backups.command(["restore", "--time=latest", ...args]);

    expect(await restore("--only=Shop")).toMatchObject(refusal(/did not exist at that time. Letter case counts/));
    expect(await restore("--only=shop")).toMatchObject({ code: 0 });
    expect((await contentsOf(pod.client, "shop")).collections).toEqual(expected.collections);
    expect(await shop.collection("weather").countDocuments()).toBe(5);
    expect(await pod.client.db("other").collection("notes").countDocuments()).toBe(0);

    await users.deleteMany();
    await Promise.all(["seen_1", "age_1"].map((name) => users.dropIndex(name)));
    await users.insertOne({ _id: "new", mail: "0@example.com", seen: new Date(0) });
    expect((await restore("--only=shop.users", "--merge")).stdout).toMatch(
      /Added 2 documents to shop.users, and the indexes age_1.\nThe TTL index seen_1 was left out.*\n1 documents are still missing/,
    );
    expect(await users.distinct("_id")).toEqual([1, 2, "new"]);
    expect((await users.indexes()).map(({ name }) => name)).toEqual(["_id_", "mail_1", "age_1"]);
  },
);
