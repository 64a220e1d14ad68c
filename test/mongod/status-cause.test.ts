// Tests on real mongods that the first line of the `status` command gives the set's true health, and the true cause of a problem.
import { randomBytes } from "node:crypto";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { LEAST_ROLE, PASSWORD, securedBed } from "../support/login.js";
import { until } from "../support/wait.js";

const headline = async ({ sidecar }) => (await sidecar.exec("status")).stdout.split(/:\s+set|\n/)[0];

test("a set with an arbiter, whose sidecars log in with a password, is reported healthy by the primary's pod and the arbiter's pod", async () => {
  const bed = await securedBed();
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  const pods = await bed.formWithArbiter();
  const [primary, , arbiter] = pods;
  await primary.run(LEAST_ROLE);
  await primary.run({ createUser: "sidecar", pwd: PASSWORD, roles: ["sidecar"], writeConcern: { w: 2 } });
  Object.assign(bed.env, { MONGO_SIDECAR_KEYFILE: "", MONGODB_USERNAME: "sidecar", MONGODB_PASSWORD: PASSWORD });
  await Promise.all(pods.map((pod) => pod.restartSidecar()));
  for (const pod of [primary, arbiter])
    await until(async () => (expect(await headline(pod)).toBe("HEALTHY"), true), 20);
  expect(await arbiter.sidecar.status()).toMatchObject({ health: "healthy", next: { reason: "following" } });
  expect(await arbiter.sidecar.metric("problems")).toBe(0);
});

test("when one of two voters returns too stale to catch up, it loses its vote, and the status reports one problem, which says to empty its volume", async () => {
  const bed = await testbed({ mongodArgs: ["--syncdelay=1"] });
  const [primary, stale] = await bed.form(2);
  await bed.stopElectionTimer();
  await stale.run({ fsync: 1 });
  const old = await stale.snapshot(join(bed.directory, "old"));
  const { lastWrite } = await primary.run({ hello: 1 });
  await primary.run({ insert: "bulk", documents: [{}] }, "app");
  await until(async () => {
    await primary.run({ update: "bulk", updates: [{ q: {}, u: { text: randomBytes(5e6) } }] }, "app");
    return (await primary.client.db("local").collection("oplog.rs").findOne()).ts.t > lastWrite.opTime.ts.t;
  });
  await stale.stopMongod();
  stale.wipe();
  renameSync(old, stale.volume);
  await stale.startMongod();

  await bed.startWriter();
  expect((await bed.config()).members.map(({ votes }) => votes)).toEqual([1, 0]);
  const { cause, findings, warnings } = await primary.sidecar.status();
  expect([cause, warnings]).toEqual([{ pod: "mongo-1", reason: "member-recovering" }, []]);
  expect(findings).toMatchObject([{ message: expect.stringMatching(/too stale to catch up.*Empty its volume/) }]);
});
