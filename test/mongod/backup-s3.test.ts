// Tests on real S3 servers of backups with a private CA and Object Lock, of encryption, and of downloads that break off.
import { randomBytes } from "node:crypto";
import { appendFileSync, copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { Agent } from "node:https";
import { join, relative } from "node:path";
import { gunzipSync } from "node:zlib";
import * as S3 from "@aws-sdk/client-s3";
import { BSON, Long, Timestamp } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { openRepository } from "../../src/tools/backup/store/open.js";
import { keepUp } from "../../src/tools/backup/take/upkeep.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { filesIn, fill, refusal, setOfOne } from "../support/backup-sets.js";
import { contentsOf, sourceOf, startS3, uriOf } from "../support/backups.js";
import { authority } from "../support/certificates.js";
import { backupsTo, fullRunTest } from "../support/fixture.js";
import { end, launch } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { s3Proxy } from "../support/s3-proxy.js";
import { until } from "../support/wait.js";

const SERVICE = ["--lock-voter", "--slice-seconds=0.3", "--check-schedule=@yearly"];
const shopOf = (client) => contentsOf(client, "shop");

/** Starts MinIO with a private CA and a bucket under Object Lock. Its certificate fits only the host name that has the bucket in it. */
async function startLockedMinio(bed) {
  const [port, domain, Bucket] = [await freePort(), `s3-${randomBytes(4).toString("hex")}.test`, "backups"];
  appendFileSync(process.env.PRIVATE_HOSTS_FILE, `127.0.0.1 ${domain} ${Bucket}.${domain}\n`);
  const [issuer, certs] = [authority(bed.directory, "store"), join(bed.directory, "certs")];
  const { cert, key } = issuer.issue("minio", `DNS:${Bucket}.${domain}`);
  mkdirSync(certs);
  copyFileSync(cert, join(certs, "public.crt"));
  copyFileSync(key, join(certs, "private.key"));
  const credentials = { accessKeyId: "backup", secretAccessKey: randomBytes(16).toString("hex") };
  const args = ["server", `--address=127.0.0.1:${port}`, `--certs-dir=${certs}`, join(bed.directory, "minio")];
  const server = launch(findTool("minio"), args, {
    stdio: "ignore",
    env: {
      HOME: bed.directory,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
      MINIO_DOMAIN: domain,
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
    },
  });
  onTestFinished(() => end(server));
  const endpoint = `https://${domain}:${port}`;
  const requestHandler = { httpsAgent: new Agent({ ca: readFileSync(issuer.ca) }) };
  const client = new S3.S3Client({
    endpoint,
    region: "us-east-1",
    credentials,
    requestHandler,
    defaultsMode: "legacy",
  });
  await until(() => client.send(new S3.CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket: true })), 30);
  const Rule = { DefaultRetention: { Mode: "COMPLIANCE", Days: 1 } };
  const ObjectLockConfiguration = { ObjectLockEnabled: "Enabled", Rule };
  await client.send(new S3.PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }));
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_CA_BUNDLE: issuer.ca,
    MONGO_BACKUP_BUCKET_IN_HOST: "true",
  };
  return { env, client, Bucket };
}

fullRunTest(
  "an S3 backup store with a private CA, the bucket in the host name and Object Lock takes backups that can be restored",
  async () => {
    const { bed, pod } = await setOfOne();
    const { env, client, Bucket } = await startLockedMinio(bed);
    const backups = backupsTo("s3://backups", { ...env, MONGODB_URI: uriOf(bed), ...sourceOf(pod) });
    await backups.start(...SERVICE);
    await backups.covers("checked", 0);
    await fill(pod, 2);
    await backups.coversIdle(pod);
    await backups.takeBase("--lock-voter");
    await fill(pod, 1, "later");
    await backups.coversIdle(pod);

    expect(await backups.restored("latest", shopOf)).toEqual(await shopOf(pod.client));
    expect(backups.log.filter(({ level }) => level === "error")).toEqual([]);
    for (const Prefix of ["bases/", "parts/", "slices/"]) {
      const [{ Key }] = (await client.send(new S3.ListObjectsV2Command({ Bucket, Prefix }))).Contents;
      expect((await client.send(new S3.HeadObjectCommand({ Bucket, Key }))).ObjectLockMode).toBe("COMPLIANCE");
    }
    for (const without of [{ AWS_CA_BUNDLE: "" }, { MONGO_BACKUP_BUCKET_IN_HOST: "false" }])
      expect((await backups.command(["list"], without)).stderr).toMatch(/certificate/);
  },
);

