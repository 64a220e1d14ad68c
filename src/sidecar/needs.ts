// What a pass must read beyond the pods and the local mongod. In a healthy set, nothing.
import { firstPod } from "../membership/bootstrap.js";
import { isOutdated } from "../model/addresses.js";
import { isEligible } from "../model/fitness.js";
import { podIsLeaving, type Cluster, type Pod } from "../model/pod.js";
import type { Snapshot } from "../model/snapshot.js";
import type { MemberView, Observation } from "../model/view.js";
import { possibleClaims } from "../model/volumes.js";

/** An election needs only the voters. */
export type Scope = "unsettled" | "voters" | "all";

export function podsToProbe({ cluster, local, self, view }: Observation, scope: Scope = "unsettled"): Pod[] {
  if (cluster.kind === "unknown") return [];
  const reachable = cluster.pods.filter(({ ips }) => ips.length > 0);
  if (local.kind === "fresh")
    return firstPod(cluster) === self ? reachable : reachable.filter(({ name }) => name === self);
  if (!view || local.kind === "loading") return [];
  if (scope === "voters")
    return reachable.filter((pod) => view.members.some((each) => each.pod === pod && each.voting));
  // A leaving pod counts on its peers' votes, and only a mongod itself shows that it is shutting down.
  const leaving = cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  if (leaving || scope === "all" || !view.primary) return reachable;
  const isSettled = (member: MemberView, pod: Pod): boolean =>
    member.pod === pod && member.healthy && isEligible(member) && !isOutdated(member.entry.host, pod);
  return reachable.filter((pod) => !view.members.some((member) => isSettled(member, pod)));
}

export function claimsToRead({ local, self, probes }: Snapshot, cluster: Cluster): string[] {
  if (local.kind === "fresh") return firstPod(cluster) === self ? possibleClaims(cluster) : [];
  return cluster.pods.flatMap(({ name, claims }) =>
    (probes.get(name)?.surplus?.kind ?? "none") === "none" ? [] : claims,
  );
}
