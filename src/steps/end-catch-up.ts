// A new primary that has every write need not wait for the members that do not answer.
import type { Mongod } from "../core/mongod.js";
import { broken, covers, holds, mongodsIn, onlyOn } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export const endCatchUp: StepKind<{ readonly kind: "end-catch-up" }> = {
  authority: "any",
  precondition: "state",
  pods: "remembered",
  retry: Infinity,
  weight: "routine",
  violations: (_change, circumstances) =>
    onlyOn("primary", circumstances, (winner) => {
      const isAhead = (mongod: Mongod): boolean =>
        (holds(mongod) || mongod.kind === "locked") &&
        typeof mongod.position === "object" &&
        !covers(winner.position, mongod.position);
      const mongods = [...mongodsIn(circumstances.snapshot).values()];
      return broken({ "no member that answers is ahead of a winner that ends its catch-up": !mongods.some(isAhead) });
    }),
  send: (_change, { target }) => target.run({ replSetAbortPrimaryCatchUp: 1 }, QUICK_MS),
};
