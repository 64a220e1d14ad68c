// Installs the example application's chart, with its two databases, on a real cluster, and follows the runbook for a password rotation.
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/wait.js";
import { Namespace } from "./namespace.js";

const ALIASES = ["orders", "sessions"];

/** The test's client replaces the example's mongosh script, since it counts the errors that the driver does not retry. */
function valuesFor(user: string, ...users: string[]) {
  const database = { auth: { users: users.map((name) => ({ name, database: "app", roles: ["readWrite"] })) } };
  const command = ["node", "-e", "setInterval(() => {}, 1e6)"];
  return { image: "mongo-k8s-sidecar:dev", command, readinessProbe: null, user, orders: database, sessions: database };
}

test("an application with two databases writes through a password rotation and a failover, with no error that its driver does not retry", async () => {
  const namespace = await Namespace.create("baseline");
  const examples = mkdtempSync(join(tmpdir(), "examples-"));
  onTestFinished(() => rmSync(examples, { recursive: true }));
  cpSync("k8s-examples", examples, { recursive: true });
  const chart = join(examples, "application");
  await namespace.helm("dependency", "build", "--skip-refresh", chart);

  const install = (values) => namespace.install(values, chart);
  const run = async (alias: string, user: string, command) =>
    namespace.command(command, "app", await namespace.secret(`mongo-${alias}-user-${user}`, "uri"));
  const loginsWork = async (user: string) => {
    for (const alias of ALIASES) await until(() => run(alias, user, { count: "writes" }), 180, 1000);
  };
  const startApplication = async () => {
    const { items } = JSON.parse(
      await namespace.kubectl("get", "pods", "-l", "app.kubernetes.io/name=shop", "-o=json"),
    );
    const pod = items.find(({ metadata }) => !metadata.deletionTimestamp).metadata.name;
    return namespace.startWritingIn(pod, ["ORDERS_URI", "SESSIONS_URI"]);
  };
  const expectWritesWithoutErrors = async (counts) => {
    const before = counts();
    await until(() => counts().every(({ writes }, index) => writes > before[index].writes + 30), 120);
    expect(counts().map(({ errors }) => errors)).toEqual([0, 0]);
  };

  await install(valuesFor("app", "app"));
  await loginsWork("app");
  const hosts = await Promise.all(ALIASES.map(async (alias) => (await run(alias, "app", { hello: 1 })).hosts));
  expect(hosts.map((all) => all.map((host) => host.split(".")[0]).sort())).toEqual([
    ["mongo-orders-0", "mongo-orders-1", "mongo-orders-2"],
    ["mongo-sessions-0"],
  ]);
  const first = await startApplication();

  await install(valuesFor("app", "app", "app-2"));
  await loginsWork("app-2");
  await expectWritesWithoutErrors(first);
  await install(valuesFor("app-2", "app", "app-2"));
  const second = await startApplication();
  await expectWritesWithoutErrors(second);
  expect(first().map(({ errors }) => errors)).toEqual([0, 0]);
  await install(valuesFor("app-2", "app-2"));
  for (const alias of ALIASES)
    await expect
      .poll(() => run(alias, "app", { count: "writes" }).catch(String), { timeout: 180_000, interval: 2000 })
      .toMatch(/Authentication ?failed/i);

  const primary = async () => (await until(() => run("orders", "app-2", { hello: 1 }))).primary.split(".")[0];
  const former = await primary();
  await namespace.kubectl("delete", "pod", former, "--grace-period=1");
  await until(async () => (await primary()) !== former, 120, 1000);
  await expectWritesWithoutErrors(second);
  console.log(`${JSON.stringify([first(), second()])} before and after the rotation`);
});
