// Decides, when no mongod finds its own address in the configuration, whether the set has only moved to pods with new names, or the
// volumes are copies of a set that may still run elsewhere.
import { isIp, parseAddress } from "../core/addresses.js";
import { holdsConfiguration } from "../core/mongod.js";
import { wantedNames } from "../core/names.js";
import type { Pod } from "../core/pod.js";
import { foundClaims } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { CLAIMS_RULE, unseenClaims } from "../identity/claims.js";
import { isStampedAs, volumeOf, whyCopy } from "../identity/volume.js";

/**
 * The evidence that the volumes are copies, if there is any. A forced reconfiguration would then start a second set from the same
 * data, which only a person may choose.
 */
export function whyCopied({ cluster, config, snapshot }: ReplicaSetView): string | undefined {
  const [running] = [...snapshot.oldAddresses].find(([, state]) => state === "member") ?? [];
  const copy = cluster.pods.find((pod) => volumeOf(pod, snapshot, config) === "copy");
  return running ? `${running} still answers as a member` : copy && whyCopy(copy, snapshot);
}

/**
 * Why a pod's volume cannot be assumed to belong to the set's only member. A volume without an identity stamp (the record of its set
 * and member) may be a removed member's, so it is accepted only if the set can have no other volume.
 */
function whyNotOnlyVolume(pod: Pod, { cluster, snapshot }: ReplicaSetView): string | undefined {
  if (pod.unclaimedStorage && pod.claims.length === 0)
    return `the volume of ${pod.name} has no identity stamp, and no claim shows whether there are others`;
  if (snapshot.claims.kind === "forbidden")
    return `another volume may hold newer data, and the Role may not read claims to see (its rules need ${CLAIMS_RULE})`;
  const others = foundClaims(snapshot).filter(({ name }) => !pod.claims.includes(name));
  const unseen = unseenClaims(others, cluster, snapshot);
  if (unseen.length > 0) return `the claims ${unseen.join(", ")} may hold newer data`;
  const awaited = cluster.statefulSets.flatMap(wantedNames).find((name) => name !== pod.name);
  return awaited && `${awaited} may hold newer data`;
}

function whyMoveIsUnproved(member: MemberView, view: ReplicaSetView): string | undefined {
  const { name, entry, pod, mongod, data, outdated } = member;
  const { snapshot, config } = view;
  const showsVolume =
    pod &&
    ["member", "moved"].includes(volumeOf(pod, snapshot, config)) &&
    holdsConfiguration(mongod) &&
    mongod.kind !== "loading";
  if (!showsVolume || pod.terminating || (!entry.arbiter && data !== "present"))
    return `no running pod shows the volume of ${entry.host}`;
  if (!outdated) return undefined;
  if (!snapshot.probes.get(name)?.resolves) return `the new name of ${name} does not resolve yet`;
  // A member's old DNS name must be shown to be gone before the member gets a new host. An old IP need not be, since a pod's old IP
  // seldom answers at all.
  if (snapshot.oldAddresses.get(entry.host) !== "gone" && !isIp(parseAddress(entry.host).name))
    return `${entry.host} may still be running`;
  if (entry.arbiter || isStampedAs(mongod, entry)) return undefined;
  const isSole =
    config.members.length === 1 && view.cluster.pods.length === 1 && mongod.kind === "outside" && !mongod.stamp;
  return isSole
    ? whyNotOnlyVolume(pod, view)
    : `the volume of ${name} has no identity stamp that shows it to be that of ${entry.host}`;
}

/**
 * Why the sidecar may not force the members' new names into the configuration. It may do so only with proof that every member has
 * merely moved, with its own volume. Returns the proof that is missing, or undefined if none is.
 */
export const whyNotRenamed = (view: ReplicaSetView): string | undefined =>
  view.members.map((member) => whyMoveIsUnproved(member, view)).find(Boolean);

/** Whether the volumes are in pods with new names, so that no mongod here is in touch with the set that wrote those volumes. */
export function isUnderNewNames(view: ReplicaSetView): boolean {
  const { members, snapshot } = view;
  const noneInPlace = members.every(({ pod, outdated, data }) => !pod || outdated || data === "empty");
  const noMemberIsOurs = snapshot.local.kind === "outside" && members.every(({ ours }) => !ours);
  return noneInPlace && (noMemberIsOurs || members.some(({ moved }) => moved) || whyCopied(view) !== undefined);
}
