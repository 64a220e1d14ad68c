// The interfaces through which the sidecar talks to mongods. mongods.ts implements them with the driver, and the simulator fakes them.
import type { Configuration } from "../../core/configuration.js";
import type { Certificate } from "../../core/declared.js";
import type { Mongod, Position } from "../../core/mongod.js";
import type { Outcome } from "../../core/outcome.js";
import type { Cluster, Naming, Pod } from "../../core/pod.js";
import type { Fact, LocalFactName, Unreplicated, ValueOf } from "../../core/fact.js";
import type { OldAddress, Probe } from "../../core/snapshot.js";

/**
 * mongod's reply to a command or, if the command failed, whether it was refused, was overtaken by a change in the set, or may have
 * taken effect.
 */
export type Reply<T> = { readonly reply: T } | { readonly failure: Outcome };

export interface Repetition {
  readonly everyMs: number;
  readonly forMs: number;
  /** Called once a second while a command is being repeated in the background. The repetition stops once this returns true. */
  readonly until: () => Promise<boolean>;
}

/** A client for one mongod. No method throws, and every method has a deadline. */
export interface MongodClient {
  read(): Promise<Mongod>;
  /** Whether the mongod's `hello` reply says `isWritablePrimary`. False also when the mongod does not answer. */
  isWritablePrimary(): Promise<boolean>;
  /** The TLS certificate that the mongod serves now. */
  certificate(): Promise<Certificate | undefined>;
  /** Sends a read-only command. Returns the reply, or undefined on any failure. */
  query<T>(command: object, deadlineMs: number): Promise<T | undefined>;
  /** Sends a read-only command. Unlike `query`, this says why the command failed. */
  request<T>(command: object): Promise<Reply<T>>;
  /** Sends a command that changes something, once and without a retry. */
  run(command: object, deadlineMs: number, database?: string): Promise<Outcome>;
  /**
   * Sends a command and returns its outcome. If the command succeeded, keeps sending it again in the background, until a time limit or
   * a condition ends the repetition.
   */
  repeat(command: object, repetition: Repetition): Promise<Outcome>;
  /** Sends `rotateCertificates`. Pass `unverified` when the certificate that the mongod serves now can no longer be verified. */
  reloadCertificate(unverified: boolean): Promise<Outcome>;
}

export interface ProbeRequest {
  readonly pods: readonly Pod[];
  readonly naming: Naming;
  /**
   * Which pods' DNS names to look up. A pod that is not Running and Ready may have no DNS record, and during an election no name is
   * looked up, so as not to wait for DNS.
   */
  readonly names: "all" | "eligible" | "none";
  /**
   * Whether to search the other pod's mongod for data that the local mongod lacks. With `beforeSet`, there is no set to compare with
   * yet, so any data on that mongod is reported.
   */
  readonly compare: (pod: Pod, mongod: Mongod) => boolean;
  /** True while no replica set exists yet, so that there is no local data to compare with. */
  readonly beforeSet?: boolean;
}

export interface WatchListeners {
  /** Called with each `hello` reply of the primary that the sidecar monitors: every 0.4 s, and at once when the mongod's role changes. */
  onReport(isPrimary: boolean, lastWrite?: Position): void;
  onClose(): void;
  /**
   * Called with true when the watched mongod's node has answered no TCP handshake for about two seconds, and with false when it
   * answers.
   */
  onSilence(silent: boolean): void;
}

/** Everything that one sidecar can ask of the local mongod and of the other pods' mongods. */
export interface Mongods {
  readonly local: MongodClient;
  /** Called in each pass of the reconcile loop with the current pods, so that connections use the pods' current ports and names. */
  follow(cluster: Cluster): void;
  peer(pod: Pod, naming: Naming): MongodClient;
  probe(request: ProbeRequest): Promise<Map<string, Probe>>;
  /** The data that the local mongod holds and the given pod's mongod lacks. */
  localDataMissingFrom(pod: Pod, naming: Naming, local: Mongod): Promise<Unreplicated | undefined>;
  /** Finds out whether a member still runs at an address that no longer belongs to any pod, by sending `hello` there without a login. */
  askOldAddress(host: string, config: Configuration, pods: readonly Pod[]): Promise<OldAddress>;
  /** Keeps a `hello` stream open to the given pod's mongod, in place of any earlier stream. Without a pod, closes the stream. */
  watch(pod: Pod | undefined, naming: Naming, listeners: WatchListeners): void;
  /** Calls `onAlarm` each second in which the local primary has writes waiting and commits none. Without `onAlarm`, stops watching. */
  watchCommits(onAlarm?: () => void): void;
  /** Whether the given pod's mongod gets a test write into its journal before a short deadline. */
  testDisk(pod: Pod, naming: Naming): Promise<boolean>;
  readLocal<Name extends LocalFactName>(name: Name): Promise<Fact<ValueOf<Name>>>;
  close(): void;
}
