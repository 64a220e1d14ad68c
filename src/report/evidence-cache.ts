// Caches the Kubernetes Events and claims that explain why a pod is stuck.
import type { Discovery } from "../core/pod.js";
import { readEvidence, stuckPodsIn, type Evidence } from "../io/kube/evidence.js";
import type { Api } from "../io/kube/api.js";

/** A stuck pod's Events and claims are first read before its problem is due to be logged, so that the log line can quote them. */
const FIRST_READ_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;

/** Reads Events and claims outside the reconcile loop, only for stuck pods, and less often the longer a pod stays stuck. */
export class EvidenceCache {
  readonly evidence = new Map<string, Evidence>();
  #stuck = new Map<string, { since: number; readAt: number }>();

  constructor(
    private readonly api: Api,
    private readonly onRead: (evidence: Evidence) => void,
  ) {}

  refresh(cluster: Discovery, now: number): void {
    const previous = this.#stuck;
    this.#stuck = new Map();
    for (const pod of stuckPodsIn(cluster)) {
      const entry = previous.get(pod.uid) ?? { since: now, readAt: now + FIRST_READ_MS };
      this.#stuck.set(pod.uid, entry);
      if (now < entry.readAt) continue;
      entry.readAt = now + Math.min(now - entry.since, LONGEST_PAUSE_MS);
      void readEvidence(this.api, pod).then((evidence) => {
        this.evidence.set(pod.uid, evidence);
        this.onRead(evidence);
      });
    }
    for (const uid of this.evidence.keys()) if (!this.#stuck.has(uid)) this.evidence.delete(uid);
  }
}
