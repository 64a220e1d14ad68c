// Why a running pod is not a healthy member, as MongoDB reports it, and what to do about it.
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

/** Twice the time for which CoreDNS remembers a pod's old address, or that it had none. */
const RESTART_SECONDS = 60;

function recovering(member: MemberView, view: ReplicaSetView): Wait {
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
        message: `${name} is RECOVERING, and far behind${noteOf(status)}. Read its mongod's log.`,
      };
}

const noteOf = ({ note }: MemberStatus): string => (note ? ` (${quoted(note)})` : "");

/** `status` is how the mongod of `sender` sees `receiver`. A mongod that refuses a certificate hangs up, which reads "stream truncated". */
function failedHandshake(sender: string, receiver: MemberView, status?: MemberStatus): Wait | undefined {
  // The receiver's host may hold any word.
  const words = status?.note?.replaceAll(parseAddress(receiver.entry.host).name, "") ?? "";
  if (status?.state !== "down" || !/ssl|tls|certificate|stream truncated/i.test(words)) return undefined;
  const message =
    `The heartbeats of ${sender} to ${receiver.name} fail in the TLS handshake${noteOf(status)}. Each mongod's certificate must be valid, come from a CA ` +
    `that the others trust, name its pod, and allow both serverAuth and clientAuth. The log of ${receiver.name}'s mongod says why it hung up.`;
  return { reason: "tls-failed", message };
}

/** A member whose certificate its peers refuse still answers their heartbeats, so only its own mongod shows the failure. */
function refusedByPeer(name: string, mongod: Mongod | undefined, view: ReplicaSetView): Wait | undefined {
  if (mongod?.kind !== "member" || holdsOtherSet(mongod, view.config)) return undefined;
  return view.members
    .filter(({ down }) => !down)
    .map((peer) =>
      failedHandshake(
        name,
        peer,
        mongod.statuses.find(({ id }) => id === peer.entry.id),
      ),
    )
    .find(Boolean);
}

/** A secondary that is connecting to a silent member waits for TCP to give up, and takes no other sync source meanwhile. */
function stalled({ name, status }: MemberView, { members }: ReplicaSetView): Wait {
  const source = members.find(({ entry, down }) => down && entry.host === status.syncSource);
  const remedy = source
    ? `It waits for ${source.name}, which is down. That can take minutes, and so would a clean shutdown. ` +
      `To end the wait, have its mongod killed and restarted: kubectl delete pod ${name} --grace-period=1`
    : "Check its volume, and whether fsyncLock holds it; `status` in that pod says which.";
  return { reason: "replication-stalled", message: `${name} answers heartbeats, but stores no new writes. ${remedy}` };
}

/** What the heartbeats say about the member. */
export function diagnoseHealth(member: MemberView, view: ReplicaSetView): Wait | undefined {
  const { name, status, entry } = member;
  if (view.source.kind !== "member") return undefined;
  if (status.keyRejected) {
    const message = `${name} and this member reject each other's key. Give every mongod the same --keyFile, or certificates of one cluster.`;
    return { reason: "key-mismatch", message };
  }
  const handshake = failedHandshake("this member", member, status);
  if (handshake) return handshake;
  if (member.stalled && !status.overdue) return stalled(member, view);
  if (member.down || ((member.healthy || member.stalled) && status.overdue)) {
    const state = member.down ? `is down from here${noteOf(status)}` : "has stopped answering heartbeats";
    const message = `${name} ${state}. Check its mongod, and the network and DNS on the way to ${entry.host}.`;
    return { reason: "member-down", message };
  }
  if (status.state === "recovering") return recovering(member, view);
  return member.healthy ? undefined : { reason: "syncing", message: `${name} is starting or copying the set's data.` };
}

