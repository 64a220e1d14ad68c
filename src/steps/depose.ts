// A step-up beside a primary whose disk hangs. The other members go on fetching from that one until it has stepped down, which
// it cannot. It then aborts, after a limit that is lowered here from half a minute.
import type { Member } from "../core/configuration.js";
import type { Outcome } from "../core/outcome.js";
import type { MongodClient } from "../mongo/client.js";
import { broken, covers, holds, isIn, onlyOn, podNameOf, votersIn } from "./evidence.js";
import { COMMAND_MS, QUICK_MS, type StepKind } from "./kind.js";

const LOWERED_SECONDS = 2;

export interface Depose {
  readonly kind: "depose";
  readonly successor: string;
  /** The limit as it is. Absent if the login may not read it, and it is then left alone. */
  readonly limitSeconds?: number;
}

const setLimit = (target: MongodClient, seconds: number): Promise<Outcome> =>
  target.run({ setParameter: 1, fassertOnLockTimeoutForStepUpDown: seconds }, QUICK_MS);

export const depose: StepKind<Depose> = {
  authority: "self",
  precondition: "primary",
  retry: 5000,
  weight: "grave",
  violations: ({ successor }, circumstances) =>
    onlyOn("primary", circumstances, ({ position, durable, config }) => {
      const { snapshot, cluster, rules, target } = circumstances;
      const candidate = snapshot.probes.get(successor)?.mongod;
      const backs = (voter: Member): boolean => {
        const name = podNameOf(voter, cluster) ?? target;
        const mongod = snapshot.probes.get(name)?.mongod;
        const hasDisk = mongod?.kind === "member" && !mongod.initialSync && covers(mongod.durable, mongod.position);
        return (
          name !== target && hasDisk && isIn("secondary", candidate) && covers(candidate.position, mongod.position)
        );
      };
      const voters = votersIn(config.members);
      const pod = cluster.pods.find(({ name }) => name === successor);
      return broken({
        "fast failover is on": rules.fastFailover,
        "only a primary with writes that are not on disk is deposed":
          durable !== undefined && !covers(durable, position),
        "a lock that a person took is left alone": snapshot.locked.kind === "known" && !snapshot.locked.value,
        "a leaving pod does not stand": pod?.terminating === false && pod.exclusion !== "retired",
        "a candidate has a majority without the primary": voters.filter(backs).length * 2 > voters.length,
      });
    }),
  async send({ successor, limitSeconds }, { target, reach }) {
    if (limitSeconds !== undefined) await setLimit(target, LOWERED_SECONDS);
    return (reach(successor) as MongodClient).run({ replSetStepUp: 1 }, COMMAND_MS);
  },
};

/** Left low, the limit would also abort a healthy mongod that is slow to step down. */
export const restoreLimit: StepKind<{ readonly kind: "restore-limit"; readonly seconds: number }> = {
  authority: "self",
  precondition: "holds",
  pods: "unknown",
  retry: 500,
  weight: "routine",
  violations: (_change, { snapshot }) =>
    broken({ "only a mongod that holds a set was deposed": holds(snapshot.local) }),
  send: ({ seconds }, { target }) => setLimit(target, seconds),
};
