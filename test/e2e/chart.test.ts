// Tests installs and upgrades of the Helm chart on a real cluster.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_1, FORMAT_2, unpackRelease } from "../support/release.js";
import { CHART_OPTIONS } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { CHART, flagsFor, Namespace } from "./namespace.js";

const WITH_USER = { tls: { enabled: true }, auth: { users: [{ name: "app", database: "app", roles: ["readWrite"] }] } };

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "chart-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}
const chartOf = (commit: string) => join(unpackRelease(commit, scratch()), CHART);

async function secretsIn(namespace: Namespace) {
  const { items } = JSON.parse(await namespace.kubectl("get", "secrets", "--field-selector=type=Opaque", "-o=json"));
  // A Helm upgrade updates the driver options in a Secret's connection string, so those options are left out of the comparison.
  const plain = (data) => ({ ...data, uri: data.uri && atob(data.uri).replace(CHART_OPTIONS, "") });
  return Object.fromEntries(items.map(({ metadata, data }) => [metadata.name, plain(data)]));
}

/** Puts a release through a Helm upgrade, a node drain, a switchover, and scaling to five and back, and checks that no write is lost. */
async function liveWith(namespace: Namespace, values, ...writers) {
  const after = async (phase: string, members = 3) => {
    await namespace.settled(members);
    const pauses = await Promise.all(writers.map((writer) => writer.check()));
    console.log(`${phase}: longest pauses ${pauses.join(", ")} ms`);
  };
  const changed = { ...values, mongod: { config: { operationProfiling: { slowOpThresholdMs: 321 } } } };
  await namespace.install(changed);
  await after("upgrade");
  expect(await namespace.command({ profile: -1 })).toMatchObject({ slowms: 321 });

  const primary = async () => (await namespace.command({ hello: 1 })).primary.split(".")[0];
  const node = await namespace.kubectl("get", "pod", await primary(), "-o=jsonpath={.spec.nodeName}");
  // A drain evicts the matching pods of every namespace, so this test's pods get a label that no other pod has.
  const own = `drained-by=${namespace.name}`;
  await namespace.kubectl("label", "pods", "-l", "app.kubernetes.io/name=mongo", own);
  await namespace
    .kubectl("drain", node, `--pod-selector=${own}`, "--delete-emptydir-data", "--timeout=180s")
    .finally(() => namespace.kubectl("uncordon", node));
  await after("drain");

  const successor = (await primary()) === "mongo-1" ? "mongo-2" : "mongo-1";
  await until(() => namespace.plugin("switchover", "--to", successor));
  expect(await primary()).toBe(successor);
  await after("switchover");

  for (const replicas of [5, 3]) {
    await namespace.install({ ...changed, replicas });
    await after(`scale to ${replicas}`, replicas);
  }
  console.log(`${writers.map((writer) => writer.count()).join(", ")} acknowledged writes, none lost`);
}

test("applications with only a user's Secret connect over TLS, by internal and external addresses, and lose no write in an upgrade, a drain, a switchover and scaling", async () => {
  const namespace = await Namespace.create("baseline");
  const external = {
    enabled: true,
    type: "ClusterIP",
    address: `{pod}-external.${namespace.name}.svc:30000`,
    sourceRanges: ["0.0.0.0/0"],
  };
  const values = { ...WITH_USER, external, networkPolicy: { enabled: true } };
  await namespace.install(values);
  expect(await namespace.plugin("status")).toContain("survives 1 more failure");
  await namespace.helm("test", "mongo");
  await namespace.useSecrets();
  const { hosts } = await namespace.command(
    { hello: 1 },
    "admin",
    `mongodb://${external.address.replace("{pod}", "mongo-0")}/?directConnection=true`,
  );
  expect(hosts.sort()).toEqual([0, 1, 2].map((ordinal) => external.address.replace("{pod}", `mongo-${ordinal}`)));
  const inside = await namespace.startApplication("mongo-user-app");
  await liveWith(namespace, values, inside, await namespace.startApplication("mongo-user-app", "external-uri"));
  await expect(namespace.plugin("recover")).rejects.toThrow("Refused: A primary is reachable");
});

test("a Helm release of the chart's first version keeps its data and Secrets through an upgrade to the current chart", async () => {
  const namespace = await Namespace.create("baseline");
  await namespace.install({ tls: { enabled: true } }, chartOf(FORMAT_1));
  await namespace.useSecrets();
  await namespace.settled(3);
  const writer = await namespace.startWriter();
  await namespace.install(WITH_USER);
  await liveWith(namespace, WITH_USER, writer, await namespace.startApplication("mongo-user-app"));
});

