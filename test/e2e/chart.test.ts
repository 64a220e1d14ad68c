import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_1 } from "../support/release.js";
import { until } from "../support/wait.js";
import { Namespace } from "./namespace.js";

const CHART = "k8s-examples/chart";
const WITH_USER = { tls: { enabled: true }, auth: { users: [{ name: "app", database: "app", roles: ["readWrite"] }] } };
const install = (namespace, values, chart = CHART) =>
  namespace.helm(
    "upgrade",
    "--install",
    "--wait",
    "--timeout=10m",
    "mongo",
    chart,
    ...Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`),
  );

/** An upgrade of values, a drain, a switchover, and a scale to five and back. */
async function liveWith(namespace: Namespace, values, ...writers) {
  const after = async (phase: string, members = 3) => {
    await namespace.settled(members);
    const pauses = await Promise.all(writers.map((writer) => writer.check()));
    console.log(`${phase}: longest pauses ${pauses.join(", ")} ms`);
  };
  const changed = { ...values, mongod: { config: { operationProfiling: { slowOpThresholdMs: 321 } } } };
  await install(namespace, changed);
  await after("upgrade");
  expect(await namespace.command({ profile: -1 })).toMatchObject({ slowms: 321 });

  const primary = async () => (await namespace.command({ hello: 1 })).primary.split(".")[0];
  const node = await namespace.kubectl("get", "pod", await primary(), "-o=jsonpath={.spec.nodeName}");
  await namespace
    .kubectl("drain", node, "--pod-selector=app.kubernetes.io/name=mongo", "--delete-emptydir-data", "--timeout=180s")
    .finally(() => namespace.kubectl("uncordon", node));
  await after("drain");

  const successor = (await primary()) === "mongo-1" ? "mongo-2" : "mongo-1";
  await until(() => namespace.plugin("switchover", "--to", successor));
  expect(await primary()).toBe(successor);
  await after("switchover");

  for (const replicas of [5, 3]) {
    await install(namespace, { ...changed, replicas });
    await after(`scale to ${replicas}`, replicas);
  }
  console.log(`${writers.map((writer) => writer.count()).join(", ")} acknowledged writes, none lost`);
}

test("with login, TLS and a user, applications inside and by a horizon need only its Secret, and lose nothing", async () => {
  const namespace = await Namespace.create("baseline");
  const external = { enabled: true, type: "ClusterIP", address: `{pod}-external.${namespace.name}.svc:30000` };
  const values = { ...WITH_USER, external, networkPolicy: { enabled: true } };
  await install(namespace, values);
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

test("a release of the first chart keeps its data and Secrets through an upgrade", async () => {
  const namespace = await Namespace.create("baseline");
  const directory = mkdtempSync(join(tmpdir(), "old-chart-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  execFileSync("tar", ["-xC", directory], { input: execFileSync("git", ["archive", FORMAT_1, CHART]) });
  await install(namespace, { tls: { enabled: true } }, join(directory, CHART));
  await namespace.useSecrets();
  await namespace.settled(3);
  const writer = await namespace.startWriter();
  await install(namespace, WITH_USER);
  await liveWith(namespace, WITH_USER, writer, await namespace.startApplication("mongo-user-app"));
});

test("an arbiter and a hidden member join, under an arbitrary user, and leave with external access", async () => {
  const namespace = await Namespace.create();
  const podSecurityContext = { runAsUser: 1_000_650_000, runAsGroup: 0, fsGroup: 1_000_650_000 };
  const values = { ...WITH_USER, podSecurityContext, replicas: 2 };
  const external = { enabled: true, type: "ClusterIP" };
  await install(namespace, { ...values, external, arbiter: { enabled: true }, hidden: { replicas: 1 } });
  await namespace.useSecrets();
  await namespace.settled(4, 3, 1);
  const { members } = await namespace.config();
  const podsWith = (option) => members.filter((member) => member[option]).map(({ host }) => host.split(".")[0]);
  expect([podsWith("arbiterOnly"), podsWith("hidden")]).toEqual([["mongo-arbiter-0"], ["mongo-hidden-0"]]);
  expect(await namespace.plugin("status")).toContain("HEALTHY");

  const writer = await namespace.startWriter();
  await install(namespace, values);
  await namespace.settled(2);
  await until(async () => (await namespace.config()).members.every(({ horizons }) => !horizons));
  console.log(`longest pause ${await writer.check()} ms`);
});
