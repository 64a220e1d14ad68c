// What is left of a set that has no primary.
import type { Cluster, Naming, Pod } from "../discovery/types.js";
import { addressOf, formatAddress, isOutdated, namingFor } from "./addresses.js";
import { withHost } from "./members.js";
import {
  compareConfigurations,
  hasEmptyDisk,
  holdsConfiguration,
  ownHost,
  seesPrimary,
  type HoldingMongod,
} from "./mongods.js";
import { recordedPod } from "./placement.js";
import type { Configuration, Member, Mongod, Snapshot } from "./types.js";

/** A pod whose mongod answers, holds this set's configuration, and is not shown to be empty. */
export interface Survivor {
  readonly pod: Pod;
  readonly mongod: HoldingMongod;
  readonly resolves: boolean;
  /** Its entry in the newest configuration, by name or tag. */
  readonly member?: Member;
}

export interface Remains {
  /** The newest configuration that any pod holds. */
  readonly config: Configuration;
  readonly naming: Naming;
  /** In name order. */
  readonly survivors: readonly Survivor[];
  /** A pod that is primary or can see one. */
  readonly witness?: string;
  /** Pods that run by Kubernetes' word, and whose mongods say nothing to us. They may be beyond a partition. */
  readonly unheard: readonly string[];
  /** The pod of each member of `config`, where it is one of ours. */
  readonly owners: readonly (string | undefined)[];
}

export function readRemains({ probes, self }: Snapshot, cluster: Cluster, local: HoldingMongod): Remains {
  const holders = cluster.pods.flatMap((pod) => {
    const { mongod, resolves = false } = probes.get(pod.name) ?? {};
    return holdsConfiguration(mongod) && mongod.config.setId === local.config.setId ? [{ pod, mongod, resolves }] : [];
  });
  const config = holders
    .map(({ mongod }) => mongod.config)
    .reduce((newest, each) => (compareConfigurations(each, newest) > 0 ? each : newest), local.config);
  const naming = namingFor(cluster, config);
  const ownerOf = (member: Member): string | undefined =>
    recordedPod(member, cluster, naming) ??
    cluster.pods.find(({ ips, port }) => ips.some((ip) => formatAddress(ip, port) === member.host))?.name;
  const owners = config.members.map(ownerOf);
  const survivors = holders
    .map((holder) => ({ ...holder, member: config.members[owners.indexOf(holder.pod.name)] }))
    .filter(({ mongod, member }) => member?.arbiter || !hasEmptyDisk(mongod));
  const witness = seesPrimary(local) ? self : holders.find(({ mongod }) => seesPrimary(mongod))?.pod.name;
  const lockedWitness = [...probes].find(
    ([, { mongod }]) => mongod.kind === "locked" && mongod.setName === config.name && seesPrimary(mongod),
  );
  const isHeard = (mongod?: Mongod): boolean =>
    holdsConfiguration(mongod) || hasEmptyDisk(mongod) || mongod?.kind === "standalone";
  const unheard = cluster.pods.filter(({ name, alive }) => alive && !isHeard(probes.get(name)?.mongod));
  return {
    config,
    naming,
    survivors,
    witness: witness ?? lockedWitness?.[0],
    unheard: unheard.map(({ name }) => name),
    owners,
  };
}

/** The member at the address where its pod answers today. */
export function readdressed(member: Member, { survivors, naming }: Remains): Member {
  const survivor = survivors.find((each) => each.member === member);
  if (!survivor?.resolves || !isOutdated(member.host, survivor.pod)) return member;
  return withHost(member, addressOf(survivor.pod, naming) ?? member.host, survivor.pod.name);
}

/**
 * Whether our mongod was removed without hearing of it, and can no longer reach anyone who would tell it.
 * It may then wait for a sync source for ever, so it counts as waiting to be admitted.
 */
export function isStranded(snapshot: Snapshot): boolean {
  const { cluster, local, self } = snapshot;
  if (cluster.kind === "unknown" || local.kind !== "member" || seesPrimary(local)) return false;
  const { config, naming, witness } = readRemains(snapshot, cluster, local);
  const seated = config.members.some(
    (member) => member.host === ownHost(local) || recordedPod(member, cluster, naming) === self,
  );
  return witness !== undefined && !seated;
}
