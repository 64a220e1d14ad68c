// Combines the status that the `status` command has built itself with the statuses of running sidecars. It does no I/O.
import type { Pod } from "../core/pod.js";
import type { Finding, Status } from "./status-value.js";
import { isProblem, findingKey, needsRunningSidecar, withMainCause } from "./status.js";

export interface StatusSources {
  /**
   * The status that the `status` command has built from its own reads. It names the pod that it was observed from only if the command
   * runs in a pod, where it reads mongod too.
   */
  readonly own: Status;
  /** The status from the primary's sidecar, which makes the next change to the set; or, failing that, from the best-informed sidecar. */
  readonly leadSidecar?: Status;
  /** When the `status` command runs in a pod: the status from that pod's running sidecar. */
  readonly localSidecar?: Status;
  /** When the `status` command runs in a pod: whether that pod's mongod has no replica set configuration yet. */
  readonly localMongodIsFresh?: boolean;
  /** When the `status` command runs outside the pods: the pods that the command has listed from the Kubernetes API. */
  readonly pods?: readonly Pick<Pod, "name" | "running">[];
}

export const isFromPrimary = (status?: Status): boolean =>
  status?.set?.primary !== undefined && status.set.primary === status.observer;

/**
 * Chooses among the other sidecars' statuses when the primary's sidecar gives no answer. Prefers a status that names a primary, and
 * then a status that names a replica set.
 */
export function bestInformed(answers: readonly (Status | undefined)[]): Status | undefined {
  const usable = answers.filter((status) => status?.health !== "unknown");
  return usable.find((status) => status?.set?.primary) ?? usable.find((status) => status?.set) ?? usable.find(Boolean);
}

const lowerOf = (own?: number, theirs?: number): number | undefined => own && Math.min(own, theirs ?? own);

/** Adds what only a running sidecar knows: oplog and volume statistics, past failovers, and whether a voter has stopped storing writes. */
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

/**
 * The `status` command cannot know how long a problem has lasted, so the next action and its countdown come from the sidecar that will act.
 */
function withNextActionOfLeadSidecar(status: Status, { own, leadSidecar, localMongodIsFresh }: StatusSources): Status {
  if (!leadSidecar) return status;
  const health = leadSidecar.health === "healthy" ? status.health : "degraded";
  // The sidecar of a mongod with no configuration does not ask the other pods, so it can miss a problem that the `status` command has
  // found.
  if (localMongodIsFresh && isProblem(own.next)) return { ...status, health };
  return { ...status, health, next: leadSidecar.next, dryRun: leadSidecar.dryRun };
}

/**
 * The problems that the `status` command has found, and one copy of each problem that only a running sidecar can detect, such as a hung
 * disk.
 */
function addSidecarFindings({ own, localSidecar, leadSidecar }: StatusSources): Finding[] {
  const added = [localSidecar, leadSidecar].flatMap((status) => status?.findings.filter(needsRunningSidecar) ?? []);
  return [...own.findings, ...new Map(added.map((finding) => [findingKey(finding), finding])).values()];
}

/**
 * For a pod that is not running, the `status` command shows its own diagnosis instead of the sidecar's, because the person who runs
 * the command may have more access to Events and claims.
 */
function replaceFindingsOfStoppedPods({ own, leadSidecar, pods = [] }: StatusSources): Finding[] {
  const ofStoppedPods = own.findings.filter(({ pod }) => !pods.some(({ name, running }) => name === pod && running));
  const kept = leadSidecar?.findings.filter(({ pod }) => !ofStoppedPods.some((finding) => finding.pod === pod));
  return [...(kept ?? []), ...ofStoppedPods];
}

function withFindings(base: Status, findings: readonly Finding[]): Status {
  return withMainCause({ ...base, findings, health: findings.length > 0 ? "degraded" : base.health });
}

/**
 * Builds what the `status` command prints. In a pod, it starts from the command's own reading of mongod; outside the pods, from a sidecar's
 * status. It adds what only the other of those two sources knows, and then works out the set's health, and the cause of any trouble, again.
 */
export function combineStatuses(sources: StatusSources): Status {
  const { own, leadSidecar, localSidecar } = sources;
  const hasReadMongod = own.observer !== undefined;
  if (!hasReadMongod) return leadSidecar ? withFindings(leadSidecar, replaceFindingsOfStoppedPods(sources)) : own;
  if (own.health === "unknown") return own;
  const base = withNextActionOfLeadSidecar(withStatisticsOf(leadSidecar ?? localSidecar, own), sources);
  return withFindings(base, addSidecarFindings(sources));
}
