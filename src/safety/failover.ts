// The invariants of an election that the sidecar calls without a step-down.
import type { Mongod } from "../model/mongod.js";
import type { Cluster } from "../model/pod.js";
import type { Rules, Snapshot } from "../model/snapshot.js";
import { broken } from "./facts.js";

const leads = (mongod: Mongod): boolean =>
  mongod.kind === "member" && mongod.statuses.some(({ self, state }) => self && state === "primary");

export function checkFailover(
  candidate: string,
  former: string,
  { local, probes }: Snapshot,
  { pods }: Cluster,
  rules: Rules,
): string[] {
  const mongod = probes.get(former)?.mongod;
  const unheard = !mongod || mongod.kind === "locked" || (mongod.kind === "silent" && mongod.cause !== "refused");
  const pod = pods.find(({ name }) => name === candidate);
  return broken({
    "fast failover is on": rules.fastFailover,
    "silence calls no election": !unheard,
    "no mongod that answers is primary": !leads(local) && ![...probes.values()].some((probe) => leads(probe.mongod)),
    "a leaving pod does not stand": pod?.terminating === false && pod.exclusion !== "retired",
  });
}
