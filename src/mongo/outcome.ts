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
  if (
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
  return { result: "refused", reason: "step-refused", detail: `The server refused with ${error.code}: ${detail}` };
}
