// One running sidecar. It wires up the loop, and answers what the kubelet and other sidecars ask: readiness, start-up and preStop.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { isReady, type Mongod } from "../core/mongod.js";
import type { SecretReader } from "../io/declarations/password-secrets.js";
import { declaredReader } from "../io/declarations/reader.js";
import type { ClusterSource } from "../discovery/types.js";
import { DriverMongods } from "../io/mongo/mongods.js";
import { singleFlight, withDeadline } from "../io/deadline.js";
import type { Settings } from "../io/settings/settings.js";
import { DataDirectory } from "../io/data-directory.js";
import { Loop } from "./loop.js";
import { Observer } from "./observer.js";
import type { Pass } from "./pass.js";
import type { Peers } from "../io/peers.js";
import { PreStop } from "./prestop.js";
import { PrimaryWatch } from "./primary-watch.js";
import { awaitsDns, mayNeverFindSyncSource } from "./readiness.js";
import { StatisticsReader } from "./statistics-reader.js";

const READINESS_FRESH_MS = 250;
const LIST_AT_MOST_EVERY_MS = 300;
const VIEW_FRESH_MS = 5000;
const VIEW_WAIT_MS = 1500;
const START_WAIT_MS = 4000;
const START_POLL_MS = 25;

const holdsLoadedConfiguration = (mongod?: Mongod): boolean => mongod?.kind === "member" || mongod?.kind === "outside";

/**
 * Whether a pass of the loop has checked if the local mongod must be fenced (kept from being primary). A pass without a list of pods
 * counts as having checked: it cannot check, and an outage of the Kubernetes API must not keep pods from being Ready.
 */
const hasCheckedFence = (pass?: Pass): boolean =>
  holdsLoadedConfiguration(pass?.observation.local) &&
  (pass?.state.fence.checked !== undefined || !pass?.observation.view);

/** Creates the reader of pods and mongods for a one-off CLI command, which reads the replica set but does not watch it for changes. */
export function createObserver({ discovery, access }: Settings, source: ClusterSource): Observer {
  return new Observer(discovery.podName, source, new DriverMongods(discovery, access));
}

/** Receives the result of every finished pass of the sidecar's loop, in order to report it. */
export interface PassListener {
  /** Called once, before the first pass of the sidecar's loop. */
  start(mongods: DriverMongods, peers?: Peers): void;
  publish(pass: Pass): void;
}

export class Sidecar {
  readonly loop: Loop;
  readonly statistics: StatisticsReader;
  readonly #watch: PrimaryWatch;
  readonly #observer: Observer;
  readonly #preStop: PreStop;
  readonly #data: DataDirectory;
  readonly #running: Promise<void>;
  #readiness = { ready: false, at: -Infinity };

