// Whether a set whose mongods have lost their names is the same set on the same volumes, or a copy of it.
import { isIp, parseAddress } from "../core/addresses.js";
import { holdsConfiguration } from "../core/mongod.js";
import { wantedNames } from "../core/names.js";
import type { Pod } from "../core/pod.js";
import { foundClaims } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { CLAIMS_RULE, unseenClaims } from "../identity/claims.js";
import { isStampedAs, volumeOf, whyCopy } from "../identity/volume.js";

/** What shows that the volumes are copies. Forcing then starts a new line of history, which a person must choose. */
export function whyCopied({ cluster, config, snapshot }: ReplicaSetView): string | undefined {
  const [running] = [...snapshot.oldAddresses].find(([, state]) => state === "member") ?? [];
  const copy = cluster.pods.find((pod) => volumeOf(pod, snapshot, config) === "copy");
  return running ? `${running} still answers as a member` : copy && whyCopy(copy, snapshot);
}

/** Without a stamp, the volume may be a removed member's. So the set must have no other that could be the member's own. */
function whyNotOnlyVolume(pod: Pod, { cluster, snapshot }: ReplicaSetView): string | undefined {
  if (pod.unclaimedStorage && pod.claims.length === 0)
    return `the volume of ${pod.name} has no stamp, and no claim shows whether there are others`;
  if (snapshot.claims.kind === "forbidden")
    return `another volume may hold newer data, and the Role may not read claims to see (its rules need ${CLAIMS_RULE})`;
  const others = foundClaims(snapshot).filter(({ name }) => !pod.claims.includes(name));
  const unseen = unseenClaims(others, cluster, snapshot);
  if (unseen.length > 0) return `the claims ${unseen.join(", ")} may hold newer data`;
  const awaited = cluster.statefulSets.flatMap(wantedNames).find((name) => name !== pod.name);
  return awaited && `${awaited} may hold newer data`;
}

function whyUnaccounted(member: MemberView, view: ReplicaSetView): string | undefined {
  const { name, entry, pod, mongod, data, outdated } = member;
  const { snapshot, config } = view;
  const holds =
    pod &&
    ["member", "moved"].includes(volumeOf(pod, snapshot, config)) &&
    holdsConfiguration(mongod) &&
    mongod.kind !== "loading";
  if (!holds || pod.terminating || (!entry.arbiter && data !== "present"))
    return `no running pod shows the volume of ${entry.host}`;
  if (!outdated) return undefined;
  if (!snapshot.probes.get(name)?.resolves) return `the new name of ${name} does not resolve yet`;
  // A pod's old IP seldom answers at all.
  if (snapshot.oldAddresses.get(entry.host) !== "gone" && !isIp(parseAddress(entry.host).name))
    return `${entry.host} may still be running`;
  if (entry.arbiter || isStampedAs(mongod, entry)) return undefined;
  const isSole =
    config.members.length === 1 && view.cluster.pods.length === 1 && mongod.kind === "outside" && !mongod.stamp;
  return isSole
    ? whyNotOnlyVolume(pod, view)
    : `the volume of ${name} has no stamp that shows it to be that of ${entry.host}`;
}

/** Why it is not proved that every member has only moved, with its own volume. */
export const whyNotRenamed = (view: ReplicaSetView): string | undefined =>
  view.members.map((member) => whyUnaccounted(member, view)).find(Boolean);

/** The volumes have come under new names, so no mongod here is in touch with the set that wrote them. */
export function isUnderNewNames(view: ReplicaSetView): boolean {
  const { members, snapshot } = view;
  const noneInPlace = members.every(({ pod, outdated, data }) => !pod || outdated || data === "empty");
  const nameless = snapshot.local.kind === "outside" && members.every(({ ours }) => !ours);
  return noneInPlace && (nameless || members.some(({ moved }) => moved) || whyCopied(view) !== undefined);
}
