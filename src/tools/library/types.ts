// The public types of `startSidecar`. They name no type from another package, since this package installs no dependencies.
import type { Status } from "../../report/status-value.js";

/** The methods of a pino logger that the sidecar uses. */
export type Logger = Readonly<
  Record<"debug" | "info" | "warn" | "error", (fields: object | string, message?: string) => void>
>;

export interface PodDescription {
  readonly name: string;
  /** The pod's IP. The pod's mongod must listen on this address, and on 127.0.0.1 for the pod's own sidecar. */
  readonly ip: string;
  readonly port: number;
  /** Whether the pod is Ready. Default: true. */
  readonly ready?: boolean;
  readonly terminating?: boolean;
  /** The pod's `terminationGracePeriodSeconds`. Default: 30. */
  readonly graceSeconds?: number;
  /** The pod's annotations, which can hold member options such as `mongo-k8s-sidecar/priority`. */
  readonly annotations?: Readonly<Record<string, string>>;
}

export interface PodListing {
  readonly pods: readonly PodDescription[];
  /**
   * The StatefulSet that owns the pods named `<name>-<ordinal>`. A pod that no StatefulSet owns is retired (treated as gone for good) as
   * soon as it is terminating.
   */
  readonly statefulSet?: { readonly name: string; readonly replicas: number };
}

export interface SidecarOptions {
  /** The name of the pod that this sidecar runs in. */
  readonly podName: string;
  /** Lists the pods, and is called on every pass of the sidecar's loop. Throw from it to simulate an outage of the Kubernetes API. */
  readonly listPods: () => PodListing | Promise<PodListing>;
  /** The sidecar's settings, under the names of their environment variables. `process.env` is not read. */
  readonly settings?: Readonly<Record<string, string>>;
  /** Where the sidecar logs. By default it logs nothing. */
  readonly logger?: Logger;
}

export interface RunningSidecar {
  /** Runs a pass of the sidecar's loop now, as a watch event would, and resolves to the sidecar's status after that pass. */
  refresh(): Promise<Status | undefined>;
  /** Does what the preStop hook does, and resolves once this pod's mongod may be stopped. */
  preStop(): Promise<void>;
  stop(): Promise<void>;
}
