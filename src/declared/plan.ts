// Collects the steps that apply what a person has declared: the TLS certificate, the replica set's settings, the users and the feature
// compatibility version. Every sidecar reloads its own mongod's certificate, and only the primary's sidecar applies the rest.
import { ifKnown } from "../core/fact.js";
import { isPrimaryView, type Observation } from "../core/view.js";
import type { DeclaredPlan } from "../executor/step.js";
import { planReload } from "./certificate.js";
import { planFeatureVersion } from "./feature-version.js";
import { planSetSettings } from "./settings.js";
import { planUserRemovals } from "./user-removal.js";
import { planUsers } from "./users.js";

/**
 * `loadedTrust` is the digest of the CA and revocation list that mongod is believed to have loaded. When the sidecar has just started
 * it is unknown, and mongod is assumed to have loaded the files as they are now.
 */
export function planDeclared(
  observation: Observation,
  loadedTrust?: string,
): DeclaredPlan & { readonly trust?: string } {
  const { view, local } = observation;
  const declared = ifKnown(observation.declared);
  if (!declared) return { proposals: [], problems: [], trust: loadedTrust };
  const { certificate, faults, readAt } = declared;
  const trust = loadedTrust ?? certificate?.trust;
  const localIsPrimary = view && isPrimaryView(view) && view.source === local;
  const plans = localIsPrimary
    ? [
        planSetSettings(declared, view),
        planUsers(declared, view),
        planUserRemovals(declared, view),
        planFeatureVersion(declared, view),
      ]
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
