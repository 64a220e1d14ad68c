// Decides which pods belong to this replica set: it filters the pods that the label selector matches, and derives a selector
// when none is configured.
import type { V1Pod, V1PodSpec, V1StatefulSet } from "@kubernetes/client-node";
import { PREFIX } from "../core/names.js";
import type { Labels } from "../core/pod.js";
import { lastingContainers, mayRunMongod } from "./containers.js";
import { ownerOf, statefulSetOf } from "./pods.js";
import { matches, selectorOf, selectorSchema, type Selector } from "./selector.js";

export interface Scope {
  readonly selector: Selector;
  /**
   * The owner of the sidecar's own pod. Set when the label selector was guessed from that pod's labels, and so may match other
   * workloads. Only pods with this owner then belong to the set.
   */
  readonly owner?: string;
  /**
   * The StatefulSet from which the label selector was taken, if it was taken from one. It is recorded because another StatefulSet may
   * have the same selector.
   */
  readonly statefulSet?: V1StatefulSet;
}

/** Pods and StatefulSets, as the Kubernetes API lists them. */
export interface ListedObjects {
  readonly pods: readonly V1Pod[];
  readonly sets?: readonly V1StatefulSet[];
}

/** Labels that by convention name a workload, and so stay the same across rollouts. */
const WORKLOAD_LABEL = /^(app|role|name|app\.kubernetes\.io\/(name|instance|component))$/;

/** The kind and name of the pod's owner. The result is the same for all ReplicaSets of one Deployment. */
export function ownerNameOf(pod: V1Pod): string {
  const owner = ownerOf(pod);
  const hash = pod.metadata?.labels?.["pod-template-hash"];
  const set = statefulSetOf(pod);
  if (set) return `StatefulSet/${set}`;
  return owner ? `${owner.kind}/${hash ? owner.name.replace(`-${hash}`, "") : owner.name}` : "none";
}

/**
 * Leaves out the pods that plainly run no mongod, since a selector may also match an exporter, a mongos or a Job. A pod whose
 * spec leaves the question open is kept, and the sidecar tries to reach a mongod in it.
 */
export function mongodPods(listed: readonly V1Pod[], ownName: string): V1Pod[] {
  const own = listed.find(({ metadata }) => metadata?.name === ownName);
  const mayBeMongod = (pod: V1Pod): boolean => {
    if (pod === own || (own && ownerOf(own) && ownerNameOf(pod) === ownerNameOf(own))) return true;
    const keepsData =
      statefulSetOf(pod) && pod.spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim);
    return ownerOf(pod)?.kind !== "Job" && (Boolean(keepsData) || mayRunMongod(pod.spec));
  };
  return listed.filter(mayBeMongod);
}

function selectorOfSet({ spec }: V1StatefulSet): Selector {
  const expressions = (spec?.selector.matchExpressions ?? []).map(({ key, operator, values }) => ({
    key,
    negated: operator === "NotIn" || operator === "DoesNotExist",
    values: values?.length ? values : undefined,
  }));
  return [...selectorOf(spec?.selector.matchLabels ?? {}), ...expressions];
}

const SELECTOR_SETTINGS = ["MONGO_SIDECAR_POD_LABELS", "KUBERNETES_POD_LABELS"];

/**
 * Whether the sidecar in this pod spec has a selector setting that matches these labels. A selector that the spec does not
 * show, because it comes from `valueFrom` or a variable, is assumed to match.
 */
function sidecarSelects(spec: V1PodSpec | undefined, labels?: Labels): boolean {
  return lastingContainers(spec)
    .flatMap(({ env = [] }) => env)
    .filter(({ name }) => SELECTOR_SETTINGS.includes(name))
    .some(({ value = "", valueFrom }) => {
      const selector = selectorSchema.safeParse(value).data;
      return valueFrom !== undefined || value.includes("$(") || (selector !== undefined && matches(selector, labels));
    });
}

/**
 * The names of the other StatefulSets that are separate replica sets, whatever their labels. This applies when the sidecars
 * of `own` have no MONGO_SIDECAR_POD_LABELS. Another StatefulSet then shares the replica set only if its sidecars have that
 * setting, and the setting matches the pods of `own`.
 */
export function separateSets(own: V1StatefulSet, { pods, sets = [] }: ListedObjects): string[] {
  const specs = [
    ...sets.map(({ metadata, spec }) => ({ name: metadata?.name, spec: spec?.template?.spec })),
    ...pods.map((pod) => ({ name: statefulSetOf(pod), spec: pod.spec })),
  ];
  const joined = specs
    .filter(({ spec }) => sidecarSelects(spec, own.spec?.template?.metadata?.labels))
    .map(({ name }) => name);
  const names = new Set(specs.flatMap(({ name }) => name ?? []));
  return [...names].filter((name) => name !== own.metadata?.name && !joined.includes(name));
}

export function without(separate: readonly string[], { pods, sets }: ListedObjects): ListedObjects {
  return {
    pods: pods.filter((pod) => !separate.includes(statefulSetOf(pod) ?? "")),
    sets: sets?.filter(({ metadata }) => !separate.includes(metadata?.name ?? "")),
  };
}

export function deriveScope(own: V1Pod, sets: readonly V1StatefulSet[] = []): Scope {
  const set = sets.find(({ metadata }) => metadata?.name === statefulSetOf(own));
  if (set) return { selector: selectorOfSet(set), statefulSet: set };
  const labels = selectorOf(own.metadata?.labels ?? {}).filter(
    ({ key }) => !key.startsWith(PREFIX) && !key.startsWith("topology."),
  );
  const identity = labels.filter(({ key }) => WORKLOAD_LABEL.test(key));
  // The values of the pod's other labels may change in a rollout, and a selector with those values would hide the old pods from the
  // new ones. So pods are selected by a label's key alone, and then filtered by their owner.
  const keys = ownerOf(own) ? labels.map(({ key }) => ({ key, negated: false })) : labels;
  return { selector: identity.length > 0 ? identity : keys, owner: ownerNameOf(own) };
}
