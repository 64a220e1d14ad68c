// One running sidecar: the loop, and what is asked of it from outside.
import type { Logger } from "pino";
import type { Settings } from "../config.js";
import type { ClusterSource, Pod } from "../discovery/types.js";
import { isReady } from "../membership/mongods.js";
import { isStranded } from "../membership/survivors.js";
import { readMongod } from "../mongo/read.js";
import { shared, within } from "../time.js";
import { Departure } from "./departure.js";
import { Loop } from "./loop.js";
import { Observer } from "./observer.js";
import type { Pass } from "./pass.js";

const READINESS_FRESH_MS = 250;
const VIEW_FRESH_MS = 5000;
const VIEW_WAIT_MS = 1500;

export class Sidecar {
  readonly loop: Loop;
  readonly #observer: Observer;
  readonly #departure: Departure;
  readonly #running: Promise<void>;
  #readiness = { ready: false, at: -Infinity };

  constructor(
    private readonly settings: Settings,
    connect: (wake: () => void) => ClusterSource,
    report: (pass: Pass) => void,
    log: Logger,
    prompt?: (pod: Pod) => void,
  ) {
    const loop = (this.loop = new Loop(settings, log));
    const wake = (): void => loop.wake();
    this.#observer = new Observer(settings, connect(wake), wake);
    this.#departure = new Departure(loop, log, prompt);
    this.#running = loop.run(this.#observer, (pass) => {
      this.#departure.notice(pass);
      try {
        report(pass);
      } catch (error) {
        log.error({ err: error }, "A report failed. Membership is not affected.");
      }
    });
  }

  /** Read apart from the loop, so that neither an API outage nor a slow step makes the pod unready. */
  readonly ready: () => Promise<boolean> = shared(async () => {
    if (performance.now() - this.#readiness.at > READINESS_FRESH_MS) {
      const mongod = await readMongod(this.#observer.connections.local);
      const { latest } = this.loop;
      const ready =
        isReady(mongod) || (mongod.kind === "member" && latest !== undefined && isStranded(latest.snapshot));
      if (ready !== this.#readiness.ready) this.loop.wake();
      this.#readiness = { ready, at: performance.now() };
    }
    return this.#readiness.ready;
  });

  /** A watch that says nothing may be dead, so whoever asks for the status gets a recent list if one can be had. */
  readonly freshen: () => Promise<void> = shared(async () => {
    const { latest } = this.loop;
    if (latest?.snapshot.cluster.kind !== "known") return;
    if (performance.now() - latest.listedAt > VIEW_FRESH_MS) await within(VIEW_WAIT_MS, this.loop.nextPass(true));
  });

  depart(): Promise<string> {
    return this.settings.dryRun ? Promise.resolve("A dry run holds nothing back.") : this.#departure.wait();
  }

  async stop(): Promise<void> {
    this.loop.stop();
    this.#observer.close();
    await this.#running;
    // The last pass may have opened more.
    this.#observer.close();
  }
}
