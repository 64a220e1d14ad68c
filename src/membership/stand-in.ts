// Lets a secondary's sidecar stand in for the primary's sidecar. Two sidecars stand by, and plan as the primary's sidecar does.
// A stand-in takes a step once the step is overdue and no sidecar ahead of it in line is at work, which means answering and
// able to see both the pods and the set.
import { ifKnown } from "../core/fact.js";
import { compareNames } from "../core/names.js";
import type { Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import { ask, type Ask } from "../core/snapshot.js";
import type { Observation, PrimaryView, ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving } from "./eligibility.js";
import { afterObservationGap, type Decision, type Memory, type PlanningContext } from "./hysteresis.js";
import { offerOf, waitFor } from "../executor/step.js";
import type { Plan } from "../executor/back-off.js";
import { NOTHING_TO_DO, type Turn } from "./turn.js";

const STAND_INS = 2;
/**
 * How long a stand-in leaves a due step to each sidecar ahead of it in line. MONGO_SIDECAR_UNHEALTHY_SECONDS applies if it is
 * shorter.
 */
const OVERDUE_MS = 5000;
const RETRY_MS = 250;

export interface StandBy {
  /**
   * A fingerprint of the set and its pods when the set was last steady. While the fingerprint is unchanged, the stand-in does
   * not read the primary.
   */
  readonly restingAt?: string;
  /** Set while a step is due: the time from which this sidecar asks the sidecars ahead of it whether they are at work. */
  readonly askAt?: number;
  /** True if no sidecar ahead of this one was at work when last asked, so that this sidecar is taking the steps. */
  readonly acting?: boolean;
}

/** The pods whose sidecars are ahead of this sidecar in line, the primary's pod first. Undefined if this sidecar is not a stand-in. */
function podsAheadInLine({ members, primary, snapshot }: ReplicaSetView): Pod[] | undefined {
  if (!primary?.pod?.ips[0] || primary.name === snapshot.self) return undefined;
  const line = members
    .filter((member) => member !== primary && member.pod && member.healthy && !isLeaving(member))
    .sort((a, b) => Number(isEligible(b)) - Number(isEligible(a)) || compareNames(a.name, b.name));
  const place = line.findIndex(({ name }) => name === snapshot.self);
  if (place < 0 || place >= STAND_INS) return undefined;
  return [primary, ...line.slice(0, place)].flatMap(({ pod }) => pod ?? []);
}

/** A fingerprint of everything that can make a step necessary, as far as the local mongod and the list of pods show it. */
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
 * Asks the sidecars ahead in line whether they are at work, once a step is overdue. A hung sidecar takes seconds to time out,
 * so this procedure runs before the mongods are probed, or the probes would be old when the step is taken.
 */
export function checkPeerSidecars(
  { view }: Observation,
  { standBy }: { readonly standBy: StandBy },
  { now }: PlanningContext,
): Turn<never> | Ask {
  const due = view && (standBy.askAt ?? Infinity) <= now;
  return (due ? ask(view.snapshot, { idleSidecars: podsAheadInLine(view) }) : undefined) ?? NOTHING_TO_DO;
}

/**
 * The turn of a sidecar that has not read the primary in this pass. A stand-in plans from the primary's view of the set, so it
 * asks to read the primary unless nothing has changed since the set was last steady.
 */
export function followPrimary(
  view: ReplicaSetView,
  standBy: StandBy,
  { memory, now }: PlanningContext,
): StandInTurn | Ask {
  const offer = waitFor(followingWait(view));
  // Nothing has changed since the primary was last read, so the timers keep running although this pass does not read it.
  if (standBy.restingAt !== undefined && standBy.restingAt === fingerprintOf(view))
    return { kind: "turn", offer, keep: { memory: { ...memory, timers: { ...memory.timers, now } }, standBy } };
  const canAsk = view.snapshot.idleSidecars.kind !== "unknown";
  const unread = ask(view.snapshot, { probes: canAsk ? podsAheadInLine(view)?.slice(0, 1) : [] });
  return unread ?? { kind: "turn", offer, keep: { memory: afterObservationGap(memory), standBy: {} } };
}

/**
 * Decides whether a stand-in takes the due step itself, or leaves it to a sidecar ahead in line. The first two arguments are
 * the decision and the plan that the primary's sidecar should have reached.
 */
export function standIn(
  { offer, memory }: Decision,
  { proposal, reason, dueInMs }: Plan,
  view: PrimaryView,
  { askAt, acting }: StandBy,
  { rules, now }: PlanningContext,
): StandInTurn {
  const leaveToOthers = (standBy: StandBy, lookInMs?: number): StandInTurn => ({
    kind: "turn",
    offer: waitFor(followingWait(view)),
    keep: { memory, standBy },
    lookInMs,
  });
  const podsAhead = podsAheadInLine(view);
  if (!podsAhead) return leaveToOthers({});
  if (reason === "steady") return leaveToOthers({ restingAt: fingerprintOf(view) });
  if (!proposal)
    return acting ? { kind: "turn", offer, keep: { memory, standBy: { acting } } } : leaveToOthers({}, dueInMs);

  const overdueAfterMs = podsAhead.length * Math.min(OVERDUE_MS, rules.unhealthyMs);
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
    keep: { memory, standBy: { askAt: now, acting: true } },
  };
}
