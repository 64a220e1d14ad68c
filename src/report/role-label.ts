// Decides the changes to the pods' role label, which lets a Service select the primary.
import { ownStatus } from "../core/mongod.js";
import { ROLE_LABEL, TERM_ANNOTATION } from "../core/names.js";
import { podIsLeaving, type Pod } from "../core/pod.js";
import type { Snapshot } from "../core/snapshot.js";

export interface Relabelling {
  readonly pod: Pod;
  readonly role?: string;
  readonly term?: string;
}

/**
 * Each sidecar labels its own pod. The primary's sidecar also clears the label of the old primary, whose node may be dead.
 * A deposed primary takes seconds to notice, so when two pods are labelled primary, the pod with the higher election term wins.
 *
 * An old primary whose pod is terminating or being scaled away keeps the label until the new primary is seen to have it.
 * The reason is that kube-proxy applies one change a second,
 * and a client that retries against a Service with no endpoint soon has its packets dropped, which costs the client seconds more.
 */
export function roleLabelChanges({ cluster, local, self }: Snapshot, fenced = false): Relabelling[] {
  const own = cluster.kind === "known" ? cluster.pods.find(({ name }) => name === self) : undefined;
  // A mongod that is slow, or that refuses the sidecar's login, may well still be the primary, so its pod's role label is left alone.
  const roleIsUnknown = local.kind === "unauthorized" || (local.kind === "silent" && local.cause !== "refused");
  if (!own || cluster.kind === "unknown" || roleIsUnknown) return [];
  const state = ownStatus(local)?.state;
  const differs = ({ pod, role, term }: Relabelling): boolean =>
    pod.details.role !== role || pod.details.roleTerm !== term;
  if (fenced) return [{ pod: own }].filter(differs);
  const otherLabelledPrimaries = cluster.pods.filter((pod) => pod !== own && pod.details.role === "primary");
  const isLabelledPrimary = own.details.role === "primary";
  if (podIsLeaving(own) && isLabelledPrimary && state !== "primary" && otherLabelledPrimaries.length === 0) return [];
  if (local.kind !== "member" || state !== "primary") {
    return [{ pod: own, role: state === "secondary" || state === "arbiter" ? state : undefined }].filter(differs);
  }
  const deposed = otherLabelledPrimaries.some(({ details, exclusion }) => {
    const [setId, term] = details.roleTerm?.split("/") ?? [];
    // If the pods hold two replica sets, the Ready primary that had the role label first keeps it, or the two would trade it for ever.
    return setId === local.config.setId ? Number(term) > local.term : setId !== undefined && !exclusion;
  });
  if (deposed) return [{ pod: own }].filter(differs);
  return [
    { pod: own, role: "primary", term: `${local.config.setId}/${local.term}` },
    ...otherLabelledPrimaries.filter((pod) => isLabelledPrimary || !podIsLeaving(pod)).map((pod) => ({ pod })),
  ].filter(differs);
}

/**
 * Patches only a pod's role label and term annotation, so no other writer conflicts. The patch names the pod's uid, so it cannot hit a
 * new pod of the same name.
 */
export function roleLabelPatch({ pod, role, term }: Relabelling): unknown {
  return {
    metadata: {
      uid: pod.uid,
      labels: { [ROLE_LABEL]: role ?? null },
      annotations: { [TERM_ANNOTATION]: term ?? null },
    },
  };
}
