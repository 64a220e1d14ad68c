// Lets a secondary's sidecar change the set when the primary's sidecar does not. Two secondaries' sidecars, the stand-ins, plan as the
// primary's sidecar does. The order of precedence is the primary's sidecar, and then the stand-ins: Ready pods first, by name. A
// stand-in makes a change once it is overdue and no sidecar before it in that order is working, which means answering and able to see
// both the pods and the set.
import { ifKnown } from "../core/fact.js";
import { compareNames } from "../core/names.js";
import type { Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation, PrimaryView, ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving } from "./eligibility.js";
import { afterObservationGap, type Decision, type Memory, type PlanningContext } from "./hysteresis.js";
import { offerOf, waitFor } from "../executor/step.js";
import type { Plan } from "../executor/back-off.js";
import { NOTHING_TO_DO, type Turn } from "./turn.js";

const STAND_INS = 2;
/**
 * How long a secondary's sidecar waits for the primary's sidecar to make a due change of members, before it considers making the change
 * itself. The second such sidecar waits twice as long. MONGO_SIDECAR_UNHEALTHY_SECONDS applies if it is shorter.
 */
const OVERDUE_MS = 5000;
const RETRY_MS = 250;

export interface StandBy {
  /**
   * A fingerprint of the set and its pods when the members last matched the pods. While the fingerprint is unchanged, this secondary's
   * sidecar does not query the primary.
   */
  readonly fingerprintWhenInStep?: string;
  /**
   * Set while a change of members is due: the time from which this secondary's sidecar checks whether the sidecars that should make the
   * change first, such as the primary's, are working.
   */
  readonly askAt?: number;
  /**
   * True while this secondary's sidecar changes the set itself, because at the last check no sidecar with precedence over it was
   * working.
   */
  readonly acting?: boolean;
}

/**
 * The pods whose sidecars have precedence over this one in changing the set, the primary's pod first. Undefined if this is not one of
 * the two secondaries' sidecars that can act for the primary's.
 */
function podsAheadInLine({ members, primary, snapshot }: ReplicaSetView): Pod[] | undefined {
  if (!primary?.pod?.ips[0] || primary.name === snapshot.self) return undefined;
  const line = members
    .filter((member) => member !== primary && member.pod && member.healthy && !isLeaving(member))
    .sort((a, b) => Number(isEligible(b)) - Number(isEligible(a)) || compareNames(a.name, b.name));
  const place = line.findIndex(({ name }) => name === snapshot.self);
  if (place < 0 || place >= STAND_INS) return undefined;
  return [primary, ...line.slice(0, place)].flatMap(({ pod }) => pod ?? []);
}

/** A fingerprint of everything that can make a change of members necessary, as far as the local mongod and the list of pods show it. */
function fingerprintOf({ snapshot: { local }, cluster }: ReplicaSetView): string {
  return JSON.stringify([
    local.kind === "member" && [local.term, local.config.version, local.statuses.map(({ state }) => state)],
    cluster.pods.map(({ uid, ips, exclusion, options, zone }) => [uid, ips, exclusion, options, zone]),
    cluster.statefulSets,
  ]);
}

function followingWait({ primary }: ReplicaSetView): Wait {
  const message =
    primary?.ours === false
      ? `${primary.name} is the primary. It is none of these pods, so no sidecar changes the set until a pod is primary.`
      : `${primary?.name ?? "Another member"} is the primary, and its sidecar changes the set.`;
  return { reason: "following", message };
}

type StandInTurn = Turn<{ memory: Memory; standBy: StandBy }>;

/**
 * Once a change of members is overdue, checks whether the sidecars that should have made it, such as the primary's, are working. This
 * check runs before the mongods are queried: a hung sidecar takes seconds to time out, and the mongods' answers would be out of date
 * by then.
 */
export function checkPeerSidecars(
  { view }: Observation,
  { standBy }: { readonly standBy: StandBy },
  { now }: PlanningContext,
): Turn<never> | ReadRequest {
  const due = view && (standBy.askAt ?? Infinity) <= now;
  return (due ? askToRead(view.snapshot, { idleSidecars: podsAheadInLine(view) }) : undefined) ?? NOTHING_TO_DO;
}

/**
 * Plans the pass of a secondary's sidecar that has not queried the primary yet. Most such sidecars only report that they follow the
 * primary. The two that may have to act for the primary's sidecar ask for the primary to be queried, unless nothing has changed since
 * the members last matched the pods.
 */
export function followPrimary(
  view: ReplicaSetView,
  standBy: StandBy,
  { memory, now }: PlanningContext,
): StandInTurn | ReadRequest {
  const offer = waitFor(followingWait(view));
  // Nothing has changed since the primary was last queried, so the timers of how long members have been healthy keep running.
  if (standBy.fingerprintWhenInStep !== undefined && standBy.fingerprintWhenInStep === fingerprintOf(view))
    return { kind: "turn", offer, stateChanges: { memory: { ...memory, timers: { ...memory.timers, now } }, standBy } };
  const canAsk = view.snapshot.idleSidecars.kind !== "unknown";
  const unread = askToRead(view.snapshot, { probes: canAsk ? podsAheadInLine(view)?.slice(0, 1) : [] });
  return unread ?? { kind: "turn", offer, stateChanges: { memory: afterObservationGap(memory), standBy: {} } };
}

/**
 * Decides whether a secondary's sidecar makes a due change of members itself, or leaves it to a sidecar with precedence, such as the
 * primary's. The first two arguments are the decision and the plan that the primary's sidecar should have reached.
 */
export function standIn(
  { offer, memory }: Decision,
  { proposal, reason, dueInMs }: Plan,
  view: PrimaryView,
  { askAt, acting }: StandBy,
  { policy, now }: PlanningContext,
): StandInTurn {
  const leaveToOthers = (standBy: StandBy, nextPassInMs?: number): StandInTurn => ({
    kind: "turn",
    offer: waitFor(followingWait(view)),
    stateChanges: { memory, standBy },
    nextPassInMs,
  });
  const podsAhead = podsAheadInLine(view);
  if (!podsAhead) return leaveToOthers({});
  if (reason === "steady") return leaveToOthers({ fingerprintWhenInStep: fingerprintOf(view) });
  if (!proposal)
    return acting ? { kind: "turn", offer, stateChanges: { memory, standBy: { acting } } } : leaveToOthers({}, dueInMs);

  const overdueAfterMs = podsAhead.length * Math.min(OVERDUE_MS, policy.unhealthyMs);
  const idle = ifKnown(view.snapshot.idleSidecars);
  if (!idle) {
    const at = askAt ?? (acting ? now : now + overdueAfterMs);
    return leaveToOthers({ askAt: at, acting }, Math.max(askAt === undefined ? 0 : RETRY_MS, at - now));
  }
  if (!podsAhead.every(({ name }) => idle.includes(name)))
    return leaveToOthers({ askAt: now + OVERDUE_MS }, OVERDUE_MS);
  const message = `${proposal.message} This sidecar stands in for that of ${view.primary.name}, which is not at work.`;
  return {
    kind: "turn",
    offer: offerOf({ ...proposal, message }),
    stateChanges: { memory, standBy: { askAt: now, acting: true } },
  };
}
