// A forced configuration of the surviving members alone. It can lose acknowledged writes.
import { addressOf, isIp, isOutdated, parseAddress } from "../model/addresses.js";
import { holdsOtherSet } from "../model/admission.js";
import { givenUpIn, MAX_VOTERS, withGivenUp, withHost, withVote, type Member } from "../model/configuration.js";
import { comparePositions, configurationOf, dataOf, holdsConfiguration, positionOf } from "../model/mongod.js";
import type { HoldingMongod, Mongod } from "../model/mongod.js";
import type { Pod } from "../model/pod.js";
import { majorityOf } from "../model/quorum.js";
import type { Force, Step } from "../model/step.js";
import { foreignIds, type MemberView, type ReplicaSetView } from "../model/view.js";

/** A pod whose mongod answers, holds this set's configuration, and is not shown to be empty. */
export interface Survivor {
  readonly pod: Pod;
  readonly mongod: HoldingMongod;
  /** Absent if the newest configuration has no member for it. */
  readonly member?: MemberView;
}

interface Recovery {
  readonly change: Force;
  readonly dropped: readonly MemberView[];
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

/** The member's entry, with the address at which its pod answers today if it is a survivor. */
export function readdressed(member: MemberView, view: ReplicaSetView): Member {
  const { entry, pod, name } = member;
  const answers = survivorsOf(view).some((each) => each.member === member) && view.snapshot.probes.get(name)?.resolves;
  const host = pod && answers && isOutdated(entry.host, pod) && addressOf(pod, view.naming);
  return host ? withHost(entry, host, name) : entry;
}

/** A force is sent to the local mongod, as long as that still holds what it held when the force was planned. */
export function forceStep({ snapshot: { self, local }, config }: ReplicaSetView, change: Force): Step {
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
  return newer && `${newer.name} has newer data than ${own.pod.name}. Run recover there.`;
}

/** Pods that Kubernetes shows as running, and whose mongods tell us nothing. They may be beyond a partition. */
function unheardPods({ cluster, snapshot }: ReplicaSetView): string[] {
  const isHeard = (mongod?: Mongod): boolean =>
    holdsConfiguration(mongod) || dataOf(mongod) === "empty" || mongod?.kind === "standalone";
  return cluster.pods
    .filter(({ name, alive }) => alive && !isHeard(snapshot.probes.get(name)?.mongod))
    .map(({ name }) => name);
}

export function planRecover(view: ReplicaSetView): Recovery | { refusal: string } {
  const { config, members, witness } = view;
  const { self } = view.snapshot;
  if (witness) return { refusal: `A primary is reachable from ${witness}.` };
  const survivors = survivorsOf(view);
  const own = survivors.find(({ pod }) => pod.name === self);
  if (!own) return { refusal: `${self} holds none of the set's data, or does not answer at its pod's IP.` };
  if (own.member?.entry.arbiter) return { refusal: `${self} is an arbiter, and holds no data.` };
  const loading = survivors.find(({ mongod }) => mongod.kind === "loading");
  if (loading) return { refusal: `${loading.pod.name} is still starting. Try again in a few seconds.` };

  const survivorOf = (member: MemberView): Survivor | undefined => survivors.find((each) => each.member === member);
  const isReached = ({ healthy, status }: MemberView): boolean =>
    !status.self && (healthy || status.state === "recovering");
  const seen = members.filter((member) => !survivorOf(member) && isReached(member));
  const refusal = whyNotNewest(own, survivors, seen);
  if (refusal) return { refusal };
  const newest = `the newest configuration (version ${config.version})`;
  if (!own.member) return { refusal: `${self} is not a member of ${newest}. Run recover on a member.` };

  const up = members.filter((member) => seen.includes(member) || survivorOf(member)?.mongod.kind === "member");
  const votes = (among: readonly MemberView[]): number => among.filter(({ entry }) => entry.votes > 0).length;
  // A configuration that only a mongod outside it holds never reaches the others.
  const canElect = view.source.kind === "member" && up.some(({ entry }) => entry.priority > 0);
  if (canElect && votes(up) >= majorityOf(votes(members))) {
    return { refusal: "A majority of the voters is up, and can elect a primary without force." };
  }

  const kept = members.filter((member) => seen.includes(member) || survivorOf(member));
  const entries = kept.map((member) => {
    const entry = readdressed(member, view);
    if (member !== own.member || (entry.votes === 0 && votes(kept) >= MAX_VOTERS)) return entry;
    // The newest survivor must be able to win, or an older one would roll it back.
    const voter = withVote(entry);
    return { ...voter, priority: voter.priority || 1, hidden: false, delay: 0 };
  });
  const dropped = members.filter((member) => !kept.includes(member));
  const unheard = unheardPods(view).filter((name) => !kept.some((member) => member.name === name));
  const droppedPods = dropped.flatMap(({ ours, name }) => (ours ? name : []));
  const givenUp = new Set([...givenUpIn(config.members), ...droppedPods, ...unheard]);
  // Kubernetes cannot speak for a member outside the cluster.
  const foreign = dropped.filter(({ ours, entry }) => !ours && !isIp(parseAddress(entry.host).name));
  return {
    change: { kind: "force", members: withGivenUp(entries, [...givenUp], foreignIds(view)), version: config.version },
    dropped,
    unconfirmed: [...unheard, ...foreign.map(({ name }) => name)],
  };
}
