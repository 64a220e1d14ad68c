// The step that raises the feature compatibility version. Afterwards, the older MongoDB release no longer starts on these volumes.
import { compareReleases } from "../../core/declared.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs } from "./declared.js";
import { violatedAmong, requireState } from "./evidence.js";
import { COMMAND_MS, type StepKind } from "./kind.js";

export const setFeatureVersion: StepKind<{ readonly kind: "set-feature-version"; readonly version: string }> = {
  ...DECLARED_STEP,
  weight: "grave",
  violations({ version }, circumstances) {
    const { declared } = circumstances.snapshot;
    const state = declared.kind === "known" ? declared.value.featureVersion : undefined;
    return [
      ...onlyAsDeclared(circumstances, ({ featureVersion }) => featureVersion?.wanted === version),
      ...requireState("primary", circumstances, ({ config }) =>
        violatedAmong({
          "the feature compatibility version is only raised": compareReleases(version, state?.held ?? version) > 0,
          "every member runs that release": config.members.every(({ host }) => state?.servers.get(host) === version),
        }),
      ),
    ];
  },
  send({ version }, { target }) {
    // setFeatureCompatibilityVersion requires `confirm` from 7.0 on, and refuses that field in earlier releases.
    const command = {
      setFeatureCompatibilityVersion: version,
      ...(compareReleases(version, "7.0") >= 0 && { confirm: true }),
    };
    return refusedAs("declaration-refused", target.run(command, COMMAND_MS));
  },
};
