// Judges whether a set has converged after its faults are healed, and whether it could have. Both are judged from the models' own
// state, never from what a sidecar reports.
import { diskOf, FOREIGN_HOST, namesOriginal } from "./promises.js";
import { isMajority, newer, voters } from "./replication.js";
import type { World } from "./world.js";

/** Says how the set still differs from what the pods call for. Undefined when the set has converged. */
export function whyNotConverged({ mongo, kubernetes, promises, declarations }: World) {
  const { primary, servers, now } = mongo;
  if (mongo.heldSets.length > 1) return "there are two sets";
  if (!primary || !(now - promises.acknowledged?.at <= 6000)) return "it takes no majority writes";
  const { members } = primary.config;
  const live = kubernetes.pods.filter(
    (pod) => pod?.ready && pod.deletedAt === undefined && pod.ordinal < kubernetes.replicas,
  );
  const missing = live.find(
    ({ ordinal }) => !servers[ordinal].log || !members.some(({ host }) => servers[ordinal].hosts.includes(host)),
  );
  if (missing) return `mongo-${missing.ordinal} is not a member`;
  if (kubernetes.lostAt.size > 0) return undefined;
  if (declarations?.areKeptOn(primary) === false && !kubernetes.pods[primary.index].sidecarFault)
    return "it is not as declared";
  if (
    live.length !== kubernetes.replicas ||
    kubernetes.pods.some((pod) => pod && (pod.revision !== kubernetes.revision || !live.includes(pod)))
  ) {
    return "the StatefulSet has not settled";
  }
  if (members.filter(({ host }) => host !== FOREIGN_HOST).length !== live.length) return "a member has no pod";
  // A voter outside Kubernetes is down. The sidecars may not take its vote, and taking another member's vote would not help, so the
  // set counts as converged with any number of voters.
  if (members.some(({ host, votes }) => host === FOREIGN_HOST && votes && !mongo.sighting(primary, host)))
    return undefined;
  const able = members.filter(({ host, votes }) => votes || host !== FOREIGN_HOST).length;
  const wanted = able <= 2 ? able : Math.min(7, able - ((able + 1) % 2));
  return voters(primary.config).length === wanted ? undefined : `it does not have ${wanted} voters`;
}

/**
 * Whether the primary is waiting for running voters, either to commit its configuration or to replicate to within two seconds of
 * it.
 */
export function isReplicating({ mongo }: World) {
  const { primary, servers, now } = mongo;
  const running = primary ? voters(primary.config).map((member) => servers[diskOf(member)]) : [];
  if (!primary || running.some(({ phase }) => phase !== "running")) return false;
  return !mongo.committed(primary) || running.some(({ log }) => now - log?.at > 2000);
}

/**
 * Whether a person must repair a sidecar before the set can converge. Only a pod's own sidecar can initiate, force a configuration or
 * let a frozen mongod be primary again, and only two other sidecars can act in place of the primary's sidecar.
 */
export function lacksSidecar({ mongo, kubernetes }: World) {
  const { primary } = mongo;
  const broken = kubernetes.pods.filter((pod) => pod?.sidecarFault);
  if (!primary || broken.length > 2 || broken.some(({ fenced, mayStart }) => fenced || !mayStart)) return true;
  const canStandIn = ({ ordinal, sidecarFault, deletedAt }) =>
    !sidecarFault &&
    deletedAt === undefined &&
    ordinal < kubernetes.replicas &&
    mongo.servers[ordinal].log &&
    mongo.servers[ordinal].answers;
  return !primary.config.members.some((member) => {
    const pod = kubernetes.pods[diskOf(member)];
    return pod && mongo.reach(primary, member.host) && canStandIn(pod);
  });
}

/**
 * For a set that has not converged: the reason why no safe step could make it writable, such as a lost majority. Undefined if there is
 * no such reason, in which case the sidecars are at fault.
 */
