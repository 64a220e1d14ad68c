// Plans the `recover` command's recovery: a forced reconfiguration that keeps only the surviving members. A recovery can lose acknowledged
// writes.
import { addressOf, isIp, parseAddress } from "../core/addresses.js";
import {
  defaultsToW1,
  givenUpIn,
  MAX_VOTERS,
  memberFor,
  replace,
  unusedId,
  withGivenUp,
  withHost,
  withVote,
  type Member,
} from "../core/configuration.js";
import {
  comparePositions,
  configurationOf,
  dataOf,
  holdsConfiguration,
  positionOf,
  type HoldingMongod,
  type Mongod,
  type Position,
} from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { majorityOf } from "../core/quorum.js";
import { askToRead, foundClaims, type ReadRequest } from "../core/snapshot.js";
import { foreignIds, type MemberView, type ReplicaSetView } from "../core/view.js";
import { holdsOtherSet } from "../identity/admission.js";
import { possibleClaims } from "../identity/claims.js";
import type { Step } from "../executor/step.js";
import type { ChangeOf } from "../executor/table.js";
import { commandRefusal, type Refusal } from "./command-plan.js";
import { isUnderNewNames } from "./renaming.js";

/**
 * The `recover` command's forced reconfiguration raises the configuration's version by this much. That is above any version that the
 * dropped members may have reached meanwhile, even by several forced reconfigurations of their own.
 */
const RECOVERY_VERSION_JUMP = 1_000_000;

/**
 * A pod that the `recover` command can keep in the set: its mongod answers, holds this set's configuration, and is not shown to be empty.
 */
export interface Survivor {
  readonly pod: Pod;
  readonly mongod: HoldingMongod;
  /** The surviving pod's entry among the set's members. Absent if the newest configuration no longer has that pod. */
  readonly member?: MemberView;
}

export interface Recovery {
  readonly kind: "recovery";
  readonly change: ChangeOf<"force">;
  readonly dropped: readonly MemberView[];
  /**
   * True when the recovered volumes are in pods with new names, as after a restore elsewhere. If the members under the old names still
   * run, they go on as a separate replica set.
   */
  readonly separate: boolean;
  /**
   * Pods and hosts that the `recover` command would drop from the set although they may still be running. A person must confirm each of
   * them by name.
   */
  readonly unconfirmed: readonly string[];
}

/**
 * The pods that the `recover` command can keep, in name order: those whose mongods answer and hold this set's data, or are its arbiters.
 */
export function survivorsOf({ cluster, snapshot, config, members }: ReplicaSetView): Survivor[] {
  return cluster.pods.flatMap((pod) => {
    const mongod = snapshot.probes.get(pod.name)?.mongod;
    const member = members.find((each) => each.ours && each.pod === pod);
    if (!holdsConfiguration(mongod) || holdsOtherSet(mongod, config)) return [];
    return member?.entry.arbiter || dataOf(mongod) !== "empty" ? [{ pod, mongod, member }] : [];
  });
}

/** The surviving pod with the newest write. Among equals, a member comes before a former member, and then the first by name. */
export function newestSurvivor(survivors: readonly Survivor[]): string | undefined {
  const withPosition = survivors.flatMap(({ pod, mongod, member }) => {
    const position = positionOf(mongod);
    return position && !member?.entry.arbiter ? [{ name: pod.name, position, former: member ? 0 : 1 }] : [];
  });
  return withPosition.sort((a, b) => comparePositions(b.position, a.position) || a.former - b.former)[0]?.name;
}

/**
 * The member's entry for the forced configuration. The entry gets the pod's present address if that pod's mongod answers, holds this
 * set, and that address resolves.
 */
export function withCurrentAddresses(member: MemberView, view: ReplicaSetView): Member {
  const { entry, pod, name } = member;
  const answers = survivorsOf(view).some((each) => each.member === member) && view.snapshot.probes.get(name)?.resolves;
  const host = pod && answers && member.outdated && addressOf(pod, view.naming);
  return host ? withHost(entry, host, name) : entry;
}

/**
 * A forced reconfiguration is sent to the local mongod, provided that this mongod still holds the configuration that it held when
 * the step was planned.
 */
export function forceStep(
  { snapshot: { self, local }, config }: ReplicaSetView,
  change: ChangeOf<"force" | "recover">,
): Step {
  return { target: self, precondition: { kind: "no-primary", config: configurationOf(local) ?? config }, change };
}

