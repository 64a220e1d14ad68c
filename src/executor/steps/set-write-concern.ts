// The step that sets `w` in the cluster-wide default write concern (setDefaultRWConcern), and keeps that write concern's other fields.
import type { WriteConcern } from "../../core/declared.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs, W1_WRITE_CONCERN } from "./declared.js";
import { requireState } from "./evidence.js";
import { COMMAND_MS, type StepKind } from "./kind.js";

interface DefaultConcernsReply {
  readonly defaultWriteConcern?: object;
  readonly defaultWriteConcernSource?: string;
}

export const setWriteConcern: StepKind<{ readonly kind: "set-write-concern"; readonly w: WriteConcern }> = {
  ...DECLARED_STEP,
  violations: ({ w }, circumstances) => [
    ...onlyAsDeclared(circumstances, ({ writeConcern }) => writeConcern?.wanted === w),
    ...requireState("primary", circumstances),
  ],
  async send({ w }, { target }) {
    const held = await target.query<DefaultConcernsReply>({ getDefaultRWConcern: 1 }, COMMAND_MS);
    if (!held) return { result: "stale", detail: "the present default could not be read" };
    const defaultWriteConcern = { ...(held.defaultWriteConcernSource !== "implicit" && held.defaultWriteConcern), w };
    const command = { setDefaultRWConcern: 1, defaultWriteConcern, writeConcern: W1_WRITE_CONCERN };
    return refusedAs("declaration-refused", target.run(command, COMMAND_MS));
  },
};
