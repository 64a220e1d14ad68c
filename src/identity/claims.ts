// Uses PersistentVolumeClaims to tell whether a volume is new or may hold a replica set, when its mongod cannot be read.
import { MAX_MEMBERS } from "../core/configuration.js";
import { PREFIX } from "../core/names.js";
import type { Cluster, Pod, VolumeClaim } from "../core/pod.js";
import type { Snapshot } from "../core/snapshot.js";

export const CLAIMS_RULE = '{ apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, patch] }';

/**
 * A claim that is at most this much older than its pod counts as created for that pod. The StatefulSet controller creates a claim just
 * before its pod, and both creation times are in whole seconds.
 */
const SAME_MOMENT_MS = 2000;

/**
 * Whether the claim's volume was made for this pod. A new claim can also bind an old volume, so the volume must also have been
 * dynamically provisioned.
 */
const wasCreatedWithPod = (claim: VolumeClaim, pod: Pod): boolean =>
  claim.provisioned && !claim.restored && claim.createdAt >= pod.createdAt - SAME_MOMENT_MS;

/**
 * The names of the volume claims to look up when searching for an earlier set's data: the pods' claims, and the claims that a
 * StatefulSet would have at any ordinal that a member can have had.
 */
export function possibleClaims({ pods, statefulSets }: Cluster): string[] {
  const firstOrdinals = new Map<string, number>();
  for (const { name, claims, statefulSet } of pods) {
    for (const claim of claims)
      if (statefulSet && claim.endsWith(`-${name}`)) firstOrdinals.set(claim.replace(/-\d+$/, ""), 0);
  }
  for (const { name, claimTemplates, firstOrdinal } of statefulSets) {
    for (const template of claimTemplates) firstOrdinals.set(`${template}-${name}`, firstOrdinal);
  }
  const names = new Set(pods.flatMap(({ claims }) => claims));
  for (const [prefix, first] of firstOrdinals) {
    for (const start of new Set([0, first]))
      for (let index = 0; index < MAX_MEMBERS; index++) names.add(`${prefix}-${start + index}`);
  }
  return [...names];
}

/**
 * The volume claims that may hold a replica set's data: they are not new, and no mongod on them has shown that it has never been in
 * a set.
 */
export function unseenClaims(found: readonly VolumeClaim[], { pods }: Cluster, { probes }: Snapshot): string[] {
  const isAccountedFor = (claim: VolumeClaim): boolean =>
    (!claim.bound && !claim.restored) ||
    pods.some(
      (pod) =>
        pod.claims.includes(claim.name) &&
        (probes.get(pod.name)?.mongod.kind === "fresh" || (!pod.started && wasCreatedWithPod(claim, pod))),
    );
  return found.filter((claim) => !isAccountedFor(claim)).map(({ name }) => name);
}

/**
 * Whether joining may erase the pod's data: the pod has the discard-data option, or all its volumes were made for this very
 * pod, and so hold only what the pod's own start-up wrote.
 */
export function mayBeErased(pod: Pod, { claims }: Snapshot): boolean {
  const isNew = (name: string): boolean =>
    claims.kind === "known" && claims.found.some((claim) => claim.name === name && wasCreatedWithPod(claim, pod));
  return pod.options.discardData === true || (pod.claims.length > 0 && pod.claims.every(isNew));
}

/**
 * Advice for a pod that cannot join because its new volume has data, which may come only from an init script. The advice is to let the
 * Role read claims, so that the sidecar can see that the volume is new. It is given only when the Role may not read claims.
 */
export function initScriptHint({ claims }: Snapshot): string {
  return claims.kind === "forbidden"
    ? ` If an init script writes that on every new volume, add ${CLAIMS_RULE} to the Role's rules: the sidecar then sees which volumes are new.`
    : "";
}

export const discardCommand = (podName: string): string =>
  `\`kubectl annotate pod ${podName} ${PREFIX}discard-data=true\``;
