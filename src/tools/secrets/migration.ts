// Only for upgrades from an earlier release of the chart, which rendered Secrets and restored claims itself, or ignored the alias that a
// parent chart gave it as a dependency. The Job keeps Helm, Argo CD and kubectl from deleting those Secrets and claims, or from starting a
// new set beside them.
import { InputError } from "../../core/values.js";
import type { WantedSecrets } from "./wanted.js";
import {
  changesAnything,
  changesTo,
  KEEP_ANNOTATIONS,
  type SecretsByName,
  type StoredObject,
  type Write,
} from "./write.js";

const INSTANCE = "app.kubernetes.io/instance";

const prefixOf = ({ name }: StoredObject): string => name.replace(/-[1-4]?\d$/, "");

/**
 * As a dependency, the chart names its StatefulSet after its alias in the parent chart, which an earlier chart did not. Throws if the set
 * would therefore start on new, empty volumes while the Helm release has claims under the earlier name. The chart keeps the earlier name if
 * it can look up the old StatefulSet, but it cannot under Argo CD, or after an uninstall.
 */
export function refuseToAbandonClaims(wanted: WantedSecrets, claims: readonly StoredObject[]): void {
  const { alias, release, claimPrefix, labels } = wanted;
  const hasClaims = (prefix: string, instance: string | undefined): boolean =>
    claims.some(
      (claim) =>
        prefixOf(claim) === prefix &&
        claim.labels["app.kubernetes.io/name"] === "mongo" &&
        claim.labels[INSTANCE] === instance,
    );
  if (!alias || !hasClaims(alias.formerClaimPrefix, release) || hasClaims(claimPrefix, labels[INSTANCE])) return;
  throw new InputError(
    `The release has the claims ${alias.formerClaimPrefix}-*, which may be those of the dependency ${alias.name}. Nothing was changed. ` +
      `If they are, set that dependency's nameOverride to mongo. If it is a new set, set its nameOverride to ${alias.name}.`,
  );
}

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
  const isRestored = (claim: StoredObject): boolean =>
    prefixOf(claim) === claimPrefix && "helm.sh/resource-policy" in claim.annotations;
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
      [labels[INSTANCE], annotations["meta.helm.sh/release-name"]].includes(wanted.release));
  return annotateAsKept([...found.values()].filter(isLeftOver));
}
