// Hysteresis: what the planners remember between passes. That is how long each condition has held, and which members must
// wait when they return.
import type { Outcome } from "../core/outcome.js";
import type { Rules } from "../core/snapshot.js";
import { advance, remaining, type Condition, type Timers } from "../core/timers.js";
import type { MemberView } from "../core/view.js";
import type { Offer, Proposal } from "../executor/step.js";

const MAX_RETURN_WAIT_MS = 600_000;
const FORGIVEN_AFTER_MS = 3_600_000;
/** Longer than the slowest step, so that only a stalled process restarts the timers. */
const LONGEST_PASS_MS = 30_000;

interface Strikes {
  /** Removals and demotions for ill health. */
  readonly strikes: number;
  readonly at: number;
  readonly owesWait: boolean;
}

export interface Memory {
  /** Names the span of unbroken observation, such as one term as primary. */
  readonly epoch?: string;
  readonly timers: Timers;
  readonly records: ReadonlyMap<string, Strikes>;
  /** The members as last seen, and those among them that a step of ours may have changed since. */
  readonly members?: readonly MemberView[];
  readonly touched?: readonly string[];
}

export const BLANK_MEMORY: Memory = { timers: { now: 0, running: [] }, records: new Map() };

/** After a gap in observation. Another primary may have removed anyone meanwhile, so every former member waits on return. */
export function afterObservationGap({ records }: Memory): Memory {
  if (records.size === 0) return BLANK_MEMORY;
  const struck = [...records].filter(([, { strikes }]) => strikes > 0);
  const owing = struck.map(([name, record]) => [name, { ...record, owesWait: true }] as const);
  return { ...BLANK_MEMORY, records: new Map(owing) };
}

export function advanceMemory(time: PlanningContext, epoch: string, conditions: readonly Condition[]): Memory {
  const { memory: previous, rules, now } = time;
  const unbroken = previous.epoch === epoch && now - previous.timers.now <= rules.sleepMs + LONGEST_PASS_MS;
  const memory = unbroken ? previous : afterObservationGap(previous);
  const records = new Map([...memory.records].filter(([, { at }]) => now - at < FORGIVEN_AFTER_MS));
  return { ...memory, epoch, timers: advance(memory.timers, conditions, now), records };
}

function waitAfter(strikes: number, { timers }: Memory, { stableMs }: Rules, name: string): number {
  const doubled = stableMs * 2 ** Math.max(0, strikes - 1);
  return remaining(timers, "healthy", name, Math.min(doubled, Math.max(MAX_RETURN_WAIT_MS, stableMs)));
}

/**
 * Coming back is slower than joining. `wasMember` covers what this process did not see:
 * an earlier primary may have removed the pod for ill health.
 */
export function returnDelay(memory: Memory, rules: Rules, name: string, wasMember: boolean): number {
  const record = memory.records.get(name);
  return (record?.owesWait ?? wasMember) ? waitAfter(record?.strikes ?? 0, memory, rules, name) : 0;
}

/** Without its vote the set survives fewer failures than MongoDB alone would, so only a member that has lost it again and again waits. */
export function voteDelay(memory: Memory, rules: Rules, name: string): number {
  const { owesWait = false, strikes = 0 } = memory.records.get(name) ?? {};
  return owesWait && strikes > 1 ? waitAfter(strikes - 1, memory, rules, name) : 0;
}

function strikesAfter(record: Strikes | undefined, effect: Proposal["effect"], now: number): Strikes {
  const strikes = record?.strikes ?? 0;
  // A member that loses its vote and is then removed gets one strike.
  if (effect === "strike") return { strikes: record?.owesWait ? strikes : strikes + 1, at: now, owesWait: true };
  const at = strikes > 0 && record ? record.at : now;
  return { strikes, at, owesWait: effect === "excuse" && record?.owesWait === true };
}

/** Counts what another sidecar or a person has changed as if we had, so that two sidecars do not undo each other. */
export function withChangesBy(memory: Memory, members: readonly MemberView[]): Memory {
  const { members: before = members, touched = [] } = memory;
  const ranksLowerIn = (others: readonly MemberView[], { name, entry }: MemberView): boolean =>
    !touched.includes(name) && (others.find((other) => other.entry.id === entry.id)?.entry.votes ?? -1) < entry.votes;
  const lost = before.filter((member) => ranksLowerIn(members, member));
  const gained = members.filter((member) => ranksLowerIn(before, member));
  const records = new Map(memory.records);
  const note = ({ name }: MemberView, effect: Proposal["effect"]): unknown =>
    records.set(name, strikesAfter(records.get(name), effect, memory.timers.now));
  for (const member of lost) note(member, member.lifecycle === "retired" ? "excuse" : "strike");
  for (const member of gained) note(member, "admit");
  return { ...memory, records, members, touched: undefined };
}

export function remember(memory: Memory, { effect, subjects }: Proposal, { result }: Outcome, now: number): Memory {
  if (!effect || (result !== "applied" && result !== "uncertain")) return memory;
  const records = new Map(memory.records);
  if (result === "applied" || effect === "strike")
    for (const name of subjects) records.set(name, strikesAfter(records.get(name), effect, now));
  return { ...memory, records, touched: subjects };
}

/** What a rule needs, beside the snapshot, to run its timers. */
export interface PlanningContext {
  readonly rules: Rules;
  readonly memory: Memory;
  readonly now: number;
}

export interface Decision {
  readonly offer: Offer;
  readonly memory: Memory;
}
