// A step is a change, the pod whose mongod gets it, and what must still be true there. Planners propose steps.
import type { Precondition } from "../core/outcome.js";
import type { Reason, Wait } from "../core/reasons.js";
import type { PrimaryView } from "../core/view.js";
import type { Change } from "./table.js";

export interface Step {
  readonly target: string;
  readonly precondition: Precondition;
  readonly change: Change;
}

export interface Proposal extends Wait {
  readonly step: Step;
  /** The pods, or failing that the hosts, that the step is about. */
  readonly subjects: readonly string[];
  readonly dueInMs: number;
  /** Attempts with the same kind and occasion count as one step that is repeated. Default: the subjects. */
  readonly attemptKey?: string;
  /** In place of its kind's own. */
  readonly retry?: "back-off";
  /** When the reading that it rests on began, if that was before this pass. */
  readonly readAt?: number;
  /** Not worth announcing yet, since the condition is part of any restart. */
  readonly tentative?: boolean;
  /** "strike" makes its subjects wait when they return, "admit" ends that wait, and "excuse" adds none. */
  readonly effect?: "strike" | "admit" | "excuse";
}

/** What a planner gives the scheduler. */
export interface Offer {
  /** Most urgent first. */
  readonly proposals: readonly Proposal[];
  /** What to report when none of them is in sight. */
  readonly wait: Wait;
  /** The wait is reported even beside a proposal that will fall due. */
  readonly pressing?: boolean;
}

export const waitFor = (wait: Wait): Offer => ({ proposals: [], wait });
export const offerOf = (proposal: Proposal): Offer => ({ proposals: [proposal], wait: proposal });

export function propose(
  step: Step,
  reason: Reason,
  message: string,
  subjects: readonly string[],
  dueInMs = 0,
): Proposal {
  return { step, reason, message, subjects, dueInMs };
}

export function onPrimary({ primary, source, config }: PrimaryView, change: Change): Step {
  const precondition = { kind: "primary", setId: config.setId, term: source.term, version: config.version } as const;
  return { target: primary.name, precondition, change };
}

/** The steps that would make something as it is declared, and what is wrong with the declaration. */
export interface DeclaredPlan {
  readonly proposals: readonly Proposal[];
  readonly problems: readonly Wait[];
}
