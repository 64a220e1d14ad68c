// Tests of the built test kit, `startReplicaSet`. test/kube/package.test.ts tests the kit as an installed package.
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { startReplicaSet } from "../../dist/index.js";
import { Application } from "../../src/tools/kit/application.js";
import { PASSWORD } from "../support/login.js";
import { launch, runToEnd } from "../support/processes.js";
import { until } from "../support/wait.js";

async function started(options) {
  const set = await startReplicaSet(options);
  const client = await MongoClient.connect(set.uri);
  onTestFinished(() => set.stop());
  onTestFinished(() => void client.close().catch(() => {}));
  const states = async () => {
    const { members } = await client.db("admin").command({ replSetGetStatus: 1 });
    return Object.fromEntries(
      members.map(({ name, state }) => [set.members.find(({ host }) => host === name)?.name, state]),
    );
  };
  return { set, client, states };
}
const sorted = (states) => Object.values(states).sort((a, b) => a - b);

test("each test kit action on the whole set has taken effect when its promise resolves, and no majority write is lost", async () => {
  const { set, client, states } = await started({ login: { username: "ad min", password: PASSWORD } });
  const application = new Application(set.uri, 100);
  onTestFinished(() => application.stop());
  expect(sorted(await states())).toEqual([1, 2, 2]);
  const anonymous = await MongoClient.connect(set.uri.replace(/\/\/.*@/, "//"));
  await expect(
    anonymous
      .db("app")
      .collection("writes")
      .findOne()
      .finally(() => anonymous.close()),
  ).rejects.toMatchObject({ code: 13 });

  const crashed = await set.crashPrimary();
  expect((await states())[crashed.name]).toBe(2);
  const successor = await set.stepDown();
  expect((await states())[successor.name]).toBe(1);
  await set.rollingRestart();
  await set.scale(4);
  expect(sorted(await states())).toEqual([1, 2, 2, 2]);
  await set.scale(1);
  expect(await states()).toEqual({ "mongo-0": 1 });
  expect(await set.status()).toMatchObject({ health: "healthy", set: { voters: 1 } });
  expect(await application.missingFrom(client)).toEqual([]);
  await expect(set.stepDown()).rejects.toThrow("No other member");
});

test("each test kit action on one member has taken effect when its promise resolves", async () => {
  const { set, client, states } = await started({});
  const [, second, third] = set.members;
  await client.db("app").collection("notes").insertOne({});
  await second.kill();
  expect((await states())[second.name]).toBe(8);
  await expect(set.waitUntilHealthy()).rejects.toThrow("Call restart()");
  await second.restart();
  await third.freeze();
  expect((await states())[third.name]).toBe(8);
  await third.thaw();
  await second.wipe();
  expect(sorted(await states())).toEqual([1, 2, 2]);
  await third.lose();
  expect(await states()).toEqual({ "mongo-0": 1, "mongo-1": 2 });
  await third.restart();
  await set.waitUntilHealthy();
  expect(sorted(await states())).toEqual([1, 2, 2]);
  await set.stop();
  await expect(set.status()).rejects.toThrow("has been stopped");
});

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "kit-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
const script = (body: string) => [
  "--eval",
  `const { startReplicaSet } = require("./dist/index.cjs"); (async () => { ${body} })()`,
];
const environmentOf = (pid: string) => {
  try {
    return readFileSync(`/proc/${pid}/environ`, "utf8");
  } catch {
    return "";
  }
};

test("the test kit prints nothing, and leaves no process or file behind when the whole test run is killed", async () => {
  const TMPDIR = scratch();
  const body = `const set = await startReplicaSet({ members: 1 }); await set.members[0].freeze(); console.log("up"); setInterval(() => {}, 1000)`;
  const run = launch(process.execPath, script(body), { env: { ...process.env, TMPDIR }, detached: true });
  const left = () =>
    readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && environmentOf(pid).includes(`TMPDIR=${TMPDIR}\0`));
  expect(String(await Promise.race([once(run.stdout, "data"), once(run.stderr, "data")]))).toBe("up\n");
  expect([left().length, readdirSync(TMPDIR).length]).toEqual([3, 1]);
  process.kill(-Number(run.pid), "SIGKILL");
  await until(() => left().length + readdirSync(TMPDIR).length === 0);
});

