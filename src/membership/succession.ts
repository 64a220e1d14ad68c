// Finds the members that can succeed the primary, and builds the step in which the primary steps down for one of them.
import { priorityOf } from "../core/configuration.js";
import { except, majorityOf, votersOf } from "../core/quorum.js";
import type { Reason } from "../core/reasons.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { mayBePrimary, stayingVoters, whyNotElectable } from "./eligibility.js";
import { onPrimary, propose, type Proposal } from "../executor/step.js";

/** A `replSetStepDown` period that keeps the old primary from standing for election just long enough for its successor to be elected. */
export const BRIEF_ABSTAIN_MS = 10_000;
export const ABSTAIN_MARGIN_MS = 30_000;

export interface HandoverTerms {
  readonly reason: Reason;
  /** The end of the log message about the change, after a beginning such as "Hand the primary role to mongo-2: ". */
  readonly because: string;
  readonly abstainMs: number;
  readonly dueInMs?: number;
}

/**
 * The members that could succeed the primary, in the order that `replSetStepDown` prefers: highest priority, then configuration
 * order.
 */
export function successorsIn({ primary, members }: PrimaryView, fits: (member: MemberView) => boolean): MemberView[] {
  return except(members, primary)
    .filter((member) => mayBePrimary(member) && fits(member))
    .sort((a, b) => priorityOf(b.entry) - priorityOf(a.entry));
}

/**
 * How many healthy voters, not counting terminating or scaled-away pods, could be lost before an election becomes impossible. Negative
 * if it is already impossible.
 */
export const spareVotesIn = (view: PrimaryView): number =>
  stayingVoters(view).length - majorityOf(votersOf(view.members).length);

/**
 * Proposes that the primary steps down for the first of `candidates` that can win an election now. Electable members that are not
 * candidates get `replSetFreeze`, so that they do not win instead.
 */
export function handoverAmong(candidates: readonly MemberView[], view: PrimaryView, terms: HandoverTerms): Proposal[] {
  const successor = candidates.find((member) => !whyNotElectable(member));
  if (!successor) return [];
  const { reason, because, abstainMs, dueInMs } = terms;
  const possibleWinners = except(view.members, view.primary).filter(
    ({ healthy, entry }) => healthy && entry.priority > 0,
  );
  const freeze = possibleWinners.filter((member) => member.pod && !candidates.includes(member)).map(({ name }) => name);
  const unopposed = possibleWinners.length === freeze.length + 1;
  const step = onPrimary(view, { kind: "handover", successor: successor.name, freeze, unopposed, abstainMs });
  return [
    propose(step, reason, `Hand the primary role to ${successor.name}: ${because}.`, [view.primary.name], dueInMs),
  ];
}
