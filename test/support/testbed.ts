// A StatefulSet on the local machine: real mongods and sidecars on loopback addresses. The testbed plays the StatefulSet controller.
import assert from "node:assert/strict";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { Application } from "../../src/tools/kit/application.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { claimManifest, statefulSetManifest } from "./manifests.js";
import { Network } from "./network.js";
import { end, isRunning } from "./processes.js";
import { FakeApi } from "./fake-api.js";
import { TestPod } from "./test-pod.js";
import { atMost, until } from "./wait.js";
import { Writer } from "./writer.js";

/** The sidecar's waiting times, shortened so that a test takes seconds instead of minutes. */
export const QUICK = {
  MONGO_SIDECAR_SLEEP_SECONDS: "0.5",
  MONGO_SIDECAR_UNHEALTHY_SECONDS: "2",
  MONGO_SIDECAR_STABLE_SECONDS: "1",
};

/** The sidecar settings and mongod parameters that the chart sets for a fast failover when the primary's node stops answering. */
export const CHART_DEFAULTS = {
  env: { MONGO_SIDECAR_SHORT_TIMERS: "true" },
  mongodArgs: [
    "--setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0",
    "--setParameter=oplogNetworkTimeoutBufferSeconds=1",
    "--setParameter=maxSyncSourceLagSecs=1",
  ],
};

/** The options that the chart adds to the connection strings that it generates. */
export const CHART_OPTIONS = "&connectTimeoutMS=2000&heartbeatFrequencyMS=500";

const DEFAULTS = {
  env: QUICK,
  replSet: "rs0",
  owner: "StatefulSet",
  hook: true,
  /**
   * Runs the sidecar as a native sidecar, whose startup probe holds back a mongod on an empty volume, and uses the Parallel pod
   * policy.
   */
  hold: false,
  /** Gives each pod a volume claim. Needs the real API server. */
  claims: false,
  graceSeconds: 30,
  quiesceMs: 300,
  mongodArgs: [],
  cacheGB: 0.25,
  /**
   * Makes the testbed shorten electionTimeoutMillis and the heartbeat timers with replSetReconfig, as a person could, once the set has
   * formed.
   */
  quickElections: true,
  /** Gives each pod a network namespace. Needs private-network.sh and the fake Kubernetes API server. */
  network: false,
  slowDisks: false,
  /** Gives each pod a file system that can be frozen. Needs root. */
  fileSystems: false,
};

export class Testbed {
  readonly directory = mkdtempSync(join(tmpdir(), "sidecar-test-"));
  readonly pods: TestPod[] = [];
  readonly lines: string[] = [];
  readonly options;
  readonly api;
  env;
  writer?: Writer;
  network?: Network;
  readonly #applications: Application[] = [];
  /** The pods that are cut off from the other pods. Needs the option `relayed`. */
  isolated: TestPod[] = [];
  onLine = (_entry) => {};

  private constructor(options) {
    this.options = { ...DEFAULTS, ...options };
    this.api = options.api ?? new FakeApi(options.listOnly);
  }

  static async create(options = {}) {
    const bed = new Testbed(options);
    if (bed.options.network) bed.network = await Network.create();
    const KUBECONFIG = bed.file("kubeconfig", await bed.api.start(bed.network?.ownIp));
    const naming = bed.options.dns ? {} : { MONGO_SIDECAR_POD_LABELS: "app=mongo" };
    bed.env = { KUBECONFIG, ...naming, ...bed.options.env };
    return bed;
  }

  /** Writes a file in the testbed's directory atomically, as the kubelet updates a mounted Secret, and returns the file's path. */
  file(name: string, content: string, mode = 0o600) {
    writeFileSync(join(this.directory, `${name}.new`), content, { mode });
    renameSync(join(this.directory, `${name}.new`), join(this.directory, name));
    return join(this.directory, name);
  }

  record(line: string) {
    this.lines.push(line);
    if (line.startsWith("{")) this.onLine(JSON.parse(line));
  }

