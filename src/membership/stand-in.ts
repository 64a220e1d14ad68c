// When a sidecar that is not beside the primary takes a step. Two stand by: they plan as the primary's sidecar does, and act
// once a step is overdue and the sidecars before them are not at work.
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
/** How long a step is left to each sidecar before this one, unless UNHEALTHY_SECONDS is shorter. */
const OVERDUE_MS = 5000;
const RETRY_MS = 250;

export interface StandBy {
  /** What the set looked like when no step was in sight. While it looks the same, the primary is not read. */
  readonly restingAt?: string;
  /** A step is due, and from this time on the sidecars before us are asked whether they are at work. */
  readonly askAt?: number;
  /** They were not, when last asked. */
  readonly acting?: boolean;
}

/** The pods whose sidecars come before ours, the primary's first. Undefined if ours does not stand by. */
function seniorsOf({ members, primary, snapshot }: ReplicaSetView): Pod[] | undefined {
  if (!primary?.pod?.ips[0] || primary.name === snapshot.self) return undefined;
  const line = members
    .filter((member) => member !== primary && member.pod && member.healthy && !isLeaving(member))
    .sort((a, b) => Number(isEligible(b)) - Number(isEligible(a)) || compareNames(a.name, b.name));
  const place = line.findIndex(({ name }) => name === snapshot.self);
  if (place < 0 || place >= STAND_INS) return undefined;
  return [primary, ...line.slice(0, place)].flatMap(({ pod }) => pod ?? []);
}

/** All that can bring a step about, as the local mongod and the pods show it. */
function outlineOf({ snapshot: { local }, cluster }: ReplicaSetView): string {
  return JSON.stringify([
    local.kind === "member" && [local.term, local.config.version, local.statuses.map(({ state }) => state)],
    cluster.pods.map(({ uid, ips, exclusion, options, zone }) => [uid, ips, exclusion, options, zone]),
    cluster.statefulSets,
  ]);
}

function following({ primary }: ReplicaSetView): Wait {
  const message =
    primary?.ours === false
      ? `${primary.name} is the primary. It is none of these pods, so no sidecar changes the set until a pod is primary.`
      : `${primary?.name ?? "Another member"} is the primary, and its sidecar changes the set.`;
  return { reason: "following", message };
}

type StandingBy = Turn<{ memory: Memory; standBy: StandBy }>;

/** A hung sidecar takes seconds to show, so this comes before the probes that a step rests on. */
export function checkPeerSidecars(
  { view }: Observation,
  { standBy }: { readonly standBy: StandBy },
  { now }: PlanningContext,
): Turn<never> | Ask {
  const due = view && (standBy.askAt ?? Infinity) <= now;
  return (due ? ask(view.snapshot, { idleSidecars: seniorsOf(view) }) : undefined) ?? NOTHING_TO_DO;
}

/** A stand-in plans from the primary's view, so it reads the primary unless the set is at rest. */
export function follow(view: ReplicaSetView, standBy: StandBy, { memory, now }: PlanningContext): StandingBy | Ask {
  const offer = waitFor(following(view));
  // Nothing has changed, so this pass is no gap in what the timers have seen.
  if (standBy.restingAt !== undefined && standBy.restingAt === outlineOf(view))
    return { kind: "turn", offer, keep: { memory: { ...memory, timers: { ...memory.timers, now } }, standBy } };
  const canAsk = view.snapshot.idleSidecars.kind !== "unknown";
  const unread = ask(view.snapshot, { probes: canAsk ? seniorsOf(view)?.slice(0, 1) : [] });
  return unread ?? { kind: "turn", offer, keep: { memory: afterObservationGap(memory), standBy: {} } };
}

/** `decision` and `plan` are what the primary's sidecar should be doing. */
export function standIn(
  { offer, memory }: Decision,
  { proposal, reason, dueInMs }: Plan,
  view: PrimaryView,
  { askAt, acting }: StandBy,
  { rules, now }: PlanningContext,
): StandingBy {
  const leaveIt = (standBy: StandBy, lookInMs?: number): StandingBy => ({
    kind: "turn",
    offer: waitFor(following(view)),
    keep: { memory, standBy },
    lookInMs,
  });
  const seniors = seniorsOf(view);
  if (!seniors) return leaveIt({});
  if (reason === "steady") return leaveIt({ restingAt: outlineOf(view) });
  if (!proposal) return acting ? { kind: "turn", offer, keep: { memory, standBy: { acting } } } : leaveIt({}, dueInMs);

  const patience = seniors.length * Math.min(OVERDUE_MS, rules.unhealthyMs);
  const idle = ifKnown(view.snapshot.idleSidecars);
  if (!idle) {
    const at = askAt ?? (acting ? now : now + patience);
    return leaveIt({ askAt: at, acting }, Math.max(askAt === undefined ? 0 : RETRY_MS, at - now));
  }
  if (!seniors.every(({ name }) => idle.includes(name))) return leaveIt({ askAt: now + OVERDUE_MS }, OVERDUE_MS);
  const message = `${proposal.message} This sidecar stands in for that of ${view.primary.name}, which is not at work.`;
  return {
    kind: "turn",
    offer: offerOf({ ...proposal, message }),
    keep: { memory, standBy: { askAt: now, acting: true } },
  };
}
