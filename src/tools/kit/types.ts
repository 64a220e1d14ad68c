// The test kit's public types. They name no type from another package, since this package installs no dependencies.
/// <reference lib="esnext.disposable" preserve="true" />
import type { Status } from "../../report/status-value.js";

export interface ReplicaSetOptions {
  /** The number of members. Default: 3. */
  readonly members?: number;
  /** MongoMemoryReplSet's name for `members`. */
  readonly count?: number;
  /** The name of the replica set. Default: rs0. */
  readonly name?: string;
  /** The default database in `uri`. */
  readonly dbName?: string;
  /** More command-line arguments for every mongod. */
  readonly args?: readonly string[];
  /** The only storage engine that keeps a member's data across a restart, and the default. */
  readonly storageEngine?: "wiredTiger";
  /** The version of MongoDB, such as "8.0.23". mongodb-memory-server downloads it, unless the mongod that is found has that version. */
  readonly version?: string;
  /** The path of a mongod. Default: MONGOMS_SYSTEM_BINARY, else the one on PATH, else a download. */
  readonly binary?: string;
  /** Makes the set require a login. This user gets the role root, and is included in `uri`. */
  readonly login?: { readonly username: string; readonly password: string };
  /**
   * The sidecars' settings, by environment variable name. An empty value gives the sidecar's default instead of the test kit's shortened
   * waiting time.
   */
  readonly settings?: Readonly<Record<string, string>>;
  /** Called with each line of the sidecars' logs. */
  readonly onLog?: (line: LogLine) => void;
}

export interface LogLine {
  readonly pod: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

/** One member of the set. Each action resolves once the other members have seen its effect, and have a primary if they can elect one. */
export interface SetMember {
  /** The pod's name, such as mongo-0. */
  readonly name: string;
  /** The mongod's address, such as 127.0.0.1:12345. */
  readonly host: string;
  /** Kills the member's mongod with SIGKILL. The mongod stays down until `restart`. */
  kill(): Promise<void>;
  /** Restarts the member as `kubectl delete pod` would, so a primary first hands over its role. Also starts a member that is down. */
  restart(): Promise<void>;
  /** Suspends the member's mongod with SIGSTOP: its connections stay open, and it answers nothing. */
  freeze(): Promise<void>;
  /** Resumes a frozen mongod with SIGCONT. */
  thaw(): Promise<void>;
  /** Restarts the member on an empty volume, and waits for its initial sync. */
  wipe(): Promise<void>;
  /**
   * Simulates the loss of the member's node: mongod answers nothing, and the pod stays Terminating until `restart`. The sidecars remove
   * the member from the set if they can.
   */
  lose(): Promise<void>;
}

export interface ReplicaSet extends AsyncDisposable {
  /** A connection string that lists the current members, and leaves the driver's timers and write concern at their defaults. */
  readonly uri: string;
  /** The same as `uri`, but with `dbName` as the default database if that is given. */
  getUri(dbName?: string): string;
  readonly members: readonly SetMember[];
  /** Waits until the set has a primary, and returns that member. */
  primary(): Promise<SetMember>;
  /** Kills the primary's mongod, and starts it again once another member is primary. Returns the member that crashed. */
  crashPrimary(): Promise<SetMember>;
  /** Makes the primary step down, and returns the new primary. */
  stepDown(): Promise<SetMember>;
  /** Adds or removes the members with the highest ordinals. A member that is added again has its old data. */
  scale(members: number): Promise<void>;
  /** Restarts each member in turn, from the highest ordinal down. */
  rollingRestart(): Promise<void>;
  /** Waits until every member is healthy. Rejects at once if a member is down, suspended with SIGSTOP, or on a lost node. */
  waitUntilHealthy(): Promise<void>;
  /** What `mongo-k8s-sidecar status --json` would print. */
  status(): Promise<Status>;
  /** Stops every mongod and sidecar, and deletes the set's data. */
  stop(): Promise<void>;
}

/** A message from the test's process to the child process that runs the mongods. The child answers with a `HostReply`. */
export interface HostRequest {
  readonly id: number;
  readonly action: string;
  readonly argument?: unknown;
}

/** A line of a sidecar's log, or the answer to the request with the same `id`. Each answer lists the current members. */
export type HostReply =
  | { readonly log: LogLine }
  | {
      readonly id: number;
      readonly value?: unknown;
      readonly error?: string;
      readonly members: readonly Pick<SetMember, "name" | "host">[];
    };
