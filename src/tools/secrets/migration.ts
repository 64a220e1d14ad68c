// Only for upgrades from an earlier release of the chart, which rendered Secrets and restored claims itself.
// Those objects are no longer in the render, so the Job annotates them to keep Helm, Argo CD and kubectl from deleting them.
import type { WantedSecrets } from "./wanted.js";
import {
  changesAnything,
  changesTo,
  KEEP_ANNOTATIONS,
  type SecretsByName,
  type StoredObject,
  type Write,
} from "./write.js";

function annotateAsKept(objects: readonly StoredObject[]): Write[] {
  return objects
    .map(({ name, annotations }) => ({ name, annotations: changesTo(annotations, KEEP_ANNOTATIONS) }))
    .filter(changesAnything);
}

/**
 * An earlier release of the chart created the volume claims for a restore itself, and protected them from deletion by Helm but not by
 * Argo CD or kubectl.
 */
export function keepRestoredClaims({ claimPrefix }: WantedSecrets, claims: readonly StoredObject[]): Write[] {
  const isRestored = ({ name, annotations }: StoredObject): boolean =>
    name.replace(/-[1-4]?\d$/, "") === claimPrefix && "helm.sh/resource-policy" in annotations;
  return annotateAsKept(claims.filter(isRestored));
}

/**
 * Annotates the Secrets that an earlier chart created, so that Helm, Argo CD and kubectl do not delete them. The Secrets in `filled`
 * are skipped: the Job writes their data, and adds the same annotations in that write.
 */
export function keepEarlierSecrets(wanted: WantedSecrets, found: SecretsByName, filled: readonly string[]): Write[] {
  const isLeftOver = ({ name, labels, annotations }: StoredObject): boolean =>
    wanted.earlier.includes(name) &&
    !filled.includes(name) &&
    (name === wanted.certificate?.caSecret ||
      [labels["app.kubernetes.io/instance"], annotations["meta.helm.sh/release-name"]].includes(wanted.release));
  return annotateAsKept([...found.values()].filter(isLeftOver));
}
