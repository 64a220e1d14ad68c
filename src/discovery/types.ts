import type { ClaimMarker } from "../core/outcome.js";
import type { Claims, Cluster, Discovery } from "../core/pod.js";
import type { Selector } from "./selector.js";

export interface DiscoverySettings {
  readonly podName: string;
  readonly namespace?: string;
  readonly selector?: Selector;
  readonly service?: string;
  readonly domain: string;
  readonly port?: number;
  /** The API server's certificate is not verified. */
  readonly skipTlsVerify?: boolean;
  readonly requireReady: boolean;
}

export interface Listing {
  readonly discovery: Discovery;
  /** False for an answer from memory. */
  readonly listed: boolean;
  /** When the API last answered, on the monotonic clock. */
  readonly listedAt: number;
}

/** Where a sidecar learns about pods: the Kubernetes API, or a library caller. */
export interface ClusterSource extends ClaimMarker {
  /** `afresh` forbids an answer from memory. */
  read(afresh: boolean): Promise<Listing>;
  claims(names: readonly string[], cluster: Cluster): Promise<Claims>;
  close(): void;
}