function notReady({ name, details }: Pod, mongod: Mongod | undefined, isNew: boolean): Wait {
  const waits =
    mongod && isReady(mongod) && (mongod.kind === "unauthorized" ? !mongod.serving : mongod.kind !== "member");
  // /readyz passes for a mongod that waits to be added, so it cannot deadlock.
  if (waits && details.probesOnlySidecar && isNew) {
    const message = `${name}'s mongod waits to be added, which happens once its probe of the sidecar's /readyz has passed. If that takes over a minute, see \`kubectl describe pod ${name}\`.`;
    return { reason: "joining", message };
  }
  if (waits && !details.probesOnlySidecar) {
    const message =
      `${name}'s mongod waits to be added, but the pod is not Ready. If its readiness probe needs membership, that is a deadlock: ` +
      "probe the sidecar's /readyz instead, or set MONGO_SIDECAR_REQUIRE_READY=false (with MONGO_SIDECAR_BOOTSTRAP=eager under OrderedReady).";
    return { reason: "readiness-deadlock", message };
  }
  const message = `${name} is not Ready. See its probes in \`kubectl describe pod ${name}\`.`;
  return { reason: "pod-not-ready", message };
}

function unmetOptions({ name, options }: Pod, { arbiter, horizons }: Member): Wait | undefined {
  if ((options.arbiter ?? arbiter) !== arbiter) {
    const message = `${name} cannot change between arbiter and data-bearing member. Scale it away, and bring it back with an empty volume.`;
    return { reason: "bad-annotation", message };
  }
  if (!options.horizons || horizonNames(options.horizons) === horizonNames(horizons)) return undefined;
  const message = `${name}'s horizons apply once every pod declares the same ones: ${horizonNames(options.horizons) || "none"}.`;
  return { reason: "horizons-differ", message };
}

/** To Kubernetes, a pod whose mongod is held back is only slow to start, and fails a probe. */
export function diagnoseHold({ name }: Pod, { probes, self, local }: Observation): Wait | undefined {
  if (!hasEmptyVolume(name === self ? local : probes.get(name)?.mongod)) return undefined;
  const message = `${name}'s volume is empty, so its mongod starts only once its vote can do no harm. \`status\` in that pod's sidecar says what it waits for.`;
  return { reason: "start-held", message };
}

/** For a pod in which Kubernetes sees nothing wrong, apart perhaps from its readiness. */
export function diagnoseMember(pod: Pod, observation: Observation, now: number): Wait | undefined {
  const { view, probes, self, local } = observation;
  const { name, optionsError, exclusion } = pod;
  if (optionsError)
    return { reason: "bad-annotation", message: `${name}'s options are not applied. ${quoted(optionsError)}.` };
  const member = view?.members.find((each) => each.pod === pod);
  const mongod = probes.get(name)?.mongod ?? (name === self && !view ? local : undefined);
  const health = view && member && diagnoseHealth(member, view);
  if (health?.reason === "key-mismatch") return health;
  const refused = view && refusedByPeer(name, name === self ? local : mongod, view);
  if (refused) return refused;
  const justRestarted = (ownStatus(mongod)?.uptimeSeconds ?? Infinity) < RESTART_SECONDS;
  if (view && member?.down && justRestarted && health?.reason !== "tls-failed" && !holdsOtherSet(mongod, view.config)) {
    return {
      reason: "joining",
      message: `${name} has restarted, and its peers have not reached it again yet${noteOf(member.status)}.`,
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
  // DNS may keep a replaced pod's old address for half a minute.
  const isNew = now - pod.createdAt < 1000 * RESTART_SECONDS;
  if (emptied && isNew && (!byMongod || byMongod.reason === "name-unresolved")) return emptied;
  const found = byMongod ?? health ?? (exclusion && notReady(pod, mongod, isNew));
  if (found || !view) return found;
  if (member) return unmetOptions(pod, member.entry);
  if (hasRoomFor(pod, view) && view.primary?.ours === false)
    return addByHand(name, addressOf(pod, view.naming), view.primary.entry.host);
  if (hasRoomFor(pod, view)) return { reason: "joining", message: `${name} is waiting to be added.` };
  const message = `There is no room for ${name}: a set has at most 50 members, seven voters and one arbiter. Remove the pod or a member.`;
  return { reason: "no-seat", message };
}
