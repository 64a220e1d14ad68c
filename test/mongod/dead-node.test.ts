// Tests on real mongods of members whose node, kubelet or mongod dies.
import { expect, test } from "vitest";
import { parseConfiguration, parseStatuses } from "../../src/io/mongo/documents.js";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

test("when the primary's node dies, its member is removed in one reconfiguration, and rejoins when the pod is replaced", async () => {
  const { bed, pods, version } = await runningSet(3, { graceSeconds: 2 });
  const [victim, ...survivors] = pods;
  await bed.makePrimary(victim);
  await bed.replicated(3);
  await victim.killNode();
  await victim.publish({ terminating: true });

  await bed.settled(survivors);
  await bed.letSidecarsRun(6);
  expect((await bed.config(survivors)).version).toBe(version + 1);
  await bed.assertSafe({ among: survivors });

  await victim.destroy();
  victim.wipe();
  await victim.start();
  await bed.settled(pods);
  expect((await bed.allSteps()).slice(-3)).toEqual(["remove mongo-0", "add mongo-0", "promote mongo-0"]);
  await bed.assertSafe();
});

test("a voter whose disk is wiped so quickly that no heartbeat shows it down still loses its vote, and has no vote until its initial sync is done", async () => {
  const { bed, pods, version } = await runningSet(3, { quickElections: false });
  const victim = pods[2];
  const holdSync = "initialSyncHangBeforeCopyingDatabases";
  victim.mongodArgs = [
    "--setParameter",
    "enableTestCommands=1",
    "--setParameter",
    `failpoint.${holdSync}={mode:"alwaysOn"}`,
  ];
  await victim.destroy();
  victim.wipe();
  await victim.launch();
  // Mark the pod Ready by hand. /readyz passes only until the configuration arrives and initial sync begins, which may be before
  // the first probe.
  await victim.publish({ ready: true });
  const atRest = bed.settled(pods).then(() => bed.config());

  await until(async () => (await bed.config()).members.find(({ host }) => host === victim.host).votes === 0);
  await victim.run({ configureFailPoint: holdSync, mode: "off" });
  expect((await atRest).version).toBe(version + 2);
  await bed.assertSafe();
});

test("when replSetGetStatus shows both a dead primary and its successor as PRIMARY, the dead primary is read as down", async () => {
  const bed = await testbed();
  const pods = await bed.form(3);
  await bed.makePrimary(pods[0]);
  const config = parseConfiguration(await bed.config());
  const view = () => pods[2].run({ replSetGetStatus: 1 });
  await until(async () => {
    const [old, successor, witness] = (await view()).members;
    return old.state === 1 && successor.optime.ts.equals(old.optime.ts) && witness.optime.ts.equals(old.optime.ts);
  });
  await pods[0].killNode();
  const status = await until(async () => {
    await Promise.allSettled([pods[1].run({ replSetStepUp: 1 })]);
    const seen = await view();
    return seen.members[1].state === 1 && seen;
  });
  expect(status.members.map(({ stateStr }) => stateStr)).toEqual(["PRIMARY", "PRIMARY", "SECONDARY"]);
  expect(parseStatuses(status, config).statuses.map(({ state }) => state)).toEqual(["down", "primary", "secondary"]);
});

test("the member of a dead mongod whose pod stays Ready is removed in one reconfiguration", async () => {
  const { bed, pods, version } = await runningSet(3, { env: { ...QUICK, MONGO_SIDECAR_DEAD_SECONDS: "3" } });
  await pods[2].stopMongod();
  await bed.settled(pods.slice(0, 2));
  await bed.letSidecarsRun(4);
  expect((await bed.config()).version).toBe(version + 1);
  expect((await pods[2].sidecar.get("/healthz")).status).toBe(200);
  expect((await pods[2].sidecar.get("/readyz")).status).toBe(503);
  await bed.assertSafe();
});

fullRunTest("a set of five stays writable when three nodes die one after another", async () => {
  const { bed, pods } = await runningSet(5);
  // Turn off chaining: MongoDB can take a minute to give up on a silent sync source, and that delay is not what this test is about.
  await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
  await bed.makePrimary(pods[0]);
  await bed.replicated(5);
  await pods[4].killNode();
  await bed.writable();
  await pods[3].killNode();
  const survivors = pods.slice(0, 3);
  // On MongoDB 5.0, each reconfiguration takes over a minute while two members are silent.
  await until(async () => (await bed.config(survivors)).members.filter(({ votes }) => votes).length === 3, 240);
  await pods[2].killNode();
  await bed.assertSafe({ among: pods.slice(0, 2) });
});

test("a Terminating primary whose kubelet is gone steps down for a secondary, and is removed from the set in one reconfiguration", async () => {
  const { bed, pods, version } = await runningSet(3, { graceSeconds: 2 });
  const [victim, ...others] = pods;
  await bed.makePrimary(victim);
  await victim.publish({ terminating: true, ready: false });
  await bed.settled(others);
  await bed.letSidecarsRun(4);
  expect(bed.steps().slice(-2)).toEqual(["handover mongo-0", "remove mongo-0"]);
  expect((await bed.config()).version).toBe(version + 1);
  await bed.assertSafe();
});
