// One value that says how the set is: served at /status, printed by `status`, and the source of logs, metrics and Events.
import type { HistoryEntry } from "./history/entries.js";
import type { MemberState } from "../core/mongod.js";
import type { Reason } from "../core/reasons.js";

export interface Row {
  /** The pod's name, or the host of a foreign member. */
  readonly name: string;
  /** "eligible", the reason for its exclusion, "absent" or "foreign". */
  readonly pod: string;
  readonly host?: string;
  readonly state?: MemberState;
  readonly vote?: boolean;
  readonly lagSeconds?: number;
  /** Of a delayed member. */
  readonly delaySeconds?: number;
  readonly zone?: string;
  readonly priority?: number;
  /** For a member that is down: how long it has not been heard from. */
  readonly absentSeconds?: number;
  /** During an initial sync: the share that is copied, from 0 to 1, and the server's estimate for the rest. */
  readonly sync?: { readonly copied: number; readonly remainingSeconds?: number };
  /** The share of its volume that is in use, from 0 to 1. */
  readonly volumeUsed?: number;
  /** Its mongod's version. */
  readonly server?: string;
  /** When the certificate that it serves expires, in ISO 8601. */
  readonly certificateExpires?: string;
}

export interface Finding {
  readonly pod: string;
  readonly reason: Reason;
  readonly message: string;
}

export interface Status {
  /** The pod whose view this is. Absent when no sidecar could be asked. */
  readonly observer?: string;
  readonly health: "healthy" | "degraded" | "unknown";
  /** Why it is not healthy: of the findings and the next step, the one that explains the others. */
  readonly cause?: { readonly pod?: string; readonly reason: Reason };
  readonly set?: {
    readonly name: string;
    readonly id: string;
    readonly version: number;
    readonly primary?: string;
    readonly voters: number;
    /** How many more failures it survives. Absent when no member could be asked. */
    readonly tolerance?: number;
    /** What the loss of the worst node, or zone, would leave of that. Negative when the loss stops the set. Absent when no pod names one. */
    readonly toleranceAfterNodeLoss?: number;
    readonly toleranceAfterZoneLoss?: number;
    /** From the oldest write in the observer's oplog to the newest. */
    readonly oplogWindowSeconds?: number;
    /** The share of its largest size that it has reached, from 0 to 1. */
    readonly oplogUsed?: number;
    readonly featureCompatibilityVersion?: string;
    /** Over how many nodes and zones the voters are spread, where the pods say so. */
    readonly voterNodes?: number;
    readonly voterZones?: number;
  };
  readonly next: {
    readonly reason: Reason;
    readonly message: string;
    readonly dueInSeconds?: number;
    /** The pod in which to run `recover`, if it comes to that. */
    readonly recoverIn?: string;
  };
  readonly members: readonly Row[];
  readonly findings: readonly Finding[];
  /** Trouble that has not come yet. It does not count against `health`. */
  readonly warnings?: readonly Finding[];
  /** The newest failover, force, fencing or rollback in the history. */
  readonly lastIncident?: HistoryEntry;
  readonly dryRun?: boolean;
  /** How long ago the pods were listed. Only `/status` has it. */
  readonly ageSeconds?: number;
}
