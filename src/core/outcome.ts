// What must still be true when a step is sent, and what can come of sending it.
import type { Configuration } from "./configuration.js";
import type { Mark } from "./pod.js";
import type { Reason } from "./reasons.js";

export type Precondition =
  | { readonly kind: "fresh" }
  /** It serves the certificate with this fingerprint. */
  | { readonly kind: "serves"; readonly fingerprint: string }
  /** The writable primary, in this term and at this version. */
  | { readonly kind: "primary"; readonly setId: string; readonly term: number; readonly version: number }
  /** It holds this set's configuration; and if "outside", is not in it. */
  | { readonly kind: "holds" | "outside"; readonly setId: string }
  /** It sees no primary, and holds this configuration. */
  | { readonly kind: "no-primary"; readonly config: Configuration }
  /** It is in this state, and there has been no election after this term. */
  | { readonly kind: "state"; readonly state: "primary" | "secondary"; readonly setId: string; readonly term: number };

export type Outcome =
  /** `advice` is what a person must still do. */
  | { readonly result: "applied"; readonly advice?: string }
  | { readonly result: "unneeded" }
  /** Stale: our check or the server's found that things had changed. Uncertain: it may have been applied. */
  | { readonly result: "stale" | "uncertain"; readonly detail: string }
  /** `code` is the server's number for the error. */
  | { readonly result: "refused"; readonly detail: string; readonly reason: Reason; readonly code?: number };

export const APPLIED: Outcome = { result: "applied" };

export interface ClaimMarker {
  /** Without a mark it takes the old one off. "refused" means that the Role does not allow it. It never throws. */
  mark(claims: readonly string[], mark?: Mark): Promise<Outcome>;
}
