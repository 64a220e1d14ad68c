// What the volume claims prove about pods whose mongods cannot speak for themselves.
import { splitOrdinal } from "../discovery/names.js";
import type { Cluster, Pod, VolumeClaim } from "../discovery/types.js";
import { MAX_MEMBERS } from "./members.js";
import type { Snapshot } from "./types.js";

/** The controller creates a claim just before its pod, and both times are in whole seconds. */
const SAME_MOMENT_MS = 2000;

const cameWith = (claim: VolumeClaim, pod: Pod): boolean =>
  !claim.restored && claim.createdAt >= pod.createdAt - SAME_MOMENT_MS;

/** The pods' claims, and those that a StatefulSet would have at any ordinal that a member can have had. */
export function possibleClaims({ pods, statefulSets }: Cluster): string[] {
  const families = [
    ...statefulSets.flatMap(({ name, claimTemplates, firstOrdinal }) =>
      claimTemplates.map((template) => ({ prefix: `${template}-${name}`, firstOrdinal })),
    ),
    ...pods.flatMap(({ name, claims, statefulSet }) =>
      claims
        .filter((claim) => statefulSet !== undefined && claim.endsWith(`-${name}`))
        .map((claim) => ({ prefix: splitOrdinal(claim)?.family ?? claim, firstOrdinal: 0 })),
    ),
  ];
  const numbered = families.flatMap(({ prefix, firstOrdinal }) =>
    Array.from({ length: MAX_MEMBERS }, (_, index) => [`${prefix}-${index}`, `${prefix}-${firstOrdinal + index}`]),
  );
  return [...new Set([...pods.flatMap(({ claims }) => claims), ...numbered.flat()])];
}

/** The claims that may hold a set, since no fresh mongod has been seen on them and they are not new. */
export function unseenClaims(found: readonly VolumeClaim[], { pods }: Cluster, { probes }: Snapshot): string[] {
  const isAccountedFor = (claim: VolumeClaim): boolean =>
    (!claim.bound && !claim.restored) ||
    pods.some(
      (pod) =>
        (pod.claims.includes(claim.name) || claim.name.endsWith(`-${pod.name}`)) &&
        (probes.get(pod.name)?.mongod.kind === "fresh" || (!pod.started && cameWith(claim, pod))),
    );
  return found.filter((claim) => !isAccountedFor(claim)).map(({ name }) => name);
}

/** A person has said so, or its volumes were made for this very pod, and hold only what its own start put there. */
export function mayBeErased(pod: Pod, { claims }: Snapshot): boolean {
  const isNew = (name: string): boolean =>
    claims?.kind === "known" &&
    claims.found.some((claim) => claim.name === name && claim.provisioned && cameWith(claim, pod));
  return pod.options.discardData === true || (pod.claims.length > 0 && pod.claims.every(isNew));
}
