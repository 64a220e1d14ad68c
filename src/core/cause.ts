// Why the sidecar asks a member to stand for election.
import type { Position } from "./mongod.js";

/**
 * The cause of an election. `former` names the pod of the primary that is being replaced. `mustHold` is a write that the new primary
 * must have.
 */
export type Cause =
  | { readonly kind: "crash" | "silent-node" | "hung-disk"; readonly former: string; readonly mustHold: Position }
  /**
   * The set has no primary. The election waits for a voter that does not answer and may return with newer writes, unless the last
   * primary answers, or this sidecar has just made a forced reconfiguration (`forced`).
   */
  | { readonly kind: "no-primary"; readonly former?: string; readonly forced?: boolean; readonly mustHold: Position }
  /**
   * A handover (a planned step-down) needs no `mustHold`, because `replSetStepDown` has already waited for a majority to have every
   * write.
   */
  | { readonly kind: "handover"; readonly former: string; readonly mustHold?: undefined };
