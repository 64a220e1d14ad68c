// One simulated pod of the test kit: a mongod on loopback, a sidecar in this process, and the status that a kubelet would report.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { MongoClient, type Document } from "mongodb";
import { MongoInstance } from "mongodb-memory-server";
import type { PodDescription, RunningSidecar } from "../library/types.js";

const MONGOD_ARGS = [
  "--quiet",
  "--nounixsocket",
  "--wiredTigerCacheSizeGB=0.25",
  "--oplogSize=200",
  "--setParameter=shutdownTimeoutMillisForSignaledShutdown=100",
  "--setParameter=diagnosticDataCollectionEnabled=false",
  "--setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0",
  "--setParameter=oplogNetworkTimeoutBufferSeconds=1",
];
const COMMAND_TIMEOUT_MS = 3000;

/** The kit's process kills its mongods itself, so mongodb-memory-server's separate killer process is not started. */
class UnwatchedInstance extends MongoInstance {
  override _launchKiller(): ChildProcess {
    return undefined as never;
  }
}

export interface PodPlan {
  readonly name: string;
  readonly port: number;
  readonly dbPath: string;
  readonly key?: { readonly path: string; readonly text: string };
  readonly startSidecar: () => RunningSidecar;
}

export class LocalPod {
  /** The state of the pod's mongod. Absent while the pod does not exist: before its first start, and after it is scaled away. */
  state?: "running" | "frozen" | "down" | "lost";
  terminating = false;
  sidecar?: RunningSidecar;
  #instance?: MongoInstance;
  #client?: MongoClient;

  constructor(private readonly plan: PodPlan) {}

  get name(): string {
    return this.plan.name;
  }

  get host(): string {
    return `127.0.0.1:${this.plan.port}`;
  }

  /** The pod as the sidecars see it. A lost pod gets a grace period of 1 s, so that it soon counts as stuck in Terminating. */
  get description(): PodDescription {
    const { name, plan, terminating, state } = this;
    return {
      name,
      ip: "127.0.0.1",
      port: plan.port,
      ready: state !== "down",
      terminating,
      graceSeconds: state === "lost" ? 1 : 30,
    };
  }

  async startMongod(): Promise<void> {
    const { port, dbPath, key } = this.plan;
    mkdirSync(dbPath, { recursive: true });
    const instance = { port, dbPath, ip: "127.0.0.1", replSet: "rs0", auth: Boolean(key), keyfileLocation: key?.path };
    this.#instance = new UnwatchedInstance({ instance: { ...instance, args: MONGOD_ARGS, launchTimeout: 60_000 } });
    await this.#instance.start();
    [this.state, this.terminating] = ["running", false];
  }

  startSidecar(): void {
    this.sidecar ??= this.plan.startSidecar();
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
    rmSync(this.plan.dbPath, { recursive: true, force: true });
  }

  async run(command: Document): Promise<Document> {
    const { key } = this.plan;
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
