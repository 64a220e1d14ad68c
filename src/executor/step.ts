// A step consists of a change, the pod whose mongod gets the change, and a precondition that must still hold on that mongod.
// Planners propose steps, and execute.ts sends them.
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
  /** The names of the pods that the step is about. A member without a pod is named by its host. */
  readonly subjects: readonly string[];
  readonly dueInMs: number;
  /** For the back-off, attempts with the same kind of step and the same key count as repeats of one step. Default: the subjects. */
  readonly attemptKey?: string;
  /** Overrides the `retry` of the step's kind. */
  readonly retry?: "back-off";
  /** When the sidecar began to read the data that the step was planned from, if that was before the current pass of its loop. */
  readonly readAt?: number;
  /**
   * The step is not yet reported as upcoming, since any ordinary pod restart causes for a while the condition that would lead to the
   * step.
   */
  readonly tentative?: boolean;
  /**
   * The step's effect on how long a member must stay healthy before it gets its place or its vote back. "strike" imposes that wait
   * on the step's subjects, "admit" ends it, and "excuse" adds no wait.
   */
  readonly effect?: "strike" | "admit" | "excuse";
}

/** What a planner gives the scheduler: the steps that it proposes, and what to report meanwhile. */
export interface Offer {
  /** The proposed steps, most urgent first. */
  readonly proposals: readonly Proposal[];
  /** What the sidecar reports as its reason for doing nothing, when no proposed step is due or going to be due. */
  readonly wait: Wait;
  /** Report the reason in `wait` even when a proposed step is going to be due later. */
  readonly alwaysReportWait?: boolean;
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

/** The steps that would apply declared users, settings or a certificate, and the problems with what was declared. */
export interface DeclaredPlan {
  readonly proposals: readonly Proposal[];
  readonly problems: readonly Wait[];
}