  /** The changes to the set that sidecars have logged as done, such as "remove mongo-2". */
  steps() {
    const done = this.lines
      .map((line) => JSON.parse(line))
      .filter(({ outcome, step }) => outcome === "applied" && step !== "redirect");
    return done.map(({ step, subjects }) => `${step} ${subjects.join(" ")}`);
  }

  /**
   * Returns the changes that sidecars have logged as done, after waiting for each sidecar to finish its current pass of the reconcile loop.
   * A change takes effect in the set before the end of that pass logs it.
   */
  async allSteps() {
    await this.letSidecarsRun(0);
    return this.steps();
  }

  async pod(name: string) {
    const known = this.pods.find((pod) => pod.name === name);
    if (known) return known;
    const pod = new TestPod(this, name, await freePort(), await freePort());
    this.pods.push(pod);
    this.aimWriter();
    return pod;
  }

  /** Creates or resizes the StatefulSet, and returns its pods without starting them. */
  async declare(replicas: number, family = "mongo") {
    const spec = {
      ...(this.options.claims && { volumeClaimTemplates: [claimManifest("data")] }),
      ...(this.options.hold && { podManagementPolicy: "Parallel" }),
    };
    if (this.options.owner === "StatefulSet")
      await this.api.put("statefulsets", statefulSetManifest(family, replicas, {}, spec));
    const pods: TestPod[] = [];
    for (let ordinal = 0; ordinal < replicas; ordinal++) pods.push(await this.pod(`${family}-${ordinal}`));
    return pods;
  }

  async scale(replicas: number, policy: "parallel" | "ordered" = "parallel") {
    const wanted = await this.declare(replicas);
    const extra = this.pods
      .filter((pod) => pod.exists && /^mongo-\d+$/.test(pod.name) && !wanted.includes(pod))
      .reverse();
    const tasks = [
      ...wanted.filter((pod) => !pod.exists).map((pod) => () => pod.start()),
      ...extra.map((pod) => () => pod.delete()),
    ];
    if (policy === "parallel") await Promise.all(tasks.map((task) => task()));
    else for (const task of tasks) await task();
    return wanted;
  }

  async form(replicas: number) {
    const pods = await this.scale(replicas);
    await this.settled(pods);
    if (this.options.quickElections) {
      await this.reconfigure((config) =>
        Object.assign(config.settings, {
          electionTimeoutMillis: 3000,
          heartbeatIntervalMillis: 500,
          heartbeatTimeoutSecs: 2,
        }),
      );
      await this.settled(pods);
    }
    return pods;
  }

  async rollout({ newIps = false } = {}) {
    for (const pod of this.pods.filter(({ exists }) => exists).reverse()) {
      await pod.delete();
      if (newIps) pod.moveToNewIp();
      await pod.start();
    }
  }

  separates(pod: TestPod, greeting: string) {
    if (this.isolated.length === 0) return false;
    const caller = this.pods.find(
      ({ name, port }) => greeting.includes(`mongo-k8s-sidecar/${name}\0`) || greeting.includes(`:${port}\0`),
    );
    return caller !== undefined && this.isolated.includes(caller) !== this.isolated.includes(pod);
  }

  /** Waits until one of `pods` is the writable primary, and returns that pod. */
  primary(pods = this.pods, seconds?: number): Promise<TestPod> {
    const writable = async (pod) =>
      (await atMost(1500, pod.run({ hello: 1 })))?.isWritablePrimary ? pod : Promise.reject(new Error("No primary"));
    return until(() => Promise.any(pods.filter(({ mongod }) => isRunning(mongod)).map(writable)), seconds);
  }

  async config(pods = this.pods) {
    return until(async () => (await (await this.primary(pods)).run({ replSetGetConfig: 1 })).config);
  }

