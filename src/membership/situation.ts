// What the primary's rules work from: the roster, and how long each thing about it has been so.
import { splitOrdinal, wants } from "../discovery/names.js";
import { podIsLeaving } from "../discovery/pods.js";
import type { Cluster, Pod } from "../discovery/types.js";
import { obstacleTo } from "./admission.js";
import { observe, remaining, type Memory } from "./hysteresis.js";
import type { Roster, Seat } from "./roster.js";
import { majorityOf, votersOf } from "./tolerance.js";
import type { MemberMongod, Rules, Snapshot } from "./types.js";

/** A StatefulSet replaces a deleted pod within a fraction of this. */
const ABSENT_MS = 5000;

export interface Situation extends Roster {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly local: MemberMongod;
  readonly rules: Rules;
  readonly memory: Memory;
  readonly primary: Seat;
  /** Eligible pods whose mongods could be added. */
  readonly joiners: readonly Pod[];
}

export const terminating = (pod: Pod): string => `terminating ${pod.uid} ${pod.graceMs}`;

/** When most pods are excluded, the fault is more likely in their probe than in them. */
function hasBadProbe({ pods }: Cluster): boolean {
  const wanted = pods.filter(({ exclusion }) => exclusion !== "retired");
  return wanted.filter(({ exclusion }) => exclusion).length > wanted.length / 2;
}

function conditionsOf(seat: Seat, cluster: Cluster, previous: Memory): string[] {
  const { name, pod } = seat;
  if (seat.healthy && seat.eligible) return [`well ${name}`];
  const stillGoing = (!pod || pod.terminating) && previous.since.has(`stopped ${name}`);
  return [
    !seat.healthy && `unhealthy ${name}`,
    seat.down && `down ${name}`,
    // Time spent syncing does not count, or a long sync would end in a removal.
    (seat.down || (seat.healthy && !hasBadProbe(cluster))) && `ailing ${name}`,
    !pod && `absent ${name}`,
    pod?.terminating === true && terminating(pod),
    (seat.mongod?.kind === "stopping" || stillGoing) && `stopped ${name}`,
  ].filter((condition) => condition !== false);
}

export function assess(
  base: Pick<Situation, "snapshot" | "cluster" | "local" | "rules" | "primary">,
  roster: Roster,
  previous: Memory,
  now: number,
): Situation {
  const { snapshot, cluster, local, rules } = base;
  const joiners = roster.outsiders.filter((pod) => !pod.exclusion && !obstacleTo(pod, snapshot, roster));
  const calm = joiners.length === 0 && roster.seats.every((seat) => seat.healthy && (seat.eligible || !seat.ours));
  const conditions = [
    ...roster.seats.flatMap((seat) => conditionsOf(seat, cluster, previous)),
    ...joiners.map(({ name }) => `well ${name}`),
    ...(calm ? [`calm ${roster.config.version}`] : []),
  ];
  const memory = observe(previous, `primary ${roster.config.setId} ${local.term}`, conditions, rules, now);
  return { ...base, ...roster, joiners, memory };
}

/** A mongod that is shutting down takes no new connections, so a majority that rests on one can fail at any moment. */
function restsOnLeaver(seats: readonly Seat[]): boolean {
  const voters = votersOf(seats);
  const staying = voters.filter((seat) => seat.healthy && (seat.pod ? !isLeaving(seat) : !seat.ours));
  return staying.length < majorityOf(voters.length);
}

/** How long until the member counts as not coming back. Infinity while it is wanted. */
export function retiredIn(seat: Seat, { cluster, memory, seats, rules }: Situation): number {
  if (seat.pod) return seat.pod.exclusion === "retired" ? 0 : Infinity;
  if (!seat.ours) return Infinity;
  const { family, ordinal = -1 } = splitOrdinal(seat.name) ?? {};
  const set = cluster.statefulSets.find(({ name }) => name === family);
  if (set) return wants(set, seat.name) ? Infinity : 0;

  const siblings = cluster.pods.filter(({ statefulSet }) => family !== undefined && statefulSet === family);
  if (family === undefined) return seat.down ? 0 : Infinity;
  // A StatefulSet that is absent may be about to be applied again, so that alone retires nobody soon.
  if (cluster.statefulSetsReadable)
    return siblings.length === 0 ? remaining(memory, `down ${seat.name}`, rules.deadMs) : Infinity;

  // Its StatefulSet cannot be read. A scale-down takes the highest ordinals, and does not replace them.
  if (siblings.some(({ name }) => (splitOrdinal(name)?.ordinal ?? -1) > ordinal)) return Infinity;
  const gone = seat.down || memory.since.has(`stopped ${seat.name}`);
  if (!gone) return Infinity;
  const nextIsGoing = siblings.some((pod) => pod.terminating && splitOrdinal(pod.name)?.ordinal === ordinal - 1);
  return nextIsGoing && restsOnLeaver(seats) ? 0 : remaining(memory, `absent ${seat.name}`, ABSENT_MS);
}

export const isLeaving = ({ pod }: Seat): boolean => pod !== undefined && podIsLeaving(pod);
