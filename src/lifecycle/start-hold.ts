// Decides how long the sidecar's startup probe delays mongod's start. A mongod on an emptied volume has forgotten the writes that it
// acknowledged, and would vote for a member that lacks them. So that mongod does not start until the primary has taken its vote away, or
// the vote is shown to be harmless.
import { comparePositions, dataOf, hasEmptyVolume, holdsConfiguration, positionOf } from "../core/mongod.js";
import type { Cluster, Pod } from "../core/pod.js";
import { majorityOf } from "../core/quorum.js";
import { askToRead, foundClaims, type ReadRequest, type Policy } from "../core/snapshot.js";
import { isPrimaryView, type Observation, type ReplicaSetView } from "../core/view.js";
import { possibleClaims, unseenClaims } from "../identity/claims.js";
import { withView } from "../identity/view.js";
import type { Memory, PlanningContext } from "../membership/hysteresis.js";
import { waitWithoutTimers, NOTHING_TO_DO, type Turn } from "../membership/turn.js";
import { describeMongod } from "../membership/mongod-remedies.js";
import { holdsUpLaterPod } from "./ordered-start.js";

const AWAITING_VOTE_REMOVAL = "The primary takes that vote first.";

/**
 * The pods whose mongods still act as members under an outdated configuration, and lack writes that another pod has. The vote of an
 * emptied member could elect one of them.
 */
function podsWithOlderConfiguration({ snapshot, config, source }: ReplicaSetView): string[] {
  const newest = positionOf(source);
  return [...snapshot.probes].flatMap(([name, { mongod }]) => {
    if (mongod.kind !== "member" || mongod.config.setId !== config.setId) return [];
    const position = positionOf(mongod);
    const lags = position && newest && comparePositions(position, newest) < 0;
    return lags && mongod.config.version < config.version ? name : [];
  });
}

/** Why the vote of a member with an emptied volume could still elect a primary that lacks writes. Undefined if the vote is harmless. */
function whyVoteMayHarm(view: ReplicaSetView, podName: string): string | undefined {
  const { members, primary, primarySeenBy, cluster } = view;
  const own = members.find(({ name }) => name === podName);
  const voters = members.filter(({ entry }) => entry.votes > 0);
  const withData = voters.filter(({ entry }) => !entry.arbiter);
  // The emptied member's vote is harmless if its pod has a new address: candidates still ask for that vote at the old address.
  if (own?.outdated) return undefined;
  const outOfDate = primarySeenBy === undefined ? podsWithOlderConfiguration(view) : [];
  if (outOfDate.length > 0)
    return `There is no primary, and ${outOfDate.join(", ")} could still be elected under an older configuration, which a heartbeat from the other members replaces.`;
  // The emptied member's vote is harmless in a set where a majority write needs every data-bearing voter: the other voters then have
  // every such write.
  const isDataVoter = own !== undefined && withData.includes(own);
  const isOnlyVoter = isDataVoter && withData.length === 1;
  if (isDataVoter && !isOnlyVoter && withData.length <= majorityOf(voters.length)) return undefined;
  if (isPrimaryView(view) && !own?.entry.votes) return view.source.committed ? undefined : AWAITING_VOTE_REMOVAL;
  // A primary outside Kubernetes has no sidecar that would take the emptied member's vote away, so delaying that mongod's start would
  // not help.
  if (primarySeenBy !== undefined) return primary?.ours === false ? undefined : AWAITING_VOTE_REMOVAL;

  // If the emptied member is the set's only voter, it will copy its data from any member without a vote, and then elect itself. So
  // those members must all have the same newest write before it may start.
  const holders = isOnlyVoter ? members.filter(({ entry }) => !entry.arbiter) : withData;
  const others = holders.filter((voter) => voter !== own && voter.data !== "empty");
  const positions = others.map(({ mongod, ours, down, status }) =>
    ours || down ? positionOf(mongod) : status.position,
  );
  const away = others.filter((_voter, index) => !positions[index]).map(({ name }) => name);
  const [first] = positions;
  if (positions.every((position) => position && first && comparePositions(position, first) === 0)) return undefined;
  if (
    holdsUpLaterPod(
      cluster,
      podName,
      members.map(({ name }) => name),
    )
  )
    return undefined;
  return away.length === 0
    ? "The other voters are still copying each other's last writes, or electing a primary."
    : `There is no primary, and ${away.join(", ")} may have the only copy of some writes. Bring them back; if they are gone for good, run \`mongo-k8s-sidecar recover\` in a pod that has the data.`;
}

