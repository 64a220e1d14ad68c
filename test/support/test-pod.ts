// One pod of a local test cluster (a "testbed"): a real mongod and a real sidecar, started and stopped as a kubelet would.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { appendFileSync, closeSync, mkdirSync, openSync, readFileSync, rmSync, writeSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { MongoInstance } from "mongodb-memory-server";
import { FileSystem } from "./file-system.js";
import { podManifest } from "./manifests.js";
import { end, isRunning } from "./processes.js";
import { preloadLibrary } from "./programs.js";
import { Relay } from "./relay.js";
import { SidecarProcess } from "./sidecar-process.js";
import type { Testbed } from "./testbed.js";
import { atMost, until } from "./wait.js";

const newIp = () => `127.${randomInt(1, 255)}.${randomInt(255)}.${randomInt(2, 255)}`;

export class TestPod {
  uid = randomUUID();
  ip: string;
  ready = false;
  terminating = false;
  exists = false;
  /** True while the pod is Pending: the native sidecar runs, but its startup probe has not passed. */
  pending = false;
  labels = {};
  annotations = {};
  env = {};
  mongodArgs: string[] = [];
  replSet: string | undefined;
  service = "mongo";
  domain = "cluster.local";
  /** The path of a mongod to run in place of the default one. This mongod is started without --noauth. */
  binary?: string;
  loopbackOnly = false;
  /**
   * Makes the pod's DNS name resolve to 127.0.0.1, not to the pod's IP, like a stale cached record. The pod's mongod still finds
   * itself in the configuration under that name.
   */
  staleDns = false;
  sidecar: SidecarProcess;
  relay?: Relay;
  /** The file system of the pod's volume. Set only with the testbed option `fileSystems`. */
  fileSystem?: FileSystem;
  #mongod?: MongoInstance;
  #client?: MongoClient;
  /** The command prefix that runs a program in the pod's network namespace. */
  #inNetwork: string[] = [];

  constructor(
    private readonly bed: Testbed,
    readonly name: string,
    public port: number,
    readonly httpPort: number,
  ) {
    this.ip = bed.options.ip ?? bed.network?.newIp() ?? newIp();
    this.replSet = bed.options.replSet;
    if (bed.options.fileSystems) this.fileSystem = new FileSystem(this.volume);
  }

  get fullName() {
    return `${this.name}.${this.service}.${this.bed.api.namespace}.svc.${this.domain}`;
  }

  get host() {
    return `${this.bed.options.dns ? this.fullName : this.ip.includes(":") ? `[${this.ip}]` : this.ip}:${this.port}`;
  }

  /** The address at which a test reaches the pod's mongod and sidecar. */
  get address() {
    return this.bed.network ? this.ip : "127.0.0.1";
  }

  get volume() {
    return join(this.bed.directory, this.name);
  }

  get mongod() {
    return this.#mongod?.mongodProcess;
  }

  get clientOptions() {
    const timeouts = { serverSelectionTimeoutMS: 1000, connectTimeoutMS: 2000, minHeartbeatFrequencyMS: 100 };
    return { directConnection: true, ...timeouts, ...this.bed.options.client };
  }

