// The role label, by which a Service follows the primary.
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
 * Each sidecar labels its own pod, and the primary's also clears its predecessor's, whose node may be dead.
 * A deposed primary takes seconds to notice, so between two claims the higher election term wins.
 *
 * A leaving pod keeps the label until its successor is seen to have it. kube-proxy applies one change a second, and a client
 * that retries against a Service with no endpoint soon has its packets dropped, which costs it seconds more.
 */
export function relabellings({ cluster, local, self }: Snapshot, fenced = false): Relabelling[] {
  const own = cluster.kind === "known" ? cluster.pods.find(({ name }) => name === self) : undefined;
  // A slow mongod, or one that we cannot read, may well be primary still.
  const unsure = local.kind === "unauthorized" || (local.kind === "silent" && local.cause !== "refused");
  if (!own || cluster.kind === "unknown" || unsure) return [];
  const state = ownStatus(local)?.state;
  const differs = ({ pod, role, term }: Relabelling): boolean =>
    pod.details.role !== role || pod.details.roleTerm !== term;
  if (fenced) return [{ pod: own }].filter(differs);
  const rivals = cluster.pods.filter((pod) => pod !== own && pod.details.role === "primary");
  const labelled = own.details.role === "primary";
  if (podIsLeaving(own) && labelled && state !== "primary" && rivals.length === 0) return [];
  if (local.kind !== "member" || state !== "primary") {
    return [{ pod: own, role: state === "secondary" || state === "arbiter" ? state : undefined }].filter(differs);
  }
  const deposed = rivals.some(({ details, exclusion }) => {
    const [setId, term] = details.roleTerm?.split("/") ?? [];
    // A live primary of another set keeps a label that it had first, or the two would take it from each other for ever.
    return setId === local.config.setId ? Number(term) > local.term : setId !== undefined && !exclusion;
  });
  if (deposed) return [{ pod: own }].filter(differs);
  return [
    { pod: own, role: "primary", term: `${local.config.setId}/${local.term}` },
    ...rivals.filter((pod) => labelled || !podIsLeaving(pod)).map((pod) => ({ pod })),
  ].filter(differs);
}

/** A merge patch of our own two keys conflicts with nobody. The uid keeps it off a replacement pod of the same name. */
export function patchOf({ pod, role, term }: Relabelling): unknown {
  return {
    metadata: {
      uid: pod.uid,
      labels: { [ROLE_LABEL]: role ?? null },
      annotations: { [TERM_ANNOTATION]: term ?? null },
    },
  };
}
