// The interface to the mongods. The driver code implements it, and so does the simulator.
import type { Configuration, Member } from "../core/configuration.js";
import type { Certificate, SetSettings } from "../core/declared.js";
import type { Mongod, Position } from "../core/mongod.js";
import type { Cluster, Mark, Naming, Pod } from "../core/pod.js";
import type { OldAddress, Probe, Unreplicated } from "../core/snapshot.js";
import type { Announcement, Initiation, Outcome, Upkeep } from "../core/step.js";

export interface Reconfigure {
  readonly kind: "reconfigure";
  readonly version: number;
  /** What is absent stays as it is. */
  readonly members?: readonly Member[];
  readonly settings?: SetSettings;
  readonly force: boolean;
}

export type Command =
  | Initiation
  | Announcement
  | Exclude<Upkeep, { kind: "set-settings" }>
  | { readonly kind: "create-admin" | "step-up" | "end-catch-up" | "freeze" | "unfreeze" | "fence" }
  | { readonly kind: "step-down"; readonly abstainMs: number }
  | { readonly kind: "change-source"; readonly from: readonly string[]; readonly to: string }
  | Reconfigure;

/** No call throws, and each has a deadline. */
export interface MongodClient {
  read(): Promise<Mongod>;
  /** By `hello`. False also when it does not answer. */
  isWritablePrimary(): Promise<boolean>;
  /** The certificate that it serves now. */
  certificate(): Promise<Certificate | undefined>;
  send(command: Command): Promise<Outcome>;
}

export interface ProbeRequest {
  readonly pods: readonly Pod[];
  readonly naming: Naming;
  /** Whose names to look up. An excluded pod may have no DNS record, and an election does not wait for DNS. */
  readonly names: "all" | "eligible" | "none";
  /** Whether to find out what this mongod holds that the local one lacks, or before there is a set, what it holds at all. */
  readonly compare: (pod: Pod, mongod: Mongod) => boolean;
  readonly beforeSet?: boolean;
}

/** The mongods, as one sidecar reaches them. */
export interface Mongods {
  readonly local: MongodClient;
  /** Takes note of the pods' ports and names. */
  follow(cluster: Cluster): void;
  peer(pod: Pod, naming: Naming): MongodClient;
  probe(request: ProbeRequest): Promise<Map<string, Probe>>;
  /** What the local mongod holds that this pod's lacks. */
  lackedBy(pod: Pod, naming: Naming, local: Mongod): Promise<Unreplicated | undefined>;
  /** Says hello, without a login, to whatever is at an address that is no longer a pod's. */
  askOldAddress(host: string, config: Configuration, pods: readonly Pod[]): Promise<OldAddress>;
  /** Keeps a connection to this one pod's mongod, or to none. It calls back with the last write every 0.4 s, and when it closes. */
  watch(pod: Pod | undefined, naming: Naming, onClose: () => void, onWrite: (last: Position) => void): void;
  /** Whether the local primary's set has no users, although one is configured. Undefined when that cannot be read. */
  needsAdmin(): Promise<boolean | undefined>;
  oplogStart(): Promise<Position | undefined>;
  close(): void;
}

export interface ClaimMarker {
  /** Without a mark it takes the old one off. "refused" means that the Role does not allow it. It never throws. */
  mark(claims: readonly string[], mark?: Mark): Promise<Outcome>;
}
