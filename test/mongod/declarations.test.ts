// Tests on real mongods of declared users and replica set settings, and of changing the key file.
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KEY, PASSWORD, rolesOf, securedBed } from "../support/login.js";
import { statefulSetManifest } from "../support/manifests.js";
import { until } from "../support/wait.js";

const APP = "  - { name: app, database: shop, roles: [readWrite, read@reports], passwordFile: app-password }\n";
const ADMIN = "  - { name: admin, roles: [root], passwordFile: admin-password }\n";
const reported = async ({ sidecar }, kind: "findings" | "warnings", reason: string) =>
  (await sidecar.status())[kind].filter((each) => each.reason === reason).map(({ message }) => message);

async function bedWithUsers(users: string) {
  const bed = await securedBed();
  Object.assign(bed.env, {
    MONGO_SIDECAR_KEYFILE: bed.options.keyFile,
    MONGODB_USERNAME: "admin",
    MONGODB_PASSWORD_FILE: bed.file("admin-password", "hunter2-admin\n"),
    MONGO_SIDECAR_USERS_FILE: bed.file("users.yaml", `users:\n${users}`),
  });
  bed.file("app-password", `${PASSWORD}\n`);
  return bed;
}

test("a declared user is created, gets the new password when its password file changes, and is dropped once it is no longer declared", async () => {
  const bed = await bedWithUsers(APP);
  const [pod] = await bed.form(2);
  const term = await bed.term();
  expect(await until(() => rolesOf(pod, "app", PASSWORD, "shop"))).toEqual(
    expect.arrayContaining([
      { role: "readWrite", db: "shop" },
      { role: "read", db: "reports" },
    ]),
  );
  bed.file("app-password", "hunter2-next");
  await until(() => rolesOf(pod, "app", "hunter2-next", "shop"));
  await expect(rolesOf(pod, "app", PASSWORD, "shop")).rejects.toThrow("Authentication failed");

  const login = { auth: { username: "app", password: "hunter2-next" }, authSource: "shop" };
  const connected = new MongoClient(`mongodb://127.0.0.1:${pod.port}`, { directConnection: true, ...login });
  onTestFinished(() => connected.close());
  const read = () => connected.db("shop").collection("orders").findOne();
  await read();
  bed.file("users.yaml", "users: []");
  await until(
    () =>
      read().then(
        () => false,
        ({ code }) => code === 13 || code === 18,
      ),
    20,
  );
  await expect(rolesOf(pod, "app", "hunter2-next", "shop")).rejects.toThrow("Authentication failed");
  await until(() => bed.steps().includes("drop-user app@shop"));
  expect(await bed.term()).toBe(term);
  expect(bed.steps().filter((step) => step.includes("user"))).toEqual([
    "create-user app@shop",
    "update-user app@shop",
    "drop-user app@shop",
  ]);
  expect(JSON.stringify([bed.lines, await pod.sidecar.status()])).not.toMatch(/hunter2|p@ss/);
});

test("the sidecar drops neither the administrator nor a user that somebody else made, and drops nobody while the users file is invalid or in a dry run", async () => {
  const bed = await bedWithUsers("");
  const [pod] = await bed.form(1);
  await until(() => rolesOf(pod, "admin", "hunter2-admin"));
  const shop = pod.client.db("shop");
  const names = async () => (await pod.run({ usersInfo: { forAllDBs: true } })).users.map(({ user }) => user).sort();
  await shop.command({ createUser: "theirs", pwd: "x", roles: [] });
  // An earlier release of the sidecar created its declared users without the marker that the sidecar now puts in their `customData`.
  await shop.command({
    createUser: "app",
    pwd: PASSWORD,
    roles: ["readWrite", { role: "read", db: "reports" }],
    customData: { team: "shop" },
  });
  const mongoK8sSidecar = { version: 1, keeper: "elsewhere/mongo", listedAt: 0 };
  await shop.command({ createUser: "restored", pwd: "x", roles: [], customData: { mongoK8sSidecar } });
  bed.file("users.yaml", `users:\n${APP}${ADMIN}`);
  await until(() => ["app@shop", "admin@admin"].every((name) => bed.steps().includes(`update-user ${name}`)), 20);
  expect((await shop.command({ usersInfo: "app" })).users[0].customData).toMatchObject({
    team: "shop",
    mongoK8sSidecar: { version: 1 },
  });

  const everybody = ["admin", "app", "restored", "theirs"];
  for (const text of ["", "users: [", "users: [{ nmae: app }]", `users:\n${APP.replace("app-password", "missing")}`]) {
    bed.file("users.yaml", text);
    await bed.letSidecarsRun(0);
    expect(await names(), text).toEqual(everybody);
  }
  bed.env.MONGO_SIDECAR_DRY_RUN = "true";
  await pod.restartSidecar();
  bed.file("users.yaml", "users: []");
  await until(() => bed.lines.some((line) => line.includes("Drop the user app@shop")));
  expect(await names()).toEqual(everybody);
  bed.env.MONGO_SIDECAR_DRY_RUN = "";
  await pod.restartSidecar();
  await until(async () => !(await names()).includes("app"));
  await bed.letSidecarsRun(0);
  expect(await names()).toEqual(["admin", "restored", "theirs"]);
});

