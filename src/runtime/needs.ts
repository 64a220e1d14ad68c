// What a pass must read beyond the pods and the local mongod. In a healthy set, nothing.
import { isIp, parseAddress } from "../core/addresses.js";
import { holdsConfiguration, isPrimary, seesPrimary } from "../core/mongod.js";
import { podIsLeaving, type Cluster, type Pod } from "../core/pod.js";
import { possibleClaims } from "../identity/claims.js";
import { isPrimaryView, type MemberView, type Observation } from "../identity/view.js";
import { isEligible } from "../membership/eligibility.js";
import { firstPod } from "../procedures/forming.js";

/** An election needs only the voters. */
export type Scope = "unsettled" | "voters" | "all";

export function podsToProbe({ cluster, local, self, view }: Observation, scope: Scope = "unsettled"): Pod[] {
  if (cluster.kind === "unknown") return [];
  const reachable = cluster.pods.filter(({ ips }) => ips.length > 0);
  if (local.kind === "fresh")
    return firstPod(cluster) === self || scope === "all" ? reachable : reachable.filter(({ name }) => name === self);
  if (!view || local.kind === "loading") return [];
  if (scope === "voters")
    return reachable.filter((pod) => view.members.some((each) => each.pod === pod && each.voting));
  // A leaving pod counts on its peers' votes, and only a mongod itself shows that it is shutting down.
  const leaving = cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  // A primary may hand over early in a rollout, and only a successor itself shows that it is back.
  const rolling = isPrimaryView(view) && view.members.some((member) => member.ours && !isEligible(member));
  if (leaving || rolling || scope === "all" || !view.primary) return reachable;
  const isSettled = (member: MemberView, pod: Pod): boolean =>
    member.pod === pod && member.healthy && isEligible(member) && !member.outdated;
  return reachable.filter((pod) => !view.members.some((member) => isSettled(member, pod)));
}

/** It may be the one to initiate, whatever its ordinal. */
export const mayBeStandalone = ({ local, self, probes }: Observation): boolean =>
  local.kind === "fresh" && probes.get(self)?.unreplicated?.kind === "some";

/** Only a set whose mongods have lost their names can be a copy of another. */
const mayBeCopy = ({ local, view }: Observation): boolean =>
  !view?.witness && (local.kind === "outside" || view?.members.some(({ moved }) => moved) === true);

export function oldAddressesToAsk(observation: Observation): string[] {
  const members = mayBeCopy(observation) ? (observation.view?.members ?? []) : [];
  return members
    .filter(({ entry, pod, outdated }) => outdated || (!pod && isIp(parseAddress(entry.host).name)))
    .map(({ entry }) => entry.host);
}

/** `changed` says that the local mongod is fenced, or sees the set otherwise than in the last pass. */
export function claimsToRead(observation: Observation, cluster: Cluster, changed: boolean): string[] {
  const { local, self, probes, view } = observation;
  if (view && !view.witness && local.kind !== "loading") return possibleClaims(cluster);
  if (local.kind === "fresh") {
    const formed = [...probes.values()].some(({ mongod }) => holdsConfiguration(mongod));
    return !formed && (firstPod(cluster) === self || mayBeStandalone(observation)) ? possibleClaims(cluster) : [];
  }
  // A mark on any voter's claim can fence this mongod. Where every pod is a healthy member, nobody can have made one.
  const unsettled = probes.size > 0 || view?.members.some(({ down }) => down);
  const mayBeGivenUp = changed || !seesPrimary(local) || (isPrimary(local) && unsettled);
  const isOfInterest = (pod: Pod): boolean =>
    (probes.get(pod.name)?.unreplicated?.kind ?? "none") !== "none" ||
    (mayBeGivenUp === true &&
      (pod.name === self || view?.members.some((each) => each.pod === pod && each.voting) === true));
  return view ? cluster.pods.filter(isOfInterest).flatMap(({ claims }) => claims) : [];
}
