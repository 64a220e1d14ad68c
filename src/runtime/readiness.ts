// Exceptions to the rule that a pod is Ready when its mongod serves, or waits to be added.
import { isIp, parseAddress } from "../core/addresses.js";
import { ownHost, ownStatus, seesPrimary, type Mongod } from "../core/mongod.js";
import type { ReplicaSetView } from "../core/view.js";

/**
 * Whether the local mongod may wait for a sync source for ever, so that it counts as waiting to be added. Either it was removed
 * without hearing of it, or it is empty, and OrderedReady starts the pods that have the data only once it is Ready.
 */
export function isStranded({ snapshot: { local, self }, witness, members }: ReplicaSetView): boolean {
  if (local.kind !== "member" || seesPrimary(local)) return false;
  if (witness === undefined) {
    const others = members.filter(({ name }) => name !== self);
    const dataIsElsewhere =
      others.some(({ ours, pod }) => ours && !pod) || others.every(({ data }) => data === "empty");
    return local.initialSync && others.every(({ healthy }) => !healthy) && dataIsElsewhere;
  }
  return !members.some(({ name, entry }) => name === self || entry.host === ownHost(local));
}

/** The 30 s for which CoreDNS remembers a pod's old address, or that it had none, and a few heartbeats. */
const DNS_CACHE_SECONDS = 40;

/**
 * Whether a restarted voter sees the primary, but the primary cannot resolve its name yet. If its pod were Ready, a rollout
 * would delete the next pod, whose handover would then wait for DNS. It is bounded, since a name may need the pod to be Ready.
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