/**
 * Why a mongod on an empty volume must still wait although no pod that answers holds a replica set: a set may exist on a pod or volume
 * that cannot be read.
 */
function whySetMayExist(
  observation: Observation,
  cluster: Cluster,
  others: readonly Pod[],
  policy: Policy,
): string | undefined {
  const { probes, claims, self } = observation;
  // With BOOTSTRAP=eager, a person vouches that no replica set exists when the Role may not read volume claims. That does not override
  // a claim which the sidecar can read, and which may hold a set.
  if ((policy.bootstrap === "eager" && claims.kind === "forbidden") || holdsUpLaterPod(cluster, self, []))
    return undefined;
  const refusesLogin = [...probes].find(
    ([, { mongod }]) => mongod.kind === "unauthorized" && mongod.setName !== undefined,
  );
  if (refusesLogin) return describeMongod(refusesLogin[1].mongod, refusesLogin[0]).message;
  if (claims.kind === "unknown") return `The volume claims cannot be read (${claims.detail}).`;
  const showsNoSet = ({ name }: Pod): boolean => {
    const mongod = probes.get(name)?.mongod;
    return (
      name === self || mongod?.kind === "standalone" || mongod?.kind === "unauthorized" || dataOf(mongod) === "empty"
    );
  };
  const seen = cluster.pods.filter(showsNoSet).flatMap((pod) => pod.claims);
  const unseen = [
    ...others
      .filter((pod) => policy.bootstrap !== "eager" && pod.started && pod.claims.length === 0 && !showsNoSet(pod))
      .map(({ name }) => name),
    ...(claims.kind === "forbidden"
      ? others.filter((pod) => pod.started).flatMap((pod) => pod.claims)
      : unseenClaims(foundClaims(observation), cluster, observation)),
  ].filter((name) => !seen.includes(name));
  if (unseen.length === 0) return undefined;
  return `${unseen.join(", ")} may hold a set, and no running mongod shows that yet. Scale up or repair those pods, and let the pods reach each other's sidecar port; if their data is not wanted, delete their claims.`;
}

/** For each replica set that the pods hold: its members and their state, as reported by a pod that holds that set. */
function viewOfEachSet(observation: Observation): ReplicaSetView[] {
  const holders = [...observation.probes].flatMap(([name, { mongod }]) =>
    holdsConfiguration(mongod) ? { name, mongod } : [],
  );
  const bySet = new Map(holders.map((holder) => [holder.mongod.config.setId, holder]));
  return [...bySet.values()].flatMap(
    ({ name, mongod }) => withView({ ...observation, self: name, local: mongod }).view ?? [],
  );
}

export interface StartState {
  /** True once the sidecar has decided that the mongod on the empty volume may start. */
  readonly mayStart?: boolean;
}

export function holdMongodStart(
  observation: Observation,
  { mayStart, memory }: StartState & { readonly memory: Memory },
  { policy }: PlanningContext,
): Turn<StartState & { memory?: Memory }> | ReadRequest {
  const { local, cluster, self } = observation;
  if (!hasEmptyVolume(local) || mayStart || cluster.kind === "unknown") return NOTHING_TO_DO;
  const released = { kind: "turn", stateChanges: { mayStart: true }, nextPassInMs: 0 } as const;
  // An arbiter may start at once, since it has no writes to forget. While the set is paused, no sidecar would take the emptied
  // member's vote away, so delaying that mongod's start would not help.
  const isArbiter = cluster.pods.some(({ name, options }) => name === self && options.arbiter);
  if (isArbiter || cluster.statefulSets.some(({ pause }) => pause)) return released;

  const others = cluster.pods.filter(({ name }) => name !== self);
  const views = viewOfEachSet(observation);
  const unread =
    askToRead(observation, { probes: others }) ??
    askToRead(observation, { claims: views.length === 0 ? possibleClaims(cluster) : [] });
  if (unread) return unread;
  const why =
    views.length === 0
      ? whySetMayExist(observation, cluster, others, policy)
      : views.map((view) => whyVoteMayHarm(view, self)).find(Boolean);
  if (why === undefined) return released;
  const message = `The volume of ${self} is empty, so its mongod does not start while its vote could elect a member that lacks writes. ${why}`;
  return { ...waitWithoutTimers({ reason: "start-held", message }, memory), skipsDeclarationsAndStamp: true };
}
