// What the sidecar remembers between passes of its loop, so that it does not react to brief trouble: how long each member has been
// down, not Ready and so on, and which members were removed or lost their vote for ill health, and so must stay healthy for a while
// before they return.
import type { Outcome } from "../core/outcome.js";
import type { Policy } from "../core/snapshot.js";
import { advance, remaining, type Condition, type Timers } from "../core/timers.js";
import type { MemberView } from "../core/view.js";
import type { Offer, Proposal } from "../executor/step.js";

const MAX_RETURN_WAIT_MS = 600_000;
const FORGIVEN_AFTER_MS = 3_600_000;
/**
 * After a longer gap between two passes of the loop, the sidecar starts again to time how long members have been down or healthy. The
 * limit exceeds the slowest step, so only a stalled process reaches it.
 */
const LONGEST_PASS_MS = 30_000;

interface StrikeRecord {
  /** How many times the member has been removed, or has lost its vote, for ill health. */
  readonly strikes: number;
  readonly at: number;
  /** Whether the member must stay healthy for a while before it is added back, or gets its vote back. */
  readonly owesWait: boolean;
}

export interface Memory {
  /**
   * Identifies the current unbroken period in which this sidecar has watched the members, such as one election term. When a new period
   * begins, the timers of how long each member has been down or healthy restart.
   */
  readonly epoch?: string;
  readonly timers: Timers;
  readonly records: ReadonlyMap<string, StrikeRecord>;
  /** The set's members as the previous pass of the loop saw them, kept in order to notice changes that somebody else has made. */
  readonly members?: readonly MemberView[];
  /**
   * The names of the members that this sidecar's own step may have changed since the last pass of the loop. Any other change to the
   * members was made by somebody else.
   */
  readonly changedByUs?: readonly string[];
}

export const BLANK_MEMORY: Memory = { timers: { now: 0, running: [] }, records: new Map() };

/**
 * What the sidecar still remembers after a time in which it did not watch the set. All timers restart. Another primary may have removed
 * any member meanwhile, so every member on record as removed or deprived of its vote for ill health must again stay healthy for a while
 * before it returns.
 */
export function afterObservationGap({ records }: Memory): Memory {
  if (records.size === 0) return BLANK_MEMORY;
  const withStrikes = [...records].filter(([, { strikes }]) => strikes > 0);
  const mustWait = withStrikes.map(([name, record]) => [name, { ...record, owesWait: true }] as const);
  return { ...BLANK_MEMORY, records: new Map(mustWait) };
}

export function advanceMemory(time: PlanningContext, epoch: string, conditions: readonly Condition[]): Memory {
  const { memory: previous, policy, now } = time;
  const unbroken = previous.epoch === epoch && now - previous.timers.now <= policy.sleepMs + LONGEST_PASS_MS;
  const memory = unbroken ? previous : afterObservationGap(previous);
  const records = new Map([...memory.records].filter(([, { at }]) => now - at < FORGIVEN_AFTER_MS));
  return { ...memory, epoch, timers: advance(memory.timers, conditions, now), records };
}

function waitAfter(strikes: number, { timers }: Memory, { stableMs }: Policy, name: string): number {
  const doubled = stableMs * 2 ** Math.max(0, strikes - 1);
  return remaining(timers, "healthy", name, Math.min(doubled, Math.max(MAX_RETURN_WAIT_MS, stableMs)));
}

/**
 * How long a pod must still stay healthy before it is added to the set. A new pod does not wait, but a member that was removed for ill
 * health does. So does a former member (`wasMember`) of which this sidecar has no record, since an earlier primary's sidecar may have
 * removed it for ill health.
 */
export function returnDelay(memory: Memory, policy: Policy, name: string, wasMember: boolean): number {
  const record = memory.records.get(name);
  return (record?.owesWait ?? wasMember) ? waitAfter(record?.strikes ?? 0, memory, policy, name) : 0;
}

/**
 * How long a member must still stay healthy before it gets its vote back. Without that vote the set survives fewer failures
 * than it would without the sidecar, so only a member that has lost its vote more than once waits.
 */
export function voteDelay(memory: Memory, policy: Policy, name: string): number {
  const { owesWait = false, strikes = 0 } = memory.records.get(name) ?? {};
  return owesWait && strikes > 1 ? waitAfter(strikes - 1, memory, policy, name) : 0;
}

function strikesAfter(record: StrikeRecord | undefined, effect: Proposal["effect"], now: number): StrikeRecord {
  const strikes = record?.strikes ?? 0;
  // A member that loses its vote and is then removed for the same outage counts as having failed only once. That matters because each
  // failure doubles the time for which a member must be healthy before it is added back.
  if (effect === "add-wait") return { strikes: record?.owesWait ? strikes : strikes + 1, at: now, owesWait: true };
  const at = strikes > 0 && record ? record.at : now;
  return { strikes, at, owesWait: effect === "no-new-wait" && record?.owesWait === true };
}

/**
 * Records the members and votes that another sidecar or a person has added or removed, as if this sidecar had made the change.
 * That keeps two sidecars from undoing each other's changes.
 */
export function recordChangesByOthers(memory: Memory, members: readonly MemberView[]): Memory {
  const { members: before = members, changedByUs = [] } = memory;
  const isMissingOrDemotedIn = (others: readonly MemberView[], { name, entry }: MemberView): boolean =>
    !changedByUs.includes(name) &&
    (others.find((other) => other.entry.id === entry.id)?.entry.votes ?? -1) < entry.votes;
  const lost = before.filter((member) => isMissingOrDemotedIn(members, member));
  const gained = members.filter((member) => isMissingOrDemotedIn(before, member));
  const records = new Map(memory.records);
  const recordChange = ({ name }: MemberView, effect: Proposal["effect"]): unknown =>
    records.set(name, strikesAfter(records.get(name), effect, memory.timers.now));
  for (const member of lost) recordChange(member, member.lifecycle === "retired" ? "no-new-wait" : "add-wait");
  for (const member of gained) recordChange(member, "end-wait");
  return { ...memory, records, members, changedByUs: undefined };
}

export function memoryAfterStep(
  memory: Memory,
  { effect, subjects }: Proposal,
  { result }: Outcome,
  now: number,
): Memory {
  if (!effect || (result !== "applied" && result !== "uncertain")) return memory;
  const records = new Map(memory.records);
  if (result === "applied" || effect === "add-wait")
    for (const name of subjects) records.set(name, strikesAfter(records.get(name), effect, now));
  return { ...memory, records, changedByUs: subjects };
}

/**
 * What planning needs besides the current state of the pods and mongods: the settings, what earlier passes of the loop saw, and the
 * time.
 */
export interface PlanningContext {
  readonly policy: Policy;
  readonly memory: Memory;
  readonly now: number;
}

export interface Decision {
  readonly offer: Offer;
  readonly memory: Memory;
}
