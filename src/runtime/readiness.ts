// A pod is normally Ready when its mongod is a healthy member, or waits to be added to the set. This file has the two exceptions.
import { isIp, parseAddress } from "../core/addresses.js";
import { ownHost, ownStatus, seesPrimary, type Mongod } from "../core/mongod.js";
import type { ReplicaSetView } from "../core/view.js";

/**
 * Whether the local mongod may wait for a sync source for ever, and so should count as Ready and waiting to be added. There are two
 * cases. Either the member was removed without hearing of the removal; or its volume is empty, and under OrderedReady the pods that
 * have the data start only once this pod is Ready.
 */
export function mayNeverFindSyncSource({ snapshot: { local, self }, primarySeenBy, members }: ReplicaSetView): boolean {
  if (local.kind !== "member" || seesPrimary(local)) return false;
  if (primarySeenBy === undefined) {
    const others = members.filter(({ name }) => name !== self);
    const dataIsElsewhere =
      others.some(({ ours, pod }) => ours && !pod) || others.every(({ data }) => data === "empty");
    return local.initialSync && others.every(({ healthy }) => !healthy) && dataIsElsewhere;
  }
  return !members.some(({ name, entry }) => name === self || entry.host === ownHost(local));
}

/** The 30 s for which CoreDNS caches a pod's old address, or the lack of an address, plus a few heartbeats. */
const DNS_CACHE_SECONDS = 40;

/**
 * Whether a restarted voter sees the primary, but the primary cannot resolve the voter's DNS name yet. If the voter's pod were Ready, a
 * rollout would delete the next pod, and a primary there would have to wait for DNS before it could step down. The pod is kept from
 * being Ready only for a limited time, because some Services publish a pod's name only once the pod is Ready.
 */
export function awaitsDns(mongod: Mongod): boolean {
  const own = ownStatus(mongod);
  if (mongod.kind !== "member" || (own?.uptimeSeconds ?? Infinity) >= DNS_CACHE_SECONDS) return false;
  const entry = mongod.config.members.find(({ id }) => id === own?.id);
  if (!entry?.votes || isIp(parseAddress(entry.host).name)) return false;
  return mongod.statuses.some(
    ({ state, self, heardMsAgo }) => state === "primary" && !self && heardMsAgo === undefined,
  );
}
