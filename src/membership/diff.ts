// The membership diff: who joins, whose address changes, and who leaves. Adding needs the word of both
// Kubernetes and MongoDB, and nobody is removed whom both would have added.
import type { Pod } from "../discovery/types.js";
import { addressOf, isIp, isOutdated, parseAddress } from "./addresses.js";
import { holdsOtherSet, obstacleTo } from "./admission.js";
import { demotion, removal, type Grounds } from "./changes.js";
import { remaining, returnDelay } from "./hysteresis.js";
import {
  givenUpIn,
  withGivenUp,
  horizonNames,
  isHandSet,
  isWithheld,
  MAX_MEMBERS,
  memberFor,
  replace,
  withhold,
  withHost,
} from "./members.js";
import { holdsConfiguration } from "./mongods.js";
import type { Roster, Seat } from "./roster.js";
import { retiredIn, terminating, type Situation } from "./situation.js";
import { hasVoteToSpare, votersOf } from "./tolerance.js";
import type { Member, Proposal } from "./types.js";

const MAX_MEMBER_ID = 255;
/** For this share of the wait for a dead member, it may only be restarting. */
const RESTART_SHARE = 0.2;

/** Counts up, so that a departed member's id is not soon reused. */
function unusedId(members: readonly Member[]): number {
  const ids = members.map(({ id }) => id);
  let id = (Math.max(...ids) + 1) % (MAX_MEMBER_ID + 1);
  while (ids.includes(id)) id = (id + 1) % (MAX_MEMBER_ID + 1);
  return id;
}

function addition({ config, naming, seats }: Situation, pods: readonly Pod[], dueInMs: number): Proposal {
  const members = [...config.members];
  const horizons = horizonNames(members[0]?.horizons) !== "";
  for (const pod of pods) {
    const member = {
      ...memberFor(pod, unusedId(members), addressOf(pod, naming) ?? ""),
      ...(!horizons && { horizons: {} }),
    };
    members.push(member.votes > 0 && !member.arbiter ? withhold(member) : member);
  }
  const subjects = pods.map(({ name }) => name);
  const how = pods[0]?.options.arbiter ? "as an arbiter" : "without a vote";
  const message = `Add ${subjects.join(", ")} ${how}: the pod is eligible, its mongod answers, and joining erases nothing that is wanted.`;
  const foreignIds = seats.filter(({ ours }) => !ours).map(({ member }) => member.id);
  const givenUp = givenUpIn(members).filter((name) => !subjects.includes(name));
  return {
    step: { kind: "add", members: withGivenUp(members, givenUp, foreignIds) },
    reason: "new-pod",
    message,
    subjects,
    dueInMs,
    effect: "admit",
  };
}

/** An arbiter arrives with its vote, and the server takes only one. */
export function hasSeatFor(pod: Pod, { seats }: Roster): boolean {
  if (seats.length >= MAX_MEMBERS) return false;
  return !pod.options.arbiter || (hasVoteToSpare(seats) && !seats.some(({ member }) => member.arbiter));
}

export function additions(situation: Situation): Proposal[] {
  const { snapshot, memory, rules, seats, primary } = situation;
  // Newcomers could not reach a primary that still has a bare name.
  if (primary.ours && primary.eligible && primary.pod && isOutdated(primary.member.host, primary.pod)) return [];
  const delayOf = ({ name }: Pod): number =>
    returnDelay(memory, rules, name, holdsConfiguration(snapshot.probes.get(name)?.mongod));
  const joiners = situation.joiners.filter((pod) => hasSeatFor(pod, situation));
  const bearers = joiners.filter(({ options }) => !options.arbiter);
  const together = bearers.filter((pod) => delayOf(pod) === 0).slice(0, MAX_MEMBERS - seats.length);
  // Data-bearing members get their votes first: beside an arbiter, one more vote often raises no tolerance.
  const syncing = seats.some((seat) => isWithheld(seat.member) && seat.pod?.running && !seat.healthy);
  const arbitersMay = together.length === 0 && !syncing && votersOf(seats).length >= 2;
  // Each is also proposed alone, so that one pod that the server refuses does not keep out the rest.
  return [
    ...(together.length > 1 ? [addition(situation, together, 0)] : []),
    ...(arbitersMay ? joiners : bearers).map((pod) => addition(situation, [pod], delayOf(pod))),
  ];
}

