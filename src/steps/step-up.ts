// A secondary stands for election. It needs a majority without the voters that are empty, since those back anyone.
import type { Member } from "../core/configuration.js";
import type { MemberMongod, Mongod } from "../core/mongod.js";
import { broken, covers, isIn, mongodsIn, onlyOn, podAt, votersIn } from "./evidence.js";
import { COMMAND_MS, type Circumstances, type StepKind } from "./kind.js";

function checkBacking(candidate: MemberMongod, { snapshot, cluster }: Circumstances): string[] {
  const isOurs = (mongod: Mongod): boolean =>
    mongod.kind !== "member" || mongod.config.setId === candidate.config.setId;
  const mongods = new Map([...mongodsIn(snapshot)].filter(([, mongod]) => isOurs(mongod)));
  const backs = (voter: Member): boolean => {
    const mongod =
      [...mongods.values()].find(
        (each) => each.kind === "member" && each.statuses.some(({ self, id }) => self && id === voter.id),
      ) ?? mongods.get(podAt(voter, cluster)?.name ?? "");
    if (mongod?.kind !== "member" && !(mongod?.kind === "locked" && mongod.serving)) return false;
    const syncing = mongod.kind === "member" && mongod.initialSync;
    return voter.arbiter || (!syncing && covers(candidate.position, mongod.position));
  };
  const voters = votersIn(candidate.config.members).filter(({ id }) =>
    candidate.statuses.some((status) => status.id === id && !status.uncounted),
  );
  return broken({
    "a candidate has a majority of voters that answer and hold data": voters.filter(backs).length * 2 > voters.length,
  });
}

export const stepUp: StepKind<{ readonly kind: "step-up" }> = {
  authority: "any",
  precondition: "state",
  pods: "remembered",
  retry: 300,
  weight: "routine",
  violations: (_change, circumstances) =>
    onlyOn("secondary", circumstances, (candidate) => checkBacking(candidate, circumstances)),
  send: (_change, { target }) => target.run({ replSetStepUp: 1 }, COMMAND_MS),
};

/** What every election must keep that the sidecar calls in place of MongoDB's timer. */
export function checkEarlyElection(circumstances: Circumstances): string[] {
  const { target, snapshot, cluster, rules } = circumstances;
  const pod = cluster.pods.find(({ name }) => name === target);
  return broken({
    "fast failover is on": rules.fastFailover,
    "no mongod that answers is primary": ![...mongodsIn(snapshot).values()].some((each) => isIn("primary", each)),
    "a leaving pod does not stand": pod?.terminating === false && pod.exclusion !== "retired",
  }).concat(stepUp.violations({ kind: "step-up" }, circumstances));
}
