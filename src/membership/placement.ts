// Which pod each member is: one pod is one member, under whichever name the configuration holds.
import { splitOrdinal } from "../discovery/names.js";
import type { Cluster, Naming } from "../discovery/types.js";
import { hostnameIn, isIp, namingFor, parseAddress } from "./addresses.js";
import { POD_TAG } from "./members.js";
import type { Configuration, Member, Snapshot } from "./types.js";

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

export function placementOf(cluster: Cluster, config: Configuration): Placement {
  const known = placements.get(config);
  if (known?.cluster === cluster) return known;
  const naming = namingFor(cluster, config);
  const placement = { cluster, naming, assigned: assignPods(cluster, naming, config) };
  placements.set(config, placement);
  return placement;
}

/** An arbiter can carry no tag. At a new IP it is known as the arbiter pod that has lost its place in this set. */
export function strayArbiter({ pods }: Cluster, config: Configuration, probes: Snapshot["probes"]): string | undefined {
  return pods.find(({ name, options }) => {
    const mongod = options.arbiter ? probes.get(name)?.mongod : undefined;
    return mongod?.kind === "outside" && mongod.config.setId === config.setId;
  })?.name;
}
