// The invariants of a forced reconfiguration.
import type { Configuration, Member } from "../model/configuration.js";
import type { Mongod } from "../model/mongod.js";
import type { Cluster } from "../model/pod.js";
import type { Rules, Snapshot } from "../model/snapshot.js";
import type { Force } from "../model/step.js";
import { broken, checkShape, podNameOf, votersIn } from "./facts.js";

function showsPrimary(mongod: Mongod): boolean {
  if (mongod.kind === "locked") return mongod.seesPrimary === true;
  return mongod.kind === "member" && mongod.statuses.some(({ state }) => state === "primary");
}

/** By term, then version. A forced configuration has no term, and goes by its version alone. */
const isNewer = (left: Configuration, right: Configuration): boolean =>
  ((left.term !== undefined && right.term !== undefined && left.term - right.term) || left.version - right.version) > 0;

const isMute = (mongod?: Mongod): boolean =>
  !mongod || mongod.kind === "silent" || mongod.kind === "stopping" || (mongod.kind === "locked" && !mongod.empty);

export function checkForce(change: Force, { local, probes, self }: Snapshot, cluster: Cluster, rules: Rules): string[] {
  const { members, version, giveUp } = change;
  if (!("config" in local)) return ["only a pod that holds the set forces"];
  const { setId, name: setName } = local.config;
  const ofThisSet = [...probes].filter(([, { mongod }]) =>
    "config" in mongod ? mongod.config.setId === setId : mongod.kind === "locked" && mongod.setName === setName,
  );
  let newest = local.config;
  for (const [, { mongod }] of ofThisSet)
    if ("config" in mongod && isNewer(mongod.config, newest)) newest = mongod.config;
  const backs = (voter: Member): boolean => {
    const mongod = ofThisSet.find(([name]) => name === podNameOf(voter, cluster))?.[1].mongod;
    if (!mongod || !("config" in mongod) || isNewer(newest, mongod.config)) return false;
    return voter.arbiter || typeof mongod.position === "object";
  };
  const voters = votersIn(members);
  const [ids, newestIds] = [voters, votersIn(newest.members)].map((all) => all.map(({ id }) => id).join());
  const provable = ids === newestIds && voters.filter(backs).length * 2 > voters.length;
  const kept = members.map((member) => podNameOf(member, cluster));
  const unheard = cluster.pods.filter(
    ({ name, alive }) => alive && isMute(probes.get(name)?.mongod) && !kept.includes(name),
  );
  const primarySeen = showsPrimary(local) || ofThisSet.some(([, { mongod }]) => showsPrimary(mongod));
  const voterPods = voters.flatMap((voter) => podNameOf(voter, cluster) ?? []);
  const unrivalled =
    (change.outranks === true && voterPods[0] === self) || !voterPods.some((name) => isMute(probes.get(name)?.mongod));
  const mayLoseWrites = giveUp !== undefined || rules.recovery === "available";
  return checkShape(members).concat(
    broken({
      "nothing is forced in manual recovery": giveUp !== undefined || rules.recovery !== "manual",
      "nothing is forced while a primary is in sight": !primarySeen,
      "a force builds on the newest configuration": version === newest.version,
      "a force keeps the voters, and a majority of them hold its configuration": provable || mayLoseWrites,
      "beside a silent voter, only the first voter forces, and outranks it": unrivalled || mayLoseWrites,
      "a running pod is given up only by name": provable || unheard.every(({ name }) => giveUp?.includes(name)),
    }),
  );
}
