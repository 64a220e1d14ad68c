// Matches each replica set member to its pod, by DNS name, sidecarPod tag or IP. A pod is matched to at most one member.
import { hostnameIn, isIp, parseAddress, type Address } from "../core/addresses.js";
import { POD_TAG, type Configuration, type Member } from "../core/configuration.js";
import { splitOrdinal } from "../core/names.js";
import type { Cluster } from "../core/pod.js";
import type { Snapshot } from "../core/snapshot.js";

/** The name of the pod that a DNS name stands for. The pod need not exist, if the name fits a StatefulSet or the other pods' names. */
function podNamedBy({ name }: Address, { pods, statefulSets, naming }: Cluster): string | undefined {
  const hostname = hostnameIn(name, pods, naming);
  const pod = pods.find((each) => each.hostname === hostname);
  const family = pod ? undefined : splitOrdinal(hostname ?? "")?.family;
  if (family === undefined) return pod?.name;
  const families = [...statefulSets.map((set) => set.name), ...pods.map((each) => splitOrdinal(each.name)?.family)];
  return families.includes(family) ? hostname : undefined;
}

function podAtIp({ name, port }: Address, { pods }: Cluster, recorded?: string): string | undefined {
  const holders = pods.filter((pod) => pod.port === port && pod.ips.includes(name));
  return (holders.find((pod) => !pod.exclusion) ?? holders.find((pod) => pod.name === recorded) ?? holders[0])?.name;
}

/**
 * The pod's name for each member id. That is the pod which the member's DNS name or sidecarPod tag names, with one exception.
 * MongoDB knows a member by its address, so a pod that the primary has reached at another member's old IP has become that
 * member. The displaced pod is then matched to the member that is left over.
 */
export function matchMembers(
  cluster: Cluster,
  members: readonly Member[],
  isReached: (id: number) => boolean,
): Map<number, string> {
  const matched = new Map<number, string>();
  const taken = new Set<string>();
  const match = ({ id }: Member, name?: string): void => {
    if (name === undefined || taken.has(name) || matched.has(id)) return;
    matched.set(id, name);
    taken.add(name);
  };
  const records = members.map((member) => {
    const address = parseAddress(member.host);
    return { member, address, name: isIp(address.name) ? member.tags[POD_TAG] : podNamedBy(address, cluster) };
  });
  for (const { member, address, name } of records)
    if (isReached(member.id)) match(member, podAtIp(address, cluster, name));
  for (const { member, name } of records) match(member, name);
  for (const { member, address, name } of records.filter(({ member: { id } }) => !matched.has(id))) {
    if (name === undefined) match(member, podAtIp(address, cluster));
    else if (member.tags[POD_TAG] === name)
      match(member, records.find((other) => other.name && !taken.has(other.name))?.name);
  }
  return matched;
}

/**
 * Finds the pod of an arbiter whose IP has changed. An arbiter can carry no sidecarPod tag, so its pod is the arbiter pod
 * whose mongod holds this set's configuration and no longer finds itself in it.
 */
export function movedArbiter({ pods }: Cluster, config: Configuration, probes: Snapshot["probes"]): string | undefined {
  return pods.find(({ name, options }) => {
    const mongod = options.arbiter ? probes.get(name)?.mongod : undefined;
    return mongod?.kind === "outside" && mongod.config.setId === config.setId;
  })?.name;
}
