// Tests on real mongods that require a login: forming a set, the first user, and wrong or changed credentials.
import { expect, test } from "vitest";
import { LEAST_ROLE, PASSWORD, rolesOf, securedBed, setWithLeastRole } from "../support/login.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

test("a set that requires a login forms from empty volumes and gets its admin user, although the first sidecar dies after replSetInitiate", async () => {
  const bed = await securedBed();
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  const pods = await bed.scale(3);
  await until(() => bed.steps().includes("initiate mongo-0"));
  // The first sidecar was configured with no admin user to create. So the sidecar that replaces it finds the same state as if the
  // first had been killed between replSetInitiate and createUser.
  await end(pods[0].sidecar.process);
  await bed.primary([pods[0]]);
  pods[0].env = { MONGODB_USERNAME: "admin", MONGODB_PASSWORD_FILE: bed.file("password", `${PASSWORD}\n`) };
  pods[0].startSidecar();
  await bed.settled(pods);
  expect(await until(() => rolesOf(pods[0], "admin", PASSWORD))).toEqual([{ role: "root", db: "admin" }]);
  expect(bed.lines.join()).not.toContain(PASSWORD.trim());
});

test("a set forms from volumes on which the image created a root user, and a member's sidecar logs in again after initial sync", async () => {
  const bed = await securedBed();
  const all = await bed.declare(3);
  const createRoot = (client) => client.db("admin").command({ createUser: "root", pwd: PASSWORD, roles: ["root"] });
  await Promise.all(all.map((pod) => pod.fillAsStandalone(createRoot)));
  Object.assign(bed.env, { MONGO_USERNAME: "root", MONGO_PASSWORD: PASSWORD });
  const pods = await bed.form(2);
  expect(await rolesOf(pods[1], "root", PASSWORD)).toHaveLength(1);

  await bed.makePrimary(pods[1]);
  await end(pods[0].sidecar.process);
  await bed.settled(await bed.scale(3));
  expect(pods[1].sidecar.log.filter(({ step }) => step === "add")).toMatchObject([{ subjects: ["mongo-2"] }]);
});

test("a sidecar logs in again after its MongoDB user is dropped and recreated", async () => {
  const { bed, pods } = await setWithLeastRole(1);
  await until(async () => (await pods[0].sidecar.status()).health === "healthy");
  pods[0].sidecar.process.kill("SIGSTOP");
  await pods[0].run({ dropUser: "sidecar" });
  await pods[0].run({ createUser: "sidecar", pwd: PASSWORD, roles: ["sidecar"] });
  pods[0].sidecar.process.kill("SIGCONT");
  await bed.letSidecarsRun(2);
  expect(await pods[0].sidecar.status()).toMatchObject({ health: "healthy", next: { reason: "steady" } });
});

test("a wrong password or key changes nothing in the set and is never logged; once the password file is fixed, a pod whose discard-data annotation allows erasing its volume joins the set", async () => {
  const bed = await securedBed();
  const [first] = await bed.declare(1);
  first.env = { MONGO_SIDECAR_KEYFILE: bed.options.keyFile };
  await bed.form(1);
  await first.run(LEAST_ROLE);
  await first.run({ createUser: "sidecar", pwd: PASSWORD, roles: ["sidecar"] });

  const password = bed.file("password", "wrong-password\n");
  Object.assign(bed.env, { MONGODB_USERNAME: "sidecar", MONGODB_PASSWORD_FILE: password });
  const outputs = [];
  const restartRefused = async (env, words) => {
    await end(first.sidecar.process);
    first.env = env;
    first.startSidecar();
    await until(() => first.sidecar.log.some(({ reason, msg }) => reason === "login-failed" && words.test(msg)));
    outputs.push(
      await first.sidecar.status(),
      await first.sidecar.exec("status"),
      await first.sidecar.exec("recover"),
      await (await first.sidecar.get("/metrics")).text(),
    );
  };
  await restartRefused(
    { MONGO_SIDECAR_KEYFILE: bed.file("wrong-key", "wrongkeywrongkey") },
    /MONGO_SIDECAR_KEYFILE is not the one/,
  );
  const pods = await bed.scale(2);
  await restartRefused({}, /wrong password/);
  expect((await bed.config()).members).toHaveLength(1);

  bed.file("password", `${PASSWORD}\n`);
  await until(async () => (await first.sidecar.finding("mongo-1")).reason === "data-unknown");
  bed.pods[1].annotations = { "mongo-k8s-sidecar/discard-data": "true" };
  await pods[1].publish();
  await bed.settled(pods);
  await first.publish({ terminating: true });
  await bed.primary([pods[1]]);
  await first.publish({ terminating: false });

  const [, , stranger] = await bed.declare(3);
  bed.options.keyFile = bed.file("other-key", "otherkeyotherkey");
  stranger.annotations = pods[1].annotations;
  await stranger.start();
  await until(async () => (await pods[1].sidecar.finding(stranger.name)).reason === "key-mismatch");
  expect(JSON.stringify([outputs, bed.lines])).not.toMatch(/wrong-password|wrongkey|otherkey|p@ss|c2VjcmV0a2/);
});
