// The step that sends replSetAbortPrimaryCatchUp. A new primary that has every write need not wait for members that do not answer.
import type { Mongod } from "../../core/mongod.js";
import { violatedAmong, isAtOrAfter, hasConfiguration, mongodsIn, requireState } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export const endCatchUp: StepKind<{ readonly kind: "end-catch-up" }> = {
  authority: "any",
  precondition: "state",
  pods: "earlier",
  retry: Infinity,
  weight: "routine",
  violations: (_change, circumstances) =>
    requireState("primary", circumstances, (winner) => {
      const isAhead = (mongod: Mongod): boolean =>
        (hasConfiguration(mongod) || mongod.kind === "unauthorized") &&
        typeof mongod.position === "object" &&
        !isAtOrAfter(winner.position, mongod.position);
      const { snapshot } = circumstances;
      // The new primary's catch-up phase may be ended although an old primary with a hung disk has later writes. That old primary can
      // neither send its last writes nor step down into the new term.
      const hangs = (name: string): boolean =>
        name === snapshot.self &&
        snapshot.local.kind === "member" &&
        snapshot.local.term < winner.term &&
        snapshot.abortLimit.kind === "known" &&
        snapshot.abortLimit.value === 0;
      const ahead = [...mongodsIn(snapshot)].filter(([name, mongod]) => isAhead(mongod) && !hangs(name));
      return violatedAmong({
        "a new primary ends its catch-up only if no member that answers is ahead of it": ahead.length === 0,
      });
    }),
  send: (_change, { target }) => target.run({ replSetAbortPrimaryCatchUp: 1 }, QUICK_MS),
};
