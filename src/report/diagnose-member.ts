// Why a running pod is not a healthy member, by MongoDB's word, and what to do about it.
import type { Naming, Pod } from "../discovery/types.js";
import { addressOf } from "../membership/addresses.js";
import { obstacleTo, type Obstacle } from "../membership/admission.js";
import { hasSeatFor } from "../membership/diff.js";
import { horizonNames } from "../membership/members.js";
import { comparePositions, configurationOf, isReady, ownHost, ownStatus } from "../membership/mongods.js";
import type { Roster, Seat } from "../membership/roster.js";
import { describeTrouble } from "../membership/trouble.js";
import type { Mongod, Snapshot, Wait } from "../membership/types.js";
import { quoted } from "./text.js";

const DISCARD = "mongo-k8s-sidecar/discard-data=true";
/** Twice the time for which CoreDNS remembers a pod's old address, or that it had none. */
const RESTART_SECONDS = 60;

function unresolved(pod: Pod, naming: Naming): Wait {
  const { service = pod.subdomain } = naming;
  const remedy =
    service === pod.subdomain
      ? `DNS can lag a new pod by 30 s. If it lasts, check that the Service ${service} is headless, selects the pod and has publishNotReadyAddresses: true, and that the cluster domain is ${naming.domain}.`
      : `KUBERNETES_MONGO_SERVICE_NAME is ${service}, but the pod's subdomain (the StatefulSet's serviceName) is ${pod.subdomain ?? "not set"}. ` +
        "Make both name one headless Service with publishNotReadyAddresses: true.";
  return { reason: "name-unresolved", message: `${addressOf(pod, naming)} does not resolve to ${pod.name}. ${remedy}` };
}

function unanswered(pod: Pod, mongod: Mongod, { self, local }: Snapshot): Wait {
  if (mongod.kind !== "silent" || mongod.cause !== "refused") return describeTrouble(mongod, pod.name);
  const remedy = `Start it with --bind_ip_all${pod.ips[0]?.includes(":") ? " and --ipv6" : ""}.`;
  if (pod.name === self && local.kind !== "silent") {
    return {
      reason: "loopback-only",
      message: `${pod.name}'s mongod answers on loopback, but not at ${pod.ips[0]}. ${remedy}`,
    };
  }
  return {
    reason: "mongod-unreachable",
    message: `${pod.name} refuses connections at ${pod.ips[0]} port ${pod.port}. If its mongod is running, it listens on another port or on loopback only. ${remedy}`,
  };
}

function describeObstacle(
  obstacle: Obstacle,
  pod: Pod,
  mongod: Mongod,
  snapshot: Snapshot,
  { config, naming }: Roster,
): Wait | undefined {
  const { name } = pod;
  const surplus = snapshot.probes.get(name)?.surplus;
  const detail = surplus && "detail" in surplus ? surplus.detail : "it has not been read";
  switch (obstacle) {
    case "no-answer":
      return unanswered(pod, mongod, snapshot);
    case "name-unresolved":
      return unresolved(pod, naming);
    case "other-set": {
      const ids = `replicaSetId ${configurationOf(mongod)?.setId}; ours is ${config.setId}`;
      return {
        reason: obstacle,
        message: `${name} holds another set's configuration (${ids}), and is left untouched. To add it, save its data and empty its volume.`,
      };
    }
    case "other-set-name": {
      const theirs = configurationOf(mongod)?.name ?? ("setName" in mongod ? mongod.setName : undefined);
      return {
        reason: obstacle,
        message: `${name}'s mongod runs with --replSet ${theirs}, but this set is ${config.name}. Change the flag.`,
      };
    }
    case "other-name":
      return {
        reason: obstacle,
        message: `${name}'s mongod already serves a set of this name as ${ownHost(mongod) ?? "a member that we cannot identify"}. Give that member the pod's own name.`,
      };
    case "holds-data":
      return {
        reason: obstacle,
        message: `${name} holds ${detail}, from a run without --replSet, and joining would erase that. Save what you need. Then empty its volume, or annotate the pod with ${DISCARD}.`,
      };
    case "data-unknown":
      return {
        reason: obstacle,
        message: `What ${name} holds is unknown (${detail}), and joining could erase it. Set MONGO_SIDECAR_KEYFILE so that the sidecar can look. If nothing on its volume is wanted, annotate the pod with ${DISCARD}.`,
      };
    case "diverged": {
      const position = "position" in mongod && typeof mongod.position === "object" ? mongod.position : undefined;
      const at = new Date((position?.seconds ?? 0) * 1000).toISOString();
      return {
        reason: obstacle,
        message: `${name} was left out of a forced configuration, and has writes that the set lacks, up to ${at} (${detail}). It is not added. To save them, start its mongod without --replSet and run mongodump. To discard them, delete its claim and its pod.`,
      };
    }
    case "horizons-differ": {
      const names = horizonNames(config.members[0]?.horizons);
      return {
        reason: obstacle,
        message: `Every member needs the horizons ${names}. Give ${name} the annotation mongo-k8s-sidecar/horizons with exactly those.`,
      };
    }
    case "bad-annotation":
    case "name-unchecked":
      return undefined;
  }
}

