import { setTimeout as sleep } from "node:timers/promises";
import type { Observation } from "../identity/view.js";
import { NO_ANSWER_YET } from "../mongo/prober.js";
import type { Observer } from "../runtime/observer.js";

/** Longer than a name is left alone before it is looked up. */
const BETWEEN_LOOKS_MS = 300;

/**
 * One complete observation, for a command that has no loop to look again.
 * Each peer gets its full deadline: `recover` must not take a slow survivor for a dead one.
 */
export async function observeFully(observer: Observer, everyPod = false): Promise<Observation> {
  for (let first = true; ; first = false) {
    const { observation } = await observer.observe({ freshness: first ? "afresh" : "watched", everyPod });
    const probes = [...observation.probes.values()];
    if (!probes.some((probe) => probe === NO_ANSWER_YET || (first && probe.resolves === undefined))) return observation;
    await sleep(BETWEEN_LOOKS_MS);
  }
}