  constructor(
    private readonly settings: Settings,
    connect: (wake: () => void) => ClusterSource,
    listener: PassListener,
    log: Logger,
    peers?: Peers,
    readSecret?: SecretReader,
  ) {
    const loop = (this.loop = new Loop(settings, log));
    const wake = (): void => loop.wake();
    const { discovery, access, policy } = settings;
    const mongods = new DriverMongods({ ...discovery, isHeld: () => this.#data.empty }, access, wake);
    this.#watch = new PrimaryWatch(mongods, () => performance.now(), policy.fastFailover ? wake : undefined);
    listener.start(mongods, peers);
    this.#data = new DataDirectory(settings.dryRun ? undefined : settings.dataDirectory, log);
    this.#observer = new Observer(discovery.podName, connect(wake), mongods, {
      watch: this.#watch,
      silentTo: peers?.silentTo,
      isAtWork: peers?.isAtWork,
      isVolumeEmpty: peers?.isVolumeEmpty,
      isOwnVolumeEmpty: (local) => this.#data.isEmptyAndMongodDown(local),
      mayTestDisks: !settings.dryRun,
      readDeclared: declaredReader(settings, mongods, wake, readSecret),
    });
    this.statistics = new StatisticsReader(mongods, () => loop.latest?.observation);
    this.#preStop = new PreStop(loop, log, peers?.prompt);
    this.#running = loop.run(this.#observer, (pass) => {
      this.#preStop.updateDeadline(pass);
      try {
        listener.publish(pass);
      } catch (error) {
        log.error({ err: error }, "A report failed. Membership is not affected.");
      }
    });
  }

  /**
   * Whether the pod is Ready. The local mongod is read outside the loop, so that neither an outage of the Kubernetes API nor a slow MongoDB
   * command makes the pod unready.
   */
  readonly ready: () => Promise<boolean> = singleFlight(async () => {
    if (performance.now() - this.#readiness.at > READINESS_FRESH_MS) {
      const mongod = await this.#observer.mongods.local.read();
      // A mongod that has just started may have to be fenced (kept from being primary), and only a pass of the loop can find that out.
      // So the readiness probe waits for a pass.
      const isFenceChecked = (): boolean => !holdsLoadedConfiguration(mongod) || hasCheckedFence(this.loop.latest);
      if (!isFenceChecked()) await withDeadline(VIEW_WAIT_MS, () => this.loop.nextPass(false)).catch(() => undefined);
      const view = this.loop.latest?.observation.view;
      const fenced =
        !this.settings.dryRun && (!isFenceChecked() || this.loop.latest?.state.fence.fencing?.ready === false);
      const stranded = mongod.kind === "member" && view !== undefined && mayNeverFindSyncSource(view);
      const ready = !fenced && ((isReady(mongod) && !awaitsDns(mongod)) || stranded);
      if (ready !== this.#readiness.ready) this.loop.wake();
      this.#readiness = { ready, at: performance.now() };
    }
    return this.#readiness.ready;
  });

  /**
   * Lists the pods again before the status is served, unless the last list is recent. A Kubernetes watch that reports no
   * changes may be dead.
   */
  async freshen(afresh: boolean): Promise<void> {
    const { latest } = this.loop;
    if (latest?.observation.cluster.kind !== "known") return;
    if (performance.now() - latest.listedAt > (afresh ? LIST_AT_MOST_EVERY_MS : VIEW_FRESH_MS)) await this.#listAgain();
  }

  readonly #listAgain = singleFlight(() =>
    withDeadline(VIEW_WAIT_MS, () => this.loop.nextPass(true)).catch(() => undefined),
  );

  /** This sidecar's answer when another sidecar asks whether the primary's node has stopped completing TCP handshakes. */
  get silence(): { observer: string; silent?: string } {
    return { observer: this.settings.discovery.podName, silent: this.#watch.silent };
  }

  /** This sidecar's answer when another sidecar asks whether this pod's volume is empty, before this pod's mongod has started. */
  get volume(): { observer: string; empty: boolean } {
    return { observer: this.settings.discovery.podName, empty: this.#data.empty };
  }

  /**
   * Whether mongod may start, which on an empty volume must wait until its vote can do no harm. The call waits a few seconds before it
   * says no, since the kubelet asks again only after the probe's period.
   */
  readonly mayStart: () => Promise<boolean> = singleFlight(async () => {
    const isHeld = (): boolean => this.#data.empty && !this.loop.latest?.state.mayStart;
    for (const endsAt = performance.now() + START_WAIT_MS; isHeld() && performance.now() < endsAt;)
      await sleep(START_POLL_MS);
    return !isHeld();
  });

  depart(): Promise<string> {
    return this.settings.dryRun ? Promise.resolve("A dry run holds nothing back.") : this.#preStop.wait();
  }

  async stop(): Promise<void> {
    this.loop.stop();
    this.#observer.close();
    await this.#running;
    // The connections are closed a second time, because the loop's last pass may have opened new ones while the sidecar was stopping.
    this.#observer.close();
  }
}
