// Finds the conditions that hold for each member, such as "down" or "terminating", and updates the timers that tell the
// membership rules how long each condition has lasted.
import type { Cluster, Pod } from "../core/pod.js";
import type { Policy } from "../core/snapshot.js";
import { startOf, type Condition, type Timers } from "../core/timers.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { whyNotAdmissible } from "../identity/admission.js";
import { isEligible } from "./eligibility.js";
import { advanceMemory, recordChangesByOthers, type Memory, type PlanningContext } from "./hysteresis.js";

/** What every rule in rules/ is given in order to decide which members to add, change or remove. */
export interface Context {
  readonly view: PrimaryView;
  readonly memory: Memory;
  readonly policy: Policy;
  /** Running and Ready pods that are not members yet, and whose mongods could be added to the set. */
  readonly joiners: readonly Pod[];
}

/**
 * The key of the timer that measures how long a pod has been terminating. A new pod of the same name, or a new grace period, restarts
 * the timer.
 */
export const deletionTimerKey = (pod: Pod): string => `${pod.uid} ${pod.graceMs}`;

/**
 * When most pods are not Running and Ready, the readiness probe is more likely at fault than the mongods, so no member is removed for
 * being not Ready.
 */
function hasBadProbe({ pods }: Cluster): boolean {
  const wanted = pods.filter(({ exclusion }) => exclusion !== "retired");
  return wanted.filter(({ exclusion }) => exclusion).length > wanted.length / 2;
}

function conditionsOf(member: MemberView, cluster: Cluster, previous: Timers): Condition[] {
  const { name: subject, pod, healthy, down } = member;
  if (healthy && isEligible(member)) return [{ kind: "healthy", subject }];
  const stoppedAndNotBack = (!pod || pod.terminating) && startOf(previous, "stopped", subject) !== undefined;
  const conditions: (Condition | false)[] = [
    !healthy && { kind: "unhealthy", subject },
    down && { kind: "down", subject },
    // A member's time in initial sync does not count towards its removal for being down or not Ready, or a long sync would end in
    // removal.
    (down || (healthy && !hasBadProbe(cluster))) && { kind: "out-of-service", subject },
    !pod && { kind: "absent", subject },
    pod !== undefined && member.mongod?.kind === "outside" && !member.outdated && { kind: "behind", subject },
    pod?.terminating === true && { kind: "terminating", subject: deletionTimerKey(pod) },
    (member.mongod?.kind === "stopping" || stoppedAndNotBack) && { kind: "stopped", subject },
  ];
  return conditions.filter((condition) => condition !== false);
}

export function updateConditions(view: PrimaryView, time: PlanningContext): Context {
  const { members, outsiders, cluster, config, source } = view;
  const joiners = outsiders.filter((pod) => !pod.exclusion && !whyNotAdmissible(pod, view));
  const conditions = members.flatMap((member) => conditionsOf(member, cluster, time.memory.timers));
  for (const { name } of joiners) conditions.push({ kind: "healthy", subject: name });
  if (joiners.length === 0 && members.every((member) => member.healthy && (isEligible(member) || !member.ours))) {
    conditions.push({ kind: "all-healthy", subject: config.version });
  }
  const memory = recordChangesByOthers(
    advanceMemory(time, `primary ${config.setId} ${source.term}`, conditions),
    members,
  );
  return { view, policy: time.policy, joiners, memory };
}
