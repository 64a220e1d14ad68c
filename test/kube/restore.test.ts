// Tests a point-in-time restore from S3, with login and TLS, and across a change of the set's CA.
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { addBackupMember, contentsOf, sourceOf, startS3, uriOf } from "../support/backups.js";
import { authority, certify } from "../support/certificates.js";
import { backupsTo, fullRunTest } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { INTERNAL, KEY, rolesOf, securedBed } from "../support/login.js";
import { until } from "../support/wait.js";

const TLS_FLAGS = ["--tlsAllowConnectionsWithoutCertificates"];

async function securedSet(replicas: number) {
  const bed = await securedBed({ api: new KubeApi(), dns: true, cacheGB: 1 });
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  // The backup member is in a StatefulSet of its own, so the sidecars find their peers by label.
  Object.assign(bed.env, { MONGO_SIDECAR_POD_LABELS: "app=mongo", KUBERNETES_MONGO_SERVICE_NAME: "mongo" });
  const issuer = authority(bed.directory, "ours");
  certify(bed, await bed.declare(replicas), issuer, TLS_FLAGS);
  await bed.form(replicas);
  const uri = uriOf(bed, `&tls=true&tlsCAFile=${issuer.ca}`);
  const client = new MongoClient(uri, { ...INTERNAL, w: "majority" });
  onTestFinished(() => client.close());
  return { bed, uri, client, issuer };
}

function commandLines() {
  const read = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  return readdirSync("/proc").map(read);
}

