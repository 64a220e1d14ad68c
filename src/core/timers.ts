// Timers that measure how long each condition, such as "this member is down", has held without a break.

/** The conditions that are timed. A condition's subject is a member's name, unless its comment says otherwise. */
export type ConditionKind =
  | "healthy"
  | "unhealthy"
  | "down"
  /** The member is down, or is healthy in a pod that is not eligible to be a member, such as one that is not Ready. */
  | "out-of-service"
  | "absent"
  /** The member's mongod was seen shutting down, and its pod has not returned. */
  | "stopped"
  /**
   * The primary's configuration has the member at its pod's address, but the member's mongod still holds a configuration without
   * that address.
   */
  | "behind"
  /** The member's pod is terminating. The subject is the pod's uid and grace period. */
  | "terminating"
  /** Every member is healthy. The subject is the configuration's version, as it is for "no-primary". */
  | "calm"
  | "no-primary"
  /** Enough pods have a mongod that has never been in a set for a new set to be initiated. The timer's subject names those pods. */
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

/** Starts a timer for each condition that has begun to hold, and drops the timer of each condition that no longer holds. */
export function advance(timers: Timers, conditions: readonly Condition[], now: number): Timers {
  return {
    now,
    running: conditions.map(({ kind, subject }) => ({ kind, subject, since: startOf(timers, kind, subject) ?? now })),
  };
}

/** How much longer the condition must hold until it has lasted `windowMs`. Infinity when the condition does not hold. */
export function remaining(
  timers: Timers,
  kind: ConditionKind,
  subject: Condition["subject"],
  windowMs: number,
): number {
  return Math.max(0, (startOf(timers, kind, subject) ?? Infinity) + windowMs - timers.now);
}
