// Pairs members with pods: one pod is one member, under whichever name the configuration holds.
import { splitOrdinal } from "../discovery/names.js";
import type { Cluster, Naming, Pod } from "../discovery/types.js";
import { hostnameIn, isIp, namingFor, parseAddress } from "./addresses.js";
import { POD_TAG } from "./members.js";
import type { Configuration, Member, MemberStatus, Mongod, Snapshot } from "./types.js";

const CAUGHT_UP_SECONDS = 2;

export interface Seat {
  /** The pod's name, or the host of a member that has no pod of ours. */
  readonly name: string;
  /** False for a foreign member. */
  readonly ours: boolean;
  readonly member: Member;
  readonly status: MemberStatus;
  readonly pod?: Pod;
  /** What the pod's own mongod says, if it was asked. */
  readonly mongod?: Mongod;
  readonly voting: boolean;
  readonly down: boolean;
  readonly healthy: boolean;
  readonly lagSeconds?: number;
  readonly caughtUp: boolean;
  /** Its pod is eligible. */
  readonly eligible: boolean;
}

export interface Roster {
  readonly config: Configuration;
  readonly naming: Naming;
  readonly seats: readonly Seat[];
  /** Pods that are not members. */
  readonly outsiders: readonly Pod[];
}

function fitsOurNaming(hostname: string, { pods, statefulSets }: Cluster): boolean {
  const family = splitOrdinal(hostname)?.family;
  if (family === undefined) return false;
  return (
    statefulSets.some(({ name }) => name === family) || pods.some(({ name }) => splitOrdinal(name)?.family === family)
  );
}

/** The pod that each member's name or tag records, which need not be the one at its address today. */
export function recordedPod(member: Member, cluster: Cluster, naming: Naming): string | undefined {
  const { name } = parseAddress(member.host);
  if (isIp(name)) return member.tags[POD_TAG];
  const hostname = hostnameIn(name, cluster.pods, naming);
  if (hostname === undefined) return undefined;
  const pod = cluster.pods.find((each) => each.hostname === hostname);
  return pod?.name ?? (fitsOurNaming(hostname, cluster) ? hostname : undefined);
}

/**
 * MongoDB knows a member by its address. So a pod that was given another member's old IP has taken that seat,
 * whatever the tag says, and the pod that the tag names gets the seat left over.
 */
function assignPods(cluster: Cluster, naming: Naming, config: Configuration): Map<number, string> {
  const assigned = new Map<number, string>();
  const taken = new Set<string>();
  const assign = (member: Member, name?: string): void => {
    if (name === undefined || taken.has(name) || assigned.has(member.id)) return;
    assigned.set(member.id, name);
    taken.add(name);
  };
  const recorded = config.members.map((member) => ({ member, name: recordedPod(member, cluster, naming) }));
  for (const { member, name } of recorded) {
    const address = parseAddress(member.host);
    const holders = cluster.pods.filter((pod) => pod.port === address.port && pod.ips.includes(address.name));
    const holder = holders.find((pod) => !pod.exclusion) ?? holders.find((pod) => pod.name === name) ?? holders[0];
    assign(member, holder?.name);
  }
  for (const { member, name } of recorded) assign(member, name);
  for (const { member, name } of recorded) {
    if (name !== undefined && member.tags[POD_TAG] === name) {
      assign(member, recorded.find((other) => other.name !== undefined && !taken.has(other.name))?.name);
    }
  }
  return assigned;
}

interface Placement {
  readonly cluster: Cluster;
  readonly naming: Naming;
  readonly assigned: ReadonlyMap<number, string>;
}

/** One pass pairs the same members and pods several times, and the pairing costs members × pods. */
const placements = new WeakMap<Configuration, Placement>();

function placementOf(cluster: Cluster, config: Configuration): Placement {
  const known = placements.get(config);
  if (known?.cluster === cluster) return known;
  const naming = namingFor(cluster, config);
  const placement = { cluster, naming, assigned: assignPods(cluster, naming, config) };
  placements.set(config, placement);
  return placement;
}

/** An arbiter can carry no tag. At a new IP it is known as the arbiter pod that has lost its place in this set. */
function strayArbiter({ pods }: Cluster, config: Configuration, probes: Snapshot["probes"]): string | undefined {
  return pods.find(({ name, options }) => {
    const mongod = options.arbiter ? probes.get(name)?.mongod : undefined;
    return mongod?.kind === "outside" && mongod.config.setId === config.setId;
  })?.name;
}

export function readRoster({ self, local, probes }: Snapshot, cluster: Cluster, config: Configuration): Roster {
  const statuses = local.kind === "member" ? local.statuses : [];
  const { naming, assigned } = placementOf(cluster, config);
  const primary = statuses.find(({ state }) => state === "primary")?.position;

  const seats = config.members.map((member): Seat => {
    const status = statuses.find(({ id }) => id === member.id) ?? { id: member.id, state: "down", self: false };
    // Our own mongod is this pod's even under a name that we cannot place, but only a bare one is ours to change.
    const unplacedSelf = status.self && !assigned.has(member.id);
    const lostArbiter = member.arbiter && status.state === "down" && isIp(parseAddress(member.host).name);
    const placed = assigned.get(member.id) ?? (lostArbiter ? strayArbiter(cluster, config, probes) : undefined);
    const ours = placed !== undefined || (unplacedSelf && /^([^.]+|127\.0\.0\.1:\d+)$/.test(member.host));
    const podName = unplacedSelf ? self : placed;
    const pod = cluster.pods.find(({ name }) => name === podName);
    const lagSeconds = primary && status.position && Math.max(0, primary.seconds - status.position.seconds);
    return {
      name: podName ?? member.host,
      ours,
      member,
      status,
      pod,
      mongod: pod && probes.get(pod.name)?.mongod,
      voting: member.votes > 0 && !status.uncounted,
      down: status.state === "down",
      healthy: status.state === "primary" || status.state === "secondary" || status.state === "arbiter",
      lagSeconds,
      caughtUp: status.state === "secondary" && lagSeconds !== undefined && lagSeconds <= CAUGHT_UP_SECONDS,
      eligible: pod !== undefined && pod.exclusion === undefined,
    };
  });
  return { config, naming, seats, outsiders: cluster.pods.filter((pod) => !seats.some((seat) => seat.pod === pod)) };
}
