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

/** The invariants that a hand-made change to the scenario's own mongod would break. */
export function verdictOn(set, change, { snapshot = set.snapshot, ...step } = {}) {
  const precondition = { kind: PRECONDITIONS[change.kind] ?? "primary", version: set.version };
  return check({ target: snapshot.self, precondition, change, ...step }, snapshot, set.settings.rules);
}
