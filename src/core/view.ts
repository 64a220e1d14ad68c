// The view is the sidecar's one picture of the replica set: each member with its pod, health, life cycle and data. identity/view.ts builds
// the view from what was read of the pods and mongods.
import type { Configuration, Member } from "./configuration.js";
import type { DataPresence, HoldingMongod, MemberMongod, MemberStatus, Mongod } from "./mongod.js";
import type { Cluster, Naming, Pod } from "./pod.js";
import type { Snapshot } from "./snapshot.js";

/**
 * How the sidecar found the pod of a member whose address leads to no pod: by the hostname in that address, by the identity stamp (the
 * record of set and member) in the pod's volume, or as the only pod of a one-member set.
 */
export type FoundBy = "hostname" | "stamp" | "sole";

export type Volume =
  /** The volume holds nothing that joining the set would erase. */
  | "empty"
  /** The volume holds this replica set's data. */
  | "member"
  /**
   * The volume has moved: its identity stamp (the record of its set and member) names a member whose address is not the address of the
   * pod that now has the volume.
   */
  | "moved"
  | "copy"
  /** The volume holds this replica set's data, and also writes that a forced reconfiguration left out of the set. */
  | "given-up"
  | "other-set"
  | "standalone-data"
  | "unknown";

export type Lifecycle = "eligible" | "excluded" | "terminating" | "retired" | "absent";

export interface MemberView {
  /** The name of the member's pod, or the member's `host` if the member runs outside the set's pods. */
  readonly name: string;
  /** False for a member that runs outside the set's pods, such as a server in another cluster. The sidecar never changes such a member. */
  readonly ours: boolean;
  readonly entry: Member;
  readonly pod?: Pod;
  /**
   * How the member's pod was found. Set only when the member's `host` leads to no pod, so that the pod had to be recognised by its
   * hostname or by the data on its volume.
   */
  readonly moved?: FoundBy;
  /** The member's `host` is not, or is no longer, an address of its pod. */
  readonly outdated: boolean;
  readonly lifecycle: Lifecycle;
  /**
   * The member's status, as reported by the mongod that the sidecar relies on: the primary, or else the mongod with the newest
   * configuration.
   */
  readonly status: MemberStatus;
  /** What the mongod in the member's pod reports about itself, if it was read in this pass of the reconcile loop. */
  readonly mongod?: Mongod;
  readonly data: DataPresence;
  readonly voting: boolean;
  readonly down: boolean;
  /** True if the member has had writes waiting to reach its disk for STALLED_MS (5 s), and none has done so. */
  readonly stalled: boolean;
  /** True if the member is PRIMARY, SECONDARY or ARBITER, and its writes have not stopped reaching its disk. */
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
  /**
   * The mongod from which the sidecar takes the set's configuration and the members' health: the primary, or else the mongod with the
   * newest configuration.
   */
  readonly source: HoldingMongod;
  readonly members: readonly MemberView[];
  readonly primary?: MemberView;
  /** The name of a pod whose mongod is primary, or can see a primary. */
  readonly primarySeenBy?: string;
  /** The pods that are not members of the replica set. */
  readonly outsiders: readonly Pod[];
}

/** The sidecar's picture of the replica set (its members, with their pods and health), when it was built from the primary's own report. */
export interface PrimaryView extends ReplicaSetView {
  readonly source: MemberMongod;
  readonly primary: MemberView;
}

export interface Observation extends Snapshot {
  /**
   * The sidecar's picture of the replica set (`view`) is absent while the pods are unknown, or the local mongod holds no replica set
   * configuration.
   */
  readonly view?: ReplicaSetView;
}

export const isPrimaryView = (view: ReplicaSetView): view is PrimaryView => view.primary?.status.self === true;

export const foreignIds = ({ members }: ReplicaSetView): number[] =>
  members.filter(({ ours }) => !ours).map(({ entry }) => entry.id);
