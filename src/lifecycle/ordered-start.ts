// Under OrderedReady, a pod that is not Ready keeps the pods with higher ordinals from being created. Those pods may have the data.
import { compareNames, splitOrdinal, wantedNames } from "../core/names.js";
import type { Cluster } from "../core/pod.js";

/**
 * Whether a missing pod with a higher ordinal is waiting for this pod to be Ready. `expected` are the pods that should exist, and
 * are used when the StatefulSets cannot be read.
 */
export function holdsUpLaterPod(
  { pods, statefulSets, statefulSetsReadable }: Cluster,
  podName: string,
  expected: readonly string[],
): boolean {
  const wanted = statefulSetsReadable
    ? statefulSets.filter(({ parallel }) => !parallel).flatMap(wantedNames)
    : expected;
  const isLater = (name: string): boolean =>
    splitOrdinal(name)?.family === splitOrdinal(podName)?.family && compareNames(name, podName) > 0;
  return wanted.some((name) => isLater(name) && !pods.some((pod) => pod.name === name));
}