  get client() {
    return (this.#client ??= new MongoClient(`mongodb://${this.address}:${this.port}`, this.clientOptions));
  }

  /** Closes the client, so that the next command connects afresh, with the testbed's current client options. */
  reconnect() {
    void this.#client?.close();
    this.#client = undefined;
  }

  async run(command, database = "admin") {
    return (await this.client.connect()).db(database).command(command, { signal: AbortSignal.timeout(15_000) });
  }

  async publish(changes = {}) {
    Object.assign(this, changes, { exists: true });
    const { graceSeconds, owner, secondIp, hook } = this.bed.options;
    const { name, uid, ip, port, ready, terminating, labels, annotations } = this;
    const claim = this.bed.options.claims ? `data-${name}` : undefined;
    if (claim) await this.bed.api.claim(claim, { volumeName: `volume-${uid}` });
    const manifest = podManifest({
      claim,
      name,
      uid,
      ip,
      port,
      ready,
      terminating,
      labels,
      annotations,
      graceSeconds,
      owner,
      hook,
      pending: this.pending,
      service: this.service,
      ips: secondIp ? [ip, secondIp] : [ip],
    });
    manifest.spec.containers[0].env = [{ name: "MONGO_SIDECAR_HTTP_PORT", value: String(this.httpPort) }];
    await this.bed.api.put("pods", manifest);
  }

  async startMongod({ standalone = false } = {}) {
    const { relayed, quiesceMs, mongodArgs, secondIp } = this.bed.options;
    const keyFile = standalone ? undefined : this.bed.options.keyFile;
    const dbPath = this.volume;
    mkdirSync(dbPath, { recursive: true });
    if (this.bed.options.dns) this.#publishName();
    const parameters = [
      `shutdownTimeoutMillisForSignaledShutdown=${quiesceMs}`,
      "diagnosticDataCollectionEnabled=false",
    ];
    // With enableTestCommands, a mongod names itself when it connects to a peer. The relay needs that name to tell who is calling.
    if (relayed) parameters.push("enableTestCommands=1");
    const args = [
      "--quiet",
      "--nounixsocket",
      "--wiredTigerCacheSizeGB",
      String(this.bed.options.cacheGB),
      "--oplogSize",
      "50",
      ...parameters.flatMap((each) => ["--setParameter", each]),
    ];
    const ip = [
      ...new Set(["127.0.0.1", ...(relayed || this.loopbackOnly ? [] : [this.ip, secondIp ?? this.ip])]),
    ].join();
    await this.#joinNetwork();
    const disk = this.bed.options.slowDisks
      ? ["env", `LD_PRELOAD=${preloadLibrary("slow-disk")}`, `SLOW_DISK=${dbPath}.delay`]
      : [];
    const wrapper = [...this.#inNetwork, ...disk];
    // mongodb-memory-server spawns mongod itself, so a custom shell is the only way to wrap or change the command. When a test gives
    // its own mongod `binary`, the library's --noauth is removed, because --noauth would rule out a --keyFile that the test adds.
    const command = this.binary ? `${this.binary} $(echo "$2" | cut -d' ' -f2- | sed 's/--noauth//')` : "$2";
    const shell = this.bed.file(`${this.name}.sh`, `#!/bin/sh\nexec ${wrapper.join(" ")} ${command}`, 0o700);
    this.#mongod = await MongoInstance.create({
      spawn: wrapper.length > 0 || this.binary ? { shell } : {},
      instance: {
        port: this.port,
        ip,
        dbPath,
        replSet: standalone ? undefined : this.replSet,
        auth: Boolean(keyFile),
        keyfileLocation: keyFile,
        launchTimeout: 90_000,
        args: [...args, ...mongodArgs, ...this.mongodArgs],
      },
    });
    // Remove mongodb-memory-server's error handler, which would otherwise try to stop a mongod that has already aborted.
    this.#mongod.removeAllListeners("instanceError");
    if (relayed)
      this.relay = await new Relay(this.port, (greeting) => this.bed.separates(this, greeting)).listen(this.ip);
  }

  async stopMongod(signal: NodeJS.Signals = "SIGKILL") {
    await end(this.mongod, signal);
    await this.#mongod?.stop();
    this.relay?.close();
    this.reconnect();
    this.#mongod = this.relay = undefined;
  }

  startSidecar() {
    const env = { ...this.bed.env, POD_NAME: this.name, MONGO_SIDECAR_HTTP_PORT: String(this.httpPort), ...this.env };
    if (this.bed.options.hold) env.MONGO_SIDECAR_DATA_DIR = this.volume;
    this.sidecar = new SidecarProcess(
      env,
      (line) => this.bed.record(line),
      this.bed.options.main,
      this.address,
      this.#inNetwork,
    );
  }

  async restartSidecar() {
    await end(this.sidecar.process);
    this.startSidecar();
    await until(() => this.sidecar.status());
  }

  /** Creates the pod, and resolves once its mongod and its sidecar have both been started. */
  async launch() {
    if (this.bed.options.hold) return this.launchSidecar().then(() => this.startWhenAllowed());
    await this.publish({ uid: randomUUID(), ready: false, terminating: false });
    // A sidecar that waits for its mongod costs CPU time that the other tests need, so by default the sidecar starts after mongod.
    const { sidecarFirst } = this.bed.options;
    await this.#joinNetwork();
    if (sidecarFirst) this.startSidecar();
    await this.startMongod();
    if (!sidecarFirst) this.startSidecar();
  }

  /** Creates the pod and starts only its sidecar, as Kubernetes starts a native sidecar while the pod is still Pending. */
  async launchSidecar() {
    mkdirSync(this.volume, { recursive: true });
    await this.publish({ uid: randomUUID(), ready: false, terminating: false, pending: true });
    await this.#joinNetwork();
    this.startSidecar();
  }

  /** Whether the startup probe, /startupz, passes. An older build of the sidecar has no such route, and so counts as passing. */
  async mayStart() {
    return (await until(() => this.sidecar.get("/startupz"))).status !== 503;
  }

