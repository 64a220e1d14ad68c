// Runs the sidecar's safety checker on a hand-made step, such as a reconfiguration, for the unit tests of the checker's rules.
import { check } from "../../src/executor/checker.js";

const PRECONDITIONS = {
  initiate: "fresh",
  recover: "no-primary",
  "renew-fence": "holds",
  stamp: "holds",
  force: "no-primary",
  fence: "holds",
  unfence: "holds",
  announce: "outside",
  "set-abort-limit": "holds",
  follow: "state",
  "hurry-heartbeats": "state",
  "step-up": "state",
  "end-catch-up": "state",
  "reload-certificate": "serves",
};

/**
 * Returns the safety rules (invariants) that `change` would break. By default the change is sent to the mongod in the sidecar's own
 * pod.
 */
export function brokenInvariants(set, change, { snapshot = set.snapshot, ...step } = {}) {
  const precondition = { kind: PRECONDITIONS[change.kind] ?? "primary", version: set.version };
  return check({ target: snapshot.self, precondition, change, ...step }, snapshot, set.settings.policy);
}
