// One running sidecar: the loop, and what is asked of it from outside.
import type { Logger } from "pino";
import type { Settings } from "../config.js";
import type { ClusterSource } from "../discovery/types.js";
import { isReady } from "../membership/mongods.js";
import { isStranded } from "../membership/survivors.js";
import { readMongod } from "../mongo/read.js";
import { shared } from "../time.js";
import { Departure } from "./departure.js";
import { Loop } from "./loop.js";
import { Observer } from "./observer.js";
import type { Pass } from "./pass.js";

const READINESS_FRESH_MS = 250;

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
  ) {
    const loop = (this.loop = new Loop(settings, log));
    const wake = (): void => loop.wake();
    this.#observer = new Observer(settings, connect(wake), wake);
    this.#departure = new Departure(loop, log);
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