  async startWhenAllowed() {
    await until(() => this.mayStart(), 90);
    await this.startMongod();
    await this.publish({ pending: false });
  }

  async awaitReady() {
    await until(async () => (await this.sidecar.get("/readyz")).ok, 90);
    await this.publish({ ready: true });
  }

  /** Starts the pod, and resolves once its readiness probe has passed. */
  async start() {
    await this.launch();
    await this.awaitReady();
  }

  /** Simulates a power cut on the pod's node: the mongod stops answering but closes no connection, and the API shows no change. */
  async killNode() {
    this.mongod.kill("SIGSTOP");
    await end(this.sidecar.process);
  }

  /** Kills both containers at once, and removes the pod from the API. */
  async destroy() {
    await Promise.all([this.stopMongod(), end(this.sidecar?.process)]);
    this.exists = false;
    await this.bed.network?.release(this.ip);
    await this.bed.api.remove("pods", this.name);
  }

  /**
   * Acts as `kubectl delete pod`. Without the preStop hook, the sidecar is an ordinary container, and gets SIGTERM together with
   * mongod.
   */
  async delete() {
    await this.publish({ terminating: true });
    const shutDown = async () => {
      if (this.bed.options.hook) await this.sidecar.get("/prestop").catch(() => {});
      else this.sidecar.process.kill("SIGTERM");
      await end(this.mongod, "SIGTERM");
    };
    await atMost(this.bed.options.graceSeconds * 1000, shutDown());
    await this.destroy();
  }

  /**
   * Delays each of mongod's disk writes by `ms`. Zero ends the delay, and lets the waiting writes through. Needs the option
   * `slowDisks`.
   */
  delayDisk(ms: number) {
    if (ms > 0) this.bed.file(`${this.name}.delay`, String(ms));
    else rmSync(`${this.volume}.delay`, { force: true });
  }

  /**
   * Hangs the pod's disk. On MongoDB 8.0, majority writes go on without the primary's disk until the journal's buffer is full, so
   * this also sends a large write that fills the buffer at once.
   */
  async hangDisk() {
    if (this.fileSystem) await this.fileSystem.freeze();
    else this.delayDisk(1e9);
    const documents = [{ text: randomBytes(1e6) }];
    this.run({ insert: "filler", documents, writeConcern: { w: 1 } }, "app").catch(() => {});
  }

  async mendDisk() {
    await this.fileSystem?.thaw();
    this.delayDisk(0);
  }

  wipe() {
    if (isRunning(this.mongod)) throw new Error("Stop the mongod before wiping its disk.");
    rmSync(this.volume, { recursive: true, force: true });
  }

  /**
   * Copies the pod's volume to `path`, in the state that a power cut would leave. The mongod is paused for the copy, and then
   * runs on.
   */
  async snapshot(path: string) {
    this.mongod.kill("SIGSTOP");
    await cp(this.volume, path, { recursive: true }).finally(() => this.mongod.kill("SIGCONT"));
    return path;
  }

  /**
   * Runs `fill` on a mongod without --replSet or a login, to leave data on the volume as the image's entrypoint or a former
   * standalone would.
   */
  async fillAsStandalone(fill: (client: MongoClient) => Promise<unknown>) {
    await this.startMongod({ standalone: true });
    const client = new MongoClient(`mongodb://127.0.0.1:${this.port}`);
    await fill(client).finally(() => client.close());
    await this.stopMongod("SIGTERM");
  }

  moveToNewIp() {
    this.ip = this.bed.network?.newIp() ?? newIp();
  }

  async #joinNetwork() {
    this.#inNetwork = (await this.bed.network?.at(this.ip)) ?? [];
  }

  /** Gives the pod its DNS name. The name is only ever written to the private copy of /etc/hosts that private-hosts.sh has mounted. */
  #publishName() {
    const hosts = process.env.PRIVATE_HOSTS_FILE;
    if (!hosts) throw new Error("DNS names need a private hosts file: run this through test/support/private-hosts.sh.");
    const text = readFileSync(hosts, "utf8");
    const old = text.split("\n").find((line) => line.endsWith(` ${this.fullName}`));
    const line = `${(this.staleDns ? "127.0.0.1" : this.ip).padEnd(16)} ${this.fullName}`;
    // An existing line is overwritten in place, because other tests append to the hosts file at the same time.
    if (old) writeAt(hosts, text.indexOf(old), line);
    else appendFileSync(hosts, `${line}\n`);
  }
}

function writeAt(path: string, position: number, text: string) {
  const file = openSync(path, "r+");
  writeSync(file, text, position);
  closeSync(file);
}
