// The names of the sidecar's labels and annotations, and the names and ordinals of a StatefulSet's pods.
import type { Cluster, GivenUpMark, StatefulSet } from "./pod.js";

export const PREFIX = "mongo-k8s-sidecar/";
export const ROLE_LABEL = `${PREFIX}role`;
export const TERM_ANNOTATION = `${PREFIX}term`;
export const GIVEN_UP_ANNOTATION = `${PREFIX}given-up`;
export const PAUSE_ANNOTATION = `${PREFIX}paused`;

/**
 * Formats the value of the annotation that the `recover` command puts on the volume claims of the pods that it drops from the set. The
 * value begins with the version of its format.
 */
export const formatMark = ({ setId, before }: GivenUpMark): string => `v1/${setId}/${before}`;

/** Splits a pod name such as "mongo-10" into its family ("mongo", the StatefulSet's name) and its ordinal (10). */
export function splitOrdinal(name: string): { family: string; ordinal: number } | undefined {
  const [, family, digits] = /^(.+)-(0|[1-9]\d*)$/.exec(name) ?? [];
  return family === undefined ? undefined : { family, ordinal: Number(digits) };
}

/** Orders pod names so that mongo-9 comes before mongo-10. The order is the same in every process, whatever its locale. */
export function compareNames(left: string, right: string): number {
  const [first, second] = [splitOrdinal(left), splitOrdinal(right)];
  const [firstFamily, secondFamily] = [first?.family ?? left, second?.family ?? right];
  if (firstFamily !== secondFamily) return firstFamily < secondFamily ? -1 : 1;
  return (first?.ordinal ?? -1) - (second?.ordinal ?? -1);
}

export function wantsPod(set: StatefulSet, podName: string): boolean {
  const ordinal = splitOrdinal(podName)?.ordinal ?? -1;
  return ordinal >= set.firstOrdinal && ordinal < set.firstOrdinal + set.replicas;
}

export function wantedNames(set: StatefulSet): string[] {
  return Array.from({ length: set.replicas }, (_, index) => `${set.name}-${set.firstOrdinal + index}`);
}

export function isScaledAway(podName: string, { statefulSets }: Cluster): boolean {
  return statefulSets.some((set) => set.name === splitOrdinal(podName)?.family && !wantsPod(set, podName));
}
