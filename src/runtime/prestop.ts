// Delays a terminating pod's shutdown until the replica set can do without its mongod. This file only waits: the main loop makes the
// changes, such as the primary's step-down.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Pod } from "../core/pod.js";
import { singleFlight, withDeadline } from "../io/deadline.js";
import { reasonToStay } from "../membership/shutdown-gate.js";
import type { Loop } from "./loop.js";
import type { Pass } from "./pass.js";

const POLL_MS = 100;
/**
 * How long the preStop hook waits when the Kubernetes API cannot say whether the pod is terminating: the deadline of one API
 * request, plus a margin.
 */
const NO_API_MS = 6000;
const MAX_SHUTDOWN_RESERVE_MS = 5000;
/** While a shutdown is delayed, this sidecar and the primary's sidecar list the pods this often, in case their watches are dead. */
const RELIST_MS = 1000;

export class PreStop {
  #deadline = Infinity;
  /**
   * How long one preStop request may wait. This limit applies even while a slow MongoDB command keeps the main loop from seeing the
   * pod's deletion.
   */
  #budgetMs = NO_API_MS;
  #askedAt = -Infinity;

  constructor(
    private readonly loop: Loop,
    private readonly log: Logger,
    /** Asks the given pod's sidecar to list the pods now. */
    private readonly prompt?: (pod: Pod) => void,
  ) {}

  /**
   * Updates the time by which the preStop hook must return. The grace period counts from when the pod was first seen terminating, on
   * this process's clock. A quarter of the period, but at most 5 s, is left for mongod to shut down.
   */
  updateDeadline({ observation: { cluster, self }, startedAt }: Pass): void {
    const pod = cluster.kind === "known" ? cluster.pods.find(({ name }) => name === self) : undefined;
    if (pod) {
      this.#budgetMs = pod.graceMs - Math.min(pod.graceMs / 4, MAX_SHUTDOWN_RESERVE_MS);
      // The shutdown deadline is reset when the pod is no longer terminating. That cannot happen in Kubernetes, but a program that
      // uses the sidecar as a library may report it.
      this.#deadline = pod.terminating ? Math.min(this.#deadline, startedAt + this.#budgetMs) : Infinity;
    } else if (this.#deadline === Infinity) {
      this.#budgetMs = Math.min(this.#budgetMs, NO_API_MS);
    }
  }

  /** Resolves once mongod may be stopped or the time is up, with a sentence that says which of the two happened. */
  readonly wait: () => Promise<string> = singleFlight(async () => {
    // Checks of whether mongod may stop are spaced out, so that any number of preStop requests cause only a few pod lists a second.
    await sleep(Math.max(0, this.#askedAt + 3 * POLL_MS - performance.now()));
    this.#askedAt = performance.now();
    const remainingMs = (): number => Math.min(this.#deadline, this.#askedAt + this.#budgetMs) - performance.now();
    let reason = "the sidecar has not finished its first check of the set";
    for (let listedAt = -Infinity; remainingMs() > 0;) {
      const afresh = performance.now() - listedAt >= RELIST_MS;
      if (afresh) listedAt = performance.now();
      const pass = await withDeadline(remainingMs(), () => this.loop.nextPass(afresh)).catch(() => undefined);
      if (pass) {
        const electionUnderWay = pass.observation.usesEarlierPodList || pass.state.election !== undefined;
        const current = pass.state.fence.fencing ? undefined : reasonToStay(pass.observation, electionUnderWay);
        const primary = afresh && current !== undefined ? pass.observation.view?.primary?.pod : undefined;
        // During an election the loop reuses an old list of pods, so the preStop hook asks the loop's next pass for a current list.
        if (pass.observation.usesEarlierPodList) listedAt = -Infinity;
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
