// MongoDB's half of the case for adding a pod. Kubernetes' half is eligibility.
import type { Pod } from "../discovery/types.js";
import { horizonNames } from "./members.js";
import { configurationOf, ownHost } from "./mongods.js";
import type { Roster } from "./roster.js";
import type { Configuration, Mongod, Snapshot } from "./types.js";

export type Obstacle =
  | "bad-annotation"
  | "no-answer"
  | "other-set-name"
  | "other-set"
  | "other-name"
  | "holds-data"
  | "name-unresolved"
  | "name-unchecked"
  | "horizons-differ";

export function holdsOtherSet(mongod: Mongod | undefined, config: Configuration): boolean {
  const held = configurationOf(mongod);
  return held !== undefined && held.setId !== config.setId;
}

/**
 * Joining erases a node's own data, of which it shows only a count. As many collections as the set has
 * are taken to come from the image's init scripts, which ran on every volume.
 */
function holdsOwnData(mongod: Mongod, { localCollections = 0 }: Snapshot): boolean {
  return mongod.kind === "fresh" && mongod.collections > localCollections;
}

/** Why the pod's mongod cannot take a seat under the address that we would write. */
export function obstacleTo(pod: Pod, snapshot: Snapshot, { config, seats }: Roster): Obstacle | undefined {
  const { mongod, resolves } = snapshot.probes.get(pod.name) ?? {};
  if (!mongod || mongod.kind === "silent" || mongod.kind === "stopping" || mongod.kind === "standalone")
    return "no-answer";
  if (holdsOtherSet(mongod, config)) return "other-set";
  const setName = mongod.kind === "fresh" || mongod.kind === "locked" ? mongod.setName : mongod.config.name;
  if (setName !== undefined && setName !== config.name) return "other-set-name";
  if (holdsOwnData(mongod, snapshot)) return "holds-data";
  if (resolves !== true) return resolves === false ? "name-unresolved" : "name-unchecked";
  if (seats.some((seat) => seat.pod === pod)) return undefined;

  // It serves a set of our name that we cannot identify: ours under a name that we cannot place, or a twin.
  if (mongod.kind === "locked" && mongod.serving) return "other-name";
  if (config.members.some(({ host }) => host === ownHost(mongod))) return "other-name";
  if (pod.optionsError) return "bad-annotation";
  const horizons = horizonNames(config.members[0]?.horizons);
  return horizons !== "" && horizons !== horizonNames(pod.options.horizons) ? "horizons-differ" : undefined;
}
