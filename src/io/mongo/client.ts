// The interface to the mongods. The driver code implements it, and so does the simulator.
import type { Configuration } from "../../core/configuration.js";
import type { Certificate } from "../../core/declared.js";
import type { Mongod, Position } from "../../core/mongod.js";
import type { Outcome } from "../../core/outcome.js";
import type { Cluster, Naming, Pod } from "../../core/pod.js";
import type { Fact, LocalFactName, Unreplicated, ValueOf } from "../../core/fact.js";
import type { OldAddress, Probe } from "../../core/snapshot.js";

/** The server's reply to a command, or what the failure means. */
export type Reply<T> = { readonly reply: T } | { readonly failure: Outcome };

export interface Repetition {
  readonly everyMs: number;
  readonly forMs: number;
  /** Asked once a second. */
  readonly until: () => Promise<boolean>;
}

/** No call throws, and each has a deadline. */
export interface MongodClient {
  read(): Promise<Mongod>;
  /** By `hello`. False also when it does not answer. */
  isWritablePrimary(): Promise<boolean>;
  /** The certificate that it serves now. */
  certificate(): Promise<Certificate | undefined>;
  /** The reply to a command that changes nothing, if one comes. */
  query<T>(command: object, deadlineMs: number): Promise<T | undefined>;
  /** Like `query`, for a caller that must know why no reply came. */
  request<T>(command: object): Promise<Reply<T>>;
  /** Sends a command once. */
  run(command: object, deadlineMs: number, database?: string): Promise<Outcome>;
  /** Sends a command, and then goes on sending it in the background. */
  repeat(command: object, repetition: Repetition): Promise<Outcome>;
  /** `unverified` says that the certificate that it serves now cannot be verified any more. */
  reloadCertificate(unverified: boolean): Promise<Outcome>;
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

export interface WatchListeners {
  /** Every 0.4 s, and when its role changes. */
  onReport(isPrimary: boolean, lastWrite?: Position): void;
  onClose(): void;
  /** Its node has completed no TCP handshake for about two seconds; or does so again. */
  onSilence(silent: boolean): void;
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
  /** Keeps a connection to this one pod's mongod, or to none. */
  watch(pod: Pod | undefined, naming: Naming, listeners: WatchListeners): void;
  /** While there is a listener, it is called each second in which the local primary has writes waiting and commits none. */
  watchCommits(onAlarm?: () => void): void;
  /** Whether this pod's mongod completes a journaled write in good time. */
  testDisk(pod: Pod, naming: Naming): Promise<boolean>;
  readLocal<Name extends LocalFactName>(name: Name): Promise<Fact<ValueOf<Name>>>;
  close(): void;
}
