// The settings of pod discovery, and the interface of a source of pods.
import type { ClaimMarker, SecretWriter } from "../core/outcome.js";
import type { Claims, Cluster, Discovery } from "../core/pod.js";
import type { Selector } from "./selector.js";

export interface DiscoverySettings {
  readonly podName: string;
  readonly namespace?: string;
  readonly selector?: Selector;
  readonly service?: string;
  readonly domain: string;
  readonly port?: number;
  /** If true, the sidecar does not verify the Kubernetes API server's TLS certificate. */
  readonly skipTlsVerify?: boolean;
  readonly requireReady: boolean;
}

export interface Listing {
  readonly discovery: Discovery;
  /** False when the pods come from the cached list, without a new request to the Kubernetes API. */
  readonly listed: boolean;
  /** When the Kubernetes API last answered a list request, on the monotonic clock. */
  readonly listedAt: number;
}

/** Where a sidecar learns about pods: from the Kubernetes API, or from a program that uses the sidecar as a library. */
export interface ClusterSource extends ClaimMarker, SecretWriter {
  /** Lists the pods. With `afresh`, the cached list is not used. */
  read(afresh: boolean): Promise<Listing>;
  claims(names: readonly string[], cluster: Cluster): Promise<Claims>;
  close(): void;
}
