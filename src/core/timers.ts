// Timers that measure how long each condition, such as "this member is down", has held without a break.

/**
 * The conditions whose duration the sidecar measures, such as a member being down. There is one timer for each member that a condition
 * applies to, unless the condition's comment names another key.
 */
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
  /** The member's pod is terminating. The timer is keyed by the pod's uid and grace period, so it restarts if either changes. */
  | "terminating"
  /**
   * Every member is healthy. This timer and the "no-primary" timer are keyed by the configuration's version, so a reconfiguration
   * restarts them.
   */
  | "all-healthy"
  | "no-primary"
  /**
   * Enough pods have a mongod that has never been in a set for a new set to be initiated. The timer is keyed by those pods, so it
   * restarts when they change.
   */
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

/**
 * How much longer a condition, such as a member being down, must hold until it has lasted `windowMs`. Infinity when the condition does
 * not hold.
 */
export function remaining(
  timers: Timers,
  kind: ConditionKind,
  subject: Condition["subject"],
  windowMs: number,
): number {
  return Math.max(0, (startOf(timers, kind, subject) ?? Infinity) + windowMs - timers.now);
}
