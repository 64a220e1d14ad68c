// Tests on real mongods of a users file that is very large or slow to apply. The sidecar refuses the file or works through it,
// and membership changes do not wait for the users.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { manyUsers, nestedAliases } from "../support/bulk.js";
import { PASSWORD, rolesOf, securedBed } from "../support/login.js";
import { until } from "../support/wait.js";

async function bedWithUsers(users: string) {
  const bed = await securedBed({ quickElections: false, mongodArgs: ["--setParameter", "enableTestCommands=1"] });
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  bed.env.MONGO_SIDECAR_USERS_FILE = bed.file("users.yaml", `users:\n${users}`);
  bed.file("app-password", PASSWORD);
  return bed;
}

/**
 * Makes each rolesInfo take most of the sidecar's read deadline. Returns a function that ends the delay and returns the count of
 * slow answers.
 */
async function slowDown(pod) {
  const data = { failCommands: ["rolesInfo"], blockConnection: true, blockTimeMS: 2500 };
  await pod.run({ configureFailPoint: "failCommand", mode: "alwaysOn", data });
  return async () => (await pod.run({ configureFailPoint: "failCommand", mode: "off" })).count;
}

const countUsers = (pod) => pod.client.db("admin").collection("system.users").countDocuments();
const reports = ({ sidecar }, words: RegExp) =>
  until(async () => {
    const { findings } = await sidecar.status();
    return findings.some(({ reason, message }) => reason === "bad-declaration" && words.test(message));
  }, 20);

test("a users file that is over a limit creates no user, the status names the limit, and the corrected file is then applied", async () => {
  const bed = await bedWithUsers(manyUsers(10_000, "[]", "pw"));
  bed.file("pw", PASSWORD);
  const [pod] = await bed.form(1);
  await reports(pod, /is not used: it is over the limit of 1,000 users/);
  bed.file("users.yaml", `users:\n${nestedAliases()}`);
  await reports(pod, /aliases written out, is over the limit of 512 KiB/);
  expect(await countUsers(pod)).toBe(0);
  bed.file("users.yaml", `users:\n${manyUsers(1)}`);
  await until(() => rolesOf(pod, "user0", PASSWORD));
});

test("a password file that is a named pipe does not stop the set from forming, or the other users from being created", async () => {
  const bed = await bedWithUsers(`  - { name: piped, roles: [], passwordFile: pipe }\n${manyUsers(1)}`);
  execFileSync("mkfifo", [join(bed.directory, "pipe")]);
  const [pod] = await bed.form(1);
  await reports(pod, /piped.*not a regular file/);
  expect(await until(() => rolesOf(pod, "user0", PASSWORD))).toEqual([{ role: "read", db: "admin" }]);
});

test("the sidecar keeps running passes of the reconcile loop while mongod is slow to answer rolesInfo for the declared users", async () => {
  const bed = await bedWithUsers(manyUsers(1));
  const [pod] = await bed.form(1);
  const stop = await slowDown(pod);
  const passes = () => pod.sidecar.metric("pass_duration_seconds_count");
  const before = await passes();
  await until(async () => (await passes()) >= before + 6);
  const slowAnswers = await stop();
  expect(slowAnswers).toBeGreaterThan(0);
  expect(slowAnswers).toBeLessThan(5);
});

test("while a thousand declared users are being created, the set forms and a killed primary is replaced, and no user is created twice", async () => {
  const bed = await bedWithUsers(manyUsers(1000));
  await bed.form(3);
  const first = await bed.primary();
  await until(async () => (await countUsers(first)) > 0);
  await bed.stopElectionTimer();
  await bed.letSidecarsRun(0);
  await first.stopMongod();
  const primary = await bed.primary();
  const stop = await slowDown(primary);
  const made = await countUsers(primary);
  expect(made).toBeLessThan(990);
  await until(async () => (await countUsers(primary)) >= made + 10, 90);
  // The sidecar creates many users after one read of the roles, so only a few rolesInfo commands were sent.
  expect(await stop()).toBeLessThan(8);
  await rolesOf(primary, `user${made + 9}`, PASSWORD);
  expect(primary.sidecar.lines.join()).not.toMatch(/already exists/);
});
