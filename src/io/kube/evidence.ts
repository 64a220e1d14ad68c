// Reads the Kubernetes Events and PersistentVolumeClaims that explain why a pod is stuck.
import type { CoreV1Event } from "@kubernetes/client-node";
import { wantedNames } from "../../core/names.js";
import type { Discovery, Pod } from "../../core/pod.js";
import type { Reader } from "./api.js";
import { readClaim } from "./claims.js";
import { hasStatus } from "./error.js";
import { timeOf } from "../../discovery/details.js";

export interface EventSummary {
  readonly reason: string;
  readonly message: string;
}

export interface ClaimEvidence {
  readonly name: string;
  readonly phase: string;
  readonly storageClass?: string;
  /** The newest Kubernetes Event about the volume claim, which may say why it is Pending. Read only for a claim that is not bound. */
  readonly event?: EventSummary;
}

export type EvidencePermission = "list events" | "get persistentvolumeclaims";

export interface Evidence {
  /** The Warning Events about the pod, newest first. */
  readonly warnings: readonly EventSummary[];
  readonly claims: readonly ClaimEvidence[];
  readonly forbidden: readonly EvidencePermission[];
}

export const NO_EVIDENCE: Evidence = { warnings: [], claims: [], forbidden: [] };

/** Whether Kubernetes Events or volume claims could explain a stuck pod better than the pod's own status does. */
function needsEvidence(pod: Pod): boolean {
  return pod.exclusion !== undefined && pod.exclusion !== "retired" && !pod.terminating && !pod.details.nodeLost;
}

/** A pod that is stuck, or that does not exist. For an absent pod, `uid` is the pod's name, and `absentFrom` names its StatefulSet. */
export type StuckPod = Pick<Pod, "uid" | "name" | "claims"> & { readonly absentFrom?: string };

export function stuckPodsIn(cluster: Discovery): StuckPod[] {
  if (cluster.kind !== "known") return [];
  const absent = cluster.statefulSets.flatMap((set) =>
    wantedNames(set)
      .filter((name) => !cluster.pods.some((pod) => pod.name === name))
      // A StatefulSet stops at the first pod that it cannot create, so only the absent pod with the lowest ordinal has Events that
      // explain its absence.
      .slice(0, 1)
      .map((name) => ({ uid: name, name, claims: [], absentFrom: set.name })),
  );
  return [...cluster.pods.filter(needsEvidence), ...absent];
}

const lastSeen = (event: CoreV1Event): number =>
  timeOf(
    event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp,
  ) ?? 0;

/**
 * Reads the Events and volume claims that explain stuck pods. Never rejects: returns whatever could be read, and lists the permissions
 * that were missing.
 */
export async function readEvidence(api: Reader, pod: StuckPod): Promise<Evidence> {
  const forbidden = new Set<EvidencePermission>();

  const readEvents = async (
    kind: string,
    name: string,
    keep: (event: CoreV1Event) => boolean,
  ): Promise<EventSummary[]> => {
    try {
      const query = { fieldSelector: `involvedObject.kind=${kind},involvedObject.name=${name}` };
      const { items } = await api.call<{ items: CoreV1Event[] }>("events", { query });
      return items
        .filter((event) => keep(event) && event.source?.component !== "mongo-k8s-sidecar")
        .sort((a, b) => lastSeen(b) - lastSeen(a))
        .map(({ reason = "", message = "" }) => ({ reason, message }));
    } catch (error) {
      if (hasStatus(error, 403)) forbidden.add("list events");
      return [];
    }
  };

  const readClaimEvidence = async (name: string): Promise<ClaimEvidence[]> => {
    try {
      const { phase, storageClass } = await readClaim(api, name);
      const [event] = phase === "Bound" ? [] : await readEvents("PersistentVolumeClaim", name, () => true);
      return [{ name, phase, storageClass, event }];
    } catch (error) {
      if (hasStatus(error, 403)) forbidden.add("get persistentvolumeclaims");
      return hasStatus(error, 404) ? [{ name, phase: "missing" }] : [];
    }
  };

  if (pod.absentFrom !== undefined) {
    const isOfPod = ({ reason = "", message = "" }: CoreV1Event): boolean =>
      reason.endsWith("Create") && message.includes(`Pod ${pod.name} in `);
    // Only the StatefulSet's newest Event about creating the pod is used: a FailedCreate from before the pod was last created does not
    // explain why the pod is absent now.
    const [last] = await readEvents("StatefulSet", pod.absentFrom, isOfPod);
    return { warnings: last?.reason === "FailedCreate" ? [last] : [], claims: [], forbidden: [...forbidden] };
  }
  // Events are matched by uid, since they outlive a pod, and the pod's replacement has the same name.
  const isWarningOfThisPod = ({ type, involvedObject }: CoreV1Event): boolean =>
    type === "Warning" && (involvedObject.uid ?? pod.uid) === pod.uid;
  const [warnings, ...claims] = await Promise.all([
    readEvents("Pod", pod.name, isWarningOfThisPod),
    ...pod.claims.map(readClaimEvidence),
  ]);
  return { warnings, claims: claims.flat(), forbidden: [...forbidden] };
}
