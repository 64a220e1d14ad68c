// Steps the local mongod down, and keeps it from standing for a while.
import type { Outcome } from "../core/outcome.js";
import { CODE } from "../mongo/codes.js";
import { broken, holds, marksOn } from "./evidence.js";
import { COMMAND_MS, type Recipients, type StepKind } from "./kind.js";

/** Long enough to outlast a restart of the sidecar, or a pass that waits for the API. */
const FENCE_SECONDS = 60;

async function freeze(_change: unknown, { target }: Recipients): Promise<Outcome> {
  const outcome = await target.run({ replSetFreeze: FENCE_SECONDS }, COMMAND_MS);
  // Only a primary refuses so. A forced step-down waits for nobody, and freezes it too.
  const isPrimary = outcome.result === "refused" && outcome.code === CODE.notSecondary;
  return isPrimary ? target.run({ replSetStepDown: FENCE_SECONDS, force: true }, COMMAND_MS) : outcome;
}

export const fence: StepKind<{ readonly kind: "fence" }> = {
  authority: "self",
  precondition: "holds",
  retry: 1000,
  weight: "grave",
  violations(_change, { snapshot }) {
    const { local, probes } = snapshot;
    if (!holds(local)) return ["only a mongod that holds a set is fenced"];
    const { setId, name } = local.config;
    const rivalled = [...probes.values()].some(
      ({ mongod }) => holds(mongod) && mongod.config.name === name && mongod.config.setId !== setId,
    );
    return broken({
      "a mongod is fenced only for a mark or another set": marksOn(setId, snapshot).length > 0 || rivalled,
    });
  },
  send: freeze,
};

/** A freeze ends when mongod restarts, and nothing shows whether it is in force. Its reason lasts when it cannot be read any more. */
export const renewFence: StepKind<{ readonly kind: "renew-fence" }> = {
  authority: "self",
  precondition: "holds",
  pods: "unknown",
  retry: 1000,
  weight: "routine",
  violations: (_change, { snapshot }) => broken({ "only a mongod that holds a set is fenced": holds(snapshot.local) }),
  send: freeze,
};
