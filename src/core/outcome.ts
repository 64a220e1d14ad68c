// A step is one change that the sidecar sends to a mongod, such as a reconfiguration. This file has a step's precondition (what must still
// be true of that mongod when the step is sent), and the outcomes of sending a step.
import type { Configuration } from "./configuration.js";
import type { SecretUpdate } from "./declared.js";
import type { GivenUpMark } from "./pod.js";
import type { Reason } from "./reasons.js";

export type Precondition =
  | { readonly kind: "fresh" }
  /** The sidecar's command is sent only if the mongod still serves the TLS certificate with this fingerprint. */
  | { readonly kind: "serves"; readonly fingerprint: string }
  /**
   * The sidecar's command is sent only if the mongod is still the writable primary, with the election term and configuration version that
   * it had when the command was planned.
   */
  | { readonly kind: "primary"; readonly setId: string; readonly term: number; readonly version: number }
  /**
   * The sidecar's command is sent only if the mongod still holds a configuration of this replica set. With "outside", the mongod must also
   * not find its own address in that configuration.
   */
  | { readonly kind: "holds" | "outside"; readonly setId: string }
  /**
   * The sidecar's command is sent only if the mongod still sees no primary, and still holds the configuration that it held when the command
   * was planned.
   */
  | { readonly kind: "no-primary"; readonly config: Configuration }
  /**
   * The sidecar's command is sent only if the mongod is in the given member state, and there has been no election since the command was
   * planned.
   */
  | { readonly kind: "state"; readonly state: "primary" | "secondary"; readonly setId: string; readonly term: number };

export type Outcome =
  /** The sidecar's command to mongod took effect. `advice` says what a person must still do by hand. */
  | { readonly result: "applied"; readonly advice?: string }
  | { readonly result: "unneeded" }
  /**
   * "stale": the sidecar's command was not applied, because the sidecar or mongod found that things had changed since it was planned.
   * "uncertain": the command may or may not have been applied.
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
   * Annotates the volume claims as dropped from the set by the `recover` command, or removes that given-up annotation if the argument
   * `mark` is absent. Never throws. The outcome "refused" means that the Kubernetes Role does not allow patching claims.
   */
  mark(claims: readonly string[], mark?: GivenUpMark): Promise<Outcome>;
}
