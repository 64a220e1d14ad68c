// MongoDB's half of the case for adding a pod. Kubernetes' half is eligibility.
import type { Pod } from "../discovery/types.js";
import { isOutdated } from "./addresses.js";
import { givenUpIn, horizonNames } from "./members.js";
import { configurationOf, holdsConfiguration, ownHost } from "./mongods.js";
import type { Roster } from "./roster.js";
import type { Configuration, Mongod, Snapshot } from "./types.js";
import { mayBeErased } from "./volumes.js";

export type Obstacle =
  | "bad-annotation"
  | "no-answer"
  | "other-set-name"
  | "other-set"
  | "other-name"
  | "holds-data"
  | "data-unknown"
  | "diverged"
  | "name-unresolved"
  | "name-unchecked"
  | "horizons-differ";

export function holdsOtherSet(mongod: Mongod | undefined, config: Configuration): boolean {
  const held = configurationOf(mongod);
  return held !== undefined && held.setId !== config.setId;
}

/** A forced configuration has no term. After one, a returning member may have taken writes beside this set. */
export function mayHaveDiverged(podName: string, config: Configuration): boolean {
  return config.term === undefined || givenUpIn(config.members).includes(podName);
}

/** Joining erases a mongod's own data, and rolls back the writes that the set lacks. */
function dataObstacle(pod: Pod, snapshot: Snapshot, config: Configuration): Obstacle | undefined {
  const { mongod, surplus } = snapshot.probes.get(pod.name) ?? {};
  if (pod.options.arbiter || surplus?.kind === "none") return undefined;
  if (!holdsConfiguration(mongod)) {
    if (mayBeErased(pod, snapshot)) return undefined;
    return surplus?.kind === "some" ? "holds-data" : "data-unknown";
  }
  if (surplus?.kind === "some") return "diverged";
  return givenUpIn(config.members).includes(pod.name) && !pod.options.discardData ? "data-unknown" : undefined;
}

/** Why the pod's mongod cannot take a seat under the address that we would write. */
export function obstacleTo(pod: Pod, snapshot: Snapshot, { config, seats }: Roster): Obstacle | undefined {
  const { mongod, resolves } = snapshot.probes.get(pod.name) ?? {};
  if (!mongod || mongod.kind === "silent" || mongod.kind === "stopping" || mongod.kind === "standalone")
    return "no-answer";
  if (holdsOtherSet(mongod, config)) return "other-set";
  const setName = mongod.kind === "fresh" || mongod.kind === "locked" ? mongod.setName : mongod.config.name;
  if (setName !== undefined && setName !== config.name) return "other-set-name";
  const seat = seats.find((each) => each.pod === pod);
  const serving = mongod.kind === "locked" && mongod.serving;
  // At the address that it already has, MongoDB takes a member back without asking us.
  const moving = seat && !seat.member.arbiter && isOutdated(seat.member.host, pod) && !holdsConfiguration(mongod);
  const data = (!seat || moving) && !serving ? dataObstacle(pod, snapshot, config) : undefined;
  if (data) return data;
  if (resolves !== true) return resolves === false ? "name-unresolved" : "name-unchecked";
  if (seat) return undefined;

  // It serves a set of our name that we cannot identify: ours under a name that we cannot place, or a twin.
  if (serving) return "other-name";
  if (config.members.some(({ host }) => host === ownHost(mongod))) return "other-name";
  if (pod.optionsError) return "bad-annotation";
  const horizons = horizonNames(config.members[0]?.horizons);
  return horizons !== "" && horizons !== horizonNames(pod.options.horizons) ? "horizons-differ" : undefined;
}
