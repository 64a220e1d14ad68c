// The rules that remove members that are scaled away, stuck in Terminating, or long down. A member is never removed if it would be
// added again at once.
import { isIp, parseAddress } from "../../core/addresses.js";
import { isHandSet } from "../../core/configuration.js";
import { holdsConfiguration } from "../../core/mongod.js";
import { compareNames, splitOrdinal } from "../../core/names.js";
import { majorityOf, votersOf } from "../../core/quorum.js";
import { remaining, startOf } from "../../core/timers.js";
import type { MemberView } from "../../core/view.js";
import { holdsOtherSet, whyNotAdmissible } from "../../identity/admission.js";
import type { Proposal } from "../../executor/step.js";
import { deletionTimerKey, type Context } from "../conditions.js";
import { isEligible, stayingVoters } from "../eligibility.js";
import { demotion, removal, type Justification } from "../proposals.js";

/**
 * When the StatefulSet cannot be read: how long the pod with the highest ordinal must be absent before the sidecar assumes that it was
 * scaled away. A StatefulSet replaces a deleted pod much sooner.
 */
const ABSENT_MS = 5000;
/**
 * The status does not announce a down member's removal until this fraction of the wait before that removal has passed, since until
 * then the member may only be restarting.
 */
const RESTART_FRACTION = 0.2;

/** How long until the member counts as scaled away for good, and so can be removed. Infinity while its pod is expected to exist. */
export function retiredInMs(
  { name, ours, lifecycle, down }: MemberView,
  { view, memory: { timers }, policy }: Context,
): number {
  if (lifecycle === "retired") return 0;
  if (lifecycle !== "absent" || !ours) return Infinity;
  const { pods, statefulSets, statefulSetsReadable } = view.cluster;
  const { family, ordinal } = splitOrdinal(name) ?? { ordinal: 0 };
  if (family === undefined) return down ? 0 : Infinity;
  const siblings = pods.filter(({ statefulSet }) => statefulSet === family);
  if (statefulSetsReadable) {
    // A deleted StatefulSet may be about to be applied again, so its members are removed only after the usual wait for a down member.
    const deleted = siblings.length === 0 && !statefulSets.some((set) => set.name === family);
    return deleted ? remaining(timers, "down", name, policy.deadMs) : Infinity;
  }

  // The member's StatefulSet cannot be read, so a scale-down is inferred: it deletes the highest ordinals, and does not replace them.
  if (siblings.some((pod) => compareNames(pod.name, name) > 0)) return Infinity;
  if (!down && startOf(timers, "stopped", name) === undefined) return Infinity;
  // In a scale-down, a member whose pod is gone is removed without the usual wait if the pod with the next lower ordinal is
  // terminating too, and the majority needs that pod's vote. A mongod that is shutting down accepts no new connections, so that
  // majority can be lost at any moment.
  const nextPodIsTerminating = siblings.some((pod) => pod.terminating && pod.name === `${family}-${ordinal - 1}`);
  const majorityNeedsNextPod = stayingVoters(view).length < majorityOf(votersOf(view.members).length);
  return nextPodIsTerminating && majorityNeedsNextPod ? 0 : remaining(timers, "absent", name, ABSENT_MS);
}

/** Removes scaled-away members. Unhealthy members go first, since the remaining voters must be a healthy majority after every removal. */
export function retirements(context: Context): Proposal[] {
  const { view } = context;
  return view.members
    .filter((member) => member.ours && member !== view.primary && retiredInMs(member, context) < Infinity)
    .sort((a, b) => Number(a.healthy) - Number(b.healthy) || b.entry.id - a.entry.id)
    .map((member) =>
      removal(view, member, {
        reason: "retired",
        because: "its pod is not coming back",
        dueInMs: retiredInMs(member, context),
      }),
    );
}

function whyStuckTerminating({ pod }: MemberView, { memory, policy }: Context): Justification | undefined {
  if (!pod?.terminating) return undefined;
  const dueInMs = remaining(memory.timers, "terminating", deletionTimerKey(pod), pod.graceMs + policy.unhealthyMs);
  const because = "its pod has outlived its grace period";
  return {
    reason: "stuck-terminating",
    because,
    dueInMs,
    illHealth: true,
    notYetAnnounced: dueInMs > policy.unhealthyMs,
  };
}

function whyDead(member: MemberView, { view, memory, policy }: Context): Justification | undefined {
  if (member.pod && isEligible(member) && !whyNotAdmissible(member.pod, view)) return undefined;
  // A member that heartbeats still show as healthy, but that has no pod, is not removed: the pod has only just been deleted, and is
  // probably about to be replaced.
  if (member.healthy && !member.pod) return undefined;
  const dueInMs = remaining(memory.timers, "out-of-service", member.name, policy.deadMs);
  const because = `it has been ${member.down ? "down" : "excluded"} for ${policy.deadMs / 1000} s`;
  // Heartbeats can take half a minute to reach a restarted member. So while the member's own mongod answers, the status shows the
  // coming removal only shortly before it is due.
  const answers = member.healthy || holdsConfiguration(member.mongod);
  const notYetAnnounced = dueInMs > (answers ? policy.unhealthyMs : policy.deadMs * (1 - RESTART_FRACTION));
  return { reason: "dead", because, dueInMs, illHealth: true, notYetAnnounced };
}

/** A member whose mongod holds another set's configuration is removed early: until then, MongoDB refuses every other reconfiguration. */
function whyInAnotherSet({ name, mongod }: MemberView, { view, memory, policy }: Context): Justification | undefined {
  if (!holdsOtherSet(mongod, view.config)) return undefined;
  const dueInMs = remaining(memory.timers, "down", name, policy.unhealthyMs);
  return { reason: "dead", because: "its mongod now holds another set's configuration", dueInMs, illHealth: true };
}

function whyAbandoned({ name, entry }: MemberView, { memory, policy }: Context): Justification | undefined {
  if (!isIp(parseAddress(entry.host).name)) return undefined;
  const dueInMs = remaining(memory.timers, "down", name, policy.unhealthyMs);
  return { reason: "abandoned", because: "no pod has that IP, and it is down", dueInMs };
}

/** Removes members that are not scaled away but stay unhealthy, and dead IP addresses that the original cvallance sidecar left behind. */
export function evictions(context: Context): Proposal[] {
  const { view } = context;
  const voters = votersOf(view.members).length;
  return view.members.flatMap((member): Proposal[] => {
    const { ours, healthy, voting, entry } = member;
    if (member === view.primary || (healthy && isEligible(member)) || (voting && voters <= 2)) return [];
    // A member whose host is still its pod's old DNS name is not removed, but waits to be renamed. The safety checker would take that
    // host for a server outside the set's pods, and refuse the removal.
    if (member.moved) return [];
    if (isHandSet(entry, member.pod)) {
      // A member whose options, such as priority or tags, were set by hand is never removed, since they would be lost. But it can lose
      // its vote, and with that its priority: otherwise a pod that is not Ready, or is terminating, could be elected again and again.
      if (!ours || !healthy || !voting || entry.arbiter) return [];
      const outranks = entry.priority > view.primary.entry.priority;
      const justification = whyStuckTerminating(member, context) ?? (outranks ? whyDead(member, context) : undefined);
      return justification ? [demotion(view, member, justification)] : [];
    }
    return (ours ? [whyInAnotherSet, whyStuckTerminating, whyDead] : [whyAbandoned])
      .flatMap((findReason) => findReason(member, context) ?? [])
      .map((justification) => removal(view, member, justification));
  });
}
