// Tests the safety decisions that the sidecar makes around its connections to mongods, such as when it logs in and when it reconnects.
// Every command goes to a fake, so no socket is opened.
import { expect, test } from "vitest";
import { Connection } from "../../../src/io/mongo/connection.js";
import { DriverMongods } from "../../../src/io/mongo/mongods.js";
import { onClockWithAllTimers } from "../../support/all-timers.js";
import { after, connectionWith, inTurn, never, serverError, valueOrPending, withDns } from "../../support/fakes.js";
import { given, THREE } from "../../support/given.js";

const { pods, naming } = given(THREE).snapshot.cluster;
const ACCESS = { keyFile: () => "secretkey" };

/**
 * Defines a test in which every connection to a mongod is a fake that replies from the answers given to `start`. `connections` has the
 * Connection of each command.
 */
const withFakeConnections = (run) =>
  onClockWithAllTimers(async (advance, ...row) => {
    const realRun = Object.getOwnPropertyDescriptor(Connection.prototype, "run");
    function start(answers, own = {}) {
      const [fake, connections] = [connectionWith(answers), []];
      Connection.prototype.run = function (...args) {
        connections.push(this);
        return fake.run(...args);
      };
      return { mongods: new DriverMongods({ podName: "mongo-0", ...own }, ACCESS), sent: fake.sent, connections };
    }
    try {
      await run({ advance, start }, ...row);
    } finally {
      Object.defineProperty(Connection.prototype, "run", realRun);
    }
  });

test.each([
  ["is not queried without a login if the local mongod requires a login", serverError(13), false, false],
  ["may be queried without a login if the local mongod requires no login", {}, false, true],
  [
    "may be queried without a login while the local mongod waits to start on an empty volume",
    new Error("refused"),
    true,
    true,
  ],
])(
  "another pod's mongod %s",
  withFakeConnections(async ({ start }, _name, getCmdLineOpts, isHeld, allowed) => {
    const { mongods } = start({ getCmdLineOpts }, { isHeld: () => isHeld });
    expect(await mongods.connectionTo(pods[1], naming).options.mayUseWithoutLogin()).toBe(allowed);
  }),
);

test(
  "the key from the sidecar's keyfile is never used to log in to whatever answers at a member's old address",
  withFakeConnections(async ({ start }) => {
    const { mongods, connections } = start({ hello: {} });
    await withDns(
      async () => ({ address: "10.0.9.9" }),
      () => mongods.askOldAddress("old.example:27017", { name: "rs0", members: [] }, pods),
    );
    expect(connections.map(({ access }) => access)).toEqual([{}]);
  }),
);

test.each([
  ["uid", { uid: "new" }],
  ["IP", { ips: ["10.0.9.9"] }],
])(
  "a pod with a new %s gets a new connection to its mongod, and not the connection that the sidecar had under the same pod name",
  withFakeConnections(async ({ start }, _name, changes) => {
    const { mongods } = start({});
    const first = mongods.connectionTo(pods[1], naming);
    expect(mongods.connectionTo({ ...pods[1] }, naming)).toBe(first);
    expect(mongods.connectionTo({ ...pods[1], ...changes }, naming)).not.toBe(first);
  }),
);

test(
  "the sidecar's test of a member's disk fails if the test write has not reached the journal within 1.4 s",
  withFakeConnections(async ({ advance, start }) => {
    const testing = start({ update: never }).mongods.testDisk(pods[1], naming);
    await advance(1399);
    expect(await valueOrPending(testing)).toBe("pending");
    await advance(1);
    expect(await valueOrPending(testing)).toBe(false);
  }),
);

test(
  "the sidecar sends no second write to test a member's disk while the first still hangs, and tests the disk again once that write ends",
  withFakeConnections(async ({ advance, start }) => {
    let flushes = 0;
    const { mongods, sent } = start({
      update: inTurn(after(5000, { n: 1 }), { n: 1 }),
      serverStatus: () => ({ wiredTiger: { log: { "log flush operations": flushes++ } } }),
    });
    async function testDiskFor(ms: number) {
      const testing = mongods.testDisk(pods[1], naming);
      await advance(ms);
      return { passed: await testing, writes: sent.filter((command) => "update" in command).length };
    }
    expect(await testDiskFor(2000)).toEqual({ passed: false, writes: 1 });
    expect(await testDiskFor(4000)).toEqual({ passed: false, writes: 1 });
    expect(await testDiskFor(2000)).toEqual({ passed: true, writes: 2 });
  }),
);

test(
  "only one check for stuck writes on the primary runs, however often the reconcile loop starts it, and none after the loop turns it off",
  withFakeConnections(async ({ advance, start }) => {
    const { mongods, sent } = start({ hello: {} });
    mongods.watchCommits(() => {});
    mongods.watchCommits(() => {});
    await advance(1000);
    mongods.watchCommits();
    await advance(5000);
    expect(sent).toHaveLength(1);
  }),
);
