// The Prometheus metrics that /metrics serves.
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Note } from "./history/entries.js";
import { isPrimary, MEMBER_STATES, ownStatus } from "../core/mongod.js";
import { EXCLUSIONS } from "../core/pod.js";
import type { Row, Status } from "./status-value.js";
import { kindOf } from "../executor/table.js";
import type { Pass } from "../runtime/pass.js";
import { isProblem } from "./status.js";

type GaugeDefinition<Source> = readonly [name: string, help: string, read: (source: Source) => number | undefined];

const ownRow = ({ members, observer }: Status): Row | undefined => members.find(({ name }) => name === observer);
const secondsOf = (time?: string): number | undefined => (time === undefined ? undefined : Date.parse(time) / 1000);

const SET_GAUGES: readonly GaugeDefinition<Status>[] = [
  ["voters", "Members with a vote.", ({ set }) => set?.voters],
  ["tolerance", "Further failures that leave an election and a majority write possible.", ({ set }) => set?.tolerance],
  [
    "tolerance_after_node_loss",
    "Further failures that the set would survive after the loss of the worst node. Negative when that loss would stop the set.",
    ({ set }) => set?.toleranceAfterNodeLoss,
  ],
  [
    "tolerance_after_zone_loss",
    "Further failures that the set would survive after the loss of the worst zone. Negative when that loss would stop the set.",
    ({ set }) => set?.toleranceAfterZoneLoss,
  ],
  ["voter_nodes", "Nodes over which the voters are spread.", ({ set }) => set?.voterNodes],
  ["voter_zones", "Zones over which the voters are spread.", ({ set }) => set?.voterZones],
  [
    "oplog_window_seconds",
    "Time from the oldest write in this pod's oplog to the newest.",
    ({ set }) => set?.oplogWindowSeconds,
  ],
  ["oplog_used_ratio", "The size of this pod's oplog, as a share of its maximum size.", ({ set }) => set?.oplogUsed],
  ["volume_used_ratio", "The share of this pod's data volume that is in use.", (status) => ownRow(status)?.volumeUsed],
  [
    "certificate_expiry_timestamp_seconds",
    "When the certificate that this pod's mongod serves expires.",
    (status) => secondsOf(ownRow(status)?.certificateExpires),
  ],
];

const MEMBER_GAUGES: readonly GaugeDefinition<Row>[] = [
  ["member_priority", "A member's priority in elections.", ({ priority }) => priority],
  [
    "member_delay_seconds",
    "How far a member is meant to be behind.",
    ({ host, delaySeconds = 0 }) => (host ? delaySeconds : undefined),
  ],
  ["member_lag_seconds", "How far a member is behind the primary.", ({ lagSeconds }) => lagSeconds],
  [
    "member_absent_seconds",
    "How long a member that is down has not been heard from.",
    ({ absentSeconds }) => absentSeconds,
  ],
  ["initial_sync_copied_ratio", "The share of the data that an initial sync has copied.", ({ sync }) => sync?.copied],
  [
    "initial_sync_remaining_seconds",
    "The server's estimate for the rest of an initial sync.",
    ({ sync }) => sync?.remainingSeconds,
  ],
];

export class Metrics {
  readonly registry = new Registry();
  readonly #members = this.#gauge("members", "Members by state, as this pod's mongod sees them.", "state");
  readonly #primary = this.#gauge("is_primary", "1 when this pod's mongod is the primary.");
  readonly #excluded = this.#gauge("excluded_pods", "Excluded pods by reason.", "reason");
  readonly #problems = this.#gauge("problems", "Pods with a problem, by reason code.", "reason");
  readonly #warnings = this.#gauge("warnings", "Early warnings, by reason code.", "reason");
  readonly #setGauges = SET_GAUGES.map(([name, help, read]) => ({ gauge: this.#gauge(name, help), read }));
  readonly #memberGauges = MEMBER_GAUGES.map(([name, help, read]) => ({
    gauge: this.#gauge(name, help, "member"),
    read,
  }));
  readonly #historyTimestamp = this.#gauge(
    "history_timestamp_seconds",
    "When the newest entry of each kind in the history of failovers and changes happened.",
    "kind",
  );
  readonly #uptime = this.#gauge("mongod_uptime_seconds", "How long this pod's mongod has been running.");
  readonly #readAge = this.#gauge("last_good_read_age_seconds", "Time since each source was last read.", "source");
  readonly #steps = new Counter({
    ...this.#metricOptions("steps_total", "Steps attempted, by kind and outcome."),
    labelNames: ["kind", "outcome"],
  });
  readonly #forced = new Counter(
    this.#metricOptions(
      "forced_reconfigurations_total",
      "Forced reconfigurations that were, or may have been, applied.",
    ),
  );
  readonly #duration = new Histogram({
    ...this.#metricOptions("pass_duration_seconds", "Duration of one pass of the reconcile loop."),
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 15],
  });
  readonly failoverPause = new Histogram({
    ...this.#metricOptions(
      "failover_pause_seconds",
      "Time from the loss of the old primary until this pod's mongod made a majority write.",
    ),
    buckets: [0.25, 0.5, 1, 2, 5, 15],
  });
  readonly #readAt = { kubernetes: performance.now(), mongod: performance.now() };

  record({ observation: { cluster, local }, plan, outcome, startedAt, listedAt }: Pass): void {
    const now = performance.now();
    this.#duration.observe((now - startedAt) / 1000);
    this.#primary.set(Number(isPrimary(local)));
    const uptime = ownStatus(local)?.uptimeSeconds;
    if (uptime === undefined) this.#uptime.remove();
    else this.#uptime.set(uptime);
    if (cluster.kind === "known") this.#readAt.kubernetes = listedAt;
    if (local.kind !== "silent" && local.kind !== "unauthorized") this.#readAt.mongod = now;
    if (!plan.proposal || !outcome) return;
    const { change } = plan.proposal.step;
    this.#steps.inc({ kind: change.kind, outcome: outcome.result });
    if (kindOf(change).history === "force" && (outcome.result === "applied" || outcome.result === "uncertain"))
      this.#forced.inc();
  }

  render(status?: Status, notes: readonly Note[] = []): Promise<string> {
    for (const { kind, at, resumedAt = at } of notes) this.#historyTimestamp.set({ kind }, resumedAt / 1000);
    for (const [source, at] of Object.entries(this.#readAt))
      this.#readAge.set({ source }, (performance.now() - at) / 1000);
    const { members = [], findings = [], warnings = [] } = status ?? {};
    for (const state of MEMBER_STATES)
      this.#members.set({ state }, members.filter((row) => row.state === state).length);
    for (const reason of EXCLUSIONS) this.#excluded.set({ reason }, members.filter((row) => row.pod === reason).length);
    // An unknown value is left out rather than exported as zero, or an outage of the Kubernetes API would fire alerts.
    for (const { gauge, read } of this.#setGauges) {
      const value = status && read(status);
      if (value === undefined) gauge.remove();
      else gauge.set(value);
    }
    for (const { gauge, read } of this.#memberGauges) {
      gauge.reset();
      for (const row of members) {
        const value = read(row);
        if (value !== undefined) gauge.set({ member: row.name }, value);
      }
    }
    this.#warnings.reset();
    for (const { reason } of warnings) this.#warnings.inc({ reason });
    this.#problems.reset();
    for (const { reason } of findings.filter(isProblem)) this.#problems.inc({ reason });
    return this.registry.metrics();
  }

  #metricOptions(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `mongo_sidecar_${name}`, help, registers: [this.registry] };
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ ...this.#metricOptions(name, help), labelNames });
  }
}