export function whyStallIsUnavoidable(world: World) {
  const { mongo, kubernetes, setup, onlyPlannedChanges, policy } = world;
  const { servers, primary, heldSets } = mongo;
  const { replicas, lostAt, claims, pods } = kubernetes;
  if (replicas === 0) return "scaled to zero";
  if (heldSets.length > 1) return undefined;
  if (primary) {
    const waitsForLost = setup.arbiter && (!primary.lastCommitted || !mongo.committed(primary)) && lostAt.size > 0;
    if (setup.arbiter && !setup.acceptsLoss && [0, 1].some((ordinal) => lostAt.has(ordinal)))
      return "beside an arbiter, the other member with data was lost, and nobody chose to write to one copy";
    return waitsForLost ? "beside an arbiter, the only other member with data was lost before an election" : undefined;
  }
  if (heldSets.length === 0) {
    if (servers.some(({ config }) => config)) return "every volume with data was wiped";
    if (setup.listOnly && replicas === 1 && policy.bootstrap !== "eager") return "a lone first pod cannot read claims";
    if (lostAt.size > 0) return "a node was lost before the set formed";
    return [...claims].some(([ordinal, { bound }]) => bound && ordinal >= replicas) && !setup.listOnly
      ? "an unseen volume was left before the set formed"
      : undefined;
  }

  const running = servers.filter(({ phase, log }) => phase === "running" && log);
  const newest = running.reduce((found, { config }) => (!found || newer(config, found) ? config : found), undefined);
  if (newest?.version < world.promises.voidBefore && [...claims.values()].some(({ mark }) => mark))
    return "the volumes that a recovery kept are not running";
  if (newest && namesOriginal(world, newest)) {
    const allSeen = pods.every((pod, ordinal) => (pod ? servers[ordinal].phase === "running" : ordinal >= replicas));
    return policy.recovery === "restore" && allSeen && !world.promises.copiesLookLikeMove
      ? undefined
      : "the volumes are copies";
  }
  const isUp = (member) => running.includes(servers[diskOf(member)]);
  if (!newest || !isMajority(newest, isUp)) {
    // With the preStop hook and a Role that reads the StatefulSet, rollouts and scale-downs must never leave too few voters (a promise of
    // docs/safety.md). So in that case the lack of voters is the sidecars' fault.
    if (onlyPlannedChanges && setup.hook && !setup.listOnly) return undefined;
    return lostAt.size > 0
      ? "a majority was lost with its nodes"
      : "a majority was scaled away, wiped or is not running";
  }
  const atItsAddress = (member) => isUp(member) && servers[diskOf(member)].hosts.includes(member.host);
  // A mongod that cannot find itself in its configuration sends no heartbeats, so nobody learns that configuration from it.
  const spreads = running.some(({ config, member }) => member && !newer(newest, config));
  if (spreads && isMajority(newest, atItsAddress)) {
    const electable = newest.members
      .filter((member) => member.priority > 0 && atItsAddress(member))
      .map((member) => servers[diskOf(member)]);
    const backs = (candidate) => (member) => {
      const { log } = servers[diskOf(member)];
      return atItsAddress(member) && (candidate.log.term - log.term || candidate.log.at - log.at) >= 0;
    };
    return electable.some((candidate) => isMajority(newest, backs(candidate)))
      ? undefined
      : "only a member that may not stand has the newest data";
  }
  if (running.some(({ log }) => log.at < world.promises.restoredAt + 1000)) return "the volumes are copies";
  const renamed =
    setup.dns && newest.members.some((member) => member.host !== FOREIGN_HOST && isUp(member) && !atItsAddress(member));
  if (renamed) {
    const isSeen = (member) => isUp(member) && pods[diskOf(member)] && pods[diskOf(member)].deletedAt === undefined;
    if (!newest.members.every(isSeen)) return "the names changed, and a member's volume is not seen";
    if (mongo.oldAddressesAreSilent) return "the names changed, and the old ones stay silent";
    const isStamped = (member) =>
      atItsAddress(member) ||
      (servers[diskOf(member)].stamp?.host === member.host && servers[diskOf(member)].stamp.memberId === member.id);
    return newest.members.every(isStamped) ? undefined : "the names changed, and a volume has no stamp";
  }
  // The members' addresses have changed. Forcing the new addresses is safe only if a majority of the voters run in pods that are
  // not terminating, and have the same voters in their configuration as the newest configuration has.
  const idsOf = (config) =>
    voters(config)
      .map(({ id }) => id)
      .join();
  const backsForce = (member) => {
    const pod = pods[diskOf(member)];
    return (
      isUp(member) &&
      pod !== undefined &&
      pod.deletedAt === undefined &&
      idsOf(newest) === idsOf(servers[diskOf(member)].config)
    );
  };
  if (!isMajority(newest, backsForce)) return "the addresses changed, and too few pods have the newest voters";
  const ours = voters(newest).filter(({ host }) => host !== FOREIGN_HOST);
  const allAnswer = ours.every((member) => servers[diskOf(member)].phase === "running");
  return allAnswer || backsForce(ours[0])
    ? undefined
    : "the addresses changed, and the first voter cannot rule out an earlier force";
}
