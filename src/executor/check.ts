// The checker. Every step passes it before it is taken. It reads the raw snapshot, and imports only types from the rest
// of the code. It refuses steps that are unsafe; it does not judge whether a step is wanted, or due.
import type { Cluster } from "../core/pod.js";
import type { Rules, Snapshot } from "../core/snapshot.js";
import type { Change, Precondition, Step } from "../core/step.js";
import { checkAnnouncement } from "../steps/announce.js";
import { broken, isWanted } from "../steps/evidence.js";
import { checkCatchUp, checkFailover, checkStanding } from "../steps/failover.js";
import { checkFence } from "../steps/fence.js";
import { checkForce } from "../steps/force-invariants.js";
import { checkInitiation } from "../steps/initiate.js";
import { checkReconfiguration } from "../steps/reconfigure.js";
import { checkUpkeep, isDeclaredChange } from "../steps/upkeep.js";

const PRECONDITIONS: Readonly<Record<Change["kind"], Precondition["kind"]>> = {
  initiate: "fresh",
  force: "no-primary",
  "reload-certificate": "serves",
  announce: "outside",
  failover: "state",
  "step-up": "state",
  "end-catch-up": "state",
  fence: "holds",
  unfence: "holds",
  add: "primary",
  remove: "primary",
  promote: "primary",
  demote: "primary",
  rename: "primary",
  update: "primary",
  handover: "primary",
  redirect: "primary",
  "create-admin": "primary",
  "create-user": "primary",
  "update-user": "primary",
  "set-settings": "primary",
  "set-write-concern": "primary",
};

function checkOnMember(step: Step, snapshot: Snapshot, cluster: Cluster, rules: Rules): string[] {
  const { target, precondition, change } = step;
  const mongod = target === snapshot.self ? snapshot.local : snapshot.probes.get(target)?.mongod;
  const wanted = change.kind === "step-up" || change.kind === "failover" ? "secondary" : "primary";
  if (mongod?.kind !== "member" || !mongod.statuses.some(({ self, state }) => self && state === wanted)) {
    return [`this step is taken only on a ${wanted}`];
  }
  if (change.kind === "step-up") return checkStanding(mongod, snapshot, cluster);
  if (change.kind === "end-catch-up") return checkCatchUp(mongod, snapshot);
  if (change.kind === "failover")
    return [...checkFailover(target, change, snapshot, cluster, rules), ...checkStanding(mongod, snapshot, cluster)];
  if (change.kind === "handover") {
    const eligible = cluster.pods.some(({ name, exclusion }) => name === change.successor && !exclusion);
    const outlasts = isWanted(change.successor, cluster) && !isWanted(target, cluster);
    return broken({ "the successor is eligible, or outlasts a retired primary": eligible || outlasts });
  }
  if (!("members" in change && "version" in precondition)) return [];
  if (precondition.version !== mongod.config.version) return ["a reconfiguration builds on the primary's version"];
  if (target !== snapshot.self && !snapshot.idleSidecars?.includes(target))
    return ["another sidecar reconfigures only while the primary's is not at work"];
  return checkReconfiguration(change.members, { snapshot, cluster, primary: mongod });
}

/** The invariants that the step would break. */
export function check(step: Step, snapshot: Snapshot, rules: Rules): string[] {
  const { cluster, self } = snapshot;
  const { change, precondition, target } = step;
  if (!Object.hasOwn(PRECONDITIONS, change.kind)) return ["a step is of a kind that has invariants"];
  if (precondition.kind !== PRECONDITIONS[change.kind]) return ["a step has its kind's precondition"];
  if (cluster.kind === "unknown") {
    const renews = change.kind === "fence" && change.renews;
    return renews ? checkFence(target, change, snapshot) : ["nothing changes while the pods are unknown"];
  }
  // Pausing stops the sidecar, not a person's command.
  const sets = change.kind === "force" && change.giveUp ? [] : cluster.statefulSets;
  if (sets.some(({ pause }) => pause)) return ["nothing changes while paused"];
  if (sets.length > 0 && sets.every(({ replicas }) => replicas === 0)) return ["nothing changes at zero replicas"];
  if (change.kind === "fence" || change.kind === "unfence") return checkFence(target, change, snapshot);
  if (isDeclaredChange(change)) return checkUpkeep(target, change, snapshot);
  if (change.kind === "announce") return checkAnnouncement(target, change, snapshot, cluster);
  if (change.kind !== "force" && change.kind !== "initiate") return checkOnMember(step, snapshot, cluster, rules);
  if (target !== self) return ["a set is initiated or forced only on the local mongod"];
  return change.kind === "force"
    ? checkForce(change, snapshot, cluster, rules)
    : checkInitiation(snapshot, cluster, rules);
}
