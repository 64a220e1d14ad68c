// Reports each pass. Nothing here is awaited by the loop, or can change a step.
import type { Logger } from "pino";
import type { Note } from "./history/entries.js";
import type { Statistics } from "../core/statistics.js";
import type { Status } from "./status-value.js";
import type { Api } from "../io/kube/api.js";
import type { Pass } from "../runtime/pass.js";
import type { Settings } from "../io/settings/settings.js";
import type { DriverMongods } from "../io/mongo/mongods.js";
import type { Peers } from "../io/peers.js";
import type { PassListener } from "../runtime/sidecar.js";
import { HistoryKeeper } from "./history/keeper.js";
import { BackgroundWrites } from "./background.js";
import { ClaimWatch } from "./claim-watch.js";
import { Events } from "./events.js";
import { EvidenceCache } from "./evidence-cache.js";
import { History } from "./history/copy.js";
import { SidecarLog } from "./sidecar-log.js";
import { Metrics } from "./metrics.js";
import { entryOf, lastIncidentIn, notesOf } from "./history/notes.js";
import { patchOf, relabellings } from "./role-label.js";
import { buildStatus } from "./status.js";
import { describeEntry, formatPause } from "./text.js";

const FOLLOW_UP_MS = 1000;
const STALE_SECONDS = 10;
/** A new sidecar finds its mongod's last election and rollback again, however old they are. */
const RECENT_MS = 60_000;

const toWallClock = (at: number): number => Math.round(Date.now() - performance.now() + at);

export class Reporter implements PassListener {
  readonly sidecarLog: SidecarLog;
  readonly metrics = new Metrics();
  readonly history = new History();
  readonly #kubernetes?: {
    api: Api;
    claims: ClaimWatch;
    evidence: EvidenceCache;
    events: Events;
    labels: BackgroundWrites;
  };
  #keeper?: HistoryKeeper;
  #latest?: Pass;
  #followUp?: NodeJS.Timeout;

  /** Without `api` there are no Events, labels or evidence. */
  constructor(
    private readonly settings: Settings,
    log: Logger,
    api?: Api,
  ) {
    const sidecarLog = (this.sidecarLog = new SidecarLog(log, settings.dryRun));
    this.history.listeners.push((own) => own.forEach((note) => this.#announce(note)));
    this.#kubernetes = api && {
      api,
      claims: new ClaimWatch(api),
      evidence: new EvidenceCache(api, ({ forbidden }) => {
        for (const permission of forbidden) sidecarLog.forbidden(permission, "it can say less about a stuck pod");
      }),
      events: new Events(
        api,
        new BackgroundWrites("create events", "steps and problems appear only in this log", sidecarLog, log),
        settings.rules.unhealthyMs,
      ),
      labels: new BackgroundWrites("patch pods", "pods get no role label", sidecarLog, log),
    };
  }

  start(mongods: DriverMongods, peers?: Peers): void {
    this.#keeper = new HistoryKeeper(this.history, mongods, this.settings.dryRun, peers);
  }

  /** Another sidecar has said that it has new notes. */
  fetchHistoryOf(podName: string): void {
    void this.#keeper?.fetchFrom(podName);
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
    this.#keeper?.afterPass(pass);
    const before = this.#latest;
    this.#latest = pass;
    this.metrics.record(pass);
    this.history.record(notesOf(pass, before, toWallClock, Date.now()));
    const status = this.#statusOf(pass);
    this.sidecarLog.pass(pass, status);
    this.#review(pass, status);
    if (!this.#kubernetes || this.settings.dryRun) return;
    const { api, events, labels } = this.#kubernetes;
    for (const change of relabellings(pass.observation, pass.state.fence.fencing !== undefined)) {
      labels.start(change.pod.name, () =>
        api.call(`pods/${change.pod.name}`, { method: "PATCH", body: patchOf(change) }),
      );
    }
    events.publish(pass, status, this.sidecarLog.standing);
  }

  close(): void {
    this.#keeper?.close();
    clearTimeout(this.#followUp);
  }

  /** A failover is reported by its winner's sidecar, and a rollback by the sidecar of the pod that made it. */
  #announce(note: Note): void {
    const merged = this.history.notes.find(({ id }) => id === note.id) ?? note;
    const entry = entryOf(merged);
    const isFailover = merged.kind === "failover" && note.resumedAt !== undefined;
    const isRecent = Date.now() - (note.resumedAt ?? note.at) < RECENT_MS;
    if (!isRecent || (!isFailover && note.kind !== "rollback")) return;
    const [reason, message] = [
      isFailover ? "failover" : "rolled-back",
      describeEntry(entry, formatPause(entry)),
    ] as const;
    if (entry.pauseSeconds !== undefined && !entry.pauseAtMost) this.metrics.failoverPause.observe(entry.pauseSeconds);
    this.sidecarLog.incident(reason, message, entry.pauseSeconds);
    this.#kubernetes?.events.incident(this.settings.discovery.podName, note.id, reason, message);
  }

  /** A young finding is looked at again between passes, so that a resting loop does not delay its evidence or its log line. */
  #review(pass: Pass, status: Status): void {
    const { cluster } = pass.observation;
    const now = performance.now();
    this.#kubernetes?.evidence.refresh(cluster, now);
    this.sidecarLog.findings(status, now);
    clearTimeout(this.#followUp);
    if (this.sidecarLog.hasUnlogged)
      this.#followUp = setTimeout(() => this.#review(pass, this.#statusOf(pass)), FOLLOW_UP_MS);
  }

  #statusOf({ observation: snapshot, plan, listedAt }: Pass, statistics?: Statistics): Status {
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
      listedAt: toWallClock(listedAt),
      lastIncident: lastIncidentIn(this.history.notes),
    });
    return this.settings.dryRun ? { ...status, dryRun: true } : status;
  }
}
