// The npm package's entry point. It exports the test kit, and a sidecar that learns about pods from its caller. Importing this file
// loads neither the MongoDB driver nor the Kubernetes client.
import { join } from "node:path";
import type { RunningSidecar, SidecarOptions } from "./tools/library/types.js";

export type { HistoryEntry } from "./report/history/entries.js";
export type { Finding, Row, Status } from "./report/status-value.js";
export type { Logger, PodDescription, PodListing, RunningSidecar, SidecarOptions } from "./tools/library/types.js";
export { startReplicaSet } from "./tools/kit/kit.js";
export type { LogLine, ReplicaSet, ReplicaSetOptions, SetMember } from "./tools/kit/types.js";

/** Starts a sidecar in this process. This sidecar serves no HTTP and writes nothing to Kubernetes. Throws on a bad option or setting. */
export function startSidecar(options: SidecarOptions): RunningSidecar {
  const library = require(join(__dirname, "library.cjs")) as { startSidecar: typeof startSidecar };
  return library.startSidecar(options);
}
