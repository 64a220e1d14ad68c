// Decides whether a pod's mongod can safely become a member. Whether the pod itself is eligible (Running and Ready) is decided in
// discovery/pods.ts.
import { horizonNames, MAX_MEMBERS, type Configuration } from "../core/configuration.js";
import { configurationOf, holdsConfiguration, ownHost, type Mongod } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { hasVoteToSpare } from "../core/quorum.js";
import type { ReplicaSetView, Volume } from "../core/view.js";
import { volumeOf } from "./volume.js";

type DataObstacle = "holds-data" | "data-unknown" | "diverged";
type NameObstacle = "other-set-name" | "other-name" | "name-unresolved" | "name-unchecked";
export type Obstacle = DataObstacle | NameObstacle | "bad-annotation" | "no-answer" | "other-set" | "horizons-differ";

export function holdsOtherSet(mongod: Mongod | undefined, config: Configuration): boolean {
  const held = configurationOf(mongod);
  return held !== undefined && held.setId !== config.setId;
}

/**
 * The contents of a volume that keep a pod from joining the set. Joining erases a standalone's data, and rolls back the writes that
 * the set lacks.
 */
const DATA_OBSTACLES: Readonly<Partial<Record<Volume, DataObstacle>>> = {
  "standalone-data": "holds-data",
  "given-up": "diverged",
  unknown: "data-unknown",
};

/** Why the pod's mongod cannot be a member at the address that the sidecar would give it. Undefined if it can. */
export function whyNotAdmissible(pod: Pod, { snapshot, config, members }: ReplicaSetView): Obstacle | undefined {
  const { mongod, resolves } = snapshot.probes.get(pod.name) ?? {};
  if (!mongod || mongod.kind === "silent" || mongod.kind === "stopping" || mongod.kind === "standalone")
    return "no-answer";
  const volume = volumeOf(pod, snapshot, config);
  if (volume === "other-set") return volume;
  const setName = mongod.kind === "fresh" || mongod.kind === "unauthorized" ? mongod.setName : mongod.config.name;
  if (setName !== undefined && setName !== config.name) return "other-set-name";
  const member = members.find((each) => each.pod === pod);
  const serving = mongod.kind === "unauthorized" && mongod.serving;
  // For a pod that is already a member, the sidecar checks whether rejoining would erase the pod's data only if the member needs a new
  // address. At an unchanged address, MongoDB takes the member back by itself, and the sidecar has no say.
  const changesAddress = member?.outdated && !member.entry.arbiter && !holdsConfiguration(mongod);
  const data = !member || changesAddress ? DATA_OBSTACLES[volume] : undefined;
  if (data) return data;
  if (changesAddress && member.entry.votes > 0 && member.data === "unknown") return "data-unknown";
  if (resolves !== true) return resolves === false ? "name-unresolved" : "name-unchecked";
  if (member) return undefined;

  // The pod may not be added: its mongod refuses the sidecar's login, and is PRIMARY, SECONDARY or ARBITER in a set with this set's
  // name. So it is either in this set under an unknown address, or in a second set.
  if (serving) return "other-name";
  if (config.members.some(({ host }) => host === ownHost(mongod))) return "other-name";
  if (pod.optionsError) return "bad-annotation";
  const horizons = horizonNames(config.members[0]?.horizons);
  return horizons !== "" && horizons !== horizonNames(pod.options.horizons) ? "horizons-differ" : undefined;
}

/** Whether the set has room for the pod. An arbiter needs a free vote, since it joins as a voter, and MongoDB accepts only one arbiter. */
export function hasRoomFor(pod: Pod, { members }: ReplicaSetView): boolean {
  if (members.length >= MAX_MEMBERS) return false;
  return !pod.options.arbiter || (hasVoteToSpare(members) && !members.some(({ entry }) => entry.arbiter));
}
