// Which pods are ours: among those that the selector matches, and when no selector is set.
import type { V1Pod, V1PodSpec, V1StatefulSet } from "@kubernetes/client-node";
import { PREFIX } from "../core/names.js";
import type { Labels } from "../core/pod.js";
import { lastingContainers, mayRunMongod } from "./containers.js";
import { ownerOf, statefulSetOf } from "./pods.js";
import { matches, selectorOf, selectorSchema, type Selector } from "./selector.js";

export interface Scope {
  readonly selector: Selector;
  /** Set when the selector is a guess, which may match more than this owner's pods. */
  readonly owner?: string;
  /** Set when the selector is this StatefulSet's, which another may have too. */
  readonly statefulSet?: V1StatefulSet;
}

/** Pods and StatefulSets, as the API lists them. */
export interface Listed {
  readonly pods: readonly V1Pod[];
  readonly sets?: readonly V1StatefulSet[];
}

/** Labels that by convention name a workload, and so outlast its revisions. */
const IDENTITY = /^(app|role|name|app\.kubernetes\.io\/(name|instance|component))$/;

/** The same for all ReplicaSets of one Deployment. */
export function ownerNameOf(pod: V1Pod): string {
  const owner = ownerOf(pod);
  const hash = pod.metadata?.labels?.["pod-template-hash"];
  const set = statefulSetOf(pod);
  if (set) return `StatefulSet/${set}`;
  return owner ? `${owner.kind}/${hash ? owner.name.replace(`-${hash}`, "") : owner.name}` : "none";
}

/** A selector may also match an exporter, a router or a Job. One whose spec leaves it open stays, and is asked. */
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

/** Whether its sidecar is told to take in pods with these labels. A value that the spec does not show is taken to do so. */
function takesIn(spec: V1PodSpec | undefined, labels?: Labels): boolean {
  return lastingContainers(spec)
    .flatMap(({ env = [] }) => env)
    .filter(({ name }) => SELECTOR_SETTINGS.includes(name))
    .some(({ value = "", valueFrom }) => {
      const selector = selectorSchema.safeParse(value).data;
      return valueFrom !== undefined || value.includes("$(") || (selector !== undefined && matches(selector, labels));
    });
}

/**
 * For `own`, whose sidecars have no MONGO_SIDECAR_POD_LABELS: the other StatefulSets that are sets of their own, whatever
 * their labels. Only one whose sidecars have that setting, and so count the pods of `own` as theirs, is part of its set.
 */
export function separateSets(own: V1StatefulSet, { pods, sets = [] }: Listed): string[] {
  const specs = [
    ...sets.map(({ metadata, spec }) => ({ name: metadata?.name, spec: spec?.template?.spec })),
    ...pods.map((pod) => ({ name: statefulSetOf(pod), spec: pod.spec })),
  ];
  const joined = specs
    .filter(({ spec }) => takesIn(spec, own.spec?.template?.metadata?.labels))
    .map(({ name }) => name);
  const names = new Set(specs.flatMap(({ name }) => name ?? []));
  return [...names].filter((name) => name !== own.metadata?.name && !joined.includes(name));
}

export function without(separate: readonly string[], { pods, sets }: Listed): Listed {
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
  const identity = labels.filter(({ key }) => IDENTITY.test(key));
  // Any other value may change in a rollout, and would hide the old pods from the new. The owner narrows it down.
  const keys = ownerOf(own) ? labels.map(({ key }) => ({ key, negated: false })) : labels;
  return { selector: identity.length > 0 ? identity : keys, owner: ownerNameOf(own) };
}
