// Runs the executor's checker on a hand-made step, for the unit tests of the invariants.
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

/** Returns the invariants that `change` would break. By default the step's target is the scenario's local mongod. */
export function brokenInvariants(set, change, { snapshot = set.snapshot, ...step } = {}) {
  const precondition = { kind: PRECONDITIONS[change.kind] ?? "primary", version: set.version };
  return check({ target: snapshot.self, precondition, change, ...step }, snapshot, set.settings.policy);
}
