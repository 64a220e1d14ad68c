// Explains why a running pod is not a healthy member, from what MongoDB reports, and gives the remedy.
import { addressOf, parseAddress } from "../core/addresses.js";
import { horizonNames, type Member } from "../core/configuration.js";
import { hasEmptyVolume, isReady, ownStatus, type MemberStatus, type Mongod } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { hasRoomFor, holdsOtherSet } from "../identity/admission.js";
import { isTooStale } from "../membership/eligibility.js";
import { addByHand } from "../membership/mongod-remedies.js";
import { diagnoseMongod } from "./diagnose-mongod.js";
import { quoted } from "./text.js";

/** How long a restarted member is given to rejoin: twice the time for which CoreDNS caches a pod's old address, or a missing name. */
const RESTART_SECONDS = 60;

function diagnoseRecovering(member: MemberView, view: ReplicaSetView): Wait {
  const { name, status, pod, lagSeconds = 0 } = member;
  if (isTooStale(member, view)) {
    const remedy = pod?.claims.length
      ? `kubectl delete --wait=false ${pod.claims.map((claim) => `pvc/${claim}`).join(" ")} pod/${name}`
      : undefined;
    const message = `${name} is RECOVERING, and too stale to catch up: its last write is older than the oplog. Empty its volume so that it syncs afresh${remedy ? `: ${remedy}` : "."}`;
    return { reason: "member-recovering", message };
  }
  return lagSeconds <= RESTART_SECONDS
    ? { reason: "syncing", message: `${name} is RECOVERING, as members are for a moment after a start or a sync.` }
    : {
        reason: "member-recovering",
        message: `${name} is RECOVERING, and far behind${quotedNoteOf(status)}. Read its mongod's log.`,
      };
}

const quotedNoteOf = ({ note }: MemberStatus): string => (note ? ` (${quoted(note)})` : "");

/**
 * Explains heartbeats that fail in the TLS handshake. `status` is the receiving member's entry in the sender's `replSetGetStatus`.
 * A mongod that refuses a certificate closes the connection, which the sender reports as "stream truncated".
 */
function diagnoseTlsHandshake(sender: string, receiver: MemberView, status?: MemberStatus): Wait | undefined {
  // The host name is cut from the heartbeat's error before that is searched for words such as "tls", which a host name may contain.
  const words = status?.note?.replaceAll(parseAddress(receiver.entry.host).name, "") ?? "";
  if (status?.state !== "down" || !/ssl|tls|certificate|stream truncated/i.test(words)) return undefined;
  const message =
    `The heartbeats of ${sender} to ${receiver.name} fail in the TLS handshake${quotedNoteOf(status)}. Each mongod's certificate must be valid, come from a CA ` +
    `that the others trust, name its pod, and allow both serverAuth and clientAuth. The log of ${receiver.name}'s mongod says why it hung up.`;
  return { reason: "tls-failed", message };
}

/** A member whose certificate is refused by its peers still answers their heartbeats, so only that member's mongod shows the failure. */
function diagnoseRefusalByPeer(name: string, mongod: Mongod | undefined, view: ReplicaSetView): Wait | undefined {
  if (mongod?.kind !== "member" || holdsOtherSet(mongod, view.config)) return undefined;
  return view.members
    .filter(({ down }) => !down)
    .map((peer) =>
      diagnoseTlsHandshake(
        name,
        peer,
        mongod.statuses.find(({ id }) => id === peer.entry.id),
      ),
    )
    .find(Boolean);
}

/** A secondary that is connecting to an unresponsive sync source waits for TCP to time out, and picks no other sync source meanwhile. */
function diagnoseStalled({ name, status }: MemberView, { members }: ReplicaSetView): Wait {
  const source = members.find(({ entry, down }) => down && entry.host === status.syncSource);
  const remedy = source
    ? `It waits for ${source.name}, which is down. That can take minutes, and so would a clean shutdown. ` +
      `To end the wait, have its mongod killed and restarted: kubectl delete pod ${name} --grace-period=1`
    : "Check its volume, and whether fsyncLock holds it; `status` in that pod says which.";
  return { reason: "replication-stalled", message: `${name} answers heartbeats, but stores no new writes. ${remedy}` };
}

/** Diagnoses a member from the heartbeat results in `replSetGetStatus`. */
export function diagnoseHealth(member: MemberView, view: ReplicaSetView): Wait | undefined {
  const { name, status, entry } = member;
  if (view.source.kind !== "member") return undefined;
  if (status.keyRejected) {
    const message = `${name} and this member reject each other's key. Give every mongod the same --keyFile, or certificates of one cluster.`;
    return { reason: "key-mismatch", message };
  }
  const handshake = diagnoseTlsHandshake("this member", member, status);
  if (handshake) return handshake;
  if (member.stalled && !status.overdue) return diagnoseStalled(member, view);
  if (member.down || ((member.healthy || member.stalled) && status.overdue)) {
    const state = member.down ? `is down from here${quotedNoteOf(status)}` : "has stopped answering heartbeats";
    const message = `${name} ${state}. Check its mongod, and the network and DNS on the way to ${entry.host}.`;
    return { reason: "member-down", message };
  }
  if (status.state === "recovering") return diagnoseRecovering(member, view);
  return member.healthy ? undefined : { reason: "syncing", message: `${name} is starting or copying the set's data.` };
}

