// Builds the set's status from one pass of the reconcile loop, and from the statistics, Events and claims that are read outside that loop.
import type { HistoryEntry } from "./history/entries.js";
import { isUnauthorizedArbiter } from "../core/mongod.js";
import { compareNames, wantedNames } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import { toleranceOf, votersOf } from "../core/quorum.js";
import { REASONS, type Reason, type Wait } from "../core/reasons.js";
import type { Snapshot } from "../core/snapshot.js";
import { NO_STATISTICS, type Statistics } from "../core/statistics.js";
import type { Finding, Row, Status } from "./status-value.js";
import type { MemberView, Observation } from "../core/view.js";
import { NO_EVIDENCE, type Evidence } from "../io/kube/evidence.js";
import { diagnoseHealth, diagnoseStartHold, diagnoseMember } from "./diagnose-member.js";
import { diagnoseAbsence, diagnosePod } from "./diagnose-pod.js";
import { placesOf, worstLoss } from "./placement.js";
import { withoutControlCharacters } from "./text.js";
import { absentSecondsOf, warningsOf } from "./warnings.js";

export interface StatusInput {
  readonly cluster: Snapshot["cluster"];
  /** What was observed of the mongods. Absent when only Kubernetes could be asked. */
  readonly snapshot?: Observation;
  readonly next: Wait;
  /** Problems with the disk of the reporting pod, and with that pod's declared users, settings and certificate. */
  readonly problems?: readonly Wait[];
  readonly statistics?: Statistics;
  /** Why the sidecar could not write the identity stamp (which set and member the volume belongs to) into its own pod's volume. */
  readonly stampRefusal?: string;
  readonly deletedClaims?: ReadonlySet<string>;
  readonly lastIncident?: HistoryEntry;
  /** The Events and volume claims that explain stuck pods, keyed by pod uid, or by pod name for a pod that does not exist. */
  readonly evidence: ReadonlyMap<string, Evidence>;
  /** The current wall-clock time, in milliseconds. */
  readonly now: number;
  /** When the pods were listed. A pod that was Terminating then may have been replaced since. Default: now. */
  readonly listedAt?: number;
}

interface PodAndMember {
  readonly name: string;
  readonly pod?: Pod;
  readonly member?: MemberView;
}

