// Tests of the sidecar's connections to a real mongod that is at its connection limit, stalls, or hangs in a command.
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/io/mongo/connection.js";
import { testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

/**
 * Takes every free connection of the mongod, and each one that becomes free, as a busy application does. Returns a function that
 * lets them go.
 */
function exhaust(port: number, count: number) {
  const ended = new AbortController();
  const hold = () =>
    connect({ host: "127.0.0.1", port, signal: ended.signal })
      .on("error", () => {})
      .on("close", () => ended.signal.aborted || setTimeout(hold, 20));
  Array.from({ length: count }, hold);
  onTestFinished(() => ended.abort());
  return () => ended.abort();
}

test("a primary at its connection limit is reported as connection-limit, and its sidecar still reaches it after a stall of 4 s", async () => {
  const bed = await testbed({ mongodArgs: ["--maxConns", "20"], quickElections: false });
  const [pod] = await bed.form(1);
  await bed.stampOf(pod);
  const release = exhaust(pod.port, 20);
  await until(async () => (await pod.run({ serverStatus: 1 })).connections.available <= 0);

  pod.mongod.kill("SIGSTOP");
  await bed.letSidecarsRun(4, []);
  pod.mongod.kill("SIGCONT");
  const atLimit = { set: { primary: pod.name }, findings: [{ pod: pod.name, reason: "connection-limit" }] };
  await expect.poll(() => pod.sidecar.status(), { timeout: 8000, interval: 200 }).toMatchObject(atLimit);
  expect((await pod.sidecar.exec("status")).stdout).toMatch(
    /^DEGRADED \(mongo-0: connection-limit\)[^]*maxIncomingConnections/,
  );

  release();
  await until(async () => (await pod.sidecar.status()).health === "healthy");
});

/** Starts a mongod with test commands enabled, and opens a sidecar's Connection to the mongod at the address that `ipOf` returns. */
async function connected(ipOf = (_pod) => "127.0.0.1", mongodArgs: string[] = []) {
  const bed = await testbed({ mongodArgs: ["--setParameter", "enableTestCommands=1", ...mongodArgs] });
  const pod = await bed.pod("mongo-0");
  await pod.startMongod({ standalone: true });
  const connection = new Connection({ ip: ipOf(pod), port: pod.port, names: [] }, {}, { appName: "test" });
  onTestFinished(() => connection.close());
  const idOf = async () => (await connection.read({ hello: 1 })).connectionId;
  return { pod, connection, idOf };
}

const sleeping = (millis: number) => ({ sleep: 1, lock: "none", millis });

test("the sidecar's commands that hang on mongod fail at their deadlines, and do not block a later command", async () => {
  const { connection } = await connected();
  for (let round = 0; round < 2; round++) {
    const calls = Array.from({ length: 6 }, () =>
      connection.run(sleeping(60_000), 300).catch(({ message }) => message),
    );
    expect(new Set(await Promise.all(calls))).toEqual(new Set(["no answer within 0.3 s"]));
  }
  expect(await connection.run({ ping: 1 }, 1000)).toMatchObject({ ok: 1 });
});

test("at mongod's connection limit, a command waits for the sidecar's open connection, and is never sent after its deadline", async () => {
  const { pod, connection, idOf } = await connected(undefined, ["--maxConns", "10"]);
  const id = await idOf();
  await pod.run({ ping: 1 });
  exhaust(pod.port, 10);
  await until(async () => (await pod.run({ serverStatus: 1 })).connections.available <= 0);

  await expect(connection.run(sleeping(1500), 200)).rejects.toThrow("no answer");
  await expect(connection.run({ insert: "late", documents: [{}] }, 200, "app")).rejects.toThrow("no answer");
  expect(await idOf()).toBe(id);
  expect(await connection.read({ count: "late" }, "app")).toMatchObject({ n: 0 });
});

test("the sidecar closes its connections to another pod's mongod when a command misses its deadline", async () => {
  const { pod, connection, idOf } = await connected(({ ip }) => ip);
  const id = await idOf();
  await expect(connection.run(sleeping(1000), 200)).rejects.toThrow("no answer");
  const open = async () => (await pod.run({ currentOp: 1, $all: true, connectionId: id })).inprog;
  await expect.poll(open, { timeout: 5000 }).toEqual([]);
});
