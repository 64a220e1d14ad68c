// Observes the set once, for the commands that run in a pod.
import { setTimeout as sleep } from "node:timers/promises";
import type { ReadRequest } from "../../core/snapshot.js";
import type { Observation } from "../../core/view.js";
import { NO_ANSWER_YET } from "../../io/mongo/prober.js";
import { Observer } from "../../runtime/observer.js";

/** Longer than the prober waits before it first looks up a pod's name in DNS. */
const RETRY_MS = 300;

/**
 * Makes one complete observation, for a command that has no reconcile loop to observe again later.
 * Each peer gets its full deadline: `recover` must not take a slow survivor for a dead one.
 */
export async function observeFully<T extends { readonly kind: string }>(
  observer: Observer,
  planner: (observation: Observation) => T | ReadRequest,
): Promise<{ observation: Observation; result: T }> {
  for (let first = true; ; first = false) {
    const seen = await observer.complete((await observer.begin(first ? "afresh" : "watched")).snapshot, planner);
    const probes = [...seen.observation.probes.values()];
    if (!probes.some((probe) => probe === NO_ANSWER_YET || (first && probe.resolves === undefined))) return seen;
    await sleep(RETRY_MS);
  }
}
