// Events and claims, read only to explain a pod that is stuck.
import type { CoreV1Event, V1PersistentVolumeClaim } from "@kubernetes/client-node";
import type { Pod } from "../core/pod.js";
import { hasStatus, type Reader } from "../kube/api.js";
import { timeOf } from "./details.js";

export interface Warning {
  readonly reason: string;
  readonly message: string;
}

export interface Claim {
  readonly name: string;
  readonly phase: string;
  readonly storageClass?: string;
  /** The newest Event on a claim that is not bound. */
  readonly event?: Warning;
}

export type EvidencePermission = "list events" | "get persistentvolumeclaims";

export interface Evidence {
  /** Newest first. */
  readonly warnings: readonly Warning[];
  readonly claims: readonly Claim[];
  readonly forbidden: readonly EvidencePermission[];
}

export const NO_EVIDENCE: Evidence = { warnings: [], claims: [], forbidden: [] };

/** Whether Events or claims could add to what the pod itself says. */
export function needsEvidence(pod: Pod): boolean {
  return pod.exclusion !== undefined && pod.exclusion !== "retired" && !pod.terminating && !pod.details.nodeLost;
}

const lastSeen = (event: CoreV1Event): number =>
  timeOf(
    event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp,
  ) ?? 0;

/** Never fails: it gives what could be read. */
export async function readEvidence(api: Reader, pod: Pod): Promise<Evidence> {
  const forbidden = new Set<EvidencePermission>();

  const readEvents = async (kind: string, name: string, keep: (event: CoreV1Event) => boolean): Promise<Warning[]> => {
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

  const readClaim = async (name: string): Promise<Claim[]> => {
    try {
      const { spec, status } = await api.call<V1PersistentVolumeClaim>(`persistentvolumeclaims/${name}`);
      const phase = status?.phase ?? "Pending";
      const [event] = phase === "Bound" ? [] : await readEvents("PersistentVolumeClaim", name, () => true);
      return [{ name, phase, storageClass: spec?.storageClassName, event }];
    } catch (error) {
      if (hasStatus(error, 403)) forbidden.add("get persistentvolumeclaims");
      return hasStatus(error, 404) ? [{ name, phase: "missing" }] : [];
    }
  };

  // Events outlive a pod, and its replacement has the same name.
  const ours = ({ type, involvedObject }: CoreV1Event): boolean =>
    type === "Warning" && (involvedObject.uid ?? pod.uid) === pod.uid;
  const [warnings, ...claims] = await Promise.all([readEvents("Pod", pod.name, ours), ...pod.claims.map(readClaim)]);
  return { warnings, claims: claims.flat(), forbidden: [...forbidden] };
}
