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
  /**
   * The names of the pods that the step (a command such as a reconfiguration) adds, removes or otherwise acts on. A member without a pod is
   * named by its host.
   */
  readonly subjects: readonly string[];
  readonly dueInMs: number;
  /**
   * Tells repeats of one step (a command such as a reconfiguration) from different steps, for the delay between retries: two attempts are
   * repeats if they have the same type of change and the same key. By default the key is the names of the pods that the step acts on.
   */
  readonly attemptKey?: string;
  /** The retry delay of this step (a command such as a reconfiguration), in place of the default for its type of change. */
  readonly retry?: "back-off";
  /**
   * When the sidecar began to read the data that the step (a command such as `createUser`) was planned from, if that was before the current
   * pass of its loop.
   */
  readonly readAt?: number;
  /**
   * If true, the status does not yet announce this step (a change such as a member's removal) as coming. An ordinary pod restart briefly
   * causes the same condition, such as a member being down, and should not raise an alarm.
   */
  readonly notYetAnnounced?: boolean;
  /**
   * The effect of a step (a change such as a member's removal) on how long a member must stay healthy before it gets its place or its vote
   * back. "add-wait" makes the members that the step acts on wait, "end-wait" ends their wait, and "no-new-wait" adds no wait.
   */
  readonly effect?: "add-wait" | "end-wait" | "no-new-wait";
}

/**
 * The result of planning one job, such as reconciling the members: the steps that should be taken, and what the status says while none
 * is due.
 */
export interface Offer {
  /** The steps, such as reconfigurations, that the planning code wants to take, most urgent first. */
  readonly proposals: readonly Proposal[];
  /** What the sidecar reports as its reason for doing nothing, when no proposed change to the set is due or going to be due. */
  readonly wait: Wait;
  /** If true, the status gives the reason in `wait`, even when it could announce a change to the set that falls due later. */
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
