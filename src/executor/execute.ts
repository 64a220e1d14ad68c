// The replSetReconfig executor. Every step passes the checker, then its precondition on the target mongod, and is sent once.
import type { ClaimMarker, Outcome } from "../core/outcome.js";
import type { Cluster } from "../core/pod.js";
import type { Rules, Snapshot } from "../core/snapshot.js";
import type { MongodClient, Mongods } from "../io/mongo/client.js";
import type { Recipients } from "./steps/kind.js";
import type { Step } from "./step.js";
import { kindOf } from "./table.js";
import { check } from "./checker.js";
import { whyPreconditionFails } from "./primary-checks.js";

export interface Targets {
  readonly mongods: Mongods;
  readonly source: ClaimMarker;
}

/** Never throws, and never retries: after any outcome the caller observes again. */
export async function execute(
  step: Step,
  snapshot: Snapshot,
  rules: Rules,
  { mongods, source: marker }: Targets,
): Promise<Outcome> {
  const violated = check(step, snapshot, rules);
  if (violated.length > 0) {
    const detail = `It was not done, since it breaks the rule that ${violated.join(", and that ")}.`;
    return { result: "refused", reason: "check-failed", detail };
  }
  const reach: Recipients["reach"] = (podName) => {
    if (podName === snapshot.self) return mongods.local;
    // The checker has seen to it that the pods are known, and that the target has answered.
    const { pods, naming } = snapshot.cluster as Cluster;
    const pod = pods.find(({ name, ips }) => name === podName && ips.length > 0);
    return pod && mongods.peer(pod, naming);
  };
  const { change, precondition } = step;
  const target = reach(step.target) as MongodClient;
  const detail = await whyPreconditionFails(step, target);
  if (detail !== undefined) return { result: "stale", detail };
  return kindOf(change).send(change, { target, precondition, reach, marker });
}
