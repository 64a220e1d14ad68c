// The step in which the primary steps down (replSetStepDown) in favour of a chosen successor.
import { violatedAmong, isWanted, requireState } from "./evidence.js";
import { COMMAND_MS, QUICK_MS, type StepKind } from "./kind.js";

const FREEZE_SECONDS = 10;
/** How long replSetStepDown waits for a secondary to catch up. Writes are blocked during that wait. */
const CATCH_UP_SECONDS = 3;

export interface Handover {
  readonly kind: "handover";
  readonly successor: string;
  /** The pods that must not win the election, and so get replSetFreeze. */
  readonly freeze: readonly string[];
  /** True if no member but the successor can stand for election, once the pods in `freeze` are frozen. */
  readonly unopposed: boolean;
  /** How long the old primary must not stand for election again. */
  readonly abstainMs: number;
}

export const handover: StepKind<Handover> = {
  authority: "any",
  precondition: "primary",
  retry: "back-off",
  weight: "normal",
  history: "switchover",
  effects: ({ successor, unopposed }, { result }) =>
    result === "applied" ? { election: { cause: "handover", successor, unopposed } } : {},
  violations({ successor }, circumstances) {
    const { target, cluster } = circumstances;
    const eligible = cluster.pods.some(({ name, exclusion }) => name === successor && !exclusion);
    const outlasts = isWanted(successor, cluster) && !isWanted(target, cluster);
    return requireState("primary", circumstances, () =>
      violatedAmong({ "the successor is eligible, or outlasts a primary that is scaled away": eligible || outlasts }),
    );
  },
  async send({ successor, freeze, abstainMs }, { target, reach }) {
    // A failed replSetFreeze is ignored: a member that cannot be reached is unlikely to win the election. The successor is unfrozen,
    // since an earlier step-down may have frozen it.
    await Promise.all([
      ...freeze.map(async (name) => reach(name)?.run({ replSetFreeze: FREEZE_SECONDS }, QUICK_MS)),
      reach(successor)?.run({ replSetFreeze: 0 }, QUICK_MS),
    ]);
    const command = { replSetStepDown: Math.ceil(abstainMs / 1000), secondaryCatchUpPeriodSecs: CATCH_UP_SECONDS };
    return target.run(command, COMMAND_MS + 1000 * CATCH_UP_SECONDS);
  },
};