/**
 * Why the `recover` command may not run in this pod: another member has, or may have, a newer write. `reachedByPeer` are the members that
 * do not answer this sidecar, but that a surviving mongod can reach.
 */
function whyNotNewest(
  own: Survivor,
  survivors: readonly Survivor[],
  reachedByPeer: readonly MemberView[],
): string | undefined {
  const positions = [
    ...survivors
      .filter(({ member }) => !member?.entry.arbiter)
      .map(({ pod, mongod }) => ({ name: pod.name, position: positionOf(mongod) })),
    ...reachedByPeer
      .filter(({ entry }) => !entry.arbiter)
      .map(({ name, status }) => ({ name, position: status.position })),
  ];
  const unread = positions.find(({ position }) => !position);
  const ownPosition = positionOf(own.mongod);
  if (unread || !ownPosition)
    return `The oplog position of ${unread?.name} cannot be read: the login needs find on local.oplog.rs.`;
  const newer = positions.find(({ position }) => position && comparePositions(position, ownPosition) > 0);
  const foreign = reachedByPeer.some(({ name, ours }) => name === newer?.name && !ours);
  const remedy = foreign ? "Try again once MongoDB has copied that data here." : "Run recover there.";
  return newer && `${newer.name} has newer data than ${own.pod.name}. ${remedy}`;
}

/** Pods that Kubernetes shows as running, but whose mongods do not show what they hold. Those pods may be beyond a network partition. */
function unheardPods({ cluster, snapshot }: ReplicaSetView): string[] {
  const isHeard = (mongod?: Mongod): boolean =>
    holdsConfiguration(mongod) || dataOf(mongod) === "empty" || mongod?.kind === "standalone";
  return cluster.pods
    .filter(({ name, alive }) => alive && !isHeard(snapshot.probes.get(name)?.mongod))
    .map(({ name }) => name);
}

/**
 * Whether the members that are up can elect a primary without a forced reconfiguration. A candidate gets no vote from a member that
 * has newer writes.
 */
function canElect(up: readonly MemberView[], members: readonly MemberView[]): boolean {
  const votes = (among: readonly MemberView[]): number => among.filter(({ entry }) => entry.votes > 0).length;
  const newestWriteOf = ({ mongod, status }: MemberView): Position | undefined => positionOf(mongod) ?? status.position;
  const wouldVoteFor = (voter: MemberView, candidate: MemberView): boolean => {
    const [voterPosition, candidatePosition] = [newestWriteOf(voter), newestWriteOf(candidate)];
    return !voterPosition || !candidatePosition || comparePositions(voterPosition, candidatePosition) <= 0;
  };
  return up.some(
    (candidate) =>
      candidate.entry.priority > 0 &&
      votes(up.filter((voter) => wouldVoteFor(voter, candidate))) >= majorityOf(votes(members)),
  );
}

/** A new configuration entry for a former member, whose volume has the newest data that is left. */
const entryFor = (pod: Pod, { config, naming }: ReplicaSetView): Member =>
  memberFor(pod, unusedId(config.members), addressOf(pod, naming) ?? "");

/**
 * Asks for every volume claim that the set may have. If the volumes may be copies, also asks what answers at the members' old
 * addresses.
 */
export function askForRecovery({ snapshot, cluster, members }: ReplicaSetView): ReadRequest | undefined {
  const mayBeCopy = snapshot.local.kind === "outside" || members.some(({ moved }) => moved);
  const atOldAddresses = members.filter(
    ({ entry, pod, outdated }) => outdated || (!pod && isIp(parseAddress(entry.host).name)),
  );
  return askToRead(snapshot, {
    claims: possibleClaims(cluster),
    oldAddresses: mayBeCopy ? atOldAddresses.map(({ entry }) => entry.host) : [],
  });
}

