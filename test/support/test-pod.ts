// One pod of a testbed: a real mongod, a real sidecar, and the kubelet's part in their lives.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { appendFileSync, closeSync, mkdirSync, openSync, readFileSync, rmSync, writeSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { MongoInstance } from "mongodb-memory-server";
import { FileSystem } from "./file-system.js";
import { podManifest } from "./manifests.js";
import { end, isRunning } from "./processes.js";
import { slowDiskLibrary } from "./programs.js";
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
  /** Its sidecar runs, and its startup probe has not passed. */
  pending = false;
  labels = {};
  annotations = {};
  env = {};
  mongodArgs: string[] = [];
  replSet: string | undefined;
  service = "mongo";
  domain = "cluster.local";
  /** The mongod to run. It gets no --noauth. */
  binary?: string;
  loopbackOnly = false;
  /** Its name leads to an address that is not the pod's, as a cached record does. Its mongod still finds itself there. */
  staleDns = false;
  sidecar: SidecarProcess;
  relay?: Relay;
  /** With the option `fileSystems`. */
  fileSystem?: FileSystem;
  #mongod?: MongoInstance;
  #client?: MongoClient;
  /** The words that run a command in its network. */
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

  /** Where a test reaches its containers. */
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

  /** After a change in the testbed's client options. */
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
    // With test commands on, a mongod names itself when it connects, which the relay relies on.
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
      ? ["env", `LD_PRELOAD=${slowDiskLibrary()}`, `SLOW_DISK=${dbPath}.delay`]
      : [];
    const wrapper = [...this.#inNetwork, ...disk];
    // The library starts mongod itself, and only a shell can come between them. Its --noauth would rule out a --keyFile of ours.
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
    // The library would try to stop a mongod that has aborted.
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

  /** Resolves once both containers run. */
  async launch() {
    if (this.bed.options.hold) return this.launchSidecar().then(() => this.startWhenAllowed());
    await this.publish({ uid: randomUUID(), ready: false, terminating: false });
    // A sidecar that waits for its mongod costs CPU time that the other tests need, so most start second.
    const { sidecarFirst } = this.bed.options;
    await this.#joinNetwork();
    if (sidecarFirst) this.startSidecar();
    await this.startMongod();
    if (!sidecarFirst) this.startSidecar();
  }

  /** A native sidecar starts while the pod is Pending. */
  async launchSidecar() {
    mkdirSync(this.volume, { recursive: true });
    await this.publish({ uid: randomUUID(), ready: false, terminating: false, pending: true });
    await this.#joinNetwork();
    this.startSidecar();
  }

  /** Whether the startup probe passes. A build without that route had no such probe. */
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

  /** Resolves once the readiness probe has passed. */
  async start() {
    await this.launch();
    await this.awaitReady();
  }

  /** A power cut: peers meet silence, and the API shows no change. */
  async killNode() {
    this.mongod.kill("SIGSTOP");
    await end(this.sidecar.process);
  }

  /** The containers end and the pod object goes. */
  async destroy() {
    await Promise.all([this.stopMongod(), end(this.sidecar?.process)]);
    this.exists = false;
    await this.bed.network?.release(this.ip);
    await this.bed.api.remove("pods", this.name);
  }

  /** `kubectl delete pod`. Without the hook, the sidecar is an ordinary container, and is signalled with mongod. */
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

  /** Each write to its disk takes so long. Zero ends that, and lets the waiting writes through. Needs `slowDisks`. */
  delayDisk(ms: number) {
    if (ms > 0) this.bed.file(`${this.name}.delay`, String(ms));
    else rmSync(`${this.volume}.delay`, { force: true });
  }

  /** On 8.0, majority writes go on without the primary's disk until its journal's buffer is full. A large write fills that at once. */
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

  /** Copies the volume as a power cut would leave it, while the pod goes on. */
  async snapshot(path: string) {
    this.mongod.kill("SIGSTOP");
    await cp(this.volume, path, { recursive: true }).finally(() => this.mongod.kill("SIGCONT"));
    return path;
  }

  /** Runs `fill` on a mongod without --replSet or a login, as the image's entrypoint or an earlier life would. */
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

  /** Only ever into the private copy of /etc/hosts that private-hosts.sh has mounted. */
  #publishName() {
    const hosts = process.env.PRIVATE_HOSTS_FILE;
    if (!hosts) throw new Error("DNS names need a private hosts file: run this through test/support/private-hosts.sh.");
    const text = readFileSync(hosts, "utf8");
    const old = text.split("\n").find((line) => line.endsWith(` ${this.fullName}`));
    const line = `${(this.staleDns ? "127.0.0.1" : this.ip).padEnd(16)} ${this.fullName}`;
    // In place, since other tests append to the file meanwhile.
    if (old) writeAt(hosts, text.indexOf(old), line);
    else appendFileSync(hosts, `${line}\n`);
  }
}

function writeAt(path: string, position: number, text: string) {
  const file = openSync(path, "r+");
  writeSync(file, text, position);
  closeSync(file);
}
