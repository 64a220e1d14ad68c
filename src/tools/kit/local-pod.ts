// One simulated pod of the test kit: a mongod on loopback, a sidecar in this process, and the status that a kubelet would report.
import type { ChildProcess } from "node:child_process";
import { once, type EventEmitter } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { MongoClient, type Document } from "mongodb";
import { MongoInstance } from "mongodb-memory-server";
import { messageOf } from "../../core/values.js";
import type { PodDescription, RunningSidecar } from "../library/types.js";

/**
 * Options that make the test kit's mongods use little memory and disk, stop quickly, and soon leave a dead sync source. They are in a
 * configuration file, so that the caller's `args` override them: mongod refuses a flag that its command line has twice.
 */
const MONGOD_CONFIG = {
  systemLog: { quiet: true },
  net: { unixDomainSocket: { enabled: false } },
  storage: { wiredTiger: { engineConfig: { cacheSizeGB: 0.25 } } },
  replication: { oplogSizeMB: 200 },
  setParameter: {
    shutdownTimeoutMillisForSignaledShutdown: 100,
    diagnosticDataCollectionEnabled: false,
    oplogFetcherSteadyStateMaxFetcherRestarts: 0,
    oplogNetworkTimeoutBufferSeconds: 1,
  },
};
/** A line of mongod's JSON log that has the severity Error or Fatal. */
const ERROR_LINE = /^.*"s":"[EF]".*$/m;
const COMMAND_TIMEOUT_MS = 3000;

/** The test kit's process kills its mongods itself, so mongodb-memory-server's separate killer process is not started. */
class InstanceWithoutKiller extends MongoInstance {
  override _launchKiller(): ChildProcess {
    return undefined as never;
  }
}

/** The key with which the members log in to each other, and the file that holds it. */
export interface KeyFile {
  readonly path: string;
  readonly text: string;
}

export interface PodSpec {
  readonly name: string;
  readonly setName: string;
  readonly args: readonly string[];
  readonly port: number;
  readonly dbPath: string;
  readonly key?: KeyFile;
  readonly startSidecar: () => RunningSidecar;
}

export class LocalPod {
  /** The state of the pod's mongod. Absent while the pod does not exist: before its first start, and after it is scaled away. */
  state?: "running" | "frozen" | "down" | "lost";
  terminating = false;
  sidecar?: RunningSidecar;
  #instance?: MongoInstance;
  #client?: MongoClient;

  constructor(private readonly spec: PodSpec) {}

  get name(): string {
    return this.spec.name;
  }

  get host(): string {
    return `127.0.0.1:${this.spec.port}`;
  }

  /**
   * The pod as the sidecars see it. A pod whose node the test has made fail gets a grace period of 1 s, so that it soon counts as stuck in
   * Terminating.
   */
  get description(): PodDescription {
    const { name, spec, terminating, state } = this;
    return {
      name,
      ip: "127.0.0.1",
      port: spec.port,
      ready: state !== "down",
      terminating,
      graceSeconds: state === "lost" ? 1 : 30,
    };
  }

  async startMongod(): Promise<void> {
    const { name, setName, args, port, dbPath, key } = this.spec;
    const configPath = `${dbPath}.conf`;
    mkdirSync(dbPath, { recursive: true });
    writeFileSync(configPath, JSON.stringify(MONGOD_CONFIG));
    this.#instance = new InstanceWithoutKiller({
      instance: {
        port,
        dbPath,
        ip: "127.0.0.1",
        replSet: setName,
        auth: Boolean(key),
        keyfileLocation: key?.path,
        args: ["--config", configPath, ...args],
        launchTimeout: 60_000,
      },
    });
    // mongodb-memory-server reports only the exit code of a mongod that refuses its arguments, so keep mongod's own first error.
    let firstError: string | undefined;
    const output: EventEmitter = this.#instance;
    output.on("instanceSTDERR", (text: string) => (firstError ??= text.split("\n")[0]));
    output.on("instanceSTDOUT", (text: string) => (firstError ??= ERROR_LINE.exec(text)?.[0]));
    await this.#instance.start().catch((error: unknown) => {
      throw new Error(`The mongod of ${name} did not start: ${firstError ?? messageOf(error)}`);
    });
    [this.state, this.terminating] = ["running", false];
  }

  startSidecar(): void {
    this.sidecar ??= this.spec.startSidecar();
  }

  async stopSidecar(): Promise<void> {
    const { sidecar } = this;
    this.sidecar = undefined;
    await sidecar?.stop();
  }

  signal(signal: NodeJS.Signals): void {
    this.#instance?.mongodProcess?.kill(signal);
  }

  async stopMongod(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const child = this.#instance?.mongodProcess;
    if (child?.exitCode === null && child.signalCode === null && child.kill(signal)) await once(child, "exit");
    this.#client?.close().catch(() => undefined);
    this.#client = this.#instance = undefined;
    this.state &&= "down";
  }

  emptyVolume(): void {
    rmSync(this.spec.dbPath, { recursive: true, force: true });
  }

  /** Runs a command on the admin database of this pod's mongod. */
  async run(command: Document): Promise<Document> {
    const { key } = this.spec;
    const login = key && { auth: { username: "__system", password: key.text }, authSource: "local" };
    const timers = { serverSelectionTimeoutMS: COMMAND_TIMEOUT_MS, minHeartbeatFrequencyMS: 20 };
    const client = (this.#client ??= new MongoClient(`mongodb://${this.host}`, {
      directConnection: true,
      ...timers,
      ...login,
    }));
    try {
      return await client.db("admin").command(command, { signal: AbortSignal.timeout(COMMAND_TIMEOUT_MS) });
    } catch (error) {
      // Use a new client for the next command, because an initial sync invalidates the logins that were made before it.
      if (this.#client === client) this.#client = undefined;
      client.close().catch(() => undefined);
      throw error;
    }
  }
}