export function planRecover(view: ReplicaSetView): Recovery | Refusal {
  const { config, members, primarySeenBy } = view;
  const { self, claims } = view.snapshot;
  if (claims.kind === "unknown") return commandRefusal(`The volume claims cannot be read (${claims.detail}).`);
  if (primarySeenBy) return commandRefusal(`A primary is reachable from ${primarySeenBy}.`);
  const survivors = survivorsOf(view);
  const own = survivors.find(({ pod }) => pod.name === self);
  if (!own) return commandRefusal(`${self} holds none of the set's data, or does not answer at its pod's IP.`);
  if (own.member?.entry.arbiter) return commandRefusal(`${self} is an arbiter, and holds no data.`);
  const loading = survivors.find(({ mongod }) => mongod.kind === "loading");
  if (loading) return commandRefusal(`${loading.pod.name} is still starting. Try again in a few seconds.`);

  const survivorOf = (member: MemberView): Survivor | undefined => survivors.find((each) => each.member === member);
  const isReached = ({ healthy, status }: MemberView): boolean =>
    !status.self && (healthy || status.state === "recovering");
  const reachedByPeer = members.filter((member) => !survivorOf(member) && isReached(member));
  const refusal = whyNotNewest(own, survivors, reachedByPeer);
  if (refusal) return commandRefusal(refusal);

  const up = members.filter((member) => reachedByPeer.includes(member) || survivorOf(member)?.mongod.kind === "member");
  const existingClaims = foundClaims(view.snapshot);
  const voidBefore = Math.max(
    0,
    ...existingClaims.flatMap(({ mark }) => (mark?.setId === config.setId ? mark.before : [])),
  );
  // No election can come if the newest configuration is held only by a mongod that is not in it, since that configuration never reaches the
  // other members. Nor can an election come if an earlier `recover` command dropped the members with this configuration, since their
  // sidecars keep them from being primary.
  if (view.source.kind === "member" && config.version >= voidBefore && canElect(up, members))
    return commandRefusal("A majority of the voters is up, and can elect a primary without force.");

  const surviving = members.filter((member) => reachedByPeer.includes(member) || survivorOf(member));
  // The arbiter is dropped too if, by staying in the smaller set, it would weaken the default write concern. MongoDB's default write
  // concern could drop from `w: "majority"` to `w: 1`.
  const weakensWriteConcern = defaultsToW1(surviving.map(({ entry }) => entry)) && !defaultsToW1(config.members);
  const kept = surviving.filter(({ entry }) => !(weakensWriteConcern && entry.arbiter));
  // When a set is started from copied volumes, no member may keep its old address. The set that these volumes were copied from may run
  // there, and must not get this configuration.
  const unresolved = kept.find((member) => member.outdated && withCurrentAddresses(member, view) === member.entry);
  if (unresolved && survivorOf(unresolved))
    return commandRefusal(`The new address of ${unresolved.name} does not resolve yet. See status.`);
  const entries = kept.map((member) => withCurrentAddresses(member, view));
  const ownEntry = own.member ? withCurrentAddresses(own.member, view) : entryFor(own.pod, view);
  const others = entries.filter(({ id }) => id !== ownEntry.id);
  const hasRoomForVote = others.filter(({ votes }) => votes > 0).length < MAX_VOTERS;
  // The surviving member with the newest data must be able to win the election, or a member with older data would win and roll those
  // writes back.
  const voter = withVote(ownEntry);
  const electableEntry = hasRoomForVote
    ? { ...voter, priority: voter.priority || 1, hidden: false, delay: 0 }
    : ownEntry;
  const nextMembers = own.member ? replace(entries, electableEntry) : [...entries, electableEntry];

  const dropped = members.filter((member) => !kept.includes(member));
  const unheard = unheardPods(view).filter((name) => !kept.some((member) => member.name === name));
  const droppedPods = dropped.flatMap(({ ours, name }) => (ours ? name : []));
  const givenUp = [...new Set([...givenUpIn(config.members), ...droppedPods, ...unheard])].filter(
    (name) => name !== self,
  );
  const separate = isUnderNewNames(view);
  // Kubernetes cannot confirm that a member outside Kubernetes is gone, so a person must confirm by name that the `recover` command may
  // drop it.
  const foreign = dropped.filter(({ ours, entry }) => !separate && !ours && !isIp(parseAddress(entry.host).name));
  const keptClaims = [own.pod, ...kept.map(({ pod }) => pod)].flatMap((pod) => pod?.claims ?? []);
  const marking = {
    namespace: view.naming.namespace,
    claims: existingClaims.filter(({ name }) => !keptClaims.includes(name)),
    survivors: survivors.map(({ pod }) => pod.name),
    mark: { setId: config.setId, before: Math.max(config.version, voidBefore) + RECOVERY_VERSION_JUMP },
  };
  return {
    kind: "recovery",
    change: {
      kind: "force",
      members: withGivenUp(nextMembers, givenUp, foreignIds(view)),
      version: config.version,
      marking,
    },
    dropped,
    separate,
    unconfirmed: [...unheard, ...foreign.map(({ name }) => name)],
  };
}
