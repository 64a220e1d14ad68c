// The step that sets `fassertOnLockTimeoutForStepUpDown`, the time after which mongod aborts if it cannot finish stepping
// down. The step turns that limit off, or back on.
import { violatedAmong, isInState } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export const setAbortLimit: StepKind<{ readonly kind: "set-abort-limit"; readonly seconds: number }> = {
  authority: "self",
  precondition: "holds",
  pods: "earlier",
  retry: 1000,
  weight: "routine",
  violations: ({ seconds }, { snapshot: { abortLimit, local } }) =>
    violatedAmong({
      "fassertOnLockTimeoutForStepUpDown is turned off only on a primary, and is never shortened":
        seconds === 0 ? isInState("primary", local) : abortLimit.kind === "known" && abortLimit.value === 0,
    }),
  send: ({ seconds }, { target }) =>
    target.run({ setParameter: 1, fassertOnLockTimeoutForStepUpDown: seconds }, QUICK_MS),
};