test("applying the output of `helm template` twice, and then with changed values, changes no Secret and loses no write", async () => {
  const namespace = await Namespace.create("baseline");
  const file = join(scratch(), "render.yaml");
  const apply = async (values) => {
    writeFileSync(file, await namespace.helm("template", "mongo", CHART, ...flagsFor(values)));
    await namespace.kubectl("apply", "-f", file);
    await namespace.kubectl(
      "wait",
      "--for=condition=Complete",
      "job",
      "-l",
      "app.kubernetes.io/name=mongo-secrets",
      "--timeout=120s",
    );
  };
  await apply(WITH_USER);
  await namespace.useSecrets();
  await namespace.settled(3);
  console.log(await namespace.kubectl("get", "pods", "-o=wide"));
  const { cache } = (await namespace.command({ serverStatus: 1 })).wiredTiger;
  expect(cache["maximum bytes configured"]).toBe(2 ** 29);
  const first = await secretsIn(namespace);
  const writer = await namespace.startApplication("mongo-user-app");
  for (const values of [WITH_USER, { ...WITH_USER, commonLabels: { tier: "data" } }]) {
    await apply(values);
    await namespace.settled(3);
    expect(await secretsIn(namespace)).toEqual(first);
    console.log(`longest pause ${await writer.check()} ms; ${writer.count()} acknowledged writes, none lost`);
  }
});

test("a release of an older chart that rendered its Secrets as templates keeps its passwords and data through an upgrade, and through scaling to zero and back", async () => {
  const namespace = await Namespace.create("baseline");
  const values = { ...WITH_USER, storage: { retention: { whenScaled: "Delete" } } };
  await namespace.install(values, chartOf(FORMAT_2));
  await namespace.useSecrets();
  const first = await secretsIn(namespace);
  const writer = await namespace.startApplication("mongo-user-app");
  const after = async (phase: string) => {
    await namespace.settled(3);
    expect(await secretsIn(namespace)).toEqual(first);
    console.log(`${phase}: longest pause ${await writer.check()} ms; ${writer.count()} acknowledged writes, none lost`);
  };
  await namespace.install(values);
  await after("upgrade");
  await namespace.helm("test", "mongo", "--logs");
  await namespace.install({ ...values, replicas: 0 });
  await until(
    async () => (await namespace.kubectl("get", "pods", "-l", "app.kubernetes.io/name=mongo", "-o=name")) === "",
    120,
    1000,
  );
  await namespace.install(values);
  await after("stop and start");
});

test("the chart does not start mongod if the volume has its data in a different directory, and mongod finds the data once storage.subPath is set as the error says", async () => {
  const namespace = await Namespace.create();
  const values = { replicas: 1, auth: { enabled: false } };
  const marks = async () => (await namespace.command({ distinct: "marks", key: "_id" }, "app")).values;
  await namespace.install({ ...values, storage: { subPath: "data/db" } });
  await namespace.command({ insert: "marks", documents: [{ _id: "kept" }] }, "app");
  await namespace.helm("uninstall", "mongo", "--wait", "--cascade=foreground");

  await namespace.helm("install", "mongo", CHART, ...flagsFor({ ...values, waitForSet: false }));
  await until(async () =>
    (await namespace.kubectl("describe", "pod", "mongo-0")).includes('Set storage.subPath to "data/db"'),
  );
  expect(await namespace.kubectl("get", "pod", "mongo-0", "-o=jsonpath={.status.phase}")).toBe("Pending");
  await namespace.helm("upgrade", "mongo", CHART, ...flagsFor({ ...values, storage: { subPath: "data/db" } }));
  await namespace.kubectl("delete", "pod", "mongo-0");
  await namespace.settled(1);
  expect(await marks()).toEqual(["kept"]);
});

test("the chart's arbiter and hidden member join under an arbitrary Unix user id, and an upgrade removes both members and the horizons for external access", async () => {
  const namespace = await Namespace.create();
  const podSecurityContext = { runAsUser: 1_000_650_000, runAsGroup: 0, fsGroup: 1_000_650_000 };
  const values = { ...WITH_USER, podSecurityContext, replicas: 2 };
  const external = { enabled: true, type: "ClusterIP", sourceRanges: ["0.0.0.0/0"] };
  await namespace.install({
    ...values,
    external,
    arbiter: { enabled: true, oneCopyWrites: false },
    hidden: { replicas: 1 },
  });
  await namespace.useSecrets();
  await namespace.settled(4, 3, 1);
  const { members } = await namespace.config();
  const podsWith = (option) => members.filter((member) => member[option]).map(({ host }) => host.split(".")[0]);
  expect([podsWith("arbiterOnly"), podsWith("hidden")]).toEqual([["mongo-arbiter-0"], ["mongo-hidden-0"]]);
  expect(await namespace.plugin("status")).toContain("HEALTHY");

  const writer = await namespace.startWriter();
  await namespace.install(values);
  await namespace.settled(2);
  await until(async () => (await namespace.config()).members.every(({ horizons }) => !horizons));
  console.log(`longest pause ${await writer.check()} ms`);
});
