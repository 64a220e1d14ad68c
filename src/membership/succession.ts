// Who can succeed a primary, and the step that hands the role to them.
import { priorityOf } from "../core/configuration.js";
import { except, majorityOf, votersOf } from "../core/quorum.js";
import type { Reason } from "../core/reasons.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { mayBePrimary, stayingVoters, whyNotElectable } from "./eligibility.js";
import { onPrimary, propose, type Proposal } from "../executor/step.js";

/** Just long enough for the election. */
export const BRIEF_ABSTAIN_MS = 10_000;
export const ABSTAIN_MARGIN_MS = 30_000;

export interface Occasion {
  readonly reason: Reason;
  /** Completes "Hand the primary role to mongo-2: …". */
  readonly because: string;
  readonly abstainMs: number;
  readonly dueInMs?: number;
}

/** Highest priority, then configuration order: the server's own choice on a step-down. */
export function successorsIn({ primary, members }: PrimaryView, fits: (member: MemberView) => boolean): MemberView[] {
  return except(members, primary)
    .filter((member) => mayBePrimary(member) && fits(member))
    .sort((a, b) => priorityOf(b.entry) - priorityOf(a.entry));
}

/** How many of the voters that stay could be lost, with an election still possible. */
export const votesToSpare = (view: PrimaryView): number =>
  stayingVoters(view).length - majorityOf(votersOf(view.members).length);

/** Hands over to the first of the candidates that can win now, and freezes whoever else could. */
export function handoverAmong(candidates: readonly MemberView[], view: PrimaryView, attemptKey: Occasion): Proposal[] {
  const successor = candidates.find((member) => !whyNotElectable(member));
  if (!successor) return [];
  const { reason, because, abstainMs, dueInMs } = attemptKey;
  const able = except(view.members, view.primary).filter(({ healthy, entry }) => healthy && entry.priority > 0);
  const freeze = able.filter((member) => member.pod && !candidates.includes(member)).map(({ name }) => name);
  const unopposed = able.length === freeze.length + 1;
  const step = onPrimary(view, { kind: "handover", successor: successor.name, freeze, unopposed, abstainMs });
  return [
    propose(step, reason, `Hand the primary role to ${successor.name}: ${because}.`, [view.primary.name], dueInMs),
  ];
}
