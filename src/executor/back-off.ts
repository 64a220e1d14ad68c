// The one back-off. A step that keeps failing must neither hammer the server nor starve the steps behind it.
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
  /** A success of any step that backs off ends this pause too. */
  readonly backsOff: boolean;
  readonly refusal?: Wait;
}

export type Attempts = ReadonlyMap<string, Attempt>;

/** An election makes every step a new one. */
function keyOf({ step: { change, precondition }, subjects, attemptKey }: Proposal): string {
  const term = precondition.kind === "primary" || precondition.kind === "state" ? precondition.term : "";
  return `${change.kind} ${attemptKey ?? subjects.join()} ${term}`;
}

export const attemptAt = (proposal: Proposal, attempts: Attempts): Attempt | undefined =>
  attempts.size === 0 ? undefined : attempts.get(keyOf(proposal));

/** How long until the step may be taken. A reading that began before the last attempt cannot show what came of it. */
export function delayOf(proposal: Proposal, attempts: Attempts, now: number): number {
  const attempt = attemptAt(proposal, attempts);
  if (!attempt) return proposal.dueInMs;
  return attempt.at >= (proposal.readAt ?? Infinity) ? Infinity : Math.max(proposal.dueInMs, attempt.until - now);
}

/** Forgets the attempts at steps that are no longer proposed, once their back-off has long been over. */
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
  // A step that merely came too late was not taken, so it is tried again soon whatever its kind.
  const backsOff = retry === "back-off" || outcome.result === "stale";
  const doubled = refusal || failures > 0 ? Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS) : 0;
  const until = now + (backsOff ? Math.min(doubled, retry === "back-off" ? Infinity : retry) : retry);
  return new Map(attempts).set(keyOf(proposal), { failures: failures + 1, at: now, until, backsOff, refusal });
}

export interface Plan extends Wait {
  /** The step to take now. Without one, the reason and message say what is being waited for. */
  readonly proposal?: Proposal;
  /** Every step that is due, in order. Only the first is taken. */
  readonly due: readonly Proposal[];
}

const waiting = ({ reason, message, recoverIn }: Wait, dueInMs?: number): Plan => ({
  reason,
  message,
  recoverIn,
  dueInMs,
  due: [],
});

/** The first proposal that is due, else a refusal to report, else the one that falls due soonest. */
export function choose({ proposals, wait, pressing }: Offer, attempts: Attempts, now: number): Plan {
  const delay = (proposal: Proposal): number => delayOf(proposal, attempts, now);
  const due = proposals.filter((proposal) => delay(proposal) === 0);
  const [proposal] = due;
  if (proposal) return { ...waiting(proposal), proposal, due };
  const pending = pressing ? [] : proposals.filter((each) => !each.tentative && delay(each) < Infinity);
  const [soonest] = pending.sort((a, b) => delay(a) - delay(b));
  if (!soonest) return waiting(wait, wait.dueInMs);
  const refusal = pending.map((each) => attemptAt(each, attempts)?.refusal).find(Boolean);
  return waiting(refusal ?? soonest, delay(soonest));
}