test("a new set that is restored to just before a collection was dropped has every write up to that time, and no later write", async () => {
  const [source, target] = await Promise.all([securedSet(3), securedSet(1)]);
  const { bed, client } = source;
  const shop = client.db("shop");
  const many = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));
  certify(bed, await bed.declare(1, "backup"), source.issuer, TLS_FLAGS);
  const { env } = await addBackupMember(bed);
  await shop.command({ createUser: "early", pwd: "early", roles: ["read"] });
  await shop
    .collection("orders")
    .insertMany(many(500, (_id) => ({ _id, item: `item ${_id}`, old: _id, seen: new Date() })));
  await shop
    .collection("orders")
    .createIndexes([
      { key: { item: 1 }, unique: true },
      { key: { old: 1 } },
      { key: { seen: 1 }, expireAfterSeconds: 9000 },
    ]);
  await shop.collection("strict").insertOne({ _id: "older than the validator" });
  await shop.command({ collMod: "strict", validator: { must: { $exists: true } } });
  await shop.createCollection("weather", { timeseries: { timeField: "at", metaField: "place" } });
  await shop
    .collection("weather")
    .insertMany(many(20, (index) => ({ at: new Date(1e12 + index), place: index % 2, index })));
  await shop.collection("report").insertOne({ _id: "to be replaced" });
  await shop.collection("report").createIndex({ total: 1 });
  await bed.startWriter();

  const s3 = await startS3(bed);
  onTestFinished(s3.stop);
  const login = { MONGO_SIDECAR_KEYFILE: bed.options.keyFile };
  const backups = backupsTo(" S3://backups/shop/ ", { ...s3.env, ...env, ...login, MONGODB_URI: source.uri });
  const seen = new Set<string>();
  const watching = setInterval(
    () =>
      commandLines().forEach((line) => /^[^\0]*mongo(dump|restore)\0|main\.js\0backup/.test(line) && seen.add(line)),
    25,
  );
  onTestFinished(() => clearInterval(watching));
  await backups.start("--slice-seconds=1");
  await backups.covers();

  // This transaction is larger than one oplog entry, and larger than one oplog slice of the backups.
  await client.withSession((session) =>
    session.withTransaction(async () => {
      for (const _id of [1, 2]) await shop.collection("large").insertOne({ _id, text: "x".repeat(9e6) }, { session });
      await shop.collection("orders").updateMany({ _id: { $lt: 50 } }, { $set: { paid: true } }, { session });
    }),
  );
  await shop.collection("draft").insertMany(many(5, (_id) => ({ _id, key: _id })));
  await shop.collection("draft").createIndex({ key: 1 }, { unique: true });
  await shop.collection("draft").rename("final");
  const crashed = await bed.primary();
  await crashed.stopMongod();
  await bed.writable();
  await crashed.startMongod();
  await shop.collection("orders").dropIndex("old_1");
  await shop.command({ collMod: "orders", index: { name: "seen_1", expireAfterSeconds: 5000 } });
  await shop
    .collection("orders")
    .aggregate([{ $limit: 3 }, { $out: "report" }])
    .toArray();
  await shop.collection("orders").deleteMany({ _id: { $gte: 450 } });
  await shop
    .collection("weather")
    .insertMany(many(20, (index) => ({ at: new Date(1e12 + 99 + index), place: index % 3, index })));
  await shop.collection("weather").createIndex({ place: 1, index: 1 });
  await shop.createCollection("paid", { viewOn: "orders", pipeline: [{ $match: { paid: true } }] });
  await shop.command({ createUser: "late", pwd: "late", roles: ["readWrite"] });

  const expected = await contentsOf(client, "shop");
  const before = bed.writer.acknowledged.map(({ id }) => id);
  const time = new Date();
  await bed.writable();
  const sentLater = bed.writer.acknowledged.length + 1;
  await shop.collection("orders").drop();
  await shop.command({ dropUser: "early" });
  await bed.writable();
  await backups.covers();
  await backups.covers("checked", 0);

  const asMember = { MONGODB_URI: target.uri, MONGO_SIDECAR_KEYFILE: target.bed.options.keyFile };
  const output = await backups.succeed(["restore", "--time", time.toISOString()], asMember);
  expect(output).toContain(`Restored ${time.toISOString()}`);
  expect(await contentsOf(target.client, "shop")).toEqual(expected);
  expect(Object.keys(expected.hashes)).toEqual(
    expect.arrayContaining(["orders", "large", "final", "report", "strict"]),
  );
  expect(await target.client.db("shop").collection("weather").countDocuments()).toBe(40);
  const missing = await bed.writer.missingFrom(target.client);
  expect(missing.filter((id) => before.includes(id))).toEqual([]);
  expect(missing).toEqual(
    expect.arrayContaining(bed.writer.acknowledged.slice(sentLater, sentLater + 2).map(({ id }) => id)),
  );
  for (const [user, role] of [
    ["early", "read"],
    ["late", "readWrite"],
  ])
    expect(await rolesOf(target.bed.pods[0], user, user, "shop")).toEqual([{ role, db: "shop" }]);
  await until(async () => (await target.bed.pods[0].sidecar.status()).health === "healthy");

  expect([...seen].join()).toContain("mongorestore");
  const shown = [...seen, output, JSON.stringify(backups.log)].join();
  for (const secret of [KEY, encodeURIComponent(KEY), s3.env.AWS_SECRET_ACCESS_KEY.trim()])
    expect(shown).not.toContain(secret);
  expect(await backups.command(["restore", "--time=latest"], { MONGODB_URI: source.uri })).toMatchObject({ code: 2 });
});

fullRunTest("oplog slices are still written to the backup store after the set's TLS CA is replaced", async () => {
  const { bed, uri, issuer } = await securedSet(1);
  const [pod] = bed.pods;
  const env = { MONGODB_URI: uri, MONGO_SIDECAR_KEYFILE: bed.options.keyFile, ...sourceOf(pod) };
  const backups = backupsTo(`${bed.directory}/store`, env);
  await backups.start("--lock-voter", "--slice-seconds=0.3", "--check-schedule=@yearly");
  await backups.covers("checked", 0);

  const next = authority(bed.directory, "next");
  await pod.stopMongod("SIGTERM");
  certify(bed, [pod], next, TLS_FLAGS);
  // The backup process keeps the path of its CA file, as it does with a mounted Secret.
  copyFileSync(next.ca, issuer.ca);
  await pod.startMongod();
  await bed.primary();
  await pod.client.db("shop").collection("orders").insertOne({ _id: "under the new CA" });
  await backups.coversIdle(pod);
  const orders = await backups.restored("latest", (client) => client.db("shop").collection("orders").find().toArray());
  expect(orders).toEqual([{ _id: "under the new CA" }]);
});