  /** Edits the set's configuration with replSetReconfig, as a person would. */
  reconfigure(edit) {
    return until(async () => {
      const { term: _term, ...config } = await this.config();
      edit(config);
      return (await this.primary()).run({ replSetReconfig: { ...config, version: config.version + 1 } });
    });
  }

  /** Sets electionTimeoutMillis to ten minutes on every member, so that any later election must have been called by a sidecar. */
  async stopElectionTimer() {
    await this.reconfigure(({ settings }) => (settings.electionTimeoutMillis = 600_000));
    const { version } = await this.config();
    for (const pod of this.pods.filter(({ mongod }) => isRunning(mongod)))
      await until(async () => (await pod.run({ replSetGetConfig: 1 })).config.version === version);
  }

  /**
   * Waits until the pod's volume has an identity stamp (the record of its set and member) with the pod's current host, and returns the
   * stamp.
   */
  async stampOf(pod: TestPod) {
    const stamps = pod.client.db("local").collection("mongo_k8s_sidecar");
    const stamp = await until(
      async () => (await stamps.findOne({ host: pod.host }, { readPreference: "nearest" })) ?? false,
      20,
    );
    // Wait for the sidecar to finish the pass of its loop in which it wrote the volume's identity stamp, because that pass also
    // flushes the stamp to disk.
    await this.letSidecarsRun(0, [pod]);
    return stamp;
  }

  async term(among = this.pods) {
    return (await (await this.primary(among)).run({ replSetGetStatus: 1 })).term;
  }

  /** Forms a set in which the last pod joins as an arbiter. */
  async formWithArbiter(replicas = 3) {
    const pods = await this.form(replicas - 1);
    await (await this.primary()).run({ setDefaultRWConcern: 1, defaultWriteConcern: { w: "majority" } });
    const arbiter = (await this.declare(replicas)).at(-1);
    arbiter.annotations = { "mongo-k8s-sidecar/arbiter": "true" };
    await arbiter.start();
    await this.settled([...pods, arbiter]);
    return [...pods, arbiter];
  }

  async makePrimary(pod: TestPod) {
    await until(
      async () => (await pod.run({ hello: 1 })).isWritablePrimary || (await pod.run({ replSetStepUp: 1 }), false),
    );
  }

  /** Waits until exactly `pods` are healthy members, votingMembersCount equals `voters`, and the configuration is committed. */
  settled(
    pods: TestPod[],
    voters = pods.length <= 2 ? pods.length : Math.min(7, pods.length - ((pods.length + 1) % 2)),
  ) {
    return until(async () => {
      const primary = await this.primary(pods);
      // The primary's view of a member is up to a heartbeat old, so each mongod is first asked for its own state.
      for (const pod of pods) {
        const { isWritablePrimary, secondary, arbiterOnly } = await pod.run({ hello: 1 });
        assert.ok(isWritablePrimary || secondary || arbiterOnly, `${pod.name} is not serving`);
      }
      const { members, votingMembersCount } = await primary.run({ replSetGetStatus: 1 });
      const healthy = members.map(({ name, state, stateStr }) =>
        [1, 2, 7].includes(state) ? name : `${name} ${stateStr}`,
      );
      assert.deepEqual(
        { healthy: healthy.sort(), votingMembersCount },
        { healthy: pods.map(({ host }) => host).sort(), votingMembersCount: voters },
      );
      return (await primary.run({ replSetGetConfig: 1, commitmentStatus: true })).commitmentStatus;
    }, 90);
  }

  /** Waits until the sidecar's status gives this reason code for its next action, and returns that part of the status. */
  next(pod: TestPod, reason: string) {
    return until(async () => {
      const { next } = await pod.sidecar.status();
      assert.equal(next.reason, reason, next.message);
      return next;
    });
  }

  async startWriter(pauseMs?: number, w?: "majority" | 1) {
    this.writer = new Writer(this.options.client, pauseMs, w);
    this.aimWriter();
    await this.writable();
  }

