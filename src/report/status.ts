// One value that says how the set is: served at /status, printed by `status`, and the source of logs, metrics and Events.
import type { MemberState } from "../core/mongod.js";
import { compareNames, wantedNames } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import { toleranceOf, votersOf } from "../core/quorum.js";
import { REASONS, type Reason, type Wait } from "../core/reasons.js";
import type { Snapshot } from "../core/snapshot.js";
import { NO_STATISTICS, type Statistics } from "../core/statistics.js";
import type { MemberView, Observation } from "../core/view.js";
import { NO_EVIDENCE, type Evidence } from "../discovery/evidence.js";
import { diagnoseHealth, diagnoseMember } from "./diagnose-member.js";
import { diagnosePod } from "./diagnose-pod.js";
import { harmless } from "./text.js";
import { absenceOf, placesOf, warningsOf } from "./warnings.js";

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
  readonly priority?: number;
  /** For a member that is down: how long it has not been heard from. */
  readonly absentSeconds?: number;
  /** During an initial sync: the share that is copied, from 0 to 1, and the server's estimate for the rest. */
  readonly sync?: { readonly copied: number; readonly remainingSeconds?: number };
  /** The share of its volume that is in use, from 0 to 1. */
  readonly volumeUsed?: number;
  /** When the certificate that it serves expires, in ISO 8601. */
  readonly certificateExpires?: string;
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
    /** How many more failures it survives. Absent when no member could be asked. */
    readonly tolerance?: number;
    /** From the oldest write in the observer's oplog to the newest. */
    readonly oplogWindowSeconds?: number;
    /** Over how many nodes and zones the voters are spread, where the pods say so. */
    readonly voterNodes?: number;
    readonly voterZones?: number;
  };
  readonly next: {
    readonly reason: Reason;
    readonly message: string;
    readonly dueInSeconds?: number;
    /** The pod in which to run `recover`, if it comes to that. */
    readonly recoverIn?: string;
  };
  readonly members: readonly Row[];
  readonly findings: readonly Finding[];
  /** Trouble that has not come yet. It does not count against `health`. */
  readonly warnings?: readonly Finding[];
  readonly dryRun?: boolean;
  /** How long ago the pods were listed. Only `/status` has it. */
  readonly ageSeconds?: number;
}

export interface StatusInput {
  readonly cluster: Snapshot["cluster"];
  /** Absent when only Kubernetes could be asked. */
  readonly snapshot?: Observation;
  readonly next: Wait;
  /** With what the observer's pod declares. */
  readonly problems?: readonly Wait[];
  readonly statistics?: Statistics;
  /** Why the observer's volume has no stamp. */
  readonly unstamped?: string;
  readonly deletedClaims?: ReadonlySet<string>;
  /** By pod uid. */
  readonly evidence: ReadonlyMap<string, Evidence>;
  /** Wall-clock time. */
  readonly now: number;
}

interface Entry {
  readonly name: string;
  readonly pod?: Pod;
  readonly member?: MemberView;
}

function entriesOf({ pods, statefulSets }: Cluster, members: readonly MemberView[] = []): Entry[] {
  const names = new Set([
    ...pods.map(({ name }) => name),
    ...statefulSets.flatMap(wantedNames),
    ...members.map(({ name }) => name),
  ]);
  return [...names].sort(compareNames).map((name) => ({
    name,
    pod: pods.find((pod) => pod.name === name),
    member: members.find((member) => member.name === name),
  }));
}

function rowOf({ name, pod, member }: Entry, hasHealth: boolean, statistics: Statistics): Row {
  const { volumeUsed, certificateExpiresAt } = statistics.pods.get(name) ?? {};
  return {
    name,
    pod: pod ? (pod.exclusion ?? "eligible") : member?.ours === false ? "foreign" : "absent",
    host: member?.entry.host,
    state: hasHealth ? member?.status.state : undefined,
    vote: member?.voting,
    lagSeconds: member?.down ? undefined : member?.lagSeconds,
    zone: pod?.zone,
    priority: member?.entry.priority,
    absentSeconds: member && absenceOf(member),
    sync: member?.mongod?.kind === "member" ? member.mongod.progress : undefined,
    volumeUsed,
    certificateExpires: certificateExpiresAt === undefined ? undefined : new Date(certificateExpiresAt).toISOString(),
  };
}

