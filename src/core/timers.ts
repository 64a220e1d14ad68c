// How long each condition has held without a break.
/** The subject is a member's name, unless said otherwise. */
export type ConditionKind =
  | "healthy"
  | "unhealthy"
  | "down"
  /** Down, or healthy in an excluded pod. */
  | "out-of-service"
  | "absent"
  /** Its mongod was seen shutting down, and its pod has not returned. */
  | "stopped"
  /** The primary has it at its pod's address, but its mongod still holds a configuration without that. */
  | "behind"
  /** The subject is the pod's uid and grace period. */
  | "terminating"
  /** Every member is healthy. The subject is the configuration's version, as it is for "no-primary". */
  | "calm"
  | "no-primary"
  /** Enough pods are fresh to initiate. The subject names them. */
  | "fresh";

export interface Condition {
  readonly kind: ConditionKind;
  readonly subject: string | number;
}

export interface Timers {
  readonly now: number;
  readonly running: readonly (Condition & { readonly since: number })[];
}

export function startOf({ running }: Timers, kind: ConditionKind, subject: Condition["subject"]): number | undefined {
  return running.find((timer) => timer.kind === kind && timer.subject === subject)?.since;
}

/** Starts a timer for each condition that has begun to hold, and drops the timer of each that no longer does. */
export function advance(timers: Timers, conditions: readonly Condition[], now: number): Timers {
  return {
    now,
    running: conditions.map(({ kind, subject }) => ({ kind, subject, since: startOf(timers, kind, subject) ?? now })),
  };
}

/** How much longer the condition must hold. Infinity when it does not hold. */
export function remaining(
  timers: Timers,
  kind: ConditionKind,
  subject: Condition["subject"],
  windowMs: number,
): number {
  return Math.max(0, (startOf(timers, kind, subject) ?? Infinity) + windowMs - timers.now);
}
