// Tests on real mongods that a sidecar which cannot read a mongod or the Kubernetes API neither acts on a guess, nor reports the set
// as healthy.
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { setWithLeastRole } from "../support/login.js";
import { until } from "../support/wait.js";

const FAILPOINTS = ["--setParameter", "enableTestCommands=1"];

test("a RECOVERING voter that refuses the sidecar's login keeps its vote, and no log line advises emptying its volume", async () => {
  const { bed, pods } = await setWithLeastRole(3, { mongodArgs: FAILPOINTS });
  const [primary, , voter] = pods;
  await bed.makePrimary(primary);
  const { version } = await bed.config();
  const data = { failCommands: ["saslContinue"], errorCode: 18, appName: "mongo-k8s-sidecar/mongo-0" };
  await voter.run({ configureFailPoint: "failCommand", mode: "alwaysOn", data });
  await voter.run({ replSetMaintenance: true });
  await until(async () => (await primary.sidecar.status()).members[2].state === "recovering");
  await bed.letSidecarsRun(3);
  expect((await bed.config()).version).toBe(version);
  expect(bed.lines.join()).not.toMatch(/empty its volume/i);
});

test("a wiped voter that refuses the sidecar's login loses its vote, because its reply to hello shows that it has no data", async () => {
  const { bed, pods } = await setWithLeastRole(3);
  await bed.makePrimary(pods[0]);
  await pods[2].destroy();
  pods[2].wipe();
  pods[2].mongodArgs = [
    ...FAILPOINTS,
    "--setParameter",
    'failpoint.initialSyncHangBeforeCopyingDatabases={mode:"alwaysOn"}',
  ];
  await pods[2].launch();
  await until(async () => (await bed.config()).members[2].votes === 0);
  expect(await bed.allSteps()).toContain("demote mongo-2");
});

test("when the pods return at new IPs, no reconfiguration to those IPs is forced while the sidecars cannot read the members' oplogs", async () => {
  const { bed, pods } = await setWithLeastRole(2);
  const { version } = await bed.config();
  await Promise.all(pods.map((pod) => pod.destroy()));
  for (const pod of pods) pod.moveToNewIp();
  await Promise.all(pods.map((pod) => pod.start()));
  await bed.letSidecarsRun(4);
  expect((await pods[0].run({ replSetGetConfig: 1 })).config.version).toBe(version);
  await until(async () =>
    /oplog of mongo-0, mongo-1 cannot be read/.test((await pods[0].sidecar.status()).next.message),
  );
});

test("a member that is briefly RECOVERING is reported as syncing, with no advice to empty its volume", async () => {
  const { bed, pods } = await runningSet(3);
  await bed.makePrimary(pods[0]);
  await pods[2].run({ replSetMaintenance: true });
  await until(async () => (await pods[0].sidecar.status()).members[2].state === "recovering");
  expect(await pods[0].sidecar.finding("mongo-2")).toEqual({
    pod: "mongo-2",
    reason: "syncing",
    message: expect.not.stringMatching(/empty/i),
  });
});

test("a sidecar whose Kubernetes API requests hang reports unknown health, and says how old its view of the pods is", async () => {
  const { bed, pods } = await runningSet(1);
  const [{ sidecar }] = pods;
  await until(async () => (await sidecar.status()).health === "healthy");
  bed.api.fault = "hang";
  await bed.letSidecarsRun(10);
  expect(await sidecar.metric('last_good_read_age_seconds{source="kubernetes"}')).toBeGreaterThan(10);
  const status = await sidecar.status();
  expect(status).toMatchObject({
    health: "unknown",
    next: { message: expect.stringMatching(/\d+ s old.*cannot tell/) },
  });
  expect(status.ageSeconds).toBeGreaterThanOrEqual(10);
  bed.api.fault = undefined;
  await until(async () => (await sidecar.status()).health === "healthy");
});

test("a member that has stopped answering is reported in the sidecar's status before replSetGetStatus shows it as down", async () => {
  const { bed, pods } = await runningSet(3, { quickElections: false });
  await bed.makePrimary(pods[0]);
  await bed.reconfigure(({ settings }) =>
    Object.assign(settings, { heartbeatTimeoutSecs: 60, electionTimeoutMillis: 60_000 }),
  );
  await bed.settled(pods);
  await pods[2].killNode();
  const status = await until(async () => {
    const seen = await pods[0].sidecar.status();
    return seen.health === "degraded" && seen;
  });
  expect(status).toMatchObject({
    members: [{}, {}, { state: "secondary" }],
    findings: [{ pod: "mongo-2", reason: "member-down" }],
  });
});
