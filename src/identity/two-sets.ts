// Detects and describes a second replica set among the pods. Only a person can say which set has the data that matters.
import { compareConfigurations, type Configuration } from "../core/configuration.js";
import { dataOf, holdsConfiguration, ownStatus, seesPrimary, type HoldingMongod } from "../core/mongod.js";
import { majorityOf } from "../core/quorum.js";
import type { ReplicaSetView } from "../core/view.js";

export interface HeldSet {
  /** The newest configuration that any pod holds of this particular replica set. */
  readonly config: Configuration;
  readonly holders: readonly { readonly name: string; readonly mongod: HoldingMongod }[];
}

/** The replica sets that the pods' mongods hold, other than the set of the sidecar's own mongod. */
export function otherSets({ snapshot, config: own }: ReplicaSetView): HeldSet[] {
  const holders = [...snapshot.probes]
    .flatMap(([name, { mongod }]) => (holdsConfiguration(mongod) ? { name, mongod } : []))
    .filter(({ mongod }) => mongod.config.setId !== own.setId);
  const configs = holders.map(({ mongod }) => mongod.config).sort(compareConfigurations);
  return [...new Map(configs.map((config) => [config.setId, config])).values()].map((config) => ({
    config,
    holders: holders.filter(({ mongod }) => mongod.config.setId === config.setId),
  }));
}

/**
 * Whether the set has a primary, or is about to elect one because a majority of its voters are running as members and have their data.
 * Volumes that only hold the set's configuration, such as those that an earlier install left behind, take no writes.
 */
export function canTakeWrites({ config, holders }: HeldSet): boolean {
  const voters = config.members.filter(({ votes }) => votes > 0);
  const present = voters.filter(({ id, arbiter }) =>
    holders.some(({ mongod }) => ownStatus(mongod)?.id === id && (arbiter || dataOf(mongod) !== "empty")),
  );
  return holders.some(({ mongod }) => seesPrimary(mongod)) || present.length >= majorityOf(voters.length);
}

const UTC = { dateStyle: "short", timeStyle: "medium", timeZone: "UTC" } as const;
const formatSeconds = (seconds: number): string => `${new Intl.DateTimeFormat("sv", UTC).format(seconds * 1000)} UTC`;

/** Describes a set by its id, start time and pods. A replicaSetId is an ObjectId, which begins with the time of the initiation. */
function describe({ setId }: Configuration, podNames: readonly string[]): string {
  const started = /^[\da-f]{24}$/.test(setId)
    ? `, started ${formatSeconds(Number.parseInt(setId.slice(0, 8), 16))}`
    : "";
  return `replicaSetId ${setId}${started}, on ${podNames.join(", ")}`;
}

export function describeBothSets({ config, holders }: HeldSet, view: ReplicaSetView): string {
  const names = holders.map(({ name }) => name);
  const ours = view.members.flatMap(({ pod }) => (pod && !names.includes(pod.name) ? pod.name : []));
  return (
    `The other set has ${describe(config, names)}. This set has ${describe(view.config, ours.length > 0 ? ours : [view.snapshot.self])}. ` +
    "Nothing is erased, and either set may hold the only copy of some writes. Look at the data of both, and save both with mongodump. " +
    "Then delete the claims and pods of the set that you do not keep."
  );
}
