import { podIsLeaving } from "../discovery/pods.js";
import type { Pod } from "../discovery/types.js";
import { isOutdated } from "./addresses.js";
import { firstPod } from "./bootstrap.js";
import { seesPrimary } from "./mongods.js";
import { readRoster } from "./roster.js";
import type { Snapshot } from "./types.js";
import { possibleClaims } from "./volumes.js";

/** The pods whose own mongods must be asked before planning. In a healthy set there are none. */
export function podsToProbe(snapshot: Snapshot): Pod[] {
  const { cluster, local, self } = snapshot;
  if (cluster.kind === "unknown") return [];
  const reachable = cluster.pods.filter(({ ips }) => ips.length > 0);
  if (local.kind === "fresh")
    return firstPod(cluster) === self ? reachable : reachable.filter(({ name }) => name === self);
  if (local.kind !== "member" && local.kind !== "outside") return [];
  // A leaver counts on its peers' votes, and only a mongod itself shows that it is shutting down.
  const leaving = cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  if (leaving || !seesPrimary(local)) return reachable;
  const settled = readRoster(snapshot, cluster, local.config).seats.flatMap(({ pod, member, healthy, eligible }) =>
    pod && healthy && eligible && !isOutdated(member.host, pod) ? [pod] : [],
  );
  return reachable.filter((pod) => !settled.includes(pod));
}

/** The claims that must be read once the pods have been probed. In a healthy set there are none. */
export function claimsToRead({ cluster, local, self, probes }: Snapshot): string[] {
  if (cluster.kind === "unknown") return [];
  if (local.kind === "fresh") return firstPod(cluster) === self ? possibleClaims(cluster) : [];
  return cluster.pods.flatMap(({ name, claims }) =>
    (probes.get(name)?.surplus?.kind ?? "none") === "none" ? [] : claims,
  );
}
