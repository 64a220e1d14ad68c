// Combines the status that a command has built itself with the statuses of running sidecars. It does no I/O.
import type { Pod } from "../core/pod.js";
import type { Finding, Status } from "./status-value.js";
import { isProblem, findingKey, needsRunningSidecar, withCause } from "./status.js";

export interface StatusSources {
  /** The status that the command has built. It has an `observer` only if the command runs in a pod, where it reads mongod too. */
  readonly own: Status;
  /** The status of the sidecar that speaks for the set. That is the primary's sidecar if possible, since it takes the next step. */
  readonly leadSidecar?: Status;
  /** In a pod: the status of that pod's running sidecar. */
  readonly localSidecar?: Status;
  /** In a pod: that pod's mongod has no replica set configuration yet. */
  readonly localMongodIsFresh?: boolean;
  /** Outside a pod: the pods that the command has listed. */
  readonly pods?: readonly Pick<Pod, "name" | "running">[];
}

export const isFromPrimary = (status?: Status): boolean =>
  status?.set?.primary !== undefined && status.set.primary === status.observer;

/** For when the primary's sidecar gives no answer: prefers a status that names a primary, and then a status that names a set. */
export function bestInformed(answers: readonly (Status | undefined)[]): Status | undefined {
  const usable = answers.filter((status) => status?.health !== "unknown");
  return usable.find((status) => status?.set?.primary) ?? usable.find((status) => status?.set) ?? usable.find(Boolean);
}

const lowerOf = (own?: number, theirs?: number): number | undefined => own && Math.min(own, theirs ?? own);

/** Only a running sidecar reads the statistics, keeps the history, and sees that a voter has stalled. */
function withStatisticsOf(sidecar: Status | undefined, own: Status): Status {
  const members = own.members.map((row) => {
    const { volumeUsed, server, certificateExpires } = sidecar?.members.find(({ name }) => name === row.name) ?? {};
    return { ...row, volumeUsed, server, certificateExpires };
  });
  const set = own.set && {
    ...own.set,
    ...(sidecar?.findings.some(({ reason }) => /-(stalled|locked)$/.test(reason)) && {
      tolerance: lowerOf(own.set.tolerance, sidecar.set?.tolerance),
      toleranceAfterNodeLoss: sidecar.set?.toleranceAfterNodeLoss,
      toleranceAfterZoneLoss: sidecar.set?.toleranceAfterZoneLoss,
    }),
    oplogWindowSeconds: sidecar?.set?.oplogWindowSeconds,
    oplogUsed: sidecar?.set?.oplogUsed,
    featureCompatibilityVersion: sidecar?.set?.featureCompatibilityVersion,
  };
  return { ...own, set, members, warnings: sidecar?.warnings ?? own.warnings, lastIncident: sidecar?.lastIncident };
}

/** The command has no timers, so the next step and its countdown come from the sidecar that will take the step. */
function withVerdictOfLeadSidecar(status: Status, { own, leadSidecar, localMongodIsFresh }: StatusSources): Status {
  if (!leadSidecar) return status;
  const health = leadSidecar.health === "healthy" ? status.health : "degraded";
  // The sidecar of a mongod with no configuration does not ask the other pods, so it can miss a problem that the command has found.
  if (localMongodIsFresh && isProblem(own.next)) return { ...status, health };
  return { ...status, health, next: leadSidecar.next, dryRun: leadSidecar.dryRun };
}

/** The command's findings, and one copy of each finding that only a running sidecar can make. */
function addSidecarFindings({ own, localSidecar, leadSidecar }: StatusSources): Finding[] {
  const added = [localSidecar, leadSidecar].flatMap((status) => status?.findings.filter(needsRunningSidecar) ?? []);
  return [...own.findings, ...new Map(added.map((finding) => [findingKey(finding), finding])).values()];
}

/** For a pod that is not running, the command's findings replace the sidecar's: the user may be allowed to read more Events and claims. */
function replaceFindingsOfStoppedPods({ own, leadSidecar, pods = [] }: StatusSources): Finding[] {
  const ofStoppedPods = own.findings.filter(({ pod }) => !pods.some(({ name, running }) => name === pod && running));
  const kept = leadSidecar?.findings.filter(({ pod }) => !ofStoppedPods.some((finding) => finding.pod === pod));
  return [...(kept ?? []), ...ofStoppedPods];
}

function conclude(base: Status, findings: readonly Finding[]): Status {
  return withCause({ ...base, findings, health: findings.length > 0 ? "degraded" : base.health });
}

/**
 * The base is the newest status that comes from reading mongod: the command's own in a pod, and the lead sidecar's outside a pod.
 * The other side adds what it alone knows. The health and the cause are then worked out again.
 */
export function combineStatuses(sources: StatusSources): Status {
  const { own, leadSidecar, localSidecar } = sources;
  const hasReadMongod = own.observer !== undefined;
  if (!hasReadMongod) return leadSidecar ? conclude(leadSidecar, replaceFindingsOfStoppedPods(sources)) : own;
  if (own.health === "unknown") return own;
  const base = withVerdictOfLeadSidecar(withStatisticsOf(leadSidecar ?? localSidecar, own), sources);
  return conclude(base, addSidecarFindings(sources));
}
