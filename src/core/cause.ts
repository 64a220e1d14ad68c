// Why the sidecar asks a member to stand for election.
import type { Position } from "./mongod.js";

/**
 * Why the sidecar calls an election. `former` names the pod of the primary that is being replaced. `mustHold` is a write that the new
 * primary must have.
 */
export type Cause =
  | { readonly kind: "crash" | "silent-node" | "hung-disk"; readonly former: string; readonly mustHold: Position }
  /**
   * The cause of an election in a set that has no primary. Normally the sidecar first waits for any voter that does not answer, since
   * that voter may return with newer writes. It does not wait if the last primary answers, or if this sidecar has just made a forced
   * reconfiguration (`forced`).
   */
  | { readonly kind: "no-primary"; readonly former?: string; readonly forced?: boolean; readonly mustHold: Position }
  /**
   * After a planned step-down, the election names no write that the new primary must have (`mustHold`), because `replSetStepDown` has
   * already waited for a majority to have every write.
   */
  | { readonly kind: "handover"; readonly former: string; readonly mustHold?: undefined };
