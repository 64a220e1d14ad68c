// Tests backups and restores through the chart and the plugin on a real cluster, while an application writes.
// The image mongo:8.0 must have mongodump and mongorestore, as the official image does.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_3, unpackRelease } from "../support/release.js";
import { until } from "../support/wait.js";
import { CHART, flagsFor, Namespace } from "./namespace.js";

const SECURED = { tls: { enabled: true }, auth: { users: [{ name: "app", database: "app", roles: ["readWrite"] }] } };
const WITH_BACKUPS = { ...SECURED, backup: { enabled: true, claim: "backups" } };

const claim = (name: string) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "8Gi" } } },
});

async function timed<T>(step: string, run: () => Promise<T>) {
  const startedAt = Date.now();
  const result = await run();
  console.log(`${step}: ${Math.round((Date.now() - startedAt) / 1000)} s`);
  return result;
}

async function writingRelease(values, chart = CHART) {
  const namespace = await Namespace.create("baseline");
  await namespace.apply(claim("backups"), claim("new-backups"));
  await namespace.install(values, chart);
  await namespace.useSecrets();
  const application = await namespace.startRequests(
    await namespace.secret("mongo-user-app", "uri"),
    namespace.options.ca,
  );
  const list = async () => JSON.parse(await namespace.plugin("backup", "list", "--json"));
  const covers = (time = Date.now()) => until(async () => Date.parse((await list()).spans.at(-1).to) > time, 120, 2000);
  return { namespace, application, list, covers };
}

test("backups are turned on without restarting a pod, bring a dropped collection back, and restore a new Helm release to a point in time, which is not repeated later", async () => {
  const { namespace, application, list, covers } = await writingRelease(SECURED);
  const members = () =>
    namespace.kubectl(
      "get",
      "pods",
      "mongo-0",
      "mongo-1",
      "mongo-2",
      "-o=jsonpath={.items[*].metadata.uid} {..restartCount}",
    );
  const before = await members();
  const key = Buffer.alloc(32, 7).toString("base64");
  await namespace.kubectl("create", "secret", "generic", "backup-key", `--from-literal=key=${key}`);
  await timed("turning backups on, to the first passed check", async () => {
    await namespace.install({ ...SECURED, backup: { ...WITH_BACKUPS.backup, encryptionSecret: "backup-key" } });
    await until(async () => (await list()).bases[0].checkedTo, 240, 2000);
  });
  expect(await members()).toBe(before);
  expect(await namespace.plugin("status")).toContain("HEALTHY");

  await namespace.command({ insert: "orders", documents: Array.from({ length: 500 }, (_, _id) => ({ _id })) }, "app");
  await namespace.command({ drop: "orders" }, "app");
  await covers();
  await timed("finding the drop and bringing the collection back", async () => {
    const [, time] = /^(\S+) .* app.orders was dropped$/m.exec(await namespace.plugin("backup", "find", "app.orders"));
    expect(await namespace.plugin("backup", "restore", "--time", time, "--only", "app.orders")).toContain(
      "500 documents",
    );
  });
  expect((await namespace.command({ count: "orders" }, "app")).n).toBe(500);
  console.log(`longest pause ${await application.check()} ms; ${application.count()} acknowledged writes, none lost`);
  const time = Date.now();
  await application.check();
  await covers(time + 3000);
  await application.stop();
  await expect(namespace.install({ ...SECURED, restore: { time: "latest", claim: "backups" } })).rejects.toThrow(
    /fills a new release/,
  );

  const appLogin = {
    auth: { username: "app", password: await namespace.secret("mongo-user-app", "password") },
    authSource: "app",
  };
  await namespace.helm("uninstall", "mongo", "--wait", "--cascade=foreground");
  await namespace.kubectl("delete", "pvc,secret", "-l", "app.kubernetes.io/name=mongo");
  const restoring = (at: string) => ({
    tls: { enabled: true },
    backup: { enabled: true, claim: "new-backups" },
    restore: { claim: "backups", time: at, encryptionSecret: "backup-key" },
  });
  const upgrade = (at: string) =>
    namespace.helm("upgrade", "--install", "--timeout=10m", "mongo", CHART, ...flagsFor(restoring(at)));
  await expect(upgrade("2020-01-01 10:00 UTC")).rejects.toThrow(/failed/);
  expect(await namespace.kubectl("logs", "-l", "app.kubernetes.io/name=mongo-restore")).toContain(
    "These times can be restored",
  );
  await timed("restoring into a new release", () => upgrade(new Date(time).toISOString()));
  await namespace.useSecrets();
  const present = new Set((await namespace.command({ distinct: "writes", key: "_id" }, "app")).values);
  expect(application.writes.filter(({ id, at }) => at <= time && !present.has(id))).toEqual([]);
  // A write is acknowledged a moment after it is made, so a point-in-time restore may hold writes that were acknowledged up to 1 s after
  // the time that was asked for.
  expect(application.writes.filter(({ id, at }) => at > time + 1000 && present.has(id))).toEqual([]);
  const admin = namespace.options;
  namespace.options = { ...admin, ...appLogin };
  expect((await namespace.command({ count: "orders" }, "app")).n).toBe(500);
  namespace.options = admin;
  await until(async () => (await list()).bases[0].checkedTo, 240, 2000);
  expect(await namespace.plugin("backup", "verify")).toContain(`${present.size + 500} documents`);

  await namespace.command({ insert: "later", documents: [{}] }, "app");
  await namespace.plugin("switchover");
  await until(() => namespace.plugin("resync", "mongo-0"), 240, 3000);
  await until(async () => (await namespace.plugin("status")).includes("HEALTHY"), 240, 3000);
  expect(await namespace.kubectl("logs", "mongo-0", "-c", "restore")).toContain("The replica set exists");
  expect((await namespace.command({ count: "later" }, "app")).n).toBe(1);
});

