// What the test kit shows to its users. It names no type of another package, since the package installs none.
/// <reference lib="esnext.disposable" preserve="true" />
import type { Status } from "../../report/status-value.js";

export interface ReplicaSetOptions {
  /** Default: 3. */
  readonly members?: number;
  /** Of MongoDB, such as "8.0.23". mongodb-memory-server downloads it, unless the mongod that is found has that version. */
  readonly version?: string;
  /** The path of a mongod. Default: MONGOMS_SYSTEM_BINARY, else the one on PATH, else a download. */
  readonly binary?: string;
  /** The set then requires a login. This user has the role root, and is in the URI. */
  readonly login?: { readonly username: string; readonly password: string };
  /** The sidecars' settings, under the names of their environment variables. An empty value gives the usual default. */
  readonly settings?: Readonly<Record<string, string>>;
  /** Gets each line of the sidecars' logs. */
  readonly onLog?: (line: LogLine) => void;
}

export interface LogLine {
  readonly pod: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

/** Each action resolves once the other members have seen it, and have a primary if they can elect one. */
export interface SetMember {
  /** Such as mongo-0. */
  readonly name: string;
  /** Such as 127.0.0.1:12345. */
  readonly host: string;
  /** SIGKILL. It stays down until `restart`. */
  kill(): Promise<void>;
  /** As `kubectl delete pod` does, with a handover; or starts one that is down. */
  restart(): Promise<void>;
  /** SIGSTOP: its connections stay open, and it answers nothing. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  /** Starts it again on an empty volume, and waits for its sync. */
  wipe(): Promise<void>;
  /** Its node is gone: it answers nothing, and its pod stays Terminating until `restart`. The sidecars remove it if they can. */
  lose(): Promise<void>;
}

export interface ReplicaSet extends AsyncDisposable {
  /** A replica-set URI with the present members, and no other option. */
  readonly uri: string;
  readonly members: readonly SetMember[];
  /** Once there is one. */
  primary(): Promise<SetMember>;
  /** Kills the primary's mongod, and starts it again once another member has the role. Gives the member that crashed. */
  crashPrimary(): Promise<SetMember>;
  /** Gives the new primary. */
  stepDown(): Promise<SetMember>;
  scale(members: number): Promise<void>;
  rollingRestart(): Promise<void>;
  waitUntilHealthy(): Promise<void>;
  /** What `mongo-k8s-sidecar status --json` would print. */
  status(): Promise<Status>;
  /** Ends every process, and deletes the data. */
  stop(): Promise<void>;
}

/** What the kit and the process that runs its servers say to each other. */
export interface Order {
  readonly id: number;
  readonly action: string;
  readonly argument?: unknown;
}

export type Reply =
  | { readonly log: LogLine }
  | {
      readonly id: number;
      readonly value?: unknown;
      readonly error?: string;
      readonly uri: string;
      readonly members: readonly Pick<SetMember, "name" | "host">[];
    };
