// A forced configuration of the surviving members alone. It can lose acknowledged writes.
import { addressOf, isIp, parseAddress } from "../core/addresses.js";
import {
  defaultsToOne,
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
import { ask, foundClaims, type Ask } from "../core/snapshot.js";
import { foreignIds, type MemberView, type ReplicaSetView } from "../core/view.js";
import { holdsOtherSet } from "../identity/admission.js";
import { possibleClaims } from "../identity/claims.js";
import type { Step } from "../executor/step.js";
import type { ChangeOf } from "../executor/table.js";
import { commandRefusal, type Refusal } from "./command-plan.js";
import { isUnderNewNames } from "./renaming.js";

/** Above any version that the members which are given up may have reached meanwhile, by several forces of their own. */
const RECOVERY_JUMP = 1_000_000;

/** A pod whose mongod answers, holds this set's configuration, and is not shown to be empty. */
export interface Survivor {
  readonly pod: Pod;
  readonly mongod: HoldingMongod;
  /** Absent if the newest configuration has no member for it. */
  readonly member?: MemberView;
}

export interface Recovery {
  readonly kind: "recovery";
  readonly change: ChangeOf<"force">;
  readonly dropped: readonly MemberView[];
  /** The volumes have come under new names. The members under the old ones, if they run, go on as a set of their own. */
  readonly separate: boolean;
  /** Pods and hosts that would be given up although Kubernetes does not say that they are gone. */
  readonly unconfirmed: readonly string[];
}

/** In name order. */
export function survivorsOf({ cluster, snapshot, config, members }: ReplicaSetView): Survivor[] {
  return cluster.pods.flatMap((pod) => {
    const mongod = snapshot.probes.get(pod.name)?.mongod;
    const member = members.find((each) => each.ours && each.pod === pod);
    if (!holdsConfiguration(mongod) || holdsOtherSet(mongod, config)) return [];
    return member?.entry.arbiter || dataOf(mongod) !== "empty" ? [{ pod, mongod, member }] : [];
  });
}

/** The first by name among those with the newest data, and a member before a former one. */
export function newestSurvivor(survivors: readonly Survivor[]): string | undefined {
  const placed = survivors.flatMap(({ pod, mongod, member }) => {
    const position = positionOf(mongod);
    return position && !member?.entry.arbiter ? [{ name: pod.name, position, former: member ? 0 : 1 }] : [];
  });
  return placed.sort((a, b) => comparePositions(b.position, a.position) || a.former - b.former)[0]?.name;
}

/** The member's entry, with the address at which its pod answers today if it is a survivor. */
export function withCurrentAddresses(member: MemberView, view: ReplicaSetView): Member {
  const { entry, pod, name } = member;
  const answers = survivorsOf(view).some((each) => each.member === member) && view.snapshot.probes.get(name)?.resolves;
  const host = pod && answers && member.outdated && addressOf(pod, view.naming);
  return host ? withHost(entry, host, name) : entry;
}

/** A force is sent to the local mongod, as long as that still holds what it held when the force was planned. */
export function forceStep(
  { snapshot: { self, local }, config }: ReplicaSetView,
  change: ChangeOf<"force" | "recover">,
): Step {
  return { target: self, precondition: { kind: "no-primary", config: configurationOf(local) ?? config }, change };
}

/** `seen` are members whose pods do not answer us, but which a surviving mongod can reach. */
function whyNotNewest(own: Survivor, survivors: readonly Survivor[], seen: readonly MemberView[]): string | undefined {
  const positions = [
    ...survivors
      .filter(({ member }) => !member?.entry.arbiter)
      .map(({ pod, mongod }) => ({ name: pod.name, position: positionOf(mongod) })),
    ...seen.filter(({ entry }) => !entry.arbiter).map(({ name, status }) => ({ name, position: status.position })),
  ];
  const unread = positions.find(({ position }) => !position);
  const ownPosition = positionOf(own.mongod);
  if (unread || !ownPosition)
    return `The position of ${unread?.name} cannot be read: the login needs find on local.oplog.rs.`;
  const newer = positions.find(({ position }) => position && comparePositions(position, ownPosition) > 0);
  const foreign = seen.some(({ name, ours }) => name === newer?.name && !ours);
  const remedy = foreign ? "Try again once MongoDB has copied that here." : "Run recover there.";
  return newer && `${newer.name} has newer data than ${own.pod.name}. ${remedy}`;
}

/** Pods that Kubernetes shows as running, and whose mongods tell us nothing. They may be beyond a partition. */
function unheardPods({ cluster, snapshot }: ReplicaSetView): string[] {
  const isHeard = (mongod?: Mongod): boolean =>
    holdsConfiguration(mongod) || dataOf(mongod) === "empty" || mongod?.kind === "standalone";
  return cluster.pods
    .filter(({ name, alive }) => alive && !isHeard(snapshot.probes.get(name)?.mongod))
    .map(({ name }) => name);
}

/** A member gets no vote from one that has newer data. */
function canElect(up: readonly MemberView[], members: readonly MemberView[]): boolean {
  const votes = (among: readonly MemberView[]): number => among.filter(({ entry }) => entry.votes > 0).length;
  const placeOf = ({ mongod, status }: MemberView): Position | undefined => positionOf(mongod) ?? status.position;
  const backs = (voter: MemberView, candidate: MemberView): boolean => {
    const [its, theirs] = [placeOf(voter), placeOf(candidate)];
    return !its || !theirs || comparePositions(its, theirs) <= 0;
  };
  return up.some(
    (candidate) =>
      candidate.entry.priority > 0 &&
      votes(up.filter((voter) => backs(voter, candidate))) >= majorityOf(votes(members)),
  );
}

/** For a former member whose volume has the newest data that is left. */
const entryFor = (pod: Pod, { config, naming }: ReplicaSetView): Member =>
  memberFor(pod, unusedId(config.members), addressOf(pod, naming) ?? "");

/** Every claim that the set may have, and what is at the old addresses of a set whose mongods have lost their names. */
export function askForRecovery({ snapshot, cluster, members }: ReplicaSetView): Ask | undefined {
  const mayBeCopy = snapshot.local.kind === "outside" || members.some(({ moved }) => moved);
  const left = members.filter(({ entry, pod, outdated }) => outdated || (!pod && isIp(parseAddress(entry.host).name)));
  return ask(snapshot, {
    claims: possibleClaims(cluster),
    oldAddresses: mayBeCopy ? left.map(({ entry }) => entry.host) : [],
  });
}

export function planRecover(view: ReplicaSetView): Recovery | Refusal {
  const { config, members, witness } = view;
  const { self, claims } = view.snapshot;
  if (claims.kind === "unknown") return commandRefusal(`The volume claims cannot be read (${claims.detail}).`);
  if (witness) return commandRefusal(`A primary is reachable from ${witness}.`);
  const survivors = survivorsOf(view);
  const own = survivors.find(({ pod }) => pod.name === self);
  if (!own) return commandRefusal(`${self} holds none of the set's data, or does not answer at its pod's IP.`);
  if (own.member?.entry.arbiter) return commandRefusal(`${self} is an arbiter, and holds no data.`);
  const loading = survivors.find(({ mongod }) => mongod.kind === "loading");
  if (loading) return commandRefusal(`${loading.pod.name} is still starting. Try again in a few seconds.`);

  const survivorOf = (member: MemberView): Survivor | undefined => survivors.find((each) => each.member === member);
  const isReached = ({ healthy, status }: MemberView): boolean =>
    !status.self && (healthy || status.state === "recovering");
  const seen = members.filter((member) => !survivorOf(member) && isReached(member));
  const refusal = whyNotNewest(own, survivors, seen);
  if (refusal) return commandRefusal(refusal);

  const up = members.filter((member) => seen.includes(member) || survivorOf(member)?.mongod.kind === "member");
  const found = foundClaims(view.snapshot);
  const voidBefore = Math.max(0, ...found.flatMap(({ mark }) => (mark?.setId === config.setId ? mark.before : [])));
  // A configuration that only a mongod outside it holds never reaches the others, and the voters of a void one are fenced.
  if (view.source.kind === "member" && config.version >= voidBefore && canElect(up, members))
    return commandRefusal("A majority of the voters is up, and can elect a primary without force.");

  const surviving = members.filter((member) => seen.includes(member) || survivorOf(member));
  // With its arbiter, a smaller set could acknowledge writes on one member by default, where it used to wait for a majority.
  const weakened = defaultsToOne(surviving.map(({ entry }) => entry)) && !defaultsToOne(config.members);
  const kept = surviving.filter(({ entry }) => !(weakened && entry.arbiter));
  // An old address may be that of a member of the set that these volumes were copied from, which must not hear of this.
  const unresolved = kept.find((member) => member.outdated && withCurrentAddresses(member, view) === member.entry);
  if (unresolved && survivorOf(unresolved))
    return commandRefusal(`The new address of ${unresolved.name} does not resolve yet. See status.`);
  const entries = kept.map((member) => withCurrentAddresses(member, view));
  const ownEntry = own.member ? withCurrentAddresses(own.member, view) : entryFor(own.pod, view);
  const others = entries.filter(({ id }) => id !== ownEntry.id);
  const voting = others.filter(({ votes }) => votes > 0).length < MAX_VOTERS;
  // The newest survivor must be able to win, or an older one would roll it back.
  const voter = withVote(ownEntry);
  const leader = voting ? { ...voter, priority: voter.priority || 1, hidden: false, delay: 0 } : ownEntry;
  const next = own.member ? replace(entries, leader) : [...entries, leader];

  const dropped = members.filter((member) => !kept.includes(member));
  const unheard = unheardPods(view).filter((name) => !kept.some((member) => member.name === name));
  const droppedPods = dropped.flatMap(({ ours, name }) => (ours ? name : []));
  const givenUp = [...new Set([...givenUpIn(config.members), ...droppedPods, ...unheard])].filter(
    (name) => name !== self,
  );
  const separate = isUnderNewNames(view);
  // Kubernetes cannot speak for a member outside the cluster.
  const foreign = dropped.filter(({ ours, entry }) => !separate && !ours && !isIp(parseAddress(entry.host).name));
  const keptClaims = [own.pod, ...kept.map(({ pod }) => pod)].flatMap((pod) => pod?.claims ?? []);
  const marking = {
    namespace: view.naming.namespace,
    claims: found.filter(({ name }) => !keptClaims.includes(name)),
    survivors: survivors.map(({ pod }) => pod.name),
    mark: { setId: config.setId, before: Math.max(config.version, voidBefore) + RECOVERY_JUMP },
  };
  return {
    kind: "recovery",
    change: { kind: "force", members: withGivenUp(next, givenUp, foreignIds(view)), version: config.version, marking },
    dropped,
    separate,
    unconfirmed: [...unheard, ...foreign.map(({ name }) => name)],
  };
}