  /**
   * Starts a client that writes through the driver. `options` are added to its URI. With `inSequence`, each write waits for the
   * previous reply.
   */
  startApplication(options = "", everyMs?: number, inSequence = false) {
    const uri = `mongodb://${this.pods.map(({ host }) => host).join()}/?replicaSet=rs0${options}`;
    this.#applications.push(new Application(uri, everyMs, undefined, inSequence));
    return this.#applications.at(-1);
  }

  /**
   * Waits until `members` members have a new write on disk. Call this before cutting off a node that other members sync from: a
   * secondary that is still connecting to that node would wait for minutes, and `settled` does not detect such a secondary.
   */
  replicated(members: number) {
    const write = { insert: "flush", documents: [{}], writeConcern: { w: members, j: true } };
    return until(async () => (await this.primary()).run(write, "app"));
  }

  /** Stops the writer, and waits until `members` members have all of its writes on disk. `aimWriter` starts the writer again. */
  async flushWrites(members: number) {
    await this.writer.stop();
    await this.replicated(members);
  }

  /**
   * Kills the primary once `members` members have its last write, and the primary has reported that write to the sidecars. If writes
   * went on, a secondary could be behind at the crash. The sidecars would then rightly leave the election to MongoDB's timeout, which
   * a test may have turned off.
   */
  async killIdlePrimary(members: number) {
    const victim = await this.primary();
    await this.flushWrites(members);
    await this.letSidecarsRun(1);
    await victim.stopMongod();
    this.aimWriter();
    return victim;
  }

  /** Kills every sidecar, so that MongoDB alone runs the set. */
  stopSidecars() {
    return Promise.all(this.pods.map(({ sidecar }) => end(sidecar?.process)));
  }

  /** Waits for further majority writes to be acknowledged. */
  async writable() {
    const before = this.writer.acknowledged.length;
    await until(() => this.writer.acknowledged.length > before + 3);
  }

  /**
   * Waits for `seconds`, and then until the sidecar of each of `pods` has finished another pass of the reconcile loop, as its metrics show.
   */
  async letSidecarsRun(seconds: number, pods = this.pods.filter(({ sidecar }) => isRunning(sidecar?.process))) {
    const passes = ({ sidecar }) => sidecar.metric("pass_duration_seconds_count");
    const from = performance.now();
    await until(() => performance.now() - from > seconds * 1000, seconds + 1);
    await Promise.all(
      pods.map(async (pod) => {
        // Retry the request for metrics, since a sidecar that has only just been started does not listen yet.
        const before = await until(() => passes(pod));
        await until(async () => (await passes(pod)) > before);
      }),
    );
  }

  /**
   * Asserts that the pods are in one writable set that has every acknowledged write, and that the configuration was forced only
   * if `forced`.
   */
  async assertSafe({ forced = false, among = this.pods } = {}) {
    await this.writable();
    expect(await until(async () => this.writer.missingFrom((await this.primary(among)).client))).toEqual([]);
    const { version, settings } = await this.config(among);
    assert.equal(version > 10_000, forced, `the configuration's version is ${version}`);
    for (const pod of among.filter(({ mongod }) => isRunning(mongod))) {
      const stored = await until(() => pod.client.db("local").collection("system.replset").findOne());
      assert.equal(String((stored ?? { settings }).settings.replicaSetId), String(settings.replicaSetId));
    }
  }

  async close() {
    for (const application of this.#applications) application.stop();
    for (const { fileSystem } of this.pods) await fileSystem?.thaw();
    await Promise.all([
      this.writer?.stop(),
      ...this.pods.flatMap((pod) => [pod.stopMongod(), end(pod.sidecar?.process)]),
    ]);
    await this.api.stop();
    await this.network?.close();
    for (const { fileSystem } of this.pods) fileSystem?.unmount();
    rmSync(this.directory, { recursive: true, force: true });
  }

  aimWriter() {
    this.writer?.writeTo(this.pods.map(({ address, port }) => `${address}:${port}`));
  }
}
