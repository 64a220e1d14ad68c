// The types for a Secret or volume claim as the chart's Secrets Job has read it, and for a patch that holds only what must change in
// that object.
import type { Labels } from "../../core/pod.js";

export interface StoredObject {
  readonly name: string;
  readonly resourceVersion?: string;
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly data: Readonly<Record<string, string>>;
}
export type SecretsByName = ReadonlyMap<string, StoredObject>;

/** Labels, annotations or data in a JSON merge patch, where null removes a key. */
export type Changes = Readonly<Record<string, string | null>>;
export interface Write {
  readonly name: string;
  readonly labels?: Changes;
  readonly annotations: Changes;
  readonly data?: Changes;
}

/** The wanted value of each label, annotation or data key. Null removes the key, and undefined leaves the key as it is. */
export type Contents = Readonly<Record<string, string | null | undefined>>;

/** The annotations that keep Helm, Argo CD and kubectl from deleting an object that is not in the chart's render. */
export const KEEP_ANNOTATIONS: Changes = {
  "helm.sh/resource-policy": "keep",
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
  // `kubectl apply --prune` deletes only objects that have this annotation, so the Job removes it.
  "kubectl.kubernetes.io/last-applied-configuration": null,
};

export function changesTo(current: Labels = {}, wanted: Contents): Changes {
  const differs = (entry: [string, Contents[string]]): entry is [string, string | null] =>
    entry[1] !== undefined && entry[1] !== (current[entry[0]] ?? null);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}

export const changesAnything = ({ labels, annotations, data }: Write): boolean =>
  Object.keys({ ...labels, ...annotations, ...data }).length > 0;
