// Decides what the sidecar must read before it can say which pod each member is, and what each volume holds. In a healthy set,
// nothing more needs to be read.
import { holdsConfiguration, type Mongod } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import { mayHaveDiverged } from "./volume.js";

export function askToIdentifyPods({ view, local }: Observation): ReadRequest | undefined {
  if (!view || local.kind === "loading") return undefined;
  const { cluster, members, primary, snapshot } = view;
  const isSettled = (pod: Pod): boolean =>
    members.some((each) => each.pod === pod && each.healthy && each.lifecycle === "eligible" && !each.outdated);
  const mayHoldData = ({ name }: Pod): boolean => (snapshot.probes.get(name)?.unreplicated?.kind ?? "none") !== "none";
  return askToRead(snapshot, {
    probes: cluster.pods.filter((pod) => !primary || !isSettled(pod)),
    claims: cluster.pods.filter(mayHoldData).flatMap(({ claims }) => claims),
    oplogStart: members.some(({ status }) => status.state === "recovering"),
  });
}

/**
 * Whether the sidecar should search another pod's mongod for data that joining the set would erase: data that the local mongod lacks
 * or, before there is a set, any data at all.
 */
export function isWorthComparing(
  { name }: Pod,
  mongod: Mongod,
  { local, view, usesEarlierPodList }: Observation,
): boolean {
  if (local.kind === "fresh") return mongod.kind === "fresh";
  if (!view?.primary || usesEarlierPodList) return false;
  return !holdsConfiguration(mongod) || mayHaveDiverged(name, mongod, view.config);
}
