// Turns each pass of the reconcile loop into a status, log lines, metrics, history entries, Events and the pods' role labels.
// The loop waits for none of that, and no change to the set depends on it.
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
import { roleLabelPatch, roleLabelChanges } from "./role-label.js";
import { buildStatus } from "./status.js";
import { describeEntry, formatPause } from "./text.js";

const FOLLOW_UP_MS = 1000;
const STALE_SECONDS = 10;
/** A failover or rollback older than this gets no log line or Event, since a restarted sidecar finds the last ones again, however old. */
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

  /** Without a Kubernetes API client, the reporter creates no Events, sets no role labels, and reads no Events or claims. */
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
        for (const permission of forbidden) sidecarLog.logForbidden(permission, "it can say less about a stuck pod");
      }),
      events: new Events(
        api,
        new BackgroundWrites("create events", "steps and problems appear only in this log", sidecarLog, log),
        settings.policy.unhealthyMs,
      ),
      labels: new BackgroundWrites("patch pods", "pods get no role label", sidecarLog, log),
    };
  }

  start(mongods: DriverMongods, peers?: Peers): void {
    this.#keeper = new HistoryKeeper(this.history, mongods, this.settings.dryRun, peers);
  }

  /** Called when the sidecar of `podName` has said that it has new entries in its history of failovers and changes. */
  fetchHistoryOf(podName: string): void {
    void this.#keeper?.fetchFrom(podName);
  }

  status(statistics?: Statistics): Status | undefined {
    return this.#latest && this.#statusOf(this.#latest, statistics);
  }

  /** Looks for deleted volume claims among those of `podName`, or of all pods if no name is given. */
  async readClaims(podName?: string): Promise<void> {
    await this.#kubernetes?.claims.refresh(this.#latest?.observation.cluster, podName);
  }

  /** The set's status, with its age. A stale status is never called healthy, because a reader takes it to be current. */
  statusWithAge(statistics?: Statistics): Status | undefined {
    if (!this.#latest) return undefined;
    const ageSeconds = Math.floor((performance.now() - this.#latest.listedAt) / 1000);
    const status = { ...this.#statusOf(this.#latest, statistics), ...(Number.isFinite(ageSeconds) && { ageSeconds }) };
    if (ageSeconds < STALE_SECONDS || status.health === "unknown") return status;
    // During an election, which ends within seconds, the sidecar does not list the pods. So an old list of pods then makes the set's
    // health "degraded", and not "unknown".
    if (this.#latest.observation.usesEarlierPodList) return { ...status, health: "degraded" };
    const message = `This status is ${ageSeconds} s old, and no newer one could be had in time, so the sidecar cannot tell how the set is. Check its way to the Kubernetes API and to mongod.`;
    return { ...status, health: "unknown", next: { reason: "stale-view", message } };
  }

  publish(pass: Pass): void {
    this.#keeper?.afterPass(pass);
    const before = this.#latest;
    this.#latest = pass;
    this.metrics.record(pass);
    this.history.record(notesOf(pass, before, toWallClock, Date.now()));
    const status = this.#statusOf(pass);
    this.sidecarLog.logPass(pass, status);
    this.#reviewFindings(pass, status);
    if (!this.#kubernetes || this.settings.dryRun) return;
    const { api, events, labels } = this.#kubernetes;
    for (const change of roleLabelChanges(pass.observation, pass.state.fence.fencing !== undefined)) {
      labels.start(change.pod.name, () =>
        api.call(`pods/${change.pod.name}`, { method: "PATCH", body: roleLabelPatch(change) }),
      );
    }
    events.publish(pass, status, this.sidecarLog.currentFindings);
  }

  close(): void {
    this.#keeper?.close();
    clearTimeout(this.#followUp);
  }

  /** Logs a failover or rollback and creates its Event. The new primary's sidecar does so, or that of the member that rolled back. */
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
    this.sidecarLog.logIncident(reason, message, entry.pauseSeconds);
    this.#kubernetes?.events.queueIncident(this.settings.discovery.podName, note.id, reason, message);
  }

  /**
   * A pod's problem is logged only once it has lasted a while. A timer checks it again at that moment, since an idle reconcile loop
   * would delay the log line.
   */
  #reviewFindings(pass: Pass, status: Status): void {
    const { cluster } = pass.observation;
    const now = performance.now();
    this.#kubernetes?.evidence.refresh(cluster, now);
    this.sidecarLog.logFindings(status, now);
    clearTimeout(this.#followUp);
    if (this.sidecarLog.hasUnloggedFindings)
      this.#followUp = setTimeout(() => this.#reviewFindings(pass, this.#statusOf(pass)), FOLLOW_UP_MS);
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
      stampRefusal: plan.state.stamp.refusal,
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
