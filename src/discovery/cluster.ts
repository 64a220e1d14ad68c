// Turns the pods and StatefulSets that the Kubernetes API lists into one plain value, the Cluster.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import { compareNames, PAUSE_ANNOTATION } from "../core/names.js";
import { canBePrimary, type Cluster, type StatefulSet } from "../core/pod.js";
import { flag, messageOf, parseValue } from "../core/values.js";
import { readOptions } from "./options.js";
import { isTerminating, ownerOf, readPod, statefulSetOf } from "./pods.js";
import type { DiscoverySettings } from "./types.js";

function pauseOf({ metadata = {} }: V1StatefulSet): string | undefined {
  const text = metadata.annotations?.[PAUSE_ANNOTATION] ?? "";
  const subject = `The annotation ${PAUSE_ANNOTATION} on StatefulSet ${metadata.name}`;
  try {
    return text.trim() !== "" && parseValue(subject, text, flag) ? `${subject} is set.` : undefined;
  } catch (error) {
    // An invalid value of the `paused` annotation pauses the sidecars: whoever mistyped the annotation more likely wanted a pause than
    // not.
    return messageOf(error);
  }
}

function readStatefulSet(set: V1StatefulSet): StatefulSet {
  const deletedWithPods = set.metadata?.deletionTimestamp && !set.metadata.finalizers?.includes("orphan");
  return {
    name: set.metadata?.name ?? "",
    firstOrdinal: set.spec?.ordinals?.start ?? 0,
    replicas: deletedWithPods ? 0 : (set.spec?.replicas ?? 1),
    claimTemplates: set.spec?.volumeClaimTemplates?.flatMap(({ metadata }) => metadata?.name ?? []) ?? [],
    parallel: set.spec?.podManagementPolicy === "Parallel",
    revision: set.status?.updateRevision,
    electable: canBePrimary(readOptions(set.spec?.template?.metadata).options),
    pause: pauseOf(set),
  };
}

/** A StatefulSet that is deleted in the background is gone before its pods are. It is treated as having zero replicas. */
function deletedSets(pods: readonly V1Pod[], listed: readonly StatefulSet[]): StatefulSet[] {
  return [...new Set(pods.flatMap((pod) => statefulSetOf(pod) ?? []))]
    .filter((name) => !listed.some((set) => set.name === name))
    .filter((name) => pods.every((pod) => statefulSetOf(pod) !== name || (isTerminating(pod) && ownerOf(pod))))
    .map((name) => ({ name, firstOrdinal: 0, replicas: 0, claimTemplates: [], electable: false }));
}

/**
 * Builds the Cluster, the sidecar's summary of the set's pods and StatefulSets. `sets` is undefined when the Role may not read
 * StatefulSets.
 */
export function readCluster(
  pods: readonly V1Pod[],
  sets: readonly V1StatefulSet[] | undefined,
  settings: DiscoverySettings,
  namespace: string,
): Cluster {
  const listed = sets?.map(readStatefulSet);
  const statefulSets = listed ? [...listed, ...deletedSets(pods, listed)] : [];
  return {
    kind: "known",
    pods: pods.map((pod) => readPod(pod, statefulSets, settings)).sort((a, b) => compareNames(a.name, b.name)),
    statefulSets,
    statefulSetsReadable: sets !== undefined,
    naming: { namespace, domain: settings.domain, service: settings.service, fromSubdomain: !settings.selector },
  };
}
