// The step that writes the declared `settings` into the replica set's configuration, with replSetReconfig.
import type { SetSettings } from "../../core/declared.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs } from "./declared.js";
import { violatedAmong, requireState } from "./evidence.js";
import type { StepKind } from "./kind.js";
import { compareAndSwap } from "./reconfigure.js";

export const setSettings: StepKind<{ readonly kind: "set-settings"; readonly settings: SetSettings }> = {
  ...DECLARED_STEP,
  needsCommit: true,
  violations: (change, circumstances) => [
    ...onlyAsDeclared(circumstances, ({ settings = {} }) =>
      Object.entries(change.settings).every(([name, value]) => settings[name as keyof SetSettings] === value),
    ),
    ...requireState("primary", circumstances, ({ committed }) =>
      violatedAmong({ "the current configuration is committed": committed }),
    ),
  ],
  send: ({ settings }, recipients) => refusedAs("declaration-refused", compareAndSwap({ settings }, recipients)),
};
