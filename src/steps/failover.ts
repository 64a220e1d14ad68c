// A step-up in place of a primary whose mongod has gone.
import type { Position } from "../core/mongod.js";
import { broken, covers, isIn, mongodsIn, onlyOn } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";
import { stepUp } from "./step-up.js";

export interface Failover {
  readonly kind: "failover";
  readonly former: string;
  /** Every candidate has refused, so a freeze may be all that keeps the set from a primary. */
  readonly unfreeze: boolean;
  /** The former primary's last known write, which the candidate has. */
  readonly lastWrite: Position;
}

export const failover: StepKind<Failover> = {
  ...stepUp,
  violations({ former, lastWrite }, circumstances) {
    const { target, snapshot, cluster, rules } = circumstances;
    const mongod = snapshot.probes.get(former)?.mongod;
    const unheard = !mongod || mongod.kind === "locked" || (mongod.kind === "silent" && mongod.cause !== "refused");
    const pod = cluster.pods.find(({ name }) => name === target);
    return onlyOn("secondary", circumstances, ({ position }) =>
      broken({
        "fast failover is on": rules.fastFailover,
        "silence calls no election": !unheard,
        "no mongod that answers is primary": ![...mongodsIn(snapshot).values()].some((each) => isIn("primary", each)),
        "a leaving pod does not stand": pod?.terminating === false && pod.exclusion !== "retired",
        "a candidate has the last known write": covers(position, lastWrite),
      }).concat(stepUp.violations({ kind: "step-up" }, circumstances)),
    );
  },
  async send({ unfreeze }, recipients) {
    if (unfreeze) await recipients.target.run({ replSetFreeze: 0 }, QUICK_MS);
    return stepUp.send({ kind: "step-up" }, recipients);
  },
};
