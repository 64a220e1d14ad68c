// Which pods are ours: among those that the selector matches, and when no selector is set.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import { PREFIX } from "../core/names.js";
import { mayRunMongod } from "./containers.js";
import { ownerOf, statefulSetOf } from "./pods.js";
import { selectorOf, type Selector } from "./selector.js";

export interface Scope {
  readonly selector: Selector;
  /** Set when the selector is a guess, which may match more than this owner's pods. */
  readonly owner?: string;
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

export function deriveScope(own: V1Pod, sets: readonly V1StatefulSet[] = []): Scope {
  const set = sets.find(({ metadata }) => metadata?.name === statefulSetOf(own));
  if (set) return { selector: selectorOfSet(set) };
  const labels = selectorOf(own.metadata?.labels ?? {}).filter(
    ({ key }) => !key.startsWith(PREFIX) && !key.startsWith("topology."),
  );
  const identity = labels.filter(({ key }) => IDENTITY.test(key));
  // Any other value may change in a rollout, and would hide the old pods from the new. The owner narrows it down.
  const keys = ownerOf(own) ? labels.map(({ key }) => ({ key, negated: false })) : labels;
  return { selector: identity.length > 0 ? identity : keys, owner: ownerNameOf(own) };
}