function deletedClaim({ name, pod }: Entry, { deletedClaims }: StatusInput): Wait | undefined {
  const claim = pod?.claims.find((each) => deletedClaims?.has(each));
  if (!claim) return undefined;
  const message =
    `The claim ${claim} has been deleted, and goes with its data as soon as ${name} restarts. To keep the data, first set ` +
    "persistentVolumeReclaimPolicy: Retain on its PersistentVolume. Otherwise restart the pod once the other members are healthy, and it syncs afresh.";
  return { reason: "claim-deleted", message };
}

function diagnose({ name, pod, member }: Entry, { snapshot, evidence, now }: StatusInput): Wait | undefined {
  if (pod) {
    const byKubernetes = diagnosePod(pod, evidence.get(pod.uid) ?? NO_EVIDENCE, now);
    const unready: Wait | undefined = pod.exclusion && {
      reason: "pod-not-ready",
      message: `${name} is not Ready. See \`kubectl describe pod ${name}\`.`,
    };
    return byKubernetes ?? (snapshot ? diagnoseMember(pod, snapshot) : unready);
  }
  if (member?.ours === false) return snapshot?.view && diagnoseHealth(member, snapshot.view);
  const message = `${name} does not exist. Under OrderedReady it waits for the pods before it; otherwise see the Events of its StatefulSet.`;
  return { reason: "pod-absent", message };
}

const findingOf = (pod: string, found?: Wait): Finding[] =>
  found ? [{ pod, reason: found.reason, message: harmless(found.message) }] : [];

export const isProblem = ({ reason }: { readonly reason: Reason }): boolean => REASONS[reason] === "problem";

/** Only the sidecar of the pod that it names knows of it. */
export const isOfDeclaration = ({ reason }: Finding): boolean =>
  reason === "bad-declaration" || reason === "declaration-refused" || reason === "certificate-not-loaded";

/** The same for as long as a finding lasts. One pod can have several bad declarations. */
export const keyOf = (finding: Finding): string =>
  `${finding.pod} ${finding.reason}${isOfDeclaration(finding) ? ` ${finding.message}` : ""}`;

export function buildStatus(input: StatusInput): Status {
  const { cluster, snapshot, problems = [], statistics = NO_STATISTICS } = input;
  const { reason, message, dueInMs, recoverIn } = input.next;
  const next = {
    reason,
    message: harmless(message),
    dueInSeconds: dueInMs === undefined ? undefined : Math.ceil(dueInMs / 1000),
    recoverIn,
  };
  if (cluster.kind === "unknown")
    return { observer: snapshot?.self, health: "unknown", next, members: [], findings: [] };

  const view = snapshot?.view;
  const hasHealth = view?.source.kind === "member";
  const entries = entriesOf(cluster, view?.members);
  const findings = [
    ...entries.flatMap((entry) => findingOf(entry.name, diagnose(entry, input))),
    ...entries.flatMap((entry) => findingOf(entry.name, deletedClaim(entry, input))),
    ...problems.flatMap((problem) => findingOf(snapshot?.self ?? "", problem)),
  ];
  const set = view && {
    name: view.config.name,
    id: view.config.setId,
    version: view.config.version,
    primary: view.primary?.name,
    voters: votersOf(view.members).length,
    tolerance: hasHealth ? Math.max(0, toleranceOf(votersOf(view.members))) : undefined,
    oplogWindowSeconds: statistics.oplog?.seconds,
    voterNodes: placesOf(view, "node")?.length,
    voterZones: placesOf(view, "zone")?.length,
  };
  const troubled = findings.length > 0 || (snapshot !== undefined && (set?.primary === undefined || isProblem(next)));
  const health = troubled ? "degraded" : snapshot ? "healthy" : "unknown";
  return {
    observer: snapshot?.self,
    health,
    set,
    next,
    members: entries.map((entry) => rowOf(entry, hasHealth, statistics)),
    findings,
    warnings:
      snapshot &&
      warningsOf(snapshot, statistics, input.now, input.unstamped).flatMap((each) => findingOf(each.pod, each)),
  };
}
