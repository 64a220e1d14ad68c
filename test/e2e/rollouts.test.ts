// Measures how long an application's writes pause in rolling restarts on a real cluster. `npm run bench:cluster` takes ten samples.
import { expect, test } from "vitest";
import { report } from "../bench/usage.js";
import { until } from "../support/wait.js";
import { Namespace } from "./namespace.js";

const ROUNDS = Number(process.env.E2E_ROLLOUTS ?? 3);

async function rollout(namespace: Namespace) {
  await namespace.kubectl("rollout", "restart", "statefulset/mongo");
  await namespace.kubectl("rollout", "status", "statefulset/mongo", "--timeout=10m");
}

test(
  "a rolling restart of the chart's pods loses no write of MongoDB's Node.js driver, with the chart's connection string or one with no tuning options",
  async () => {
    const namespace = await Namespace.create("baseline");
    const users = JSON.stringify([{ name: "app", database: "app", roles: ["readWrite"] }]);
    await namespace.helm(
      "install",
      "--wait",
      "--timeout=10m",
      "mongo",
      "k8s-examples/chart",
      `--set-json=auth.users=${users}`,
    );
    namespace.options = { auth: { username: "admin", password: await namespace.secret("mongo-auth", "password") } };
    const uri = await namespace.secret("mongo-user-app", "uri");
    const applications = [await namespace.startRequests(uri), await namespace.startRequests(uri.replace(/&.*/, ""))];
    const pauses = [];
    for (let round = 0; round < ROUNDS; round++) {
      await until(() => namespace.plugin("switchover", "--to", `mongo-${round % 3}`), 60, 2000);
      for (const application of applications) await application.check();
      const terms = async () => (await namespace.command({ replSetGetStatus: 1 })).term;
      const term = await terms();
      await rollout(namespace);
      await namespace.settled(3);
      pauses.push([await applications[0].check(), await applications[1].check()]);
      console.log(
        `Primary on mongo-${round % 3}: ${(await terms()) - term} election(s), pauses of ${pauses.at(-1).join(" and ")} ms`,
      );
    }
    for (const [index, name] of ["its URI", "a bare URI"].entries())
      report(
        `A rollout of the chart, with ${name}`,
        pauses.map((each) => each[index] / 1000),
        "s",
      );
    expect((await namespace.config()).settings.electionTimeoutMillis).toBe(5000);
  },
  300_000 * (ROUNDS + 1),
);

test(
  "two rolling restarts in a row of a manifest written for the original mongo-k8s-sidecar lose no acknowledged write",
  async () => {
    const namespace = await Namespace.create("baseline");
    await namespace.kubectl("apply", "-k", "k8s-examples/original");
    await namespace.settled(3);
    const writer = await namespace.startWriter();
    const pauses = [];
    for (let round = 0; round < ROUNDS; round++) {
      await rollout(namespace);
      await rollout(namespace);
      // Wait until the configuration has the last restarted pod's new address. Until then, heartbeats may still show that pod's old
      // mongod as a healthy secondary.
      const ips = await namespace.kubectl("get", "pods", "-l", "role=mongo", "-o=jsonpath={.items[*].status.podIP}");
      const addresses = async () => (await namespace.config()).members.map(({ host }) => host.replace(":27017", ""));
      await until(async () => (await addresses()).sort().join() === ips.split(" ").sort().join(), 180, 1000);
      await namespace.settled(3);
      pauses.push((await writer.check()) / 1000);
      console.log(`Two rollouts: a pause of ${pauses.at(-1)} s`);
    }
    report("Two rollouts of the original's manifest", pauses, "s");
  },
  300_000 * (ROUNDS + 1),
);