test("a change of the administrator's password in the Secret is reported, and is applied once the administrator is a declared user", async () => {
  const bed = await bedWithUsers("");
  const [pod] = await bed.form(1);
  await until(() => rolesOf(pod, "admin", "hunter2-admin"));
  bed.file("admin-password", "hunter2-next");
  const message = await until(async () => (await reported(pod, "warnings", "password-differs")).at(0));
  expect(message).toMatch(/Secret and the server disagree.*admin.*MONGO_SIDECAR_SYNC_ADMIN_PASSWORD/);
  expect(await pod.sidecar.exec("status")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("password-differs"),
  });
  await rolesOf(pod, "admin", "hunter2-admin");

  bed.file("users.yaml", `users:\n${ADMIN}`);
  await until(() => rolesOf(pod, "admin", "hunter2-next"));
  await until(async () => (await reported(pod, "warnings", "password-differs")).length === 0);
});

test("each invalid declared user or setting is reported and changes nothing, and the set still forms", async () => {
  const bed = await bedWithUsers(
    "  - { name: typo, roles: [readwrite], passwordFile: app-password }\n" +
      "  - { name: lost, roles: [read], passwordFile: ./missing }\n" +
      "  - { name: flat, roles: 7, passwordFile: app-password }\n" +
      APP,
  );
  Object.assign(bed.env, { MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "soon", MONGO_SIDECAR_CHAINING: "false" });
  await bed.settled(await bed.scale(2));
  const primary = await bed.primary();
  await until(() => rolesOf(primary, "app", PASSWORD, "shop"));
  const messages = (await reported(primary, "findings", "bad-declaration")).join("\n");
  for (const words of [
    /typo@admin.*no role readwrite@admin/,
    /lost.*missing/,
    /flat.*list of roles/,
    /ELECTION_TIMEOUT_SECONDS/,
  ])
    expect(messages).toMatch(words);
  expect(await primary.client.db("admin").collection("system.users").distinct("user")).toEqual(["admin", "app"]);
  expect((await bed.config()).settings).toMatchObject({ electionTimeoutMillis: 10_000, chainingAllowed: true });
});

test("declared replica set settings are applied and enforced, other settings are untouched, and a dry run or a pause applies nothing", async () => {
  const bed = await testbed();
  const [pod] = await bed.form(1);
  await bed.reconfigure(({ settings }) => (settings.catchUpTimeoutMillis = 7000));
  const { version, settings } = await bed.config();
  pod.env = {
    MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: " 2.5 ",
    MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS: "0.25",
    MONGO_SIDECAR_CHAINING: "No",
    MONGO_SIDECAR_DEFAULT_WRITE_CONCERN: "Majority",
    MONGO_SIDECAR_DRY_RUN: "true",
  };
  await pod.restartSidecar();
  await until(() => bed.lines.some((line) => line.includes("electionTimeoutMillis to 2500")));
  await bed.api.put("statefulsets", statefulSetManifest("mongo", 1, { "mongo-k8s-sidecar/paused": "true" }));
  pod.env.MONGO_SIDECAR_DRY_RUN = "";
  await pod.restartSidecar();
  await bed.letSidecarsRun(1);
  expect((await bed.config()).version).toBe(version);

  await bed.declare(1);
  const declared = { ...settings, electionTimeoutMillis: 2500, heartbeatIntervalMillis: 250, chainingAllowed: false };
  await until(async () => (await pod.run({ getDefaultRWConcern: 1 })).defaultWriteConcernSource === "global");
  expect((await bed.config()).settings).toEqual(declared);
  await bed.reconfigure((config) => (config.settings.chainingAllowed = true));
  await until(async () => (await bed.config()).version === version + 3);
  expect((await bed.config()).settings).toEqual(declared);
});

const NEW_KEY = "bmV3ZXJrZXlmb3J0ZXN0cw";

fullRunTest(
  "the key file is rotated in two rollouts, with the keys as a YAML block list or flow list, and no sidecar's login fails",
  async () => {
    const bed = await securedBed();
    bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
    const pods = await bed.form(2);
    // The sidecars read each new key file at once, but a mongod reads the key file only when it restarts.
    const restart = async (pod, keys: string) => {
      bed.file("keyfile", keys);
      for (const each of pods) await each.restartSidecar();
      await pod.delete();
      await pod.start();
      await bed.settled(pods);
      for (const { sidecar } of pods) await until(async () => (await sidecar.status()).health === "healthy");
    };
    await restart(pods[1], `- ${KEY}\n- ${NEW_KEY}\n`);
    await restart(pods[0], `["${KEY}", ${NEW_KEY}]`);
    bed.options.client = { ...bed.options.client, auth: { username: "__system", password: NEW_KEY } };
    await restart(pods[1], `${NEW_KEY}\n`);
    await restart(pods[0], `${NEW_KEY}\n`);
    expect(bed.lines.join()).not.toMatch(/login-failed|key-mismatch/);
  },
);
