// The replSetReconfig executor guarded by primary checks, the last of the sidecar's three parts (after discovery/pods.ts and
// membership/diff.ts). Every step, whether a reconfiguration or another command, goes through `execute` below. Read on in this order:
// 1. checker.ts refuses a step that breaks an invariant. Each kind of step has its invariants in steps/, and is listed in table.ts.
// 2. primary-checks.ts asks the target mongod again: is it still the writable primary, in the same term, with the same configuration?
// 3. The step is sent once. For a change of members, steps/reconfigure.ts calls repl-set-reconfig.ts, which sends replSetReconfig.
import type { ClaimMarker, Outcome, SecretWriter } from "../core/outcome.js";
import type { Cluster } from "../core/pod.js";
import type { Policy, Snapshot } from "../core/snapshot.js";
import type { MongodClient, Mongods } from "../io/mongo/client.js";
import type { StepClients } from "./steps/kind.js";
import type { Step } from "./step.js";
import { kindOf } from "./table.js";
import { check } from "./checker.js";
import { whyPreconditionFails } from "./primary-checks.js";

export interface Targets {
  readonly mongods: Mongods;
  readonly source: ClaimMarker & SecretWriter;
}

/**
 * Checks and sends one step, such as a reconfiguration. Never throws, and never retries: after any outcome, the caller reads the pods and
 * mongods again.
 */
export async function execute(
  step: Step,
  snapshot: Snapshot,
  policy: Policy,
  { mongods, source }: Targets,
): Promise<Outcome> {
  const violated = check(step, snapshot, policy);
  if (violated.length > 0) {
    const detail = `It was not done, since it breaks the rule that ${violated.join(", and that ")}.`;
    return { result: "refused", reason: "check-failed", detail };
  }
  const reach: StepClients["reach"] = (podName) => {
    if (podName === snapshot.self) return mongods.local;
    // By this point the safety checker has made sure that the list of pods is known, and that the mongod which gets the command has
    // answered.
    const { pods, naming } = snapshot.cluster as Cluster;
    const pod = pods.find(({ name, ips }) => name === podName && ips.length > 0);
    return pod && mongods.peer(pod, naming);
  };
  const { change, precondition } = step;
  const target = reach(step.target) as MongodClient;
  const detail = await whyPreconditionFails(step, target);
  if (detail !== undefined) return { result: "stale", detail };
  return kindOf(change).send(change, { target, precondition, reach, marker: source, secrets: source });
}
