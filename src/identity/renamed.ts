// Finds the pods of members whose addresses lead to no pod, as after a change of Service, namespace or StatefulSet name. Such a
// member is matched by a pod's hostname or by the identity stamp in a pod's volume. With neither, only the sole member of a one-pod
// set is matched.
import { isIp, isUnderOtherService, parseAddress } from "../core/addresses.js";
import { POD_TAG, type Configuration, type Member } from "../core/configuration.js";
import { dataOf, type Mongod } from "../core/mongod.js";
import { splitOrdinal } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import type { Snapshot } from "../core/snapshot.js";
import type { FoundBy } from "../core/view.js";
import { isStampedAs } from "./volume.js";

export interface PodSearch {
  readonly cluster: Cluster;
  readonly config: Configuration;
  readonly probes: Snapshot["probes"];
  /** The pods that were matched to members (in match.ts) from the members' addresses alone, by member id. */
  readonly matched: ReadonlyMap<number, string>;
  readonly down: readonly Member[];
  readonly hasPrimary: boolean;
}

/** Whether the mongod holds this set's configuration, and does not find its own address in it. */
const isOutsideThisSet = (mongod: Mongod | undefined, { setId }: Configuration): boolean =>
  mongod?.kind === "outside" && mongod.config.setId === setId;

const hasIp = ({ host }: Member): boolean => isIp(parseAddress(host).name);
/** The hostname that the member's pod had, from its DNS name or its sidecarPod tag. Empty for an IP without that tag. */
const oldHostnameOf = (member: Member): string =>
  hasIp(member) ? (member.tags[POD_TAG] ?? "") : (parseAddress(member.host).name.split(".")[0] ?? "");

export function matchMoved(search: PodSearch): Map<number, { name: string; moved: FoundBy }> {
  const { cluster, config, probes, matched, down, hasPrimary } = search;
  const found = new Map<number, { name: string; moved: FoundBy }>();
  const mongodOf = ({ name }: Pod): Mongod | undefined => probes.get(name)?.mongod;
  const lost = down.length > 0 ? cluster.pods.filter((pod) => isOutsideThisSet(mongodOf(pod), config)) : [];
  if (lost.length === 0) return found;
  const match = ({ id }: Member, pods: readonly Pod[], moved: FoundBy): void => {
    const taken = [...matched].flatMap(([other, name]) => (other === id ? [] : name));
    const pod = pods.find(({ name }) => ![...taken, ...[...found.values()].map((each) => each.name)].includes(name));
    if (pod && !found.has(id)) found.set(id, { name: pod.name, moved });
  };

  for (const member of down) {
    const hasOldHost = (mongod?: Mongod): boolean =>
      mongod?.kind === "outside" && mongod.config.members.some(({ host }) => host === member.host);
    const pods = lost.filter(
      (pod) => isUnderOtherService(member.host, pod, cluster.naming) && hasOldHost(mongodOf(pod)),
    );
    match(member, pods, "hostname");
  }
  if (hasPrimary) return found;

  const familyOf = (name: string): string => splitOrdinal(name)?.family ?? name;
  const nameFitsPods = ({ id }: Member): boolean =>
    cluster.pods.some(({ name }) => familyOf(name) === familyOf(matched.get(id) ?? ""));
  // While some members' hosts still lead to pods, the set has not been renamed as a whole. So a member with an unknown DNS name is
  // assumed to run in another cluster, and is matched to no pod.
  const allRenamed = !config.members.some(nameFitsPods);
  const unmatched = down.filter((member) => !nameFitsPods(member) && (allRenamed || hasIp(member)));
  const empty = cluster.pods.filter((pod) => mongodOf(pod)?.kind === "fresh");
  for (const member of unmatched) {
    const podsWithHostname = [...lost, ...empty].filter(({ hostname }) => hostname === oldHostnameOf(member));
    match(member, podsWithHostname, "hostname");
  }
  for (const member of unmatched)
    match(
      member,
      lost.filter((pod) => isStampedAs(mongodOf(pod), member)),
      "stamp",
    );
  const [sole] = config.members.length === 1 ? unmatched : [];
  const mayBeSole = (pod: Pod, mongod = mongodOf(pod)): boolean =>
    mongod?.kind === "outside" && !mongod.stamp && dataOf(mongod) !== "empty";
  if (sole && cluster.pods.length === 1)
    match(
      sole,
      lost.filter((pod) => mayBeSole(pod)),
      "sole",
    );
  return found;
}
