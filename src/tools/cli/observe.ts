import { setTimeout as sleep } from "node:timers/promises";
import type { Ask } from "../../core/snapshot.js";
import type { Observation } from "../../core/view.js";
import { NO_ANSWER_YET } from "../../io/mongo/prober.js";
import { Observer } from "../../runtime/observer.js";

/** Longer than a name is left alone before it is looked up. */
const BETWEEN_LOOKS_MS = 300;

/**
 * One complete observation, for a command that has no loop to look again.
 * Each peer gets its full deadline: `recover` must not take a slow survivor for a dead one.
 */
export async function observeFully<T extends { readonly kind: string }>(
  observer: Observer,
  planner: (observation: Observation) => T | Ask,
): Promise<{ observation: Observation; result: T }> {
  for (let first = true; ; first = false) {
    const seen = await observer.complete((await observer.begin(first ? "afresh" : "watched")).snapshot, planner);
    const probes = [...seen.observation.probes.values()];
    if (!probes.some((probe) => probe === NO_ANSWER_YET || (first && probe.resolves === undefined))) return seen;
    await sleep(BETWEEN_LOOKS_MS);
  }
}
