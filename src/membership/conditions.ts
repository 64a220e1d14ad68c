// The conditions that the primary's rules time.
import type { Cluster, Pod } from "../core/pod.js";
import type { Rules } from "../core/snapshot.js";
import { startOf, type Condition, type Timers } from "../core/timers.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { whyNotAdmissible } from "../identity/admission.js";
import { isEligible } from "./eligibility.js";
import { advanceMemory, withChangesBy, type Memory, type PlanningContext } from "./hysteresis.js";

/** What a rule works from. */
export interface Context {
  readonly view: PrimaryView;
  readonly memory: Memory;
  readonly rules: Rules;
  /** Eligible pods whose mongods could be added. */
  readonly joiners: readonly Pod[];
}

/** A new pod of the same name, or a new grace period, restarts the timer. */
export const deletionOf = (pod: Pod): string => `${pod.uid} ${pod.graceMs}`;

/** When most pods are excluded, the fault is more likely in their probe than in them. */
function hasBadProbe({ pods }: Cluster): boolean {
  const wanted = pods.filter(({ exclusion }) => exclusion !== "retired");
  return wanted.filter(({ exclusion }) => exclusion).length > wanted.length / 2;
}

function conditionsOf(member: MemberView, cluster: Cluster, previous: Timers): Condition[] {
  const { name: subject, pod, healthy, down } = member;
  if (healthy && isEligible(member)) return [{ kind: "healthy", subject }];
  const stillGoing = (!pod || pod.terminating) && startOf(previous, "stopped", subject) !== undefined;
  const conditions: (Condition | false)[] = [
    !healthy && { kind: "unhealthy", subject },
    down && { kind: "down", subject },
    // Time spent syncing does not count, or a long sync would end in a removal.
    (down || (healthy && !hasBadProbe(cluster))) && { kind: "out-of-service", subject },
    !pod && { kind: "absent", subject },
    pod !== undefined && member.mongod?.kind === "outside" && !member.outdated && { kind: "behind", subject },
    pod?.terminating === true && { kind: "terminating", subject: deletionOf(pod) },
    (member.mongod?.kind === "stopping" || stillGoing) && { kind: "stopped", subject },
  ];
  return conditions.filter((condition) => condition !== false);
}

export function updateConditions(view: PrimaryView, time: PlanningContext): Context {
  const { members, outsiders, cluster, config, source } = view;
  const joiners = outsiders.filter((pod) => !pod.exclusion && !whyNotAdmissible(pod, view));
  const conditions = members.flatMap((member) => conditionsOf(member, cluster, time.memory.timers));
  for (const { name } of joiners) conditions.push({ kind: "healthy", subject: name });
  if (joiners.length === 0 && members.every((member) => member.healthy && (isEligible(member) || !member.ours))) {
    conditions.push({ kind: "calm", subject: config.version });
  }
  const memory = withChangesBy(advanceMemory(time, `primary ${config.setId} ${source.term}`, conditions), members);
  return { view, rules: time.rules, joiners, memory };
}
