// The view is the sidecar's one picture of the replica set: each member with its pod, health, life cycle and data.
// identity/view.ts builds the view from a snapshot.
import type { Configuration, Member } from "./configuration.js";
import type { DataPresence, HoldingMongod, MemberMongod, MemberStatus, Mongod } from "./mongod.js";
import type { Cluster, Naming, Pod } from "./pod.js";
import type { Snapshot } from "./snapshot.js";

/**
 * How the pod of a member with a stale address was found: by the hostname in that address, by the identity stamp in the pod's
 * volume, or as the only pod of a one-member set.
 */
export type FoundBy = "hostname" | "stamp" | "sole";

export type Volume =
  /** The volume holds nothing that joining the set would erase. */
  | "empty"
  /** The volume holds this replica set's data. */
  | "member"
  /** The identity stamp in the volume names a member whose address is no longer the address of the volume's pod. */
  | "moved"
  | "copy"
  /** The volume holds this replica set's data, and also writes that a forced reconfiguration left out of the set. */
  | "given-up"
  | "other-set"
  | "standalone-data"
  | "unknown";

export type Lifecycle = "eligible" | "excluded" | "terminating" | "retired" | "absent";

export interface MemberView {
  /** The name of the member's pod, or the member's `host` if it is none of the set's pods. */
  readonly name: string;
  /** False for a foreign member: a member that is none of the set's pods, and that the sidecar never changes. */
  readonly ours: boolean;
  readonly entry: Member;
  readonly pod?: Pod;
  /** Set when the member's `host` leads to no pod, and the pod was found by what its mongod holds. */
  readonly moved?: FoundBy;
  /** The member's `host` is not, or is no longer, an address of its pod. */
  readonly outdated: boolean;
  readonly lifecycle: Lifecycle;
  /**
   * The member's status, as reported by the mongod that the sidecar relies on: the primary, or else the mongod with the newest
   * configuration.
   */
  readonly status: MemberStatus;
  /** What the mongod in the member's pod reports about itself, if it was read in this pass. */
  readonly mongod?: Mongod;
  readonly data: DataPresence;
  readonly voting: boolean;
  readonly down: boolean;
  /** The member has had writes to store for STALLED_MS, and has stored none. */
  readonly stalled: boolean;
  /** The member is PRIMARY, SECONDARY or ARBITER, and has not stalled. */
  readonly healthy: boolean;
  readonly lagSeconds?: number;
  readonly caughtUp: boolean;
}

export interface ReplicaSetView {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly naming: Naming;
  /** The primary's configuration or, if no primary was read, the newest configuration that any mongod holds. */
  readonly config: Configuration;
  /** The mongod whose report the sidecar relies on. It holds `config`, and its heartbeats give the members' health. */
  readonly source: HoldingMongod;
  readonly members: readonly MemberView[];
  readonly primary?: MemberView;
  /** The name of a pod whose mongod is primary, or can see a primary. */
  readonly primarySeenBy?: string;
  /** The pods that are not members of the replica set. */
  readonly outsiders: readonly Pod[];
}

/** A view of the replica set that was built from the primary's own report. */
export interface PrimaryView extends ReplicaSetView {
  readonly source: MemberMongod;
  readonly primary: MemberView;
}

export interface Observation extends Snapshot {
  /** The view of the replica set is absent while the pods are unknown, or the local mongod holds no replica set configuration. */
  readonly view?: ReplicaSetView;
}

export const isPrimaryView = (view: ReplicaSetView): view is PrimaryView => view.primary?.status.self === true;

export const foreignIds = ({ members }: ReplicaSetView): number[] =>
  members.filter(({ ours }) => !ours).map(({ entry }) => entry.id);
