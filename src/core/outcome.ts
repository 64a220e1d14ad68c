// A step's precondition (what must still be true of the target mongod when the step is sent), and the outcomes of sending a step.
import type { Configuration } from "./configuration.js";
import type { SecretUpdate } from "./declared.js";
import type { GivenUpMark } from "./pod.js";
import type { Reason } from "./reasons.js";

export type Precondition =
  | { readonly kind: "fresh" }
  /** The step is sent only if the mongod still serves the TLS certificate with this fingerprint. */
  | { readonly kind: "serves"; readonly fingerprint: string }
  /**
   * The step is sent only if the mongod is still the writable primary, with the election term and configuration version that it had
   * when the step was planned.
   */
  | { readonly kind: "primary"; readonly setId: string; readonly term: number; readonly version: number }
  /**
   * The step is sent only if the mongod still holds a configuration of this replica set. With "outside", the mongod must also not find
   * its own address in that configuration.
   */
  | { readonly kind: "holds" | "outside"; readonly setId: string }
  /**
   * The step is sent only if the mongod still sees no primary, and still holds the configuration that it held when the step was
   * planned.
   */
  | { readonly kind: "no-primary"; readonly config: Configuration }
  /** The step is sent only if the mongod is in the given member state, and there has been no election since the step was planned. */
  | { readonly kind: "state"; readonly state: "primary" | "secondary"; readonly setId: string; readonly term: number };

export type Outcome =
  /** The step's command took effect. `advice` says what a person must still do by hand. */
  | { readonly result: "applied"; readonly advice?: string }
  | { readonly result: "unneeded" }
  /**
   * "stale": the step was not applied, because the sidecar or mongod found that things had changed since it was planned.
   * "uncertain": the step may or may not have been applied.
   */
  | { readonly result: "stale" | "uncertain"; readonly detail: string }
  /** The change was refused, either by the sidecar's own safety checker or by mongod. `code` is MongoDB's error code. */
  | { readonly result: "refused"; readonly detail: string; readonly reason: Reason; readonly code?: number };

export const APPLIED: Outcome = { result: "applied" };

export interface SecretWriter {
  /** Patches a Secret, unless it has changed since it was read. Never throws. Absent where the sidecar has no Kubernetes API. */
  updateSecret?(update: SecretUpdate): Promise<Outcome>;
}

export interface ClaimMarker {
  /**
   * Annotates the volume claims as dropped from the set by `recover`, or removes that annotation if `mark` is absent. Never throws.
   * The outcome "refused" means that the Kubernetes Role does not allow patching claims.
   */
  mark(claims: readonly string[], mark?: GivenUpMark): Promise<Outcome>;
}
