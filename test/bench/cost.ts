// Measures a sidecar's CPU, memory and Kubernetes API requests: at rest, in large sets, and while pods come and go.
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../src/tools/kit/ports.js";
import { request } from "../support/kube-api.js";
import { podManifest } from "../support/manifests.js";
import { end } from "../support/processes.js";
import { SidecarProcess } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";
import { withBed } from "./timing.js";
import { cpuMs, descriptors, report, rssMiB } from "./usage.js";

const pidOf = ({ sidecar }) => sidecar.process.pid;

/** The number of requests for pods, StatefulSets, Events and volume claims so far, from the API server's own metrics. */
async function apiRequests() {
  const lines = (await request("GET", "/metrics")).split("\n");
  const ours = lines.filter((line) =>
    /^apiserver_request_total.*resource="(pods|statefulsets|events|persistentvolumeclaims)"/.test(line),
  );
  return ours.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

export function rest() {
  return withBed(async (bed) => {
    const pods = await bed.form(3);
    await sleep(30_000);
    const [requests, cpu] = [await apiRequests(), pods.map(pidOf).map(cpuMs)];
    await sleep(120_000);
    report(
      "CPU at rest",
      pods.map((pod, index) => (cpuMs(pidOf(pod)) - cpu[index]) / 120),
      "millicores",
    );
    report("RSS at rest", pods.map(pidOf).map(rssMiB), "MiB");
    report("API requests at rest", [((await apiRequests()) - requests) / pods.length / 2], "per pod per minute");
  });
}

/**
 * Measures the CPU time of one pass of the reconcile loop, at five passes a second. Each sample lasts 30 s between two reads of
 * /metrics, and so covers three of the no-op writes that an idle primary makes every 10 s.
 */
async function measurePass(name: string, sidecar: SidecarProcess, runs: number) {
  const { pid } = sidecar.process;
  const count = () => sidecar.metric("pass_duration_seconds_count");
  const costs = [];
  await sleep(10_000);
  for (let run = 0; run < runs; run++) {
    const [passes, cpu] = [await count(), cpuMs(pid)];
    await sleep(30_000);
    costs.push((cpuMs(pid) - cpu) / ((await count()) - passes));
  }
  report(name, costs, `ms of CPU, at ${Math.round(rssMiB(pid))} MiB`);
}

/**
 * Reports the CPU time of a reconcile pass. The noise between two runs is larger than the difference between two builds of the
 * sidecar, so a second build to compare with (`beside`) runs at the same time against the same mongod. Both sidecars are newly
 * started.
 */
async function reportPass(name: string, primary, runs: number, beside?: string) {
  const env = { ...primary.sidecar.env, MONGO_SIDECAR_HTTP_PORT: String(await freePort()) };
  await primary.restartSidecar();
  const other = beside ? new SidecarProcess(env, undefined, beside) : undefined;
  await Promise.all([
    measurePass(`A pass with ${name}`, primary.sidecar, runs),
    other && measurePass(`The same for ${beside}`, other, runs),
  ]);
  await end(other?.process);
}

export function passes(runs: number, { beside }: { beside?: string }) {
  return withBed(
    async (bed) => {
      // Only the primary's sidecar runs: the secondaries' sidecars would change nothing.
      const grow = async (size) => {
        const pods = await bed.declare(size);
        for (const pod of pods.filter(({ exists }) => !exists)) await pod.startMongod();
        for (const pod of pods.filter(({ exists }) => !exists)) await pod.publish({ ready: true });
        await until(() => bed.settled(pods), 600);
      };
      const [primary] = await bed.form(1);
      await grow(5);
      await reportPass("5 members", primary, runs, beside);
      for (let batch = 0; batch < 100; batch++) {
        const stranger = (index) => ({
          metadata: { name: `web-${batch}-${index}`, labels: { app: "web" } },
          spec: podManifest({ name: "web" }).spec,
        });
        await Promise.all(Array.from({ length: 50 }, (_, index) => bed.api.call("POST", "pods", stranger(index))));
      }
      await reportPass("5 members and 5,000 unrelated pods", primary, runs, beside);
      // Fifty mongods on one machine would use up its CPU on 2,450 heartbeats every two seconds, so heartbeats are slowed down.
      await bed.reconfigure(({ settings }) =>
        Object.assign(settings, {
          heartbeatIntervalMillis: 20_000,
          heartbeatTimeoutSecs: 60,
          electionTimeoutMillis: 300_000,
        }),
      );
      await grow(50);
      await reportPass("50 members", primary, runs, beside);
    },
    { env: { MONGO_SIDECAR_SLEEP_SECONDS: "0.2" } },
  );
}

/** Looks for leaks of memory and file descriptors while a fourth pod joins and is scaled away again and again, with new uids and IPs. */
export function churn() {
  return withBed(
    async (bed) => {
      const pods = await bed.form(3);
      const start = performance.now();
      let cycles = 0;
      for (let minutes = 5; minutes <= 30; minutes += 5) {
        for (; performance.now() - start < minutes * 60_000; cycles++) {
          await bed.settled(await bed.scale(4));
          await bed.scale(3);
          bed.pods[3].moveToNewIp();
          await sleep(5000);
        }
        const pids = pods.map(pidOf);
        console.log(
          `Churn, ${minutes} min, ${cycles} cycles: RSS ${pids.map((pid) => rssMiB(pid).toFixed(1)).join(", ")} MiB; descriptors ${pids.map(descriptors).join(", ")}`,
        );
      }
    },
    { dns: false },
  );
}
