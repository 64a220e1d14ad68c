// Tests on real mongods of the set's history: the failovers, switchovers and rollbacks that the sidecars record.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { BSON } from "mongodb";
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

const WITH_FAIL_POINTS = { mongodArgs: ["--setParameter", "enableTestCommands=1"] };
const historyIn = async ({ sidecar }) => JSON.parse((await sidecar.exec("history", "--json")).stdout);

test("two failovers stay in the output of the `history` command after the pod that saw them is replaced, and after all the sidecars have been killed", async () => {
  const { bed, pods } = await runningSet(3);
  await bed.stopElectionTimer();
  const crashes = [];
  for (let round = 0; round < 2; round++) {
    const victim = await bed.killIdlePrimary(3);
    const winner = await bed.primary();
    const message = `The primary's mongod in ${victim.name} stopped.`;
    crashes.push({
      time: expect.any(String),
      kind: "failover",
      message,
      primary: winner.name,
      pauseSeconds: expect.any(Number),
    });
    await victim.startMongod();
    await bed.settled(pods);
  }
  const failoversIn = async (pod) => (await historyIn(pod)).filter(({ kind }) => kind === "failover");

  const witness = await bed.primary();
  await witness.delete();
  witness.wipe();
  await witness.start();
  await bed.settled(pods);
  expect(await failoversIn(witness)).toEqual(crashes);

  const stored = () => witness.client.db("local").collection("mongo_k8s_sidecar").findOne({ _id: "history" });
  await until(async () => (await stored()).notes.filter(({ kind }) => kind === "failover").length === 2);
  for (const { sidecar } of pods) await end(sidecar.process);
  await witness.restartSidecar();
  await until(async () => (expect(await failoversIn(witness)).toEqual(crashes), true));
  const { stdout } = await witness.sidecar.exec("history");
  expect(stdout).toMatch(/^TIME +KIND +PAUSE +WHAT\n/);
  expect(stdout).toMatch(/Z +membership +- +Add mongo-1/);
  expect(stdout).toMatch(
    new RegExp(`Z +switchover +\\d+\\.\\d\\d s +Hand the primary role to .*${witness.name} is leaving`),
  );
  expect((await witness.sidecar.exec("status")).stdout).toMatch(
    /Last incident, .*Z: failover\n +The primary's mongod in .* took writes/,
  );
});

test("the sidecars' history of failovers and rollbacks names the directory that holds the documents of a rollback, and the sidecars call a new election after a priority takeover fails", async () => {
  const { bed, pods } = await runningSet(3, { ...WITH_FAIL_POINTS, api: new KubeApi() });
  const [primary, ...others] = pods;
  const failPoint = (among, configureFailPoint, mode) =>
    Promise.all(among.map((pod) => pod.run({ configureFailPoint, mode })));
  const insert = (documents, w) => primary.run({ insert: "orders", documents, writeConcern: { w, j: true } }, "shop");
  await bed.stopElectionTimer();
  await insert([{ _id: "kept" }], 3);
  const [{ count }] = await failPoint(others, "stopReplProducer", "alwaysOn");
  for (const pod of others)
    await pod.run({ waitForFailPoint: "stopReplProducer", timesEntered: count + 1, maxTimeMS: 20_000 });
  for (let _id = 0; _id < 37; _id++) await insert([{ _id }], 1);
  await primary.stopMongod();
  await failPoint(others, "stopReplProducer", "off");
  const winner = await until(() => Promise.any(others.map((pod) => pod.run({ replSetStepUp: 1 }).then(() => pod))));
  await bed.writable();
  await primary.startMongod();

  const { msg } = await until(() => primary.sidecar.log.find(({ reason }) => reason === "rolled-back"));
  const [, writes, directory] = /^mongo-0 rolled back (\d+) write.*shop\.orders.* under (\S+) in that pod/.exec(msg);
  expect(Number(writes)).toBeGreaterThanOrEqual(37);
  const saved = readdirSync(directory, { recursive: true }).filter((name) => /removed\..*\.bson$/.test(name));
  const bytes = Buffer.concat(saved.map((name) => readFileSync(join(directory, name))));
  for (let _id = 0; _id < 37; _id++) expect(bytes.includes(BSON.serialize({ _id }))).toBe(true);
  await until(() => winner.sidecar.metric('history_timestamp_seconds{kind="rollback"}').then(Boolean));
  expect((await winner.sidecar.status()).lastIncident).toMatchObject({ kind: "rollback", message: msg });
  const event = await until(async () => (await bed.api.call("GET", "events?fieldSelector=reason=RolledBack")).items[0]);
  expect(event).toMatchObject({ type: "Warning", message: msg, involvedObject: { name: "mongo-0" } });

  await bed.settled(pods);
  const voters = pods.filter((pod) => pod !== primary);
  await failPoint(voters, "voteYesInDryRunButNoInRealElection", "alwaysOn");
  await until(
    async () => (await primary.run({ replSetStepUp: 1 }).catch(() => {}), (await winner.run({ hello: 1 })).secondary),
  );
  await failPoint(voters, "voteYesInDryRunButNoInRealElection", "off");
  await bed.assertSafe();
});
