// The sidecar's main loop. Each pass reads the pods and mongods, and makes at most one change. The loop carries the state between
// passes, and sleeps until it is woken.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { afterObservationGap } from "../membership/hysteresis.js";
import { BLANK_STATE } from "./scheduler.js";
import type { Settings } from "../io/settings/settings.js";
import type { Observer } from "./observer.js";
import { pauseAfter, fingerprintOfPass } from "./pace.js";
import { runPass, type Pass } from "./pass.js";

/** The shortest pause between passes of the loop that change nothing, so that a storm of wake-ups causes only one pass per interval. */
const MIN_PAUSE_MS = 20;
/** The loop counts as hung when a pass is this much overdue. The limit is well beyond the sum of all the deadlines in one pass. */
const HUNG_MS = 90_000;

/** Runs passes one after another. A wake-up that arrives during a pass of the reconcile loop is not lost: it causes another pass. */
export class Loop {
  latest?: Pass;
  #state = BLANK_STATE;
  #woken = false;
  #afresh = false;
  #stopped = false;
  #endPause?: () => void;
  #waiters: ((pass?: Pass) => void)[] = [];
  #lastPassEndedAt = performance.now();

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  get alive(): boolean {
    return performance.now() - this.#lastPassEndedAt < this.settings.policy.sleepMs + HUNG_MS;
  }

  wake(): void {
    this.#woken = true;
    this.#endPause?.();
  }

  /** Wakes the loop, and resolves with the first pass that begins after this call. Undefined if that pass fails or the loop stops. */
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
    let lastChange = { fingerprint: "", at: 0 };
    while (!this.#stopped) {
      const [waiters, afresh] = [this.#waiters.splice(0), this.#afresh];
      this.#woken = this.#afresh = false;
      const pass = await this.#pass(observer, afresh);
      this.#lastPassEndedAt = performance.now();
      if (pass && !this.#stopped) {
        const fingerprint = fingerprintOfPass(pass);
        if (fingerprint !== lastChange.fingerprint) lastChange = { fingerprint, at: this.#lastPassEndedAt };
        this.latest = pass;
        publish(pass);
      }
      for (const waiter of waiters) waiter(pass);
      const { sleepMs } = this.settings.policy;
      await this.#pause(pass ? pauseAfter(pass, this.#lastPassEndedAt - lastChange.at, sleepMs) : sleepMs);
    }
    for (const waiter of this.#waiters.splice(0)) waiter();
  }

  async #pass(observer: Observer, afresh: boolean): Promise<Pass | undefined> {
    try {
      const { policy, dryRun } = this.settings;
      const pass = await runPass({ observer, policy, dryRun, clock: () => performance.now() }, this.#state, afresh);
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
      this.log.error({ err: error }, "A pass of the reconcile loop failed unexpectedly. The next one starts afresh.");
      return undefined;
    }
  }

  async #pause(ms: number): Promise<void> {
    if (ms === 0) return;
    const minPauseEndsAt = performance.now() + MIN_PAUSE_MS;
    let timer: NodeJS.Timeout | undefined;
    if (!this.#woken) await new Promise<void>((resolve) => (timer = setTimeout((this.#endPause = resolve), ms)));
    clearTimeout(timer);
    if (performance.now() < minPauseEndsAt) await sleep(minPauseEndsAt - performance.now());
  }
}
