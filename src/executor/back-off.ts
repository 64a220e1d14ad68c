// The back-off that all steps share, and the choice of the next step. A step that keeps failing must neither hammer mongod
// nor starve the less urgent steps.
import type { Outcome } from "../core/outcome.js";
import type { Wait } from "../core/reasons.js";
import type { Offer, Proposal } from "./step.js";
import { kindOf } from "./table.js";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 30_000;

interface Attempt {
  readonly failures: number;
  readonly at: number;
  readonly until: number;
  /** True when the retry delay doubles with each failure. All such delays end as soon as a step with `retry: "back-off"` succeeds. */
  readonly backsOff: boolean;
  readonly refusal?: Wait;
}

export type Attempts = ReadonlyMap<string, Attempt>;

/** The key under which attempts at a step are counted. It includes the election term, so an election resets the step's back-off. */
function keyOf({ step: { change, precondition }, subjects, attemptKey }: Proposal): string {
  const term = precondition.kind === "primary" || precondition.kind === "state" ? precondition.term : "";
  return `${change.kind} ${attemptKey ?? subjects.join()} ${term}`;
}

export const attemptAt = (proposal: Proposal, attempts: Attempts): Attempt | undefined =>
  attempts.size === 0 ? undefined : attempts.get(keyOf(proposal));

/**
 * How long until the step may be taken. A step that was planned from data read before its last attempt waits until that data has
 * been read again, because the old data cannot show the result of the attempt.
 */
export function delayOf(proposal: Proposal, attempts: Attempts, now: number): number {
  const attempt = attemptAt(proposal, attempts);
  if (!attempt) return proposal.dueInMs;
  return attempt.at >= (proposal.readAt ?? Infinity) ? Infinity : Math.max(proposal.dueInMs, attempt.until - now);
}

/** Forgets the attempts at steps that are no longer proposed, 30 s after their back-off ended (or after an attempt with a fixed delay). */
export function keepRecent(attempts: Attempts, proposals: readonly Proposal[], now: number): Attempts {
  if (attempts.size === 0) return attempts;
  const proposed = new Set(proposals.map(keyOf));
  const isRecent = ({ at, until, backsOff }: Attempt): boolean => now - (backsOff ? until : at) < LAST_RETRY_MS;
  return new Map([...attempts].filter(([key, attempt]) => proposed.has(key) || isRecent(attempt)));
}

export function afterAttempt(attempts: Attempts, proposal: Proposal, outcome: Outcome, now: number): Attempts {
  const retry = proposal.retry ?? kindOf(proposal.step.change).retry;
  if (retry === "back-off" && outcome.result === "applied")
    return new Map([...attempts].filter(([, { backsOff }]) => !backsOff));
  const failures = attemptAt(proposal, attempts)?.failures ?? 0;
  const refusal =
    outcome.result === "refused"
      ? { reason: outcome.reason, message: `${proposal.message} ${outcome.detail}` }
      : undefined;
  // A step with the outcome "stale" was not applied, so it is tried again soon, even if its kind has a long fixed delay.
  const backsOff = retry === "back-off" || outcome.result === "stale";
  const doubled = refusal || failures > 0 ? Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS) : 0;
  const until = now + (backsOff ? Math.min(doubled, retry === "back-off" ? Infinity : retry) : retry);
  return new Map(attempts).set(keyOf(proposal), { failures: failures + 1, at: now, until, backsOff, refusal });
}

export interface Plan extends Wait {
  /** The step to take now. If there is none, `reason` and `message` say what the sidecar is waiting for. */
  readonly proposal?: Proposal;
  /** Every step that is due, most urgent first. Only the first is taken. */
  readonly due: readonly Proposal[];
}

const planToWait = ({ reason, message, recoverIn }: Wait, dueInMs?: number): Plan => ({
  reason,
  message,
  recoverIn,
  dueInMs,
  due: [],
});

/**
 * Chooses the first proposal that is due. If none is due, the plan reports a step that was refused, or else the proposal that falls
 * due soonest, or else the planner's reason for doing nothing.
 */
export function chooseStep({ proposals, wait, alwaysReportWait }: Offer, attempts: Attempts, now: number): Plan {
  const delay = (proposal: Proposal): number => delayOf(proposal, attempts, now);
  const due = proposals.filter((proposal) => delay(proposal) === 0);
  const [proposal] = due;
  if (proposal) return { ...planToWait(proposal), proposal, due };
  const pending = alwaysReportWait ? [] : proposals.filter((each) => !each.tentative && delay(each) < Infinity);
  const [soonest] = pending.sort((a, b) => delay(a) - delay(b));
  if (!soonest) return planToWait(wait, wait.dueInMs);
  const refusal = pending.map((each) => attemptAt(each, attempts)?.refusal).find(Boolean);
  return planToWait(refusal ?? soonest, delay(soonest));
}
