// Decides when a failed step (a command such as a reconfiguration) may be retried, and which step the sidecar takes next. A step that
// keeps failing must neither hammer mongod nor starve the less urgent steps.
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
  /**
   * True when the retry delay doubles with each failure. When any step (a command such as a reconfiguration) with a doubling delay
   * succeeds, the set has changed, so all the other such steps may be retried at once.
   */
  readonly backsOff: boolean;
  readonly refusal?: Wait;
}

export type Attempts = ReadonlyMap<string, Attempt>;

/**
 * The key under which the attempts at a step, such as removing one member, are counted. It includes the election term, so an election
 * resets the step's back-off.
 */
function keyOf({ step: { change, precondition }, subjects, attemptKey }: Proposal): string {
  const term = precondition.kind === "primary" || precondition.kind === "state" ? precondition.term : "";
  return `${change.kind} ${attemptKey ?? subjects.join()} ${term}`;
}

export const attemptAt = (proposal: Proposal, attempts: Attempts): Attempt | undefined =>
  attempts.size === 0 ? undefined : attempts.get(keyOf(proposal));

/**
 * How long until a step (a command such as `createUser`) may be sent. A step is not repeated until the data that it was planned from, such
 * as the list of users, has been read again since the last attempt, because older data cannot show whether that attempt worked.
 */
export function delayOf(proposal: Proposal, attempts: Attempts, now: number): number {
  const attempt = attemptAt(proposal, attempts);
  if (!attempt) return proposal.dueInMs;
  return attempt.at >= (proposal.readAt ?? Infinity) ? Infinity : Math.max(proposal.dueInMs, attempt.until - now);
}

/**
 * Forgets the failed attempts at steps (commands such as reconfigurations) that the sidecar no longer wants to take. An attempt is
 * forgotten 30 s after its retry delay has ended or, if the step has a fixed retry interval, 30 s after the attempt.
 */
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
  // The outcome "stale" means that the step (a command such as a reconfiguration) was not applied because the set had just changed. Such a
  // step is tried again soon, even if it normally has a long retry interval.
  const backsOff = retry === "back-off" || outcome.result === "stale";
  const doubled = refusal || failures > 0 ? Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS) : 0;
  const until = now + (backsOff ? Math.min(doubled, retry === "back-off" ? Infinity : retry) : retry);
  return new Map(attempts).set(keyOf(proposal), { failures: failures + 1, at: now, until, backsOff, refusal });
}

export interface Plan extends Wait {
  /**
   * The step, such as a reconfiguration, that the sidecar should take now. If there is none, `reason` and `message` say what the
   * sidecar is waiting for.
   */
  readonly proposal?: Proposal;
  /**
   * Every proposed step (a command such as a reconfiguration) whose waiting time is over, most urgent first. Only the first is taken in
   * this pass of the loop.
   */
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
 * Chooses the most urgent of the proposed steps (commands such as reconfigurations) whose waiting time is over. If there is none, the
 * result says why the sidecar waits: a step was refused, or else a step falls due later, or else the reason that the planning code gave.
 */
export function chooseStep({ proposals, wait, alwaysReportWait }: Offer, attempts: Attempts, now: number): Plan {
  const delay = (proposal: Proposal): number => delayOf(proposal, attempts, now);
  const due = proposals.filter((proposal) => delay(proposal) === 0);
  const [proposal] = due;
  if (proposal) return { ...planToWait(proposal), proposal, due };
  const pending = alwaysReportWait ? [] : proposals.filter((each) => !each.notYetAnnounced && delay(each) < Infinity);
  const [soonest] = pending.sort((a, b) => delay(a) - delay(b));
  if (!soonest) return planToWait(wait, wait.dueInMs);
  const refusal = pending.map((each) => attemptAt(each, attempts)?.refusal).find(Boolean);
  return planToWait(refusal ?? soonest, delay(soonest));
}
