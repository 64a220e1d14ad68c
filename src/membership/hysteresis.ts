// All that the planner remembers between passes: how long each condition has held, who owes a wait on return,
// and which steps the server has just refused.
import type { Outcome, Proposal, Rules, Wait } from "./types.js";

const MAX_RETURN_WAIT_MS = 600_000;
const FORGIVEN_AFTER_MS = 3_600_000;
/** Longer than the slowest step, so that only a stalled process counts as a blind spell. */
const LONGEST_PASS_MS = 30_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 30_000;

interface Standing {
  /** Removals and demotions for ill health. */
  readonly strikes: number;
  readonly at: number;
  readonly owesWait: boolean;
}

interface Setback {
  readonly count: number;
  readonly until: number;
  /** Absent when the step merely came too late. */
  readonly refusal?: Wait;
}

export interface Memory {
  /** Names the span of unbroken observation, such as one term as primary. */
  readonly epoch?: string;
  readonly observedAt: number;
  readonly since: ReadonlyMap<string, number>;
  readonly standings: ReadonlyMap<string, Standing>;
  readonly setbacks: ReadonlyMap<string, Setback>;
  readonly redirectedFor?: string;
}

export const BLANK_MEMORY: Memory = { observedAt: 0, since: new Map(), standings: new Map(), setbacks: new Map() };

/** Another primary may have struck anyone while we were not looking, so nobody stays in good standing. */
export function afterBlindSpell({ standings }: Memory): Memory {
  const struck = [...standings].filter(([, { strikes }]) => strikes > 0);
  return {
    ...BLANK_MEMORY,
    standings: new Map(struck.map(([name, standing]) => [name, { ...standing, owesWait: true }])),
  };
}

function retain<T>(map: ReadonlyMap<string, T>, keep: (value: T) => boolean): ReadonlyMap<string, T> {
  return map.size === 0 ? map : new Map([...map].filter(([, value]) => keep(value)));
}

/** Starts a timer for each condition that has begun to hold, and drops the timer of each that no longer does. */
export function observe(
  previous: Memory,
  epoch: string,
  conditions: readonly string[],
  rules: Rules,
  now: number,
): Memory {
  const unbroken = previous.epoch === epoch && now - previous.observedAt <= rules.sleepMs + LONGEST_PASS_MS;
  const memory = unbroken ? previous : afterBlindSpell(previous);
  return {
    epoch,
    observedAt: now,
    since: new Map(conditions.map((condition) => [condition, memory.since.get(condition) ?? now])),
    standings: retain(memory.standings, ({ at }) => now - at < FORGIVEN_AFTER_MS),
    setbacks: retain(memory.setbacks, ({ until }) => now - until < LAST_RETRY_MS),
    redirectedFor: memory.redirectedFor,
  };
}

/** How much longer the condition must hold. Infinity when it does not hold. */
export function remaining(memory: Memory, condition: string, windowMs: number): number {
  const since = memory.since.get(condition);
  return since === undefined ? Infinity : Math.max(0, since + windowMs - memory.observedAt);
}

/**
 * Coming back is slower than joining. `wasMember` covers what this process did not see:
 * a pod with a past in the set and no record here may have been struck by an earlier primary.
 */
export function returnDelay(memory: Memory, rules: Rules, name: string, wasMember: boolean): number {
  const standing = memory.standings.get(name);
  if (!(standing?.owesWait ?? wasMember)) return 0;
  const doubled = rules.stableMs * 2 ** Math.max(0, (standing?.strikes ?? 0) - 1);
  return remaining(memory, `well ${name}`, Math.min(doubled, Math.max(MAX_RETURN_WAIT_MS, rules.stableMs)));
}

const keyOf = ({ step, subjects }: Proposal): string => `${step.kind} ${subjects.join()}`;

export function setbackOf(memory: Memory, proposal: Proposal): Setback | undefined {
  return memory.setbacks.size === 0 ? undefined : memory.setbacks.get(keyOf(proposal));
}

function standingAfter(standing: Standing | undefined, effect: Proposal["effect"], now: number): Standing {
  const strikes = standing?.strikes ?? 0;
  // Losing first the vote and then the seat is one illness.
  if (effect === "strike") return { strikes: standing?.owesWait ? strikes : strikes + 1, at: now, owesWait: true };
  return {
    strikes,
    at: strikes > 0 && standing ? standing.at : now,
    owesWait: effect === "excuse" && standing?.owesWait === true,
  };
}

export function remember(memory: Memory, proposal: Proposal, outcome: Outcome, now: number): Memory {
  // It only spares writers a short stall, so one attempt is enough. A primary that is not yet writable makes none.
  if (proposal.step.kind === "redirect" && outcome.result !== "stale")
    return { ...memory, redirectedFor: proposal.step.occasion };

  const standings = new Map(memory.standings);
  const happened = outcome.result === "applied" || (outcome.result === "uncertain" && proposal.effect === "strike");
  if (happened && proposal.effect) {
    for (const name of proposal.subjects) standings.set(name, standingAfter(standings.get(name), proposal.effect, now));
  }
  if (outcome.result === "applied") return { ...memory, standings, setbacks: new Map() };

  // A step that keeps failing must neither hammer the server nor starve the steps behind it.
  const count = setbackOf(memory, proposal)?.count ?? 0;
  const pause = Math.min(FIRST_RETRY_MS * 2 ** count, LAST_RETRY_MS);
  const refusal =
    outcome.result === "refused"
      ? { reason: outcome.reason, message: `${proposal.message} ${outcome.detail}` }
      : undefined;
  const setback = { count: count + 1, until: now + (refusal || count > 0 ? pause : 0), refusal };
  return { ...memory, standings, setbacks: new Map(memory.setbacks).set(keyOf(proposal), setback) };
}

/** What a rule needs, beside the snapshot, to run its timers. */
export interface Timekeeping {
  readonly rules: Rules;
  readonly memory: Memory;
  readonly now: number;
}

export interface Decision {
  readonly choice: Proposal | Wait;
  readonly memory: Memory;
}
