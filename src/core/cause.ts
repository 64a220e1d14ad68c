// Why the sidecar asks a member to stand for election.
import type { Position } from "./mongod.js";

/** `former` is the pod of the primary that is replaced. `mustHold` is the write that the winner must have. */
export type Cause =
  | { readonly kind: "crash" | "silent-node" | "hung-disk"; readonly former: string; readonly mustHold: Position }
  /** A voter that does not answer is not waited for if the last primary answers, or this sidecar has just forced the configuration. */
  | { readonly kind: "no-primary"; readonly former?: string; readonly forced?: boolean; readonly mustHold: Position }
  /** `replSetStepDown` has already waited for a majority to have every write. */
  | { readonly kind: "handover"; readonly former: string; readonly mustHold?: undefined };