test(`a Helm release of commit ${FORMAT_3} that takes backups keeps its data, passwords and selector through an upgrade, and its mongodump backup can still be restored`, async () => {
  const directory = mkdtempSync(join(tmpdir(), "sidecar-e2e-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const oldValues = { ...WITH_BACKUPS, sidecar: { image: `docker.io/library/mongo-k8s-sidecar:${FORMAT_3}` } };
  const { namespace, application, list, covers } = await writingRelease(
    oldValues,
    join(unpackRelease(FORMAT_3, directory), CHART),
  );
  const kept = () =>
    Promise.all([
      namespace.kubectl("get", "statefulset", "mongo", "-o=jsonpath={.spec.selector}"),
      namespace.secret("mongo-auth", "password"),
      namespace.secret("mongo-user-app", "password"),
    ]);
  const before = await kept();
  const oldList = [
    "exec",
    "deploy/mongo-backup",
    "-c",
    "backup",
    "--",
    "/program/mongo-k8s-sidecar",
    "backup",
    "list",
    "--json",
  ];
  await until(async () => JSON.parse(await namespace.kubectl(...oldList)).bases[0].checkedTo, 240, 2000);
  await namespace.command({ insert: "orders", documents: [{}, {}] }, "app");
  const time = new Date().toISOString();

  await timed("upgrading, to the first base of files", async () => {
    await namespace.install(WITH_BACKUPS);
    await until(async () => (await list()).bases.length === 2, 240, 2000);
  });
  console.log(`longest pause ${await application.check()} ms; ${application.count()} acknowledged writes, none lost`);
  expect(await kept()).toEqual(before);
  await covers();
  const { bases, spans } = await list();
  expect(spans).toMatchObject([{ from: bases[0].time }]);
  expect(await namespace.plugin("backup", "restore", `--time=${time}`, "--only=app.orders", "--as=old")).toMatch(
    new RegExp(`Made app.old: 2 documents[^]*${bases[0].id}`),
  );
});

test("the backups example, which does not use the chart, takes and verifies a base backup", async () => {
  const namespace = await Namespace.create();
  await namespace.kubectl("apply", "-k", "k8s-examples/backups");
  await until(async () => JSON.parse(await namespace.plugin("backup", "list", "--json")).bases[0].checkedTo, 400, 3000);
  expect(await namespace.plugin("status")).toContain("HEALTHY");
});
