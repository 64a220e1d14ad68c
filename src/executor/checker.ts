// The safety checker, which every step (a command such as a reconfiguration) must pass before it is sent. It refuses unsafe steps, and does
// not judge whether a step is useful.
import type { Cluster } from "../core/pod.js";
import type { Policy, Snapshot } from "../core/snapshot.js";
import type { Step } from "./step.js";
import { isKnownKind, kindOf } from "./table.js";

function whyUnauthorised({ target, change }: Step, { self, idleSidecars }: Snapshot): string | undefined {
  const { authority } = kindOf(change);
  if (target === self || authority === "any") return undefined;
  if (authority !== "primary") return "a sidecar takes this step only on its local mongod";
  const standsIn = idleSidecars.kind === "known" && idleSidecars.value.includes(target);
  return standsIn ? undefined : "another pod's sidecar reconfigures only while the primary's sidecar is not at work";
}

const NO_PODS: Cluster = {
  kind: "known",
  pods: [],
  statefulSets: [],
  statefulSetsReadable: false,
  naming: { namespace: "", domain: "", fromSubdomain: false },
};

/**
 * The safety rules (invariants) that the step (a command such as a reconfiguration) would break, each as a sentence. An empty list means
 * that the step may be sent.
 */
export function check(step: Step, snapshot: Snapshot, policy: Policy): string[] {
  const { change, precondition, target } = step;
  if (!isKnownKind(change)) return ["a step is of a kind that has invariants"];
  const kind = kindOf(change);
  if (precondition.kind !== kind.precondition) return ["a step has the precondition that its kind requires"];
  if (snapshot.cluster.kind === "unknown" && kind.pods !== "unknown")
    return ["nothing changes while the pods are unknown"];
  if (snapshot.usesEarlierPodList && !kind.pods) return ["only an election may use an earlier list of pods"];
  const cluster = snapshot.cluster.kind === "known" ? snapshot.cluster : NO_PODS;
  const sets = kind.authority === "person" || kind.whilePaused ? [] : cluster.statefulSets;
  if (sets.some(({ pause }) => pause)) return ["nothing changes while the sidecars are paused"];
  if (sets.length > 0 && sets.every(({ replicas }) => replicas === 0)) return ["nothing changes at zero replicas"];
  const unauthorised = whyUnauthorised(step, snapshot);
  return unauthorised ? [unauthorised] : kind.violations(change, { target, precondition, snapshot, cluster, policy });
}