function pairPodsWithMembers({ pods, statefulSets }: Cluster, members: readonly MemberView[] = []): PodAndMember[] {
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

function rowOf({ name, pod, member }: PodAndMember, hasHealth: boolean, statistics: Statistics): Row {
  const { volumeUsed, server, certificateExpiresAt } = statistics.pods.get(name) ?? {};
  return {
    name,
    pod: pod ? (pod.exclusion ?? "eligible") : member?.ours === false ? "foreign" : "absent",
    host: member?.entry.host,
    state: hasHealth ? member?.status.state : undefined,
    vote: member?.voting,
    lagSeconds: member?.down ? undefined : member?.lagSeconds,
    delaySeconds: member?.entry.delay || undefined,
    zone: pod?.zone,
    priority: member?.entry.priority,
    absentSeconds: member && absentSecondsOf(member),
    sync: member?.mongod?.kind === "member" ? member.mongod.progress : undefined,
    volumeUsed,
    server,
    certificateExpires: certificateExpiresAt === undefined ? undefined : new Date(certificateExpiresAt).toISOString(),
  };
}

function diagnoseDeletedClaim({ name, pod }: PodAndMember, { deletedClaims }: StatusInput): Wait | undefined {
  const claim = pod?.claims.find((each) => deletedClaims?.has(each));
  if (!claim) return undefined;
  const message =
    `The claim ${claim} has been deleted, and goes with its data as soon as ${name} restarts. To keep the data, first set ` +
    "persistentVolumeReclaimPolicy: Retain on its PersistentVolume. Otherwise restart the pod once the other members are healthy, and it syncs afresh.";
  return { reason: "claim-deleted", message };
}

function diagnose(
  { name, pod, member }: PodAndMember,
  { snapshot, evidence, now, listedAt = now }: StatusInput,
): Wait | undefined {
  if (pod) {
    const byKubernetes = diagnosePod(pod, evidence.get(pod.uid) ?? NO_EVIDENCE, listedAt);
    const unready: Wait | undefined = pod.exclusion && {
      reason: "pod-not-ready",
      message: `${name} is not Ready. See \`kubectl describe pod ${name}\`.`,
    };
    const mayBeHeld = ["pod-starting", "pod-stuck", undefined].includes(byKubernetes?.reason);
    const held = mayBeHeld && snapshot ? diagnoseStartHold(pod, snapshot) : undefined;
    return held ?? byKubernetes ?? (snapshot ? diagnoseMember(pod, snapshot, now) : unready);
  }
  if (member?.ours === false) return snapshot?.view && diagnoseHealth(member, snapshot.view);
  return diagnoseAbsence(name, evidence.get(name) ?? NO_EVIDENCE);
}

function diagnoseConnectionLimit({ name }: PodAndMember, { pods }: Statistics): Wait | undefined {
  if (!pods.get(name)?.atConnectionLimit) return undefined;
  const message =
    `${name}'s mongod has as many connections as it allows, and refuses new ones, also from its peers. ` +
    "Close idle clients or lower their maxPoolSize; or raise net.maxIncomingConnections (--maxConns), and the limit on open files.";
  return { reason: "connection-limit", message };
}

const UNFINISHED_RESTORE: Wait = {
  reason: "restore-unfinished",
  message:
    "A restore into this set has not finished, so its data is not whole. If the restore no longer runs, run it again with --start-over.",
};

const findingOf = (pod: string, found?: Wait): Finding[] =>
  found ? [{ pod, reason: found.reason, message: withoutControlCharacters(found.message) }] : [];

export const isProblem = ({ reason }: { readonly reason: Reason }): boolean => REASONS[reason] === "problem";

/** Whether only a running sidecar, and not the `status` command, can detect this problem. Mostly only the affected pod's sidecar can. */
export const needsRunningSidecar = ({ reason }: Finding): boolean =>
  [
    "bad-declaration",
    "declaration-refused",
    "certificate-not-loaded",
    "commit-stalled",
    "connection-limit",
    "disk-stalled",
    "fsync-locked",
    "replication-stalled",
    "restore-unfinished",
  ].includes(reason);

/**
 * Identifies a pod's problem from one status to the next. For invalid users and settings the key includes the message, since one pod
 * can report several of those.
 */
export const findingKey = (finding: Finding): string =>
  `${finding.pod} ${finding.reason}${needsRunningSidecar(finding) ? ` ${finding.message}` : ""}`;

/**
 * For each problem that can be a mere symptom, the problems that cause it. If a pod has both, the status shows only the cause.
 * To a new connection, a mongod at its connection limit looks unreachable, or seems to fail the TLS handshake.
 */
const EXPLAINED_BY: Partial<Record<Reason, readonly Reason[]>> = {
  "mongod-unreachable": ["connection-limit"],
  "tls-failed": ["connection-limit"],
  "replication-stalled": ["disk-stalled", "fsync-locked", "commit-stalled"],
  "commit-stalled": ["disk-stalled", "fsync-locked"],
};

const isSymptom = ({ pod, reason }: Finding, findings: readonly Finding[]): boolean =>
  findings.some((other) => other.pod === pod && EXPLAINED_BY[reason]?.includes(other.reason));

/**
 * Drops problems that are symptoms of others, and names the main cause. While any pod has a problem, the status gives the sidecar's
 * next action as "settling", never as "steady".
 */
export function withMainCause(found: Status): Status {
  const status = { ...found, findings: found.findings.filter((each) => !isSymptom(each, found.findings)) };
  const { health, findings, next, set } = status;
  if (health === "healthy") return { ...status, cause: undefined };
  const [problems, others] = [findings.filter(isProblem), findings.filter((finding) => !isProblem(finding))];
  // If something blocks the sidecar's next action, the status names that as the cause of a degraded set. But a missing primary, or the
  // lack of a safe reconfiguration, mostly results from a pod's problem, so then the pod's problem is named.
  const nextIsSymptom = ["no-primary", "needs-recover", "no-safe-step"].includes(next.reason);
  const causes = problems.filter(({ reason }) => reason !== "commit-stalled");
  const worst = causes.find(({ pod }) => pod === set?.primary) ?? causes[0] ?? problems[0];
  const first = worst ?? (isProblem(next) ? undefined : others[0]);
  const cause =
    first && (nextIsSymptom || !isProblem(next)) ? { pod: first.pod, reason: first.reason } : { reason: next.reason };
  if (next.reason !== "steady" || !first) return { ...status, cause };
  const watched = [...new Set(findings.map(({ pod }) => pod))].join(", ");
  return { ...status, cause, next: { reason: "settling", message: `No change is due. Watching ${watched}.` } };
}

export const buildStatus = (input: StatusInput): Status => withMainCause(describeSet(input));

function describeSet(input: StatusInput): Status {
  const { cluster, snapshot, problems = [], statistics = NO_STATISTICS } = input;
  const { reason, message, dueInMs, recoverIn } = input.next;
  const next = {
    reason,
    message: withoutControlCharacters(message),
    dueInSeconds: dueInMs === undefined ? undefined : Math.ceil(dueInMs / 1000),
    recoverIn,
  };
  if (cluster.kind === "unknown")
    return { observer: snapshot?.self, health: "unknown", next, members: [], findings: [] };

  const view = snapshot?.view;
  const hasHealth = view?.source.kind === "member";
  const entries = pairPodsWithMembers(cluster, view?.members);
  const findings = [
    ...entries.flatMap((entry) => findingOf(entry.name, diagnose(entry, input))),
    ...entries.flatMap((entry) => findingOf(entry.name, diagnoseDeletedClaim(entry, input))),
    ...entries.flatMap((entry) => findingOf(entry.name, diagnoseConnectionLimit(entry, statistics))),
    ...problems.flatMap((problem) => findingOf(snapshot?.self ?? "", problem)),
    ...findingOf(view?.primary?.name ?? snapshot?.self ?? "", statistics.restoring ? UNFINISHED_RESTORE : undefined),
  ];
  const set = view && {
    name: view.config.name,
    id: view.config.setId,
    version: view.config.version,
    primary: view.primary?.name,
    voters: votersOf(view.members).length,
    tolerance: hasHealth ? Math.max(0, toleranceOf(votersOf(view.members))) : undefined,
    toleranceAfterNodeLoss: hasHealth ? worstLoss(votersOf(view.members), "node")?.tolerance : undefined,
    toleranceAfterZoneLoss: hasHealth ? worstLoss(votersOf(view.members), "zone")?.tolerance : undefined,
    oplogWindowSeconds: statistics.oplog?.seconds,
    oplogUsed: statistics.oplog?.filled,
    featureCompatibilityVersion: statistics.featureVersion,
    voterNodes: placesOf(view, "node")?.length,
    voterZones: placesOf(view, "zone")?.length,
  };
  const isDegraded =
    findings.length > 0 ||
    (snapshot !== undefined &&
      ((set?.primary === undefined && !isUnauthorizedArbiter(snapshot.local)) || isProblem(next)));
  const health = isDegraded ? "degraded" : snapshot ? "healthy" : "unknown";
  return {
    observer: snapshot?.self,
    health,
    set,
    next,
    members: entries.map((entry) => rowOf(entry, hasHealth, statistics)),
    findings,
    lastIncident: input.lastIncident,
    warnings:
      snapshot &&
      warningsOf(snapshot, statistics, input.now, input.stampRefusal).flatMap((each) => findingOf(each.pod, each)),
  };
}
