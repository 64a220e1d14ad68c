// Holds back a terminating pod until the set can do without it. It only waits: the loop takes the steps.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Pod } from "../core/pod.js";
import { shared, within } from "../io/deadline.js";
import { reasonToStay } from "../membership/shutdown-gate.js";
import type { Loop } from "./loop.js";
import type { Pass } from "./pass.js";

const POLL_MS = 100;
/** How long to wait when the API cannot even say whether the pod is terminating: one request's deadline, and a little. */
const NO_API_MS = 6000;
const MOST_RESERVED_MS = 5000;
/** A held pod trusts no watch, its own or the primary's, for longer than this. */
const RELIST_MS = 1000;

export class PreStop {
  #deadline = Infinity;
  /** How long one request may wait. It covers the time in which a slow step keeps the loop from seeing the deletion. */
  #budgetMs = NO_API_MS;
  #askedAt = -Infinity;

  constructor(
    private readonly loop: Loop,
    private readonly log: Logger,
    /** Has that pod's sidecar list the pods now. */
    private readonly prompt?: (pod: Pod) => void,
  ) {}

  /** The grace period is counted from first sight, on our own clock. A quarter is left for mongod to shut down. */
  notice({ observation: { cluster, self }, startedAt }: Pass): void {
    const pod = cluster.kind === "known" ? cluster.pods.find(({ name }) => name === self) : undefined;
    if (pod) {
      this.#budgetMs = pod.graceMs - Math.min(pod.graceMs / 4, MOST_RESERVED_MS);
      // A library caller's pod can stop terminating, and later begin again.
      this.#deadline = pod.terminating ? Math.min(this.#deadline, startedAt + this.#budgetMs) : Infinity;
    } else if (this.#deadline === Infinity) {
      this.#budgetMs = Math.min(this.#budgetMs, NO_API_MS);
    }
  }

  /** Resolves with a sentence once mongod may be stopped. */
  readonly wait: () => Promise<string> = shared(async () => {
    // However many requests come, they cause a few lists a second at most.
    await sleep(Math.max(0, this.#askedAt + 3 * POLL_MS - performance.now()));
    this.#askedAt = performance.now();
    const left = (): number => Math.min(this.#deadline, this.#askedAt + this.#budgetMs) - performance.now();
    let reason = "no pass has finished";
    for (let listedAt = -Infinity; left() > 0;) {
      const afresh = performance.now() - listedAt >= RELIST_MS;
      if (afresh) listedAt = performance.now();
      const pass = await within(left(), () => this.loop.nextPass(afresh)).catch(() => undefined);
      if (pass) {
        const electing = pass.observation.remembered || pass.state.election !== undefined;
        const current = pass.state.fence.fencing ? undefined : reasonToStay(pass.observation, electing);
        const primary = afresh && current !== undefined ? pass.observation.view?.primary?.pod : undefined;
        // An election's pass has listed nothing.
        if (pass.observation.remembered) listedAt = -Infinity;
        else if (primary && !primary.terminating) this.prompt?.(primary);
        if (current === undefined) return "This pod may go.";
        if (current !== reason) this.log.info(`Holding back this pod's shutdown: ${current}.`);
        reason = current;
      }
      await sleep(POLL_MS);
    }
    const sentence = `Out of time: this pod goes although ${reason}.`;
    this.log.warn(sentence);
    return sentence;
  });
}
