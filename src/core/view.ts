// The one picture of the set: each member with its pod, health, life cycle and data. identity/view.ts builds it.
import type { Configuration, Member } from "./configuration.js";
import type { Data, HoldingMongod, MemberMongod, MemberStatus, Mongod } from "./mongod.js";
import type { Cluster, Naming, Pod } from "./pod.js";
import type { Snapshot } from "./snapshot.js";

/** How a pod was found: by its hostname in the member's name, by its volume's stamp, or as the only pod of a set of one. */
export type Moved = "hostname" | "stamp" | "sole";

export type Volume =
  /** It holds nothing that joining would erase. */
  | "empty"
  /** It holds this set. */
  | "member"
  /** Its stamp names a member, whose address is no longer that of its pod. */
  | "moved"
  | "copy"
  /** It holds this set, and writes that a force has left out of it. */
  | "given-up"
  | "other-set"
  | "standalone-data"
  | "unknown";

export type Lifecycle = "eligible" | "excluded" | "terminating" | "retired" | "absent";

export interface MemberView {
  /** The pod's name, or the host of a member that has no pod of ours. */
  readonly name: string;
  /** False for a foreign member. */
  readonly ours: boolean;
  readonly entry: Member;
  readonly pod?: Pod;
  /** Set when its name leads to no pod, and the pod was found by what its mongod holds. */
  readonly moved?: Moved;
  /** Its host is not, or is no longer, an address of its pod. */
  readonly outdated: boolean;
  readonly lifecycle: Lifecycle;
  /** As the view's source sees it. */
  readonly status: MemberStatus;
  /** What the pod's own mongod says, if it was probed. */
  readonly mongod?: Mongod;
  readonly data: Data;
  readonly voting: boolean;
  readonly down: boolean;
  /** It has stored nothing for a while, although it has writes to store. */
  readonly stalled: boolean;
  /** It is PRIMARY, SECONDARY or ARBITER, and has not stalled. */
  readonly healthy: boolean;
  readonly lagSeconds?: number;
  readonly caughtUp: boolean;
}

export interface ReplicaSetView {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly naming: Naming;
  /** The primary's configuration, or else the newest. */
  readonly config: Configuration;
  /** The mongod that holds it, and whose heartbeats give the members' health. */
  readonly source: HoldingMongod;
  readonly members: readonly MemberView[];
  readonly primary?: MemberView;
  /** A pod whose mongod is primary, or can see one. */
  readonly witness?: string;
  /** Pods that are not members. */
  readonly outsiders: readonly Pod[];
}

/** A view whose source is the primary itself. */
export interface PrimaryView extends ReplicaSetView {
  readonly source: MemberMongod;
  readonly primary: MemberView;
}

export interface Observation extends Snapshot {
  /** Absent while the pods are unknown, or the local mongod belongs to no set. */
  readonly view?: ReplicaSetView;
}

export const isPrimaryView = (view: ReplicaSetView): view is PrimaryView => view.primary?.status.self === true;

export const foreignIds = ({ members }: ReplicaSetView): number[] =>
  members.filter(({ ours }) => !ours).map(({ entry }) => entry.id);
