// Plans `setFeatureCompatibilityVersion`. The declared version is set once every member runs that release of MongoDB, and the
// version is never lowered.
import { compareReleases, type Declared } from "../core/declared.js";
import type { PrimaryView } from "../core/view.js";
import { type DeclaredPlan, onPrimary, propose } from "../executor/step.js";

export function planFeatureVersion({ featureVersion }: Declared, view: PrimaryView): DeclaredPlan {
  if (!featureVersion || featureVersion.held === featureVersion.wanted) return { proposals: [], problems: [] };
  const { wanted, held, servers } = featureVersion;
  const refusal = (why: string): DeclaredPlan => {
    const message = `The feature compatibility version stays at ${held}, though ${wanted} is declared: ${why}.`;
    return { proposals: [], problems: [{ reason: "bad-declaration", message }] };
  };
  if (compareReleases(wanted, held) < 0) return refusal(`it is never lowered. Declare ${held}`);
  const [release, ...others] = new Set(view.members.map(({ entry }) => servers.get(entry.host)));
  // The members' MongoDB releases differ or are unknown, so a rollout is under way or a member is down. A warning in the status names
  // the members that the new feature compatibility version waits for.
  if (!release || others.length > 0) return { proposals: [], problems: [] };
  if (release !== wanted)
    return refusal(`every member runs MongoDB ${release}. Change mongod's image, or the declaration`);
  const step = onPrimary(view, { kind: "set-feature-version", version: wanted });
  const message = `Raise the feature compatibility version from ${held} to ${wanted}, as declared: every member runs ${wanted}.`;
  return { proposals: [propose(step, "declared-settings", message, [view.primary.name])], problems: [] };
}
