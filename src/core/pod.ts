// Pods, StatefulSets and volume claims, as plain values.

export type Labels = Readonly<Record<string, string>>;

export const EXCLUSIONS = ["retired", "terminating", "not-running", "no-ip", "not-ready"] as const;
export type Exclusion = (typeof EXCLUSIONS)[number];

/** Member options that a pod declares in its labels or annotations. An option that the pod does not declare is left as it is. */
export interface DeclaredOptions {
  readonly priority?: number;
  readonly hidden?: boolean;
  readonly delay?: number;
  readonly voting?: boolean;
  readonly arbiter?: boolean;
  readonly tags?: Labels;
  readonly horizons?: Labels;
  /**
   * Set by the pod's discard-data annotation: a person allows whatever the pod's volume holds to be erased when its mongod joins the
   * set.
   */
  readonly discardData?: boolean;
}

export interface Pod {
  readonly name: string;
  readonly uid: string;
  readonly createdAt: number;
  /** The pod's IPs, with `status.podIP` first. */
  readonly ips: readonly string[];
  readonly port: number;
  readonly hostname: string;
  readonly subdomain?: string;
  readonly statefulSet?: string;
  readonly running: boolean;
  /** Whether any container that could write to the pod's volumes has ever run. */
  readonly started: boolean;
  /**
   * True if the pod is Ready, or its mongod container runs on a node whose kubelet still reports. Such a mongod may be serving
   * clients, even if the sidecar cannot reach it.
   */
  readonly alive: boolean;
  readonly terminating: boolean;
  /** The names of the PersistentVolumeClaims that the pod mounts. */
  readonly claims: readonly string[];
  /** The pod mounts storage that outlives the pod and has no claim, such as a hostPath. */
  readonly unclaimedStorage: boolean;
  readonly graceMs: number;
  /** True if one of the pod's containers has a preStop hook. Without a preStop hook, mongod stops voting as soon as the pod is deleted. */
  readonly hasPreStopHook: boolean;
  /** The revision of the StatefulSet's template from which the pod was made. */
  readonly revision?: string;
  /** Why the pod is not eligible to be a member, such as not being Ready or having been scaled away. Absent for an eligible pod. */
  readonly exclusion?: Exclusion;
  readonly zone?: string;
  readonly options: DeclaredOptions;
  readonly optionsError?: string;
  readonly details: PodDetails;
}

/** Details of a pod that are only reported to people. No membership decision reads them. */
export interface PodDetails {
  readonly phase: string;
  readonly node?: string;
  /** The pod's Ready condition is False or Unknown while ContainersReady is still True: the kubelet has stopped reporting. */
  readonly nodeLost: boolean;
  /** When the grace period of a deleted pod ends, by the wall clock. */
  readonly deadline?: number;
  readonly finalizers: readonly string[];
  readonly unschedulable?: string;
  /** The pod's `status.reason` and `status.message`, such as the reason for an eviction. */
  readonly note?: string;
  readonly requests: string;
  readonly containers: readonly ContainerState[];
  /**
   * The name of mongod's container, if that container may run with GLIBC_TUNABLES=glibc.pthread.rseq=0, which makes MongoDB 8 exit on
   * new Linux kernels. Used to explain such a crash.
   */
  readonly mayFailOnNewKernel?: string;
  /** The pod has at least one readiness probe, and every readiness probe asks the sidecar's /readyz. */
  readonly probesOnlySidecar?: boolean;
  /** The containers whose last run was OOMKilled, each with its memory limit if it has one. */
  readonly outOfMemory?: readonly { readonly name: string; readonly limit?: string }[];
  readonly role?: string;
  /**
   * The replicaSetId and the election term at the time that the pod got its `primary` role label. If two pods have that label, the
   * later term wins.
   */
  readonly roleTerm?: string;
  readonly httpPort?: number;
}

export interface ContainerState {
  readonly name: string;
  readonly state: "running" | "waiting" | "exited";
  readonly reason?: string;
  readonly message?: string;
  readonly exitCode?: number;
}

export interface StatefulSet {
  readonly name: string;
  readonly firstOrdinal: number;
  /** The number of pods that the StatefulSet wants. Zero while the StatefulSet is being deleted together with its pods. */
  readonly replicas: number;
  readonly claimTemplates: readonly string[];
  /** The revision of the StatefulSet's current template (`status.updateRevision`). */
  readonly revision?: string;
  /** The StatefulSet's podManagementPolicy is Parallel. */
  readonly parallel?: boolean;
  /** False when the StatefulSet's pod template declares members that can never be primary. */
  readonly electable: boolean;
  /** A sentence for the status, which says that the StatefulSet's annotation has paused the sidecars. Absent while they are not paused. */
  readonly pause?: string;
}

export interface Naming {
  readonly namespace: string;
  readonly domain: string;
  readonly service?: string;
  /** When no Service is configured: build a pod's DNS name from its own hostname and subdomain, if it has them. */
  readonly fromSubdomain: boolean;
}

export interface Cluster {
  readonly kind: "known";
  /** The set's pods, ordered by name. */
  readonly pods: readonly Pod[];
  readonly statefulSets: readonly StatefulSet[];
  readonly statefulSetsReadable: boolean;
  readonly naming: Naming;
}

export interface UnknownCluster {
  readonly kind: "unknown";
  readonly reason: "api-unavailable" | "api-forbidden" | "own-pod-missing";
  readonly message: string;
}

export type Discovery = Cluster | UnknownCluster;

/**
 * The annotation that the `recover` command leaves on the volume claims of the pods that it drops from the set. No mongod may become
 * primary with a configuration of the set `setId` whose version is lower than `before`.
 */
export interface GivenUpMark {
  readonly setId: string;
  readonly before: number;
}

export interface VolumeClaim {
  readonly name: string;
  readonly uid?: string;
  readonly createdAt: number;
  readonly bound: boolean;
  /** The name of the claim's PersistentVolume. */
  readonly volume?: string;
  /** True if the claim has a data source: its volume is filled from a snapshot or from another volume. */
  readonly restored: boolean;
  /** The claim's volume was dynamically provisioned for this claim. */
  readonly provisioned: boolean;
  /** The claim has been deleted, and disappears as soon as no pod mounts it. */
  readonly deleted?: boolean;
  readonly mark?: GivenUpMark;
}

/** The result of reading volume claims by name. `found` has the claims that exist. */
export type Claims =
  | { readonly kind: "known"; readonly found: readonly VolumeClaim[] }
  | { readonly kind: "forbidden" }
  | { readonly kind: "unknown"; readonly detail: string };

export function canBePrimary(options: DeclaredOptions): boolean {
  return !(options.arbiter || options.hidden || options.delay || options.voting === false || options.priority === 0);
}

export const podIsLeaving = ({ terminating, exclusion }: Pod): boolean => terminating || exclusion === "retired";
