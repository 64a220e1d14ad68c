import { MongoServerError } from "mongodb";
import type { Outcome } from "../membership/types.js";
import { messageOf } from "../values.js";
import { CODE, hasCode } from "./errors.js";

/** Beyond the 10 s for which the server may wait on an unreachable member. */
export const RECONFIGURE_MS = 13_000;
export const APPLIED: Outcome = { result: "applied" };

export function outcomeOf(error: unknown): Outcome {
  const detail = messageOf(error);
  if (
    !(error instanceof MongoServerError) ||
    hasCode(error, CODE.timeLimit, CODE.steppedDown, CODE.interruptedByStateChange, CODE.interruptedAtShutdown)
  ) {
    return { result: "uncertain", detail };
  }
  const raced = hasCode(error, CODE.incompatibleConfiguration) && /version.*(greater|newer|higher)/i.test(detail);
  if (
    raced ||
    hasCode(
      error,
      CODE.notPrimary,
      CODE.configurationInProgress,
      CODE.notCommitted,
      CODE.alreadyInitialized,
      CODE.shuttingDown,
    )
  ) {
    return { result: "stale", detail };
  }
  if (/setDefaultRWConcern|default write concern/i.test(detail)) {
    const advice =
      "The server first wants a cluster-wide default write concern. That choice is yours: make it with setDefaultRWConcern.";
    return { result: "refused", reason: "write-concern-needed", detail: advice };
  }
  return { result: "refused", reason: "step-refused", detail: `The server refused with ${error.code}: ${detail}` };
}