function diagnoseNotReady({ name, details }: Pod, mongod: Mongod | undefined, isNew: boolean): Wait {
  const waitsToBeAdded =
    mongod && isReady(mongod) && (mongod.kind === "unauthorized" ? !mongod.serving : mongod.kind !== "member");
  // A readiness probe that needs mongod to be a member never passes, since only Ready pods are added. A probe of the sidecar's /readyz
  // has no such deadlock, because it passes for a mongod that waits to be added.
  if (waitsToBeAdded && details.probesOnlySidecar && isNew) {
    const message = `${name}'s mongod waits to be added, which happens once its probe of the sidecar's /readyz has passed. If that takes over a minute, see \`kubectl describe pod ${name}\`.`;
    return { reason: "joining", message };
  }
  if (waitsToBeAdded && !details.probesOnlySidecar) {
    const message =
      `${name}'s mongod waits to be added, but the pod is not Ready. If its readiness probe needs membership, that is a deadlock: ` +
      "probe the sidecar's /readyz instead, or set MONGO_SIDECAR_REQUIRE_READY=false (with MONGO_SIDECAR_BOOTSTRAP=eager under OrderedReady).";
    return { reason: "readiness-deadlock", message };
  }
  const message = `${name} is not Ready. See its probes in \`kubectl describe pod ${name}\`.`;
  return { reason: "pod-not-ready", message };
}

function diagnoseUnappliedOptions({ name, options }: Pod, { arbiter, horizons }: Member): Wait | undefined {
  if ((options.arbiter ?? arbiter) !== arbiter) {
    const message = `${name} cannot change between arbiter and data-bearing member. Scale it away, and bring it back with an empty volume.`;
    return { reason: "bad-annotation", message };
  }
  if (!options.horizons || horizonNames(options.horizons) === horizonNames(horizons)) return undefined;
  const message = `${name}'s horizons apply once every pod declares the same ones: ${horizonNames(options.horizons) || "none"}.`;
  return { reason: "horizons-differ", message };
}

/**
 * Explains a pod whose sidecar holds back mongod's start. Kubernetes shows such a pod only as slow to start, with a failing startup probe.
 */
export function diagnoseStartHold({ name }: Pod, { probes, self, local }: Observation): Wait | undefined {
  if (!hasEmptyVolume(name === self ? local : probes.get(name)?.mongod)) return undefined;
  const message = `${name}'s volume is empty, so its mongod starts only once its vote can do no harm. \`status\` in that pod's sidecar says what it waits for.`;
  return { reason: "start-held", message };
}

/** Diagnoses a pod in which Kubernetes sees nothing wrong, except perhaps that the pod is not Ready. */
export function diagnoseMember(pod: Pod, observation: Observation, now: number): Wait | undefined {
  const { view, probes, self, local } = observation;
  const { name, optionsError, exclusion } = pod;
  if (optionsError)
    return { reason: "bad-annotation", message: `${name}'s options are not applied. ${quoted(optionsError)}.` };
  const member = view?.members.find((each) => each.pod === pod);
  const mongod = probes.get(name)?.mongod ?? (name === self && !view ? local : undefined);
  const health = view && member && diagnoseHealth(member, view);
  if (health?.reason === "key-mismatch") return health;
  const refused = view && diagnoseRefusalByPeer(name, name === self ? local : mongod, view);
  if (refused) return refused;
  const justRestarted = (ownStatus(mongod)?.uptimeSeconds ?? Infinity) < RESTART_SECONDS;
  if (view && member?.down && justRestarted && health?.reason !== "tls-failed" && !holdsOtherSet(mongod, view.config)) {
    return {
      reason: "joining",
      message: `${name} has restarted, and its peers have not reached it again yet${quotedNoteOf(member.status)}.`,
    };
  }
  const emptied: Wait | undefined =
    member?.data === "empty" &&
    view?.primary &&
    !member.entry.arbiter &&
    !member.healthy &&
    (member.down || mongod?.kind === "fresh")
      ? {
          reason: "syncing",
          message: `${name}'s volume is empty. It copies the set's data once the primary has reached it again.`,
        }
      : undefined;
  const byMongod = mongod && diagnoseMongod(pod, mongod, observation);
  // DNS may keep a replaced pod's old address for half a minute, so a new pod with an emptied volume is not reported as a DNS fault.
  const isNew = now - pod.createdAt < 1000 * RESTART_SECONDS;
  if (emptied && isNew && (!byMongod || byMongod.reason === "name-unresolved")) return emptied;
  const found = byMongod ?? health ?? (exclusion && diagnoseNotReady(pod, mongod, isNew));
  if (found || !view) return found;
  if (member) return diagnoseUnappliedOptions(pod, member.entry);
  if (hasRoomFor(pod, view) && view.primary?.ours === false)
    return addByHand(name, addressOf(pod, view.naming), view.primary.entry.host);
  if (hasRoomFor(pod, view)) return { reason: "joining", message: `${name} is waiting to be added.` };
  const message = `There is no room for ${name}: a set has at most 50 members, seven voters and one arbiter. Remove the pod or a member.`;
  return { reason: "no-seat", message };
}
