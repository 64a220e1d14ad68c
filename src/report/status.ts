// One value that says how the set is: served at /status, printed by `status`, and the source of logs, metrics and Events.
import { NO_EVIDENCE, type Evidence } from "../discovery/evidence.js";
import { compareNames, wantedNames } from "../discovery/names.js";
import type { Cluster, Pod } from "../discovery/types.js";
import { holdsConfiguration } from "../membership/mongods.js";
import { REASONS, type Reason } from "../membership/reasons.js";
import { readRoster, type Roster, type Seat } from "../membership/roster.js";
import { toleranceOf, votersOf } from "../membership/tolerance.js";
import type { MemberState, Snapshot, Wait } from "../membership/types.js";
import { diagnoseMember, diagnoseSeat } from "./diagnose-member.js";
import { diagnosePod } from "./diagnose-pod.js";
import { harmless } from "./text.js";

export interface Row {
  /** The pod's name, or the host of a foreign member. */
  readonly name: string;
  /** "eligible", the reason for its exclusion, "absent" or "foreign". */
  readonly pod: string;
  readonly host?: string;
  readonly state?: MemberState;
  readonly vote?: boolean;
  readonly lagSeconds?: number;
  readonly zone?: string;
}

export interface Finding {
  readonly pod: string;
  readonly reason: Reason;
  readonly message: string;
}

export interface Status {
  /** The pod whose view this is. Absent when no sidecar could be asked. */
  readonly observer?: string;
  readonly health: "healthy" | "degraded" | "unknown";
  readonly set?: {
    readonly name: string;
    readonly id: string;
    readonly version: number;
    readonly primary?: string;
    readonly voters: number;
    /** How many more failures it survives. Absent when the observer is not a member. */
    readonly tolerance?: number;
  };
  readonly next: { readonly reason: Reason; readonly message: string; readonly dueInSeconds?: number };
  readonly members: readonly Row[];
  readonly findings: readonly Finding[];
  readonly dryRun?: boolean;
  /** How long ago the pods were listed. Only `/status` has it. */
  readonly ageSeconds?: number;
}

export interface StatusInput {
  readonly cluster: Snapshot["cluster"];
  /** Absent when only Kubernetes could be asked. */
  readonly snapshot?: Snapshot;
  readonly next: Wait;
  /** By pod uid. */
  readonly evidence: ReadonlyMap<string, Evidence>;
  /** Wall-clock time. */
  readonly now: number;
}

interface Entry {
  readonly name: string;
  readonly pod?: Pod;
  readonly seat?: Seat;
}

function entriesOf({ pods, statefulSets }: Cluster, seats: readonly Seat[] = []): Entry[] {
  const names = new Set([
    ...pods.map(({ name }) => name),
    ...statefulSets.flatMap(wantedNames),
    ...seats.map(({ name }) => name),
  ]);
  return [...names].sort(compareNames).map((name) => ({
    name,
    pod: pods.find((pod) => pod.name === name),
    seat: seats.find((seat) => seat.name === name),
  }));
}

function rowOf({ name, pod, seat }: Entry, seated: boolean): Row {
  return {
    name,
    pod: pod ? (pod.exclusion ?? "eligible") : seat?.ours === false ? "foreign" : "absent",
    host: seat?.member.host,
    state: seated ? seat?.status.state : undefined,
    vote: seat?.voting,
    lagSeconds: seat?.down ? undefined : seat?.lagSeconds,
    zone: pod?.zone,
  };
}

function diagnose(
  { name, pod, seat }: Entry,
  { snapshot, evidence, now }: StatusInput,
  roster?: Roster,
): Wait | undefined {
  if (pod) {
    const byKubernetes = diagnosePod(pod, evidence.get(pod.uid) ?? NO_EVIDENCE, now);
    const unready: Wait | undefined = pod.exclusion && {
      reason: "pod-not-ready",
      message: `${name} is not Ready. See \`kubectl describe pod ${name}\`.`,
    };
    return byKubernetes ?? (snapshot ? diagnoseMember(pod, snapshot, roster) : unready);
  }
  if (seat?.ours === false) return snapshot?.local.kind === "member" ? diagnoseSeat(seat, snapshot) : undefined;
  return {
    reason: "pod-absent",
    message: `${name} does not exist. Under OrderedReady it waits for the pods before it; otherwise see the Events of its StatefulSet.`,
  };
}

export const isProblem = ({ reason }: { readonly reason: Reason }): boolean => REASONS[reason] === "problem";

export function buildStatus(input: StatusInput): Status {
  const { cluster, snapshot } = input;
  const { reason, message, dueInMs } = input.next;
  const next = {
    reason,
    message: harmless(message),
    dueInSeconds: dueInMs === undefined ? undefined : Math.ceil(dueInMs / 1000),
  };
  if (cluster.kind === "unknown")
    return { observer: snapshot?.self, health: "unknown", next, members: [], findings: [] };

  const roster =
    snapshot && holdsConfiguration(snapshot.local) ? readRoster(snapshot, cluster, snapshot.local.config) : undefined;
  const seated = snapshot?.local.kind === "member";
  const entries = entriesOf(cluster, roster?.seats);
  const findings = entries.flatMap((entry): Finding[] => {
    const found = diagnose(entry, input, roster);
    return found ? [{ pod: entry.name, reason: found.reason, message: harmless(found.message) }] : [];
  });
  const set = roster && {
    name: roster.config.name,
    id: roster.config.setId,
    version: roster.config.version,
    primary: roster.seats.find(({ status }) => status.state === "primary")?.name,
    voters: votersOf(roster.seats).length,
    tolerance: seated ? Math.max(0, toleranceOf(votersOf(roster.seats))) : undefined,
  };
  const troubled = findings.length > 0 || (snapshot !== undefined && (set?.primary === undefined || isProblem(next)));
  const health = troubled ? "degraded" : snapshot ? "healthy" : "unknown";
  return {
    observer: snapshot?.self,
    health,
    set,
    next,
    members: entries.map((entry) => rowOf(entry, seated)),
    findings,
  };
}
