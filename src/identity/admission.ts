// Whether a pod's mongod can be a member. Whether the pod itself can is decided in discovery.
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

/** Joining erases a mongod's own data, and rolls back the writes that the set lacks. */
const DATA_OBSTACLES: Readonly<Partial<Record<Volume, DataObstacle>>> = {
  "standalone-data": "holds-data",
  "given-up": "diverged",
  unknown: "data-unknown",
};

/** Why the pod's mongod cannot be a member under the address that we would write. */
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
  // At the address that it already has, MongoDB takes a member back without asking us.
  const moving = member?.outdated && !member.entry.arbiter && !holdsConfiguration(mongod);
  const data = !member || moving ? DATA_OBSTACLES[volume] : undefined;
  if (data) return data;
  if (moving && member.entry.votes > 0 && member.data === "unknown") return "data-unknown";
  if (resolves !== true) return resolves === false ? "name-unresolved" : "name-unchecked";
  if (member) return undefined;

  // It serves a set of our name that we cannot identify: ours under a name that we cannot place, or a twin.
  if (serving) return "other-name";
  if (config.members.some(({ host }) => host === ownHost(mongod))) return "other-name";
  if (pod.optionsError) return "bad-annotation";
  const horizons = horizonNames(config.members[0]?.horizons);
  return horizons !== "" && horizons !== horizonNames(pod.options.horizons) ? "horizons-differ" : undefined;
}

/** An arbiter arrives with its vote, and the server takes only one. */
export function hasRoomFor(pod: Pod, { members }: ReplicaSetView): boolean {
  if (members.length >= MAX_MEMBERS) return false;
  return !pod.options.arbiter || (hasVoteToSpare(members) && !members.some(({ entry }) => entry.arbiter));
}
