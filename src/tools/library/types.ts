// What `startSidecar` takes and gives. It names no type of another package, since the package installs none.
import type { Status } from "../../report/status-value.js";

/** The part of a pino logger that is used. */
export type Logger = Readonly<
  Record<"debug" | "info" | "warn" | "error", (fields: object | string, message?: string) => void>
>;

export interface PodDescription {
  readonly name: string;
  /** Its mongod listens here, and on 127.0.0.1 for its own sidecar. */
  readonly ip: string;
  readonly port: number;
  /** Default: true. */
  readonly ready?: boolean;
  readonly terminating?: boolean;
  /** Default: 30. */
  readonly graceSeconds?: number;
  /** Member options, such as `mongo-k8s-sidecar/priority`. */
  readonly annotations?: Readonly<Record<string, string>>;
}

export interface PodListing {
  readonly pods: readonly PodDescription[];
  /** Owns the pods named `<name>-<ordinal>`. A pod without one is retired as soon as it terminates. */
  readonly statefulSet?: { readonly name: string; readonly replicas: number };
}

export interface SidecarOptions {
  /** The pod that this sidecar runs in. */
  readonly podName: string;
  /** Called on every pass. Throwing stands for an API outage. */
  readonly listPods: () => PodListing | Promise<PodListing>;
  /** Settings, under the names of their environment variables. `process.env` is not read. */
  readonly settings?: Readonly<Record<string, string>>;
  /** Default: silent. */
  readonly logger?: Logger;
}

export interface RunningSidecar {
  /** Runs a pass now, as a watch event would, and resolves to the status that it leaves. */
  refresh(): Promise<Status | undefined>;
  /** What the preStop hook does: resolves once this pod's mongod may be stopped. */
  preStop(): Promise<void>;
  stop(): Promise<void>;
}