test.each([
  ["{}", { PATH: "", MONGOMS_SYSTEM_BINARY: "" }, /No mongod was found.*Put mongod on PATH/],
  ['{ binary: "/no/mongod" }', {}, /There is no mongod at \/no\/mongod/],
  ['{ version: "4.9.1" }', {}, /No mongod of version 4.9.1/],
  ['{ settings: { MONGO_SIDECAR_SLEEP_SECONDS: "soon" } }', {}, /MONGO_SIDECAR_SLEEP_SECONDS is "soon"/],
  ['{ args: ["--noSuchFlag"] }', {}, /mongod of mongo-\d did not start.*unrecognised option '--noSuchFlag'/],
  ['{ args: ["--setParameter", "noSuchParameter=1"] }', {}, /mongod of mongo-\d did not start.*noSuchParameter/],
])(
  "startReplicaSet(%s) that cannot start fails with the cause, and leaves no file behind",
  async (options, env, words) => {
    const TMPDIR = scratch();
    const body = `await startReplicaSet(${options}).catch(({ message }) => console.log(message))`;
    const offline = { MONGOMS_RUNTIME_DOWNLOAD: "false", MONGOMS_DOWNLOAD_DIR: scratch() };
    const result = await runToEnd(process.execPath, script(body), {
      env: { ...process.env, ...offline, ...env, TMPDIR },
    });
    expect([result, readdirSync(TMPDIR)]).toEqual([{ code: 0, stdout: expect.stringMatching(words), stderr: "" }, []]);
  },
);

test.each([
  [{ member: 1 }, /member is not an option\. The options are members, /],
  [{ onlog: () => {} }, /onlog is not an option/],
  [3, /expected an object of options/],
  [{ members: 0 }, /members: expected a whole number from 1 to 50/],
  [{ members: 1, count: 3 }, /count is another name for members/],
  [{ replSet: { count: 1 } }, /replSet is not an option\. .*top level/],
  [{ auth: { enable: true } }, /auth is not an option\. .*login/],
  [{ binary: { version: "8.0.23" } }, /binary: expected the path of a mongod.*option version/],
  [{ storageEngine: "ephemeralForTest" }, /storageEngine: expected wiredTiger/],
  [{ MONGO_SIDECAR_DRY_RUN: "true" }, /MONGO_SIDECAR_DRY_RUN is not an option\. .*in settings/],
  [{ settings: { members: "1" } }, /settings\.members: not a setting/],
  [{ settings: { MONGO_SIDECAR_SLEEP: "1" } }, /settings\.MONGO_SIDECAR_SLEEP: not a setting/],
  [{ login: { username: "a" } }, /login\.password: expected a string/],
  [{ login: { username: "a", password: "b", roles: [] } }, /login: .*roles/],
  [{ dbName: "my.shop" }, /dbName: expected the name of a database/],
  [{ args: "--notablescan" }, /args: expected an array of strings/],
  [{ args: ["--port", "1"] }, /args\.0: .*--port/],
  [{ args: ["--replSet=other"] }, /args\.0: .*--replSet.*option name/],
])("startReplicaSet(%o) is refused, with a message that names the cause", async (options, words) => {
  await expect(startReplicaSet(options).then((set) => set.stop())).rejects.toThrow(words);
});

test("on Windows, startReplicaSet says that it is not supported, before it looks for a mongod", async () => {
  const body = `Object.defineProperty(process, "platform", { value: "win32" });
    await startReplicaSet({ binary: "/no/mongod" }).catch(({ message }) => console.log(message))`;
  expect((await runToEnd(process.execPath, script(body))).stdout).toMatch(/not supported on Windows.*WSL/);
});

test("the test kit's options count, name, dbName, args, storageEngine and getUri mean what they mean to MongoMemoryReplSet", async () => {
  const { set, client } = await started({
    count: 1,
    name: "testset",
    dbName: "shop",
    storageEngine: "wiredTiger",
    // The test kit has defaults of its own for --oplogSize and for this server parameter, which `args` must override.
    args: ["--slowms", "123", "--oplogSize", "64", "--setParameter", "oplogNetworkTimeoutBufferSeconds=2"],
    login: { username: "admin", password: PASSWORD },
  });
  await client.db().collection("orders").insertOne({});
  await set.rollingRestart();

  await using other = await MongoClient.connect(set.getUri("billing"));
  const admin = other.db("admin");
  expect([other.db().databaseName, set.getUri()]).toEqual(["billing", set.uri]);
  expect(await other.db("shop").collection("orders").countDocuments()).toBe(1);
  expect(await admin.command({ hello: 1 })).toMatchObject({ setName: "testset", hosts: [set.members[0].host] });
  expect(await admin.command({ profile: -1 })).toMatchObject({ slowms: 123 });
  expect(await other.db("local").command({ collStats: "oplog.rs" })).toMatchObject({ maxSize: 64 * 2 ** 20 });
  expect(await admin.command({ getParameter: "*" })).toMatchObject({
    oplogNetworkTimeoutBufferSeconds: 2,
    diagnosticDataCollectionEnabled: false,
  });
});
