// Pods, StatefulSets and volume claims, as plain values.

export type Labels = Readonly<Record<string, string>>;

export const EXCLUSIONS = ["retired", "terminating", "not-running", "no-ip", "not-ready"] as const;
export type Exclusion = (typeof EXCLUSIONS)[number];

/** Member options that a pod asks for. One that it does not mention is left as it is. */
export interface DeclaredOptions {
  readonly priority?: number;
  readonly hidden?: boolean;
  readonly delay?: number;
  readonly voting?: boolean;
  readonly arbiter?: boolean;
  readonly tags?: Labels;
  readonly horizons?: Labels;
  /** A person allows joining to erase whatever its volume holds. */
  readonly discardData?: boolean;
}

export interface Pod {
  readonly name: string;
  readonly uid: string;
  readonly createdAt: number;
  /** The primary IP first. */
  readonly ips: readonly string[];
  readonly port: number;
  readonly hostname: string;
  readonly subdomain?: string;
  readonly statefulSet?: string;
  readonly running: boolean;
  /** Whether any container has ever run that could write to its volumes. */
  readonly started: boolean;
  /** It is Ready, or its mongod's container runs on a node that still reports. So it may be serving, seen or not. */
  readonly alive: boolean;
  readonly terminating: boolean;
  /** The names of the volume claims that it mounts. */
  readonly claims: readonly string[];
  /** It mounts storage that outlives it and that no claim shows, such as a host path. */
  readonly unclaimedStorage: boolean;
  readonly graceMs: number;
  /** A container has a preStop hook. Without one, mongod stops voting as soon as the pod is deleted. */
  readonly hooked: boolean;
  /** The revision of the StatefulSet's template from which it was made. */
  readonly revision?: string;
  /** Why the pod is excluded. A pod without an exclusion is eligible. */
  readonly exclusion?: Exclusion;
  readonly zone?: string;
  readonly options: DeclaredOptions;
  readonly optionsError?: string;
  readonly details: PodDetails;
}

/** What only reports need. No membership decision reads it. */
export interface PodDetails {
  readonly phase: string;
  readonly node?: string;
  /** Ready is False or Unknown while the containers were last seen ready: the kubelet has stopped reporting. */
  readonly nodeLost: boolean;
  /** When the grace period ends, by the wall clock. */
  readonly deadline?: number;
  readonly finalizers: readonly string[];
  readonly unschedulable?: string;
  /** Kubernetes' own words on the pod as a whole, such as the reason for an eviction. */
  readonly note?: string;
  readonly requests: string;
  readonly containers: readonly ContainerState[];
  /** The mongod's container, if its spec does not rule out the GLIBC_TUNABLES under which MongoDB 8 exits on a new kernel. */
  readonly mayFailOnNewKernel?: string;
  /** It has a readiness probe, and every one asks the sidecar's /readyz. */
  readonly probesOnlySidecar?: boolean;
  /** The containers whose last run the kernel ended for lack of memory, each with its memory limit if it has one. */
  readonly outOfMemory?: readonly { readonly name: string; readonly limit?: string }[];
  readonly role?: string;
  /** The set id and election term under which it was labelled primary. */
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
  /** Zero while it is being deleted together with its pods. */
  readonly replicas: number;
  readonly claimTemplates: readonly string[];
  /** The revision of its present template. */
  readonly revision?: string;
  /** Its podManagementPolicy is Parallel. */
  readonly parallel?: boolean;
  /** False when its template asks for members that can never be primary. */
  readonly electable: boolean;
  /** The sentence that says why it is paused. */
  readonly pause?: string;
}

export interface Naming {
  readonly namespace: string;
  readonly domain: string;
  readonly service?: string;
  /** Without a service: name a pod by its own hostname and subdomain, if it has them. */
  readonly fromSubdomain: boolean;
}

export interface Cluster {
  readonly kind: "known";
  /** In name order. */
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

/** What a recovery leaves on the claims that it gives up: every configuration of that set with a version before this is void. */
export interface Mark {
  readonly setId: string;
  readonly before: number;
}

export interface VolumeClaim {
  readonly name: string;
  readonly uid?: string;
  readonly createdAt: number;
  readonly bound: boolean;
  /** The name of its PersistentVolume. */
  readonly volume?: string;
  /** It is filled from a snapshot or another volume. */
  readonly restored: boolean;
  /** A provisioner made its volume for it. */
  readonly provisioned: boolean;
  /** It has been deleted, and goes as soon as no pod mounts it. */
  readonly deleted?: boolean;
  readonly mark?: Mark;
}

/** Those that exist, among the claims that were asked for. */
export type Claims =
  | { readonly kind: "known"; readonly found: readonly VolumeClaim[] }
  | { readonly kind: "forbidden" }
  | { readonly kind: "unknown"; readonly detail: string };

export function canBePrimary(options: DeclaredOptions): boolean {
  return !(options.arbiter || options.hidden || options.delay || options.voting === false || options.priority === 0);
}

export const podIsLeaving = ({ terminating, exclusion }: Pod): boolean => terminating || exclusion === "retired";
