import { MongoClient } from "mongodb";
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

const KEY = "c2VjcmV0a2V5Zm9ydGVzdHM";
const PASSWORD = " p@ss:w/rd%20 ünï$ ";
const INTERNAL = { auth: { username: "__system", password: KEY }, authSource: "local", authMechanism: "SCRAM-SHA-256" };

/** The least role of docs/security.md. */
const ROLE = {
  createRole: "sidecar",
  roles: [],
  privileges: [
    {
      resource: { cluster: true },
      actions: ["replSetGetStatus", "replSetGetConfig", "replSetConfigure", "replSetStateChange"],
    },
  ],
};

async function securedBed() {
  const bed = await testbed({ client: INTERNAL });
  bed.options.keyFile = bed.file("keyfile", `${KEY.slice(0, 10)}\n${KEY.slice(10)}\n`);
  return bed;
}

async function rolesOf(pod, username: string, password: string) {
  const client = new MongoClient(`mongodb://127.0.0.1:${pod.port}`, {
    directConnection: true,
    auth: { username, password },
  });
  const { authInfo } = await client
    .db("admin")
    .command({ connectionStatus: 1 })
    .finally(() => client.close());
  return authInfo.authenticatedUserRoles;
}

test("from empty volumes, the set forms and gets its admin, although the first sidecar dies after initiating", async () => {
  const bed = await securedBed();
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  const pods = await bed.scale(3);
  await until(() => bed.steps().includes("initiate mongo-0"));
  // This one knew of no admin, so the next finds exactly what a kill between the two steps leaves.
  await end(pods[0].sidecar.process);
  await bed.primary([pods[0]]);
  pods[0].env = { MONGODB_USERNAME: "admin", MONGODB_PASSWORD_FILE: bed.file("password", `${PASSWORD}\n`) };
  pods[0].startSidecar();
  await bed.settled(pods);
  expect(await until(() => rolesOf(pods[0], "admin", PASSWORD))).toEqual([{ role: "root", db: "admin" }]);
  expect(bed.lines.join()).not.toContain(PASSWORD.trim());
});

test("a root user that the image made on each empty volume is enough to form a set", async () => {
  const bed = await securedBed();
  const { keyFile, client } = bed.options;
  const pods = await bed.declare(2);
  Object.assign(bed.options, { keyFile: undefined, client: {} });
  const initialise = async (pod) => {
    pod.replSet = undefined;
    await pod.startMongod();
    await pod.run({ createUser: "root", pwd: PASSWORD, roles: ["root"] });
    await pod.run({ create: "seeded" }, "app");
    await pod.stopMongod("SIGTERM");
    pod.replSet = "rs0";
  };
  await Promise.all(pods.map(initialise));
  Object.assign(bed.options, { keyFile, client });
  Object.assign(bed.env, { MONGO_USERNAME: "root", MONGO_PASSWORD: PASSWORD });
  await bed.scale(2);
  await bed.settled(pods);
  expect(await rolesOf(pods[1], "root", PASSWORD)).toHaveLength(1);
});

test("C11: a wrong password or key changes nothing and leaks nothing; with the least role and a rotated file, an empty pod joins", async () => {
  const bed = await securedBed();
  const [first] = await bed.declare(1);
  first.env = { MONGO_SIDECAR_KEYFILE: bed.options.keyFile };
  await bed.form(1);
  await first.run(ROLE);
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
  await bed.settled(pods);
  await first.publish({ terminating: true });
  await bed.primary([pods[1]]);
  await first.publish({ terminating: false });

  const [, , stranger] = await bed.declare(3);
  bed.options.keyFile = bed.file("other-key", "otherkeyotherkey");
  await stranger.start();
  await until(async () => (await pods[1].sidecar.finding(stranger.name)).reason === "key-mismatch");
  expect(JSON.stringify([outputs, bed.lines])).not.toMatch(/wrong-password|wrongkey|otherkey|p@ss|c2VjcmV0a2/);
});
