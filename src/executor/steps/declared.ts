// Code shared by the steps that apply the users, settings and certificates that a person has asked the sidecar to manage.
import type { Declared } from "../../core/declared.js";
import type { Outcome } from "../../core/outcome.js";
import type { Reason } from "../../core/reasons.js";
import { violatedAmong } from "./evidence.js";
import type { InvariantInputs } from "./kind.js";

export const DECLARED_STEP = { authority: "self", precondition: "primary", retry: 5000, weight: "normal" } as const;

/**
 * The sidecar writes users and the default write concern with w: 1. Waiting for a majority could block its loop, and so hold up the
 * reconfiguration that would restore the majority. If such a write is rolled back, the sidecar makes it again.
 */
export const W1_WRITE_CONCERN = { w: 1 };

export function onlyAsDeclared(
  { snapshot: { declared } }: InvariantInputs,
  isDeclared: (declared: Declared) => boolean | undefined,
): string[] {
  return violatedAmong({
    "only what is declared is changed": declared.kind === "known" && isDeclared(declared.value) === true,
  });
}

export async function refusedAs(reason: Reason, pendingOutcome: Promise<Outcome>): Promise<Outcome> {
  const outcome = await pendingOutcome;
  return outcome.result === "refused" ? { ...outcome, reason } : outcome;
}
