// The step that lets a fenced mongod be primary again: it removes the annotation that the `recover` command left on the pod's volume
// claims, and ends mongod's replSetFreeze if there was one.
import { APPLIED } from "../../core/outcome.js";
import { violatedAmong, hasConfiguration, markedVersions } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export interface Unfence {
  readonly kind: "unfence";
  readonly frozen: boolean;
  readonly claims: readonly string[];
}

export const unfence: StepKind<Unfence> = {
  authority: "self",
  precondition: "holds",
  retry: "back-off",
  weight: "normal",
  history: "fencing",
  effects: () => ({ fence: "lifted" }),
  violations(_change, { snapshot }) {
    const { local } = snapshot;
    const holdsCurrentConfiguration =
      hasConfiguration(local) &&
      markedVersions(local.config.setId, snapshot).every((before) => local.config.version >= before);
    return violatedAmong({
      "a volume that was given up stays fenced (kept from being primary)": holdsCurrentConfiguration,
    });
  },
  async send({ frozen, claims }, { target, marker }) {
    // A failure to remove the annotation that marks the volume claims as dropped by the `recover` command is ignored. That annotation has
    // no effect on a mongod that holds the recovered set's newer configuration.
    await marker.mark(claims);
    return frozen ? target.run({ replSetFreeze: 0 }, QUICK_MS) : APPLIED;
  },
};