test("encrypted backups hold no plain text, and restore only with every key that they were written with", async () => {
  const { bed, pod, shop, store, backups, start } = await setOfOne();
  const [oldKey, newKey] = [0, 1].map(() => randomBytes(32).toString("base64"));
  const keyFile = (...keys: string[]) => bed.file("keys", `${keys.join("\n")}\n`);
  const secret = randomBytes(16).toString("hex");
  await shop.collection("cards").insertOne({ _id: "in the base", secret });
  backups.env.MONGO_BACKUP_KEY_FILE = keyFile(oldKey);
  await start();
  await backups.kill();
  keyFile(newKey, oldKey);
  await start();
  await shop.collection("cards").insertOne({ _id: "in a slice", secret });
  await backups.coversIdle(pod);
  await backups.kill();

  for (const path of [...filesIn(store, "parts"), ...filesIn(store, "slices")]) {
    expect(readFileSync(path).includes(secret), path).toBe(false);
    if (path.includes(".gz")) expect(() => gunzipSync(readFileSync(path)), path).toThrow("incorrect header check");
  }
  const restore = (env = {}) => backups.command(["restore", "--time=latest", `--to-directory=${store}-restored`], env);
  expect(await restore({ MONGO_BACKUP_KEY_FILE: "" })).toMatchObject(refusal(/encrypted. Set MONGO_BACKUP_KEY_FILE/));
  for (const key of [oldKey, newKey]) {
    keyFile(key);
    expect(await restore()).toMatchObject(refusal(/a key that MONGO_BACKUP_KEY_FILE does not have/));
  }
  keyFile(newKey, oldKey);
  expect(await backups.restored("latest", shopOf)).toEqual(await shopOf(pod.client));
});

fullRunTest("a restore goes on after its downloads from the S3 backup store break off", async () => {
  const { bed, pod } = await setOfOne();
  const s3 = await startS3(bed);
  onTestFinished(s3.stop);
  const proxy = await s3Proxy(s3.env.AWS_ENDPOINT_URL);
  const env = { ...s3.env, AWS_ENDPOINT_URL: proxy.url, MONGODB_URI: uriOf(bed), ...sourceOf(pod) };
  const backups = backupsTo("s3://backups", env);
  await fill(pod, 10);
  await backups.takeBase("--lock-voter");
  proxy.downloadsToBreak = 3;
  expect(await backups.restored("latest", shopOf)).toEqual(await shopOf(pod.client));
  expect(proxy.downloadsToBreak).toBe(0);
});

fullRunTest(
  "a restore of a day of ten-second oplog slices makes a few S3 requests for each hour, and none for each slice",
  async () => {
    const { bed, store, takeBase } = await setOfOne();
    await takeBase();
    const local = openRepository(store, {});
    let [{ end: from }] = (await local.refresh()).bases;
    for (let count = 0; count < 8640; count++) {
      const to = { ...from, seconds: from.seconds + 10, wall: from.wall + 10_000 };
      const ts = new Timestamp({ t: to.seconds, i: to.increment });
      const note = {
        op: "n",
        ns: "",
        o: {},
        ts,
        t: Long.fromNumber(to.term),
        v: Long.fromNumber(2),
        wall: new Date(to.wall),
      };
      await local.addSlice({ branch: local.catalog.bases[0].branch, from, to }, [Buffer.from(BSON.serialize(note))]);
      from = to;
    }
    // The first round merges each hour's oplog slices, and the second deletes the slices that were merged.
    for (const _ of [1, 2]) await keepUp(local, 7, (damage) => Promise.reject(damage));
    const s3 = await startS3(bed);
    onTestFinished(s3.stop);
    const remote = openRepository("s3://backups", s3.env).store;
    for (const folder of ["owner", "bases", "parts", "slices"])
      for (const path of filesIn(store, folder)) await remote.write(relative(store, path), readFileSync(path));

    const proxy = await s3Proxy(s3.env.AWS_ENDPOINT_URL);
    const backups = backupsTo("s3://backups", { ...s3.env, AWS_ENDPOINT_URL: proxy.url });
    const output = await backups.succeed(["restore", "--time=latest", `--to-directory=${store}-restored`]);
    expect(output).toContain(`${from.seconds}:${from.increment}`);
    // The newest hour is not merged yet, and has up to 360 oplog slices.
    expect(proxy.requests.length).toBeLessThan(360 + 5 * 24);
  },
);
