// Reports each pass. Nothing here is awaited by the loop, or can change a step.
import type { Logger } from "pino";
import type { Statistics } from "../core/statistics.js";
import type { Api } from "../kube/api.js";
import type { Pass } from "../runtime/pass.js";
import type { Settings } from "../settings/settings.js";
import { BackgroundWrites } from "./background.js";
import { ClaimWatch } from "./claim-watch.js";
import { Events } from "./events.js";
import { EvidenceCache } from "./evidence-cache.js";
import { Journal } from "./journal.js";
import { Metrics } from "./metrics.js";
import { patchOf, relabellings } from "./role-label.js";
import { buildStatus, type Status } from "./status.js";

const FOLLOW_UP_MS = 1000;
const STALE_SECONDS = 10;

export class Reporter {
  readonly journal: Journal;
  readonly metrics = new Metrics();
  readonly #kubernetes?: {
    api: Api;
    claims: ClaimWatch;
    evidence: EvidenceCache;
    events: Events;
    labels: BackgroundWrites;
  };
  #latest?: Pass;
  #followUp?: NodeJS.Timeout;

  /** Without `api` there are no Events, labels or evidence. */
  constructor(
    private readonly settings: Settings,
    log: Logger,
    api?: Api,
  ) {
    const journal = (this.journal = new Journal(log, settings.dryRun));
    this.#kubernetes = api && {
      api,
      claims: new ClaimWatch(api),
      evidence: new EvidenceCache(api, ({ forbidden }) => {
        for (const permission of forbidden) journal.forbidden(permission, "it can say less about a stuck pod");
      }),
      events: new Events(
        api,
        new BackgroundWrites("create events", "steps and problems appear only in this log", journal, log),
        settings.rules.unhealthyMs,
      ),
      labels: new BackgroundWrites("patch pods", "pods get no role label", journal, log),
    };
  }

  status(statistics?: Statistics): Status | undefined {
    return this.#latest && this.#statusOf(this.#latest, statistics);
  }

  /** Without a pod's name, of all pods. */
  async readClaims(podName?: string): Promise<void> {
    await this.#kubernetes?.claims.refresh(this.#latest?.observation.cluster, podName);
  }

  /** The status with its age, for a reader who takes it to be current. */
  datedStatus(statistics?: Statistics): Status | undefined {
    if (!this.#latest) return undefined;
    const ageSeconds = Math.floor((performance.now() - this.#latest.listedAt) / 1000);
    const status = { ...this.#statusOf(this.#latest, statistics), ...(Number.isFinite(ageSeconds) && { ageSeconds }) };
    if (ageSeconds < STALE_SECONDS || status.health === "unknown") return status;
    // An election lists no pods, and ends within seconds.
    if (this.#latest.observation.remembered) return { ...status, health: "degraded" };
    const message = `This view is ${ageSeconds} s old, and no newer one could be had in time, so the sidecar cannot tell how the set is. Check its way to the Kubernetes API and to mongod.`;
    return { ...status, health: "unknown", next: { reason: "stale-view", message } };
  }

  publish(pass: Pass): void {
    const reported = this.#latest?.state.failedOver;
    this.#latest = pass;
    this.metrics.record(pass);
    // Every voter's sidecar sees a failover, and the winner's reports it.
    const { failedOver } = pass.state;
    if (failedOver !== reported && failedOver?.winner === pass.observation.self) {
      this.metrics.failoverPause.observe(failedOver.pauseMs / 1000);
      this.journal.failover(failedOver);
      this.#kubernetes?.events.failover(failedOver);
    }
    const status = this.#statusOf(pass);
    this.journal.pass(pass, status);
    this.#review(pass, status);
    if (!this.#kubernetes || this.settings.dryRun) return;
    const { api, events, labels } = this.#kubernetes;
    for (const change of relabellings(pass.observation, pass.state.fence.fencing !== undefined)) {
      labels.start(change.pod.name, () =>
        api.call(`pods/${change.pod.name}`, { method: "PATCH", body: patchOf(change) }),
      );
    }
    events.publish(pass, status, this.journal.standing);
  }

  close(): void {
    clearTimeout(this.#followUp);
  }

  /** A young finding is looked at again between passes, so that a resting loop does not delay its evidence or its log line. */
  #review(pass: Pass, status: Status): void {
    const { cluster } = pass.observation;
    const now = performance.now();
    this.#kubernetes?.evidence.refresh(cluster.kind === "known" ? cluster.pods : [], now);
    this.journal.findings(status, now);
    this.close();
    if (this.journal.hasUnlogged)
      this.#followUp = setTimeout(() => this.#review(pass, this.#statusOf(pass)), FOLLOW_UP_MS);
  }

  #statusOf({ observation: snapshot, plan }: Pass, statistics?: Statistics): Status {
    const elapsed = performance.now() - plan.state.memory.timers.now;
    const next = { ...plan, dueInMs: plan.dueInMs === undefined ? undefined : Math.max(0, plan.dueInMs - elapsed) };
    const evidence = this.#kubernetes?.evidence.evidence ?? new Map();
    const status = buildStatus({
      cluster: snapshot.cluster,
      snapshot,
      next,
      problems: plan.problems,
      unstamped: plan.state.stamp.refusal,
      deletedClaims: this.#kubernetes?.claims.deleted,
      statistics,
      evidence,
      now: Date.now(),
    });
    return this.settings.dryRun ? { ...status, dryRun: true } : status;
  }
}
