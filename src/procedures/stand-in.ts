// When a sidecar that is not beside the primary takes a step. Two stand by: they plan as the primary's sidecar does, and act
// once a step is overdue and the sidecars before them are not at work.
import { compareNames } from "../core/names.js";
import type { Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { PrimaryView, ReplicaSetView } from "../identity/view.js";
import { isEligible, isLeaving } from "../membership/eligibility.js";
import type { Timekeeping } from "../membership/hysteresis.js";
import { waiting, type Plan } from "../membership/plan.js";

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
export function seniorsOf({ members, primary, snapshot }: ReplicaSetView): Pod[] | undefined {
  if (!primary?.pod?.ips[0] || primary.name === snapshot.self) return undefined;
  const line = members
    .filter((member) => member !== primary && member.pod && member.healthy && !isLeaving(member))
    .sort((a, b) => Number(isEligible(b)) - Number(isEligible(a)) || compareNames(a.name, b.name));
  const place = line.findIndex(({ name }) => name === snapshot.self);
  if (place < 0 || place >= STAND_INS) return undefined;
  return [primary, ...line.slice(0, place)].flatMap(({ pod }) => pod ?? []);
}

/** All that can bring a step about, as the local mongod and the pods show it. */
export function outlineOf({ snapshot: { local }, cluster }: ReplicaSetView): string {
  return JSON.stringify([
    local.kind === "member" && [local.term, local.config.version, local.statuses.map(({ state }) => state)],
    cluster.pods.map(({ uid, ips, exclusion, options, zone }) => [uid, ips, exclusion, options, zone]),
    cluster.statefulSets,
  ]);
}

export function following({ primary }: ReplicaSetView): Wait {
  const message =
    primary?.ours === false
      ? `${primary.name} is the primary. It is none of these pods, so no sidecar changes the set until a pod is primary.`
      : `${primary?.name ?? "Another member"} is the primary, and its sidecar changes the set.`;
  return { reason: "following", message };
}

/** `plan` is what the primary's sidecar should be doing. */
export function standIn(
  plan: Plan,
  view: PrimaryView,
  { askAt, acting }: StandBy,
  { rules, now }: Timekeeping,
): Plan & { standBy: StandBy } {
  const { proposal, memory } = plan;
  const follow = (standBy: StandBy, lookInMs?: number): Plan & { standBy: StandBy } => ({
    ...waiting(following(view), memory),
    lookInMs,
    standBy,
  });
  const seniors = seniorsOf(view);
  if (!seniors) return follow({});
  if (plan.reason === "steady") return follow({ restingAt: outlineOf(view) });
  if (!proposal) return acting ? { ...plan, standBy: { acting } } : follow({}, plan.dueInMs);

  const patience = seniors.length * Math.min(OVERDUE_MS, rules.unhealthyMs);
  const { idleSidecars } = view.snapshot;
  if (!idleSidecars) {
    const at = askAt ?? (acting ? now : now + patience);
    return follow({ askAt: at, acting }, Math.max(askAt === undefined ? 0 : RETRY_MS, at - now));
  }
  if (!seniors.every(({ name }) => idleSidecars.includes(name))) return follow({ askAt: now + OVERDUE_MS }, OVERDUE_MS);
  const message = `${proposal.message} This sidecar stands in for that of ${view.primary.name}, which is not at work.`;
  return { ...plan, message, proposal: { ...proposal, message }, standBy: { askAt: now, acting: true } };
}
