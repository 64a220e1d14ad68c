// Plays the StatefulSet controller and the kubelet for the test kit: creates pods, shuts them down, and lists them for the sidecars.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { startSidecar } from "../library/sidecar.js";
import type { PodListing } from "../library/types.js";
import { LocalPod, type KeyFile } from "./local-pod.js";
import type { SetOptions } from "./options.js";
import { freePort } from "./ports.js";
import { sidecarSettings } from "./sidecar-settings.js";
import type { LogLine } from "./types.js";

function createKeyFile(directory: string): KeyFile {
  const key = { path: join(directory, "key"), text: randomBytes(32).toString("hex") };
  writeFileSync(key.path, key.text, { mode: 0o600 });
  return key;
}

export class LocalStatefulSet {
  /** Every pod that has ever been created, by ordinal. A pod that is scaled away stays here, and keeps its port and its data. */
  readonly allPods: LocalPod[] = [];
  #replicas = 0;
  readonly #key?: KeyFile;
  readonly #settings: Record<string, string>;

  constructor(
    private readonly directory: string,
    private readonly options: SetOptions,
    private readonly log: (line: LogLine) => void,
  ) {
    this.#key = options.login && createKeyFile(directory);
    this.#settings = sidecarSettings(options, this.#key);
  }

  /** The pods whose ordinal is below the number of replicas. */
  get wantedPods(): LocalPod[] {
    return this.allPods.slice(0, this.#replicas);
  }

  get runningPods(): LocalPod[] {
    return this.wantedPods.filter(({ state }) => state === "running");
  }

  async scale(replicas: number): Promise<void> {
    while (this.allPods.length < replicas) this.allPods.push(await this.#newPod(`mongo-${this.allPods.length}`));
    this.#replicas = replicas;
    const added = this.wantedPods.filter(({ state }) => !state);
    await Promise.all(added.map((pod) => pod.startMongod()));
    for (const pod of added) pod.startSidecar();
    for (const pod of this.allPods.slice(replicas).reverse()) {
      await this.shutDown(pod);
      pod.state = undefined;
    }
  }

  /** Stops a pod as the kubelet stops a deleted pod: the preStop hook, and then SIGTERM. A mongod that does not answer gets SIGKILL. */
  async shutDown(pod: LocalPod): Promise<void> {
    const graceful = pod.state === "running";
    pod.terminating = true;
    await this.refreshSidecars();
    if (graceful) await pod.sidecar?.preStop();
    await pod.stopMongod(graceful ? "SIGTERM" : "SIGKILL");
    await pod.stopSidecar();
  }

  /** Makes the sidecar of every running pod run a pass of the reconcile loop now, as a watch event would. */
  async refreshSidecars(): Promise<void> {
    await Promise.all(
      this.allPods.filter(({ state }) => state === "running").map(async ({ sidecar }) => sidecar?.refresh()),
    );
  }

  async #newPod(name: string): Promise<LocalPod> {
    const listPods = (): PodListing => ({
      pods: this.allPods.filter(({ state }) => state).map(({ description }) => description),
      statefulSet: { name: "mongo", replicas: this.#replicas },
    });
    const logger = pino({ base: { pod: name } }, { write: (line) => this.log(JSON.parse(line) as LogLine) });
    return new LocalPod({
      name,
      setName: this.options.name,
      args: this.options.args,
      port: await freePort(),
      dbPath: join(this.directory, name),
      key: this.#key,
      startSidecar: () => startSidecar({ podName: name, listPods, settings: this.#settings, logger }),
    });
  }
}
