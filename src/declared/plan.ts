// The steps for what is declared: the certificate, the settings of the set, the users and the feature compatibility version.
import { ifKnown } from "../core/fact.js";
import { isPrimaryView, type Observation } from "../core/view.js";
import type { DeclaredPlan } from "../executor/step.js";
import { planReload } from "./certificate.js";
import { planFeatureVersion } from "./feature-version.js";
import { planSetSettings } from "./settings.js";
import { planUsers } from "./users.js";

/** `loadedTrust` is the digest of the CA and the revocation list as mongod is taken to have them. */
export function planDeclared(
  observation: Observation,
  loadedTrust?: string,
): DeclaredPlan & { readonly trust?: string } {
  const { view, local } = observation;
  const declared = ifKnown(observation.declared);
  if (!declared) return { proposals: [], problems: [], trust: loadedTrust };
  const { certificate, faults, readAt } = declared;
  const trust = loadedTrust ?? certificate?.trust;
  const onOwnPrimary = view && isPrimaryView(view) && view.source === local;
  const plans = onOwnPrimary
    ? [planSetSettings(declared, view), planUsers(declared, view), planFeatureVersion(declared, view)]
    : [];
  const reloads = certificate && trust !== undefined ? planReload(certificate, trust, observation) : [];
  return {
    proposals: [...reloads, ...plans.flatMap(({ proposals }) => proposals)].map((proposal) => ({
      ...proposal,
      readAt,
    })),
    problems: [...faults, ...plans.flatMap(({ problems }) => problems)],
    trust,
  };
}