export function diagnoseSeat(
  { name, status, member, lagSeconds = 0 }: Seat,
  { oplogStart }: Snapshot,
): Wait | undefined {
  const note = status.note ? ` (${quoted(status.note)})` : "";
  if (status.keyRejected) {
    return {
      reason: "key-mismatch",
      message: `${name} and this member reject each other's key. Give every mongod the same --keyFile, or certificates of one cluster.`,
    };
  }
  switch (status.state) {
    case "down":
      return {
        reason: "member-down",
        message: `${name} is down from here${note}. Check its mongod, and the network and DNS on the way to ${member.host}.`,
      };
    case "recovering":
      if (
        oplogStart &&
        status.position &&
        comparePositions(status.position, oplogStart) < 0 &&
        lagSeconds > RESTART_SECONDS
      ) {
        return {
          reason: "member-recovering",
          message: `${name} is RECOVERING, and too stale to catch up: its last write is older than the oplog. Empty its volume so that it syncs afresh.`,
        };
      }
      return lagSeconds > RESTART_SECONDS
        ? {
            reason: "member-recovering",
            message: `${name} is RECOVERING, and far behind${note}. Read its mongod's log.`,
          }
        : {
            reason: "syncing",
            message: `${name} is RECOVERING, as every member is for a moment after a start or a sync.`,
          };
    case "syncing":
    case "starting":
      return { reason: "syncing", message: `${name} is starting or copying the set's data.` };
    case "primary":
    case "secondary":
    case "arbiter":
      return status.overdue
        ? {
            reason: "member-down",
            message: `${name} has stopped answering heartbeats, although MongoDB does not show it as down yet.`,
          }
        : undefined;
  }
}

function notReady(pod: Pod, mongod: Mongod | undefined): Wait {
  if (mongod && isReady(mongod) && (mongod.kind === "locked" ? !mongod.serving : mongod.kind !== "member")) {
    return {
      reason: "readiness-deadlock",
      message:
        `${pod.name}'s mongod waits to be added, but the pod is not Ready. If its readiness probe needs membership, that is a deadlock: ` +
        "probe the sidecar's /readyz instead, or set MONGO_SIDECAR_REQUIRE_READY=false (with MONGO_SIDECAR_BOOTSTRAP=eager under OrderedReady).",
    };
  }
  return {
    reason: "pod-not-ready",
    message: `${pod.name} is not Ready. See its probes in \`kubectl describe pod ${pod.name}\`.`,
  };
}

function byMongod(pod: Pod, mongod: Mongod, snapshot: Snapshot, roster?: Roster): Wait | undefined {
  if (mongod.kind === "silent" || mongod.kind === "stopping" || mongod.kind === "standalone")
    return unanswered(pod, mongod, snapshot);
  if (roster) {
    const obstacle = obstacleTo(pod, snapshot, roster);
    return obstacle && describeObstacle(obstacle, pod, mongod, snapshot, roster);
  }
  if (mongod.kind === "locked" || mongod.kind === "loading") return describeTrouble(mongod, pod.name);
  const { cluster, probes } = snapshot;
  return cluster.kind === "known" && probes.get(pod.name)?.resolves === false
    ? unresolved(pod, cluster.naming)
    : undefined;
}

/** For a pod in which Kubernetes sees nothing wrong, apart perhaps from its readiness. */
export function diagnoseMember(pod: Pod, snapshot: Snapshot, roster?: Roster): Wait | undefined {
  const { name, optionsError, exclusion } = pod;
  if (optionsError)
    return { reason: "bad-annotation", message: `${name}'s options are not applied. ${quoted(optionsError)}.` };
  const seat = roster?.seats.find((each) => each.pod === pod);
  const mongod = snapshot.probes.get(name)?.mongod ?? (name === snapshot.self && !roster ? snapshot.local : undefined);
  const bySet = seat && snapshot.local.kind === "member" ? diagnoseSeat(seat, snapshot) : undefined;
  const justRestarted = (ownStatus(mongod)?.uptimeSeconds ?? Infinity) < RESTART_SECONDS;
  if (
    seat?.down &&
    justRestarted &&
    !seat.status.keyRejected &&
    configurationOf(mongod)?.setId === roster?.config.setId
  ) {
    return { reason: "joining", message: `${name} has restarted, and its peers have not reached it again yet.` };
  }
  const found =
    (seat?.status.keyRejected ? bySet : undefined) ?? (mongod && byMongod(pod, mongod, snapshot, roster)) ?? bySet;
  if (found) return found;
  if (exclusion) return notReady(pod, mongod);
  if (!roster) return undefined;
  if (!seat) {
    if (hasSeatFor(pod, roster)) return { reason: "joining", message: `${name} is waiting to be added.` };
    return {
      reason: "no-seat",
      message: `There is no seat for ${name}: a set has at most 50 members, seven voters and one arbiter. Remove the pod or a member.`,
    };
  }
  if ((pod.options.arbiter ?? seat.member.arbiter) !== seat.member.arbiter) {
    return {
      reason: "bad-annotation",
      message: `${name} cannot change between arbiter and data-bearing member. Scale it away, and bring it back with an empty volume.`,
    };
  }
  if (pod.options.horizons && horizonNames(pod.options.horizons) !== horizonNames(seat.member.horizons)) {
    return {
      reason: "horizons-differ",
      message: `${name}'s horizons apply once every pod declares the same ones: ${horizonNames(pod.options.horizons)}.`,
    };
  }
  return undefined;
}