export function renames(situation: Situation): Proposal[] {
  const { seats, snapshot, naming, config } = situation;
  return seats.flatMap(({ pod, member, name, ours, eligible, empty, status }): Proposal[] => {
    if (!ours || !pod || !eligible || !isOutdated(member.host, pod) || obstacleTo(pod, snapshot, situation)) return [];
    // Its vote goes first: see votes.ts.
    if (empty && member.votes > 0 && !member.arbiter) return [];
    const host = addressOf(pod, naming);
    if (
      host === undefined ||
      (status.self && name !== snapshot.self) ||
      config.members.some((other) => other.host === host)
    )
      return [];
    const members = replace(config.members, withHost(member, host, name));
    const message = `Change the host of ${name} from ${member.host} to ${host}.`;
    return [{ step: { kind: "rename", members }, reason: "address-changed", message, subjects: [name], dueInMs: 0 }];
  });
}

/** The unhealthy go first, since the rest must be a healthy majority at every step. */
export function retirements(situation: Situation): Proposal[] {
  return situation.seats
    .filter((seat) => seat.ours && !seat.status.self && retiredIn(seat, situation) < Infinity)
    .sort((a, b) => Number(a.healthy) - Number(b.healthy) || b.member.id - a.member.id)
    .map((seat) => {
      const grounds: Grounds = {
        reason: "retired",
        because: "its pod is not coming back",
        dueInMs: retiredIn(seat, situation),
      };
      return removal(situation, seat, grounds);
    });
}

function stuck({ pod }: Seat, { memory, rules }: Situation): Grounds | undefined {
  if (!pod?.terminating) return undefined;
  const dueInMs = remaining(memory, terminating(pod), pod.graceMs + rules.unhealthyMs);
  const because = "its pod has outlived its grace period";
  return { reason: "stuck-terminating", because, dueInMs, illHealth: true, tentative: dueInMs > rules.unhealthyMs };
}

function dead(seat: Seat, situation: Situation): Grounds | undefined {
  const { memory, rules, snapshot } = situation;
  const dueInMs = remaining(memory, `ailing ${seat.name}`, rules.deadMs);
  if (dueInMs === Infinity || (seat.pod && seat.eligible && !obstacleTo(seat.pod, snapshot, situation)))
    return undefined;
  const because = `it has been ${seat.down ? "down" : "excluded"} for ${rules.deadMs / 1000} s`;
  // Peers can take half a minute to reach a restarted member, and its own mongod knows better meanwhile.
  const answers = seat.healthy || holdsConfiguration(seat.mongod);
  const tentative = dueInMs > (answers ? rules.unhealthyMs : rules.deadMs * (1 - RESTART_SHARE));
  return { reason: "dead", because, dueInMs, illHealth: true, tentative };
}

/** While such a member is configured, the server refuses every other change. */
function estranged(seat: Seat, { memory, rules, config }: Situation): Grounds | undefined {
  if (!seat.down || !holdsOtherSet(seat.mongod, config)) return undefined;
  const dueInMs = remaining(memory, `down ${seat.name}`, rules.unhealthyMs);
  return { reason: "dead", because: "its mongod now holds another set's configuration", dueInMs, illHealth: true };
}

function abandoned(seat: Seat, { memory, rules }: Situation): Grounds | undefined {
  if (!seat.down || !isIp(parseAddress(seat.member.host).name)) return undefined;
  const dueInMs = remaining(memory, `down ${seat.name}`, rules.unhealthyMs);
  return { reason: "abandoned", because: "no pod has that IP, and it is down", dueInMs };
}

/** Removals of members that are wanted but unwell, and of addresses that the original left behind. */
export function evictions(situation: Situation): Proposal[] {
  const voters = votersOf(situation.seats).length;
  return situation.seats.flatMap((seat): Proposal[] => {
    if (seat.status.self || (seat.healthy && seat.eligible) || (seat.voting && voters <= 2)) return [];
    if (isHandSet(seat.member, seat.pod)) {
      // It keeps its seat. But with its priority, a stuck pod could take the primary role back again and again.
      const grounds =
        seat.ours && seat.healthy && seat.voting && !seat.member.arbiter ? stuck(seat, situation) : undefined;
      return grounds ? [demotion(situation, seat, grounds)] : [];
    }
    const tests = seat.ours ? [estranged, stuck, dead] : [abandoned];
    return tests.flatMap((test) => test(seat, situation) ?? []).map((grounds) => removal(situation, seat, grounds));
  });
}
