// Who leaves. A member that would be added again is never removed.
import { isIp, parseAddress } from "../../core/addresses.js";
import { isHandSet } from "../../core/configuration.js";
import { holdsConfiguration } from "../../core/mongod.js";
import { compareNames, splitOrdinal } from "../../core/names.js";
import { majorityOf, votersOf } from "../../core/quorum.js";
import { remaining, startOf } from "../../core/timers.js";
import type { MemberView } from "../../core/view.js";
import { holdsOtherSet, whyNotAdmissible } from "../../identity/admission.js";
import type { Proposal } from "../../executor/step.js";
import { deletionOf, type Context } from "../conditions.js";
import { isEligible, stayingVoters } from "../eligibility.js";
import { demotion, removal, type Justification } from "../proposals.js";

/** A StatefulSet replaces a deleted pod within a fraction of this. */
const ABSENT_MS = 5000;
/** For this share of the wait for a dead member, it may only be restarting. */
const RESTART_SHARE = 0.2;

/** How long until the member counts as not coming back. Infinity while it is wanted. */
export function retiredIn(
  { name, ours, lifecycle, down }: MemberView,
  { view, memory: { timers }, rules }: Context,
): number {
  if (lifecycle === "retired") return 0;
  if (lifecycle !== "absent" || !ours) return Infinity;
  const { pods, statefulSets, statefulSetsReadable } = view.cluster;
  const { family, ordinal } = splitOrdinal(name) ?? { ordinal: 0 };
  if (family === undefined) return down ? 0 : Infinity;
  const siblings = pods.filter(({ statefulSet }) => statefulSet === family);
  if (statefulSetsReadable) {
    // A StatefulSet that is absent may be about to be applied again, so that alone retires nobody soon.
    const deleted = siblings.length === 0 && !statefulSets.some((set) => set.name === family);
    return deleted ? remaining(timers, "down", name, rules.deadMs) : Infinity;
  }

  // Its StatefulSet cannot be read. A scale-down takes the highest ordinals, and does not replace them.
  if (siblings.some((pod) => compareNames(pod.name, name) > 0)) return Infinity;
  if (!down && startOf(timers, "stopped", name) === undefined) return Infinity;
  // A mongod that is shutting down takes no new connections, so a majority that needs it can fail at any moment.
  const nextIsGoing = siblings.some((pod) => pod.terminating && pod.name === `${family}-${ordinal - 1}`);
  const needsNext = stayingVoters(view).length < majorityOf(votersOf(view.members).length);
  return nextIsGoing && needsNext ? 0 : remaining(timers, "absent", name, ABSENT_MS);
}

/** The unhealthy go first, since the rest must be a healthy majority at every step. */
export function retirements(context: Context): Proposal[] {
  const { view } = context;
  return view.members
    .filter((member) => member.ours && member !== view.primary && retiredIn(member, context) < Infinity)
    .sort((a, b) => Number(a.healthy) - Number(b.healthy) || b.entry.id - a.entry.id)
    .map((member) =>
      removal(view, member, {
        reason: "retired",
        because: "its pod is not coming back",
        dueInMs: retiredIn(member, context),
      }),
    );
}

function stuck({ pod }: MemberView, { memory, rules }: Context): Justification | undefined {
  if (!pod?.terminating) return undefined;
  const dueInMs = remaining(memory.timers, "terminating", deletionOf(pod), pod.graceMs + rules.unhealthyMs);
  const because = "its pod has outlived its grace period";
  return { reason: "stuck-terminating", because, dueInMs, illHealth: true, tentative: dueInMs > rules.unhealthyMs };
}

function dead(member: MemberView, { view, memory, rules }: Context): Justification | undefined {
  if (member.pod && isEligible(member) && !whyNotAdmissible(member.pod, view)) return undefined;
  // Its pod has just gone, and is about to be replaced.
  if (member.healthy && !member.pod) return undefined;
  const dueInMs = remaining(memory.timers, "out-of-service", member.name, rules.deadMs);
  const because = `it has been ${member.down ? "down" : "excluded"} for ${rules.deadMs / 1000} s`;
  // Peers can take half a minute to reach a restarted member, and its own mongod knows better meanwhile.
  const answers = member.healthy || holdsConfiguration(member.mongod);
  const tentative = dueInMs > (answers ? rules.unhealthyMs : rules.deadMs * (1 - RESTART_SHARE));
  return { reason: "dead", because, dueInMs, illHealth: true, tentative };
}

/** While such a member is configured, the server refuses every other change. */
function inAnotherSet({ name, mongod }: MemberView, { view, memory, rules }: Context): Justification | undefined {
  if (!holdsOtherSet(mongod, view.config)) return undefined;
  const dueInMs = remaining(memory.timers, "down", name, rules.unhealthyMs);
  return { reason: "dead", because: "its mongod now holds another set's configuration", dueInMs, illHealth: true };
}

function abandoned({ name, entry }: MemberView, { memory, rules }: Context): Justification | undefined {
  if (!isIp(parseAddress(entry.host).name)) return undefined;
  const dueInMs = remaining(memory.timers, "down", name, rules.unhealthyMs);
  return { reason: "abandoned", because: "no pod has that IP, and it is down", dueInMs };
}

/** Removals of members that are wanted but unhealthy, and of addresses that the original sidecar left behind. */
export function evictions(context: Context): Proposal[] {
  const { view } = context;
  const voters = votersOf(view.members).length;
  return view.members.flatMap((member): Proposal[] => {
    const { ours, healthy, voting, entry } = member;
    if (member === view.primary || (healthy && isEligible(member)) || (voting && voters <= 2)) return [];
    if (isHandSet(entry, member.pod)) {
      // It stays a member. But with its priority, an excluded pod could take the primary role back again and again.
      if (!ours || !healthy || !voting || entry.arbiter) return [];
      const outranks = entry.priority > view.primary.entry.priority;
      const justification = stuck(member, context) ?? (outranks ? dead(member, context) : undefined);
      return justification ? [demotion(view, member, justification)] : [];
    }
    return (ours ? [inAnotherSet, stuck, dead] : [abandoned])
      .flatMap((test) => test(member, context) ?? [])
      .map((justification) => removal(view, member, justification));
  });
}
