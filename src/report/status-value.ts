// The type of the set's status, which /status serves and the `status` command prints. Logs, metrics and Events are derived from the status
// too.
import type { HistoryEntry } from "./history/entries.js";
import type { MemberState } from "../core/mongod.js";
import type { Reason } from "../core/reasons.js";

export interface Row {
  /** The pod's name, or the host of a member that runs outside the set's pods. */
  readonly name: string;
  /**
   * "eligible" (Running and Ready), or why the pod is not; "absent" if the pod is missing; "foreign" for a member that runs outside
   * the set's pods.
   */
  readonly pod: string;
  readonly host?: string;
  readonly state?: MemberState;
  readonly vote?: boolean;
  readonly lagSeconds?: number;
  /** The configured replication delay of a delayed member. */
  readonly delaySeconds?: number;
  readonly zone?: string;
  readonly priority?: number;
  /** For a member that is down: the time since that member was last heard from. */
  readonly absentSeconds?: number;
  /** During an initial sync: the share of the data that has been copied, from 0 to 1, and the server's estimate of the time left. */
  readonly sync?: { readonly copied: number; readonly remainingSeconds?: number };
  /** The share of the pod's data volume that is in use, from 0 to 1. */
  readonly volumeUsed?: number;
  /** The version of the pod's mongod. */
  readonly server?: string;
  /** When the certificate that the pod's mongod serves expires, in ISO 8601. */
  readonly certificateExpires?: string;
}

export interface Finding {
  readonly pod: string;
  readonly reason: Reason;
  readonly message: string;
}

export interface Status {
  /** The pod from which the set was observed. Absent when no sidecar could be asked. */
  readonly observer?: string;
  readonly health: "healthy" | "degraded" | "unknown";
  /**
   * Why the set is not healthy: the main problem, which explains the others. It is either a pod's problem, or whatever blocks the
   * sidecar's next action.
   */
  readonly cause?: { readonly pod?: string; readonly reason: Reason };
  readonly set?: {
    readonly name: string;
    readonly id: string;
    readonly version: number;
    readonly primary?: string;
    readonly voters: number;
    /** How many more member failures the set survives. Absent when no member could be asked. */
    readonly tolerance?: number;
    /**
     * How many more failures the set would survive after the worst loss of one whole node, or of one whole zone. Negative if that loss
     * stops the set. Absent when no voter's pod names a node, or zone.
     */
    readonly toleranceAfterNodeLoss?: number;
    readonly toleranceAfterZoneLoss?: number;
    /** The time from the oldest write in the reporting pod's oplog to the newest. */
    readonly oplogWindowSeconds?: number;
    /** The size of the reporting pod's oplog as a share of its maximum size, from 0 to 1. */
    readonly oplogUsed?: number;
    readonly featureCompatibilityVersion?: string;
    /** Over how many nodes and zones the voters are spread. Absent unless every voter's pod names its node, or zone. */
    readonly voterNodes?: number;
    readonly voterZones?: number;
  };
  readonly next: {
    readonly reason: Reason;
    readonly message: string;
    readonly dueInSeconds?: number;
    /** The pod in which to run the `recover` command, should the set need that command's forced reconfiguration. */
    readonly recoverIn?: string;
  };
  readonly members: readonly Row[];
  readonly findings: readonly Finding[];
  /** Early warnings of problems that have not happened yet. A warning does not make the set "degraded". */
  readonly warnings?: readonly Finding[];
  /** The newest recorded failover, forced reconfiguration, rollback, or fencing of a mongod (keeping it from being primary). */
  readonly lastIncident?: HistoryEntry;
  readonly dryRun?: boolean;
  /** How long ago the pods were listed. Only the reply of `/status` has this field. */
  readonly ageSeconds?: number;
}
