// A step's precondition (what must still be true of the target mongod when the step is sent), and the outcomes of sending a step.
import type { Configuration } from "./configuration.js";
import type { GivenUpMark } from "./pod.js";
import type { Reason } from "./reasons.js";

export type Precondition =
  | { readonly kind: "fresh" }
  /** The target mongod serves the TLS certificate with this fingerprint. */
  | { readonly kind: "serves"; readonly fingerprint: string }
  /** The target mongod is the writable primary, in the term and at the configuration version that the step was planned from. */
  | { readonly kind: "primary"; readonly setId: string; readonly term: number; readonly version: number }
  /** The target mongod holds a configuration of this set. For "outside", it also does not find its own address in that configuration. */
  | { readonly kind: "holds" | "outside"; readonly setId: string }
  /** The target mongod sees no primary, and still holds the configuration that the step was planned from. */
  | { readonly kind: "no-primary"; readonly config: Configuration }
  /** The target mongod is in the given member state, and there has been no election since the term that the step was planned in. */
  | { readonly kind: "state"; readonly state: "primary" | "secondary"; readonly setId: string; readonly term: number };

export type Outcome =
  /** The step took effect. `advice` says what a person must still do. */
  | { readonly result: "applied"; readonly advice?: string }
  | { readonly result: "unneeded" }
  /**
   * "stale": the step was not applied, because the sidecar or mongod found that things had changed since it was planned.
   * "uncertain": the step may or may not have been applied.
   */
  | { readonly result: "stale" | "uncertain"; readonly detail: string }
  /** The safety checker or mongod refused the step. `code` is MongoDB's error code. */
  | { readonly result: "refused"; readonly detail: string; readonly reason: Reason; readonly code?: number };

export const APPLIED: Outcome = { result: "applied" };

export interface ClaimMarker {
  /**
   * Annotates the volume claims as dropped from the set by `recover`, or removes that annotation if `mark` is absent. Never throws.
   * The outcome "refused" means that the Kubernetes Role does not allow patching claims.
   */
  mark(claims: readonly string[], mark?: GivenUpMark): Promise<Outcome>;
}
