// The reason codes with which the sidecar says why it acts or waits.

/**
 * Every reason code that a log line, an Event or a status can carry. A `problem` needs a person if it lasts;
 * a `warning` is about trouble that has not come yet; the others describe normal work.
 */
export const REASONS = {
  // Reason codes that say why the sidecar makes a change
  bootstrap: "step",
  "first-user": "step",
  "new-pod": "step",
  "address-changed": "step",
  "options-changed": "step",
  retired: "step",
  "stuck-terminating": "step",
  dead: "step",
  abandoned: "step",
  "raises-tolerance": "step",
  "second-voter": "step",
  "even-voters": "step",
  "leaving-voter": "step",
  "empty-disk": "step",
  "making-way": "step",
  handover: "step",
  "primary-not-ready": "step",
  switchover: "step",
  failover: "step",
  "writes-stalled": "step",
  "sync-source-leaving": "step",
  "forced-addresses": "step",
  "forced-recovery": "step",
  "forced-restore": "step",
  "fence-lifted": "step",
  stamp: "step",
  "declared-user": "step",
  "user-removed": "step",
  "declared-settings": "step",
  "certificate-renewed": "step",

  // Reason codes for the state of the replica set as a whole
  steady: "wait",
  following: "wait",
  settling: "wait",
  uncommitted: "wait",
  shutdown: "wait",
  paused: "wait",
  "awaiting-admission": "wait",
  "awaiting-pods": "wait",
  "bootstrap-off": "wait",
  "no-successor": "wait",
  "start-held": "wait",
  "unseen-volumes": "problem",
  "claims-unreadable": "problem",
  "standalone-volumes": "problem",
  "given-up": "problem",
  "two-sets": "problem",
  "stale-view": "problem",
  "no-safe-step": "problem",
  "no-primary": "problem",
  "needs-recover": "problem",
  "step-refused": "problem",
  "write-concern-needed": "problem",
  "check-failed": "problem",
  "config-server-mismatch": "problem",
  "api-unavailable": "problem",
  "api-forbidden": "problem",
  "own-pod-missing": "problem",
  "no-pods": "problem",
  "no-sidecar": "problem",

  // Reason codes for the state of a pod, as Kubernetes reports it
  "pod-starting": "wait",
  "pod-terminating": "wait",
  "pod-retired": "wait",
  "pod-absent": "problem",
  "pod-not-ready": "problem",
  "pod-stuck": "problem",
  "containers-exited": "problem",
  "container-failing": "problem",
  "version-mismatch": "problem",
  "claim-pending": "problem",
  "claim-deleted": "problem",
  "volume-zone": "problem",
  "volume-failed": "problem",
  unschedulable: "problem",
  "node-lost": "problem",
  "terminating-overdue": "problem",
  "readiness-deadlock": "problem",
  "bad-annotation": "problem",

  // Reason codes for the state of a pod's mongod
  joining: "wait",
  syncing: "wait",
  "mongod-starting": "wait",
  "mongod-stopping": "wait",
  "mongod-unreachable": "problem",
  "loopback-only": "problem",
  "no-replset": "problem",
  "other-set-name": "problem",
  "other-set": "problem",
  "other-name": "problem",
  "holds-data": "problem",
  "data-unknown": "problem",
  diverged: "problem",
  "name-unresolved": "problem",
  "horizons-differ": "problem",
  "no-seat": "problem",
  "foreign-primary": "problem",
  "member-down": "problem",
  "member-recovering": "problem",
  "disk-stalled": "problem",
  "replication-stalled": "problem",
  "commit-stalled": "problem",
  "connection-limit": "problem",
  "fsync-locked": "problem",
  "restore-unfinished": "problem",
  "key-mismatch": "problem",
  "login-failed": "problem",
  "role-insufficient": "problem",
  "secret-unreadable": "problem",
  "tls-failed": "problem",
  "server-too-old": "problem",

  // Reason codes for the users, settings and certificates that the sidecar manages
  "bad-declaration": "problem",
  "declaration-refused": "problem",
  "certificate-not-loaded": "problem",

  // Reason codes for early warnings of trouble that has not come yet
  "certificate-expiring": "warning",
  "password-differs": "warning",
  unstamped: "warning",
  "feature-version-behind": "warning",
  "rolled-back": "warning",
  "priority-undeclared": "warning",
  "oplog-window": "warning",
  "volume-filling": "warning",
  "voters-on-one-node": "warning",
  "voters-in-one-zone": "warning",
} as const satisfies Record<string, "step" | "wait" | "problem" | "warning">;

export type Reason = keyof typeof REASONS;

export interface Wait {
  readonly reason: Reason;
  /**
   * One sentence for the log and the status, which says why the sidecar acts or waits. The sentence has no countdown, so that it
   * changes only when the situation does.
   */
  readonly message: string;
  readonly dueInMs?: number;
  /** The pod in which a person should run the `recover` command. */
  readonly recoverIn?: string;
}
