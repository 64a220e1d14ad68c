import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { afterObservationGap } from "../membership/hysteresis.js";
import { BLANK_STATE } from "./scheduler.js";
import type { Settings } from "../io/settings/settings.js";
import type { Observer } from "./observer.js";
import { pauseAfter, signatureOf } from "./pace.js";
import { runPass, type Pass } from "./pass.js";

/** A storm of wake-ups becomes one pass per this interval. */
const BREATH_MS = 20;
/** Well beyond the sum of one pass's deadlines. */
const HUNG_MS = 90_000;

/** Runs passes one after another. A wake-up during a pass is remembered. */
export class Loop {
  latest?: Pass;
  #state = BLANK_STATE;
  #woken = false;
  #afresh = false;
  #stopped = false;
  #alarm?: () => void;
  #waiters: ((pass?: Pass) => void)[] = [];
  #beatAt = performance.now();

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  get alive(): boolean {
    return performance.now() - this.#beatAt < this.settings.rules.sleepMs + HUNG_MS;
  }

  wake(): void {
    this.#woken = true;
    this.#alarm?.();
  }

  /** The result of a pass that has not begun yet. Undefined if it fails or the loop stops. */
  nextPass(afresh: boolean): Promise<Pass | undefined> {
    if (this.#stopped) return Promise.resolve(undefined);
    this.#afresh ||= afresh;
    this.wake();
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  stop(): void {
    this.#stopped = true;
    this.wake();
  }

  async run(observer: Observer, publish: (pass: Pass) => void): Promise<void> {
    let moved = { signature: "", at: 0 };
    while (!this.#stopped) {
      const [waiters, afresh] = [this.#waiters.splice(0), this.#afresh];
      this.#woken = this.#afresh = false;
      const pass = await this.#pass(observer, afresh);
      this.#beatAt = performance.now();
      if (pass && !this.#stopped) {
        const signature = signatureOf(pass);
        if (signature !== moved.signature) moved = { signature, at: this.#beatAt };
        this.latest = pass;
        publish(pass);
      }
      for (const waiter of waiters) waiter(pass);
      const { sleepMs } = this.settings.rules;
      await this.#rest(pass ? pauseAfter(pass, this.#beatAt - moved.at, sleepMs) : sleepMs);
    }
    for (const waiter of this.#waiters.splice(0)) waiter();
  }

  async #pass(observer: Observer, afresh: boolean): Promise<Pass | undefined> {
    try {
      const { rules, dryRun } = this.settings;
      const pass = await runPass({ observer, rules, dryRun, clock: () => performance.now() }, this.#state, afresh);
      this.#state = pass.state;
      return pass;
    } catch (error) {
      this.#state = {
        ...BLANK_STATE,
        memory: afterObservationGap(this.#state.memory),
        mayStart: this.#state.mayStart,
        fence: this.#state.fence,
        suspendedAbortSeconds: this.#state.suspendedAbortSeconds,
      };
      this.log.error({ err: error }, "A pass failed unexpectedly. The next one starts afresh.");
      return undefined;
    }
  }

  async #rest(ms: number): Promise<void> {
    if (ms === 0) return;
    const breathEndsAt = performance.now() + BREATH_MS;
    let timer: NodeJS.Timeout | undefined;
    if (!this.#woken) await new Promise<void>((resolve) => (timer = setTimeout((this.#alarm = resolve), ms)));
    clearTimeout(timer);
    if (performance.now() < breathEndsAt) await sleep(breathEndsAt - performance.now());
  }
}
