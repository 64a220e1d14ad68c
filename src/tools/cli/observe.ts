// Reads the pods and their mongods once, for the CLI commands that run in a pod, such as `recover`.
import { setTimeout as sleep } from "node:timers/promises";
import type { ReadRequest } from "../../core/snapshot.js";
import type { Observation } from "../../core/view.js";
import { NO_ANSWER_YET } from "../../io/mongo/prober.js";
import { Observer } from "../../runtime/observer.js";

/**
 * How long a CLI command waits before it reads the pods' mongods again. A pod's DNS name is looked up only once the pod has been known
 * for a moment, and this wait is longer than that moment.
 */
const RETRY_MS = 300;

/**
 * Reads the pods and mongods completely, for a CLI command that has no loop in which to read them again later. Each mongod gets its full
 * time to answer: the `recover` command must not take a slow member for a dead one.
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
