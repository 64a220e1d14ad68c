// The invariants of the elections that the sidecar calls.
import type { Member } from "../core/configuration.js";
import type { MemberMongod, Mongod, Position } from "../core/mongod.js";
import type { Cluster } from "../core/pod.js";
import type { Rules, Snapshot } from "../core/snapshot.js";
import type { Failover } from "../core/step.js";
import { broken, podAt, votersIn } from "./evidence.js";

const leads = (mongod: Mongod): boolean =>
  mongod.kind === "member" && mongod.statuses.some(({ self, state }) => self && state === "primary");

/** False unless both are known. */
function covers(newer?: Position | "empty", older?: Position | "empty"): boolean {
  if (typeof newer !== "object" || typeof older !== "object") return false;
  return (newer.term - older.term || newer.seconds - older.seconds || newer.increment - older.increment) >= 0;
}

const mongodsIn = ({ self, local, probes }: Snapshot): Map<string, Mongod> =>
  new Map([...probes].map(([name, { mongod }]) => [name, mongod] as const)).set(self, local);

export function checkStanding(candidate: MemberMongod, snapshot: Snapshot, cluster: Cluster): string[] {
  const mongods = mongodsIn(snapshot);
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

export function checkCatchUp(winner: MemberMongod, snapshot: Snapshot): string[] {
  const positions = [...mongodsIn(snapshot).values()].map((each) => ("position" in each ? each.position : undefined));
  return broken({
    "no member that answers is ahead of a winner that ends its catch-up": positions.every(
      (position) => typeof position !== "object" || covers(winner.position, position),
    ),
  });
}

export function checkFailover(
  target: string,
  { former, lastWrite }: Failover,
  snapshot: Snapshot,
  { pods }: Cluster,
  rules: Rules,
): string[] {
  const mongods = mongodsIn(snapshot);
  const [mongod, candidate] = [snapshot.probes.get(former)?.mongod, mongods.get(target)];
  const unheard = !mongod || mongod.kind === "locked" || (mongod.kind === "silent" && mongod.cause !== "refused");
  const pod = pods.find(({ name }) => name === target);
  return broken({
    "fast failover is on": rules.fastFailover,
    "silence calls no election": !unheard,
    "no mongod that answers is primary": ![...mongods.values()].some(leads),
    "a leaving pod does not stand": pod?.terminating === false && pod.exclusion !== "retired",
    "a candidate has the last known write": candidate?.kind === "member" && covers(candidate.position, lastWrite),
  });
}
