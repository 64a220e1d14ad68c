// Tests of the sidecar as a process: its command line, its HTTP server, signals, dry runs and pausing.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { runningSet, testbed } from "../support/fixture.js";
import { statefulSetManifest } from "../support/manifests.js";
import { end, launch } from "../support/processes.js";
import { MAIN, runCommand } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

test("the program answers --help and --version, and explains an unknown command, a missing cluster or an invalid setting", async () => {
  expect(await runCommand(["--version"])).toMatchObject({ code: 0, stdout: `${manifest.version}\n` });
  expect(await runCommand(["--help"])).toMatchObject({ code: 0, stdout: expect.stringMatching(/status[^]*recover/) });
  expect(await runCommand(["stauts"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--help") });
  expect(await runCommand([])).toMatchObject({ code: 2, stderr: expect.stringContaining("npm run demo") });
  expect(await runCommand([], { MONGO_PORT: "abc" })).toEqual({
    code: 2,
    stdout: "",
    stderr: 'MONGO_PORT is "abc": expected a port from 1 to 65535.\n',
  });
});

test("an idle sidecar logs nothing, its HTTP routes are read-only and survive a flood, status --watch follows changes, and SIGTERM exits with 0", async () => {
  const {
    bed,
    pods: [pod],
  } = await runningSet(1);
  const { sidecar } = pod;
  await until(async () => (await sidecar.status()).health === "healthy");
  await bed.letSidecarsRun(3);
  const [lines, reads] = [sidecar.lines.length, bed.api.reads];
  await bed.letSidecarsRun(3);
  expect([sidecar.lines.length, bed.api.reads]).toEqual([lines, reads]);

  const idlers = Array.from({ length: 400 }, () =>
    connect(pod.httpPort, "127.0.0.1")
      .on("error", () => {})
      .resume(),
  );
  onTestFinished(() => idlers.forEach((socket) => socket.destroy()));
  for (const socket of idlers) socket.write("GET /status HTTP/1.1\r\n");
  await until(() => idlers.filter(({ destroyed }) => !destroyed).length <= 128);
  const url = `http://127.0.0.1:${pod.httpPort}`;
  expect((await sidecar.get("/healthz")).status).toBe(200);
  expect((await sidecar.get("/prestop")).status).toBe(200);
  expect((await fetch(`${url}/status`, { method: "POST" })).status).toBe(405);
  expect((await fetch(`${url}/status`, { headers: { big: "x".repeat(10_000) } })).status).toBe(431);
  await until(() => idlers.every(({ destroyed }) => destroyed));
  expect([
    await sidecar.metric('members{state="primary"}'),
    await sidecar.metric('steps_total{kind="initiate",outcome="applied"}'),
  ]).toEqual([1, 1]);

  const watcher = launch(process.execPath, [MAIN, "status", "--watch", "--json"], { env: sidecar.env });
  onTestFinished(() => end(watcher));
  const healths = [];
  createInterface({ input: watcher.stdout }).on("line", (line) => healths.push(JSON.parse(line).health));
  await until(() => healths.includes("healthy"));
  await bed.declare(2);
  await until(() => healths.at(-1) === "degraded");

  await end(sidecar.process, "SIGTERM");
  expect(sidecar.process.exitCode).toBe(0);
});

test("a sidecar adds no member in a dry run or while the StatefulSet is paused, and only warns if its HTTP port is in use", async () => {
  const bed = await testbed();
  const [first] = await bed.form(1);
  const restart = async (env) => (await end(first.sidecar.process), (first.env = env), first.startSidecar());
  await restart({ MONGO_SIDECAR_DRY_RUN: "yes" });
  const pods = await bed.scale(2);
  await until(() => first.sidecar.log.some(({ msg }) => msg.startsWith("Dry run, not done: Add mongo-1")));
  await bed.letSidecarsRun(1);
  expect(first.sidecar.log.filter(({ permission }) => /patch|create/.test(permission))).toEqual([]);

  await bed.api.put("statefulsets", statefulSetManifest("mongo", 2, { "mongo-k8s-sidecar/paused": "true" }));
  const squatter = createServer((socket) => socket.destroy()).listen(0);
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  await restart({ MONGO_SIDECAR_HTTP_PORT: String(squatter.address().port), MONGO_SIDECAR_SLEP: "1" });
  for (const words of [/Cannot serve HTTP/, /MONGO_SIDECAR_SLEP is not a setting/, /paused/])
    await until(() => words.test(first.sidecar.lines.join()));
  expect((await bed.config()).members).toHaveLength(1);

  await bed.declare(2);
  await bed.settled(pods);
  expect(await until(async () => (await first.sidecar.exec("status")).code === 0)).toBe(true);
});
