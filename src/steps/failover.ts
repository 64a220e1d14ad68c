// A step-up in place of a primary whose mongod has gone, or whose node is silent.
import type { Position } from "../core/mongod.js";
import { broken, covers, onlyOn, podNameOf, votersIn } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";
import { checkEarlyElection, stepUp } from "./step-up.js";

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
    const { snapshot, cluster } = circumstances;
    const mongod = snapshot.probes.get(former)?.mongod;
    const unheard = !mongod || mongod.kind === "locked" || (mongod.kind === "silent" && mongod.cause !== "refused");
    const silentTo = snapshot.silentTo.kind === "known" && mongod?.kind === "silent" ? snapshot.silentTo.value : [];
    return onlyOn("secondary", circumstances, ({ position, config }) => {
      const voters = votersIn(config.members);
      const witnesses = voters.filter((voter) => silentTo.includes(podNameOf(voter, cluster) ?? ""));
      return broken({
        "silence calls no election, unless a majority gets no handshake":
          !unheard || witnesses.length * 2 > voters.length,
        "a candidate has the last known write": covers(position, lastWrite),
      }).concat(checkEarlyElection(circumstances));
    });
  },
  async send({ unfreeze }, recipients) {
    if (unfreeze) await recipients.target.run({ replSetFreeze: 0 }, QUICK_MS);
    return stepUp.send({ kind: "step-up" }, recipients);
  },
};
