// The members, each with its pod and its health.
import type { Cluster, Naming, Pod } from "../discovery/types.js";
import { isIp, parseAddress } from "./addresses.js";
import { hasEmptyDisk } from "./mongods.js";
import { placementOf, strayArbiter } from "./placement.js";
import type { Configuration, Member, MemberStatus, Mongod, Snapshot } from "./types.js";
import { mayBeErased } from "./volumes.js";

const CAUGHT_UP_SECONDS = 2;

export interface Seat {
  /** The pod's name, or the host of a member that has no pod of ours. */
  readonly name: string;
  /** False for a foreign member. */
  readonly ours: boolean;
  readonly member: Member;
  readonly status: MemberStatus;
  readonly pod?: Pod;
  /** What the pod's own mongod says, if it was asked. */
  readonly mongod?: Mongod;
  /** Shown to hold none of the set's data. */
  readonly empty: boolean;
  readonly voting: boolean;
  readonly down: boolean;
  readonly healthy: boolean;
  readonly lagSeconds?: number;
  readonly caughtUp: boolean;
  /** Its pod is eligible. */
  readonly eligible: boolean;
}

export interface Roster {
  readonly config: Configuration;
  readonly naming: Naming;
  readonly seats: readonly Seat[];
  /** Pods that are not members. */
  readonly outsiders: readonly Pod[];
}

export function readRoster(snapshot: Snapshot, cluster: Cluster, config: Configuration): Roster {
  const { self, local, probes } = snapshot;
  const statuses = local.kind === "member" ? local.statuses : [];
  const { naming, assigned } = placementOf(cluster, config);
  const primary = statuses.find(({ state }) => state === "primary")?.position;

  const seats = config.members.map((member): Seat => {
    const status = statuses.find(({ id }) => id === member.id) ?? { id: member.id, state: "down", self: false };
    // Our own mongod is this pod's even under a name that we cannot place, but only a bare one is ours to change.
    const unplacedSelf = status.self && !assigned.has(member.id);
    const lostArbiter = member.arbiter && status.state === "down" && isIp(parseAddress(member.host).name);
    const placed = assigned.get(member.id) ?? (lostArbiter ? strayArbiter(cluster, config, probes) : undefined);
    const ours = placed !== undefined || (unplacedSelf && /^([^.]+|127\.0\.0\.1:\d+)$/.test(member.host));
    const podName = unplacedSelf ? self : placed;
    const pod = cluster.pods.find(({ name }) => name === podName);
    const lagSeconds = primary && status.position && Math.max(0, primary.seconds - status.position.seconds);
    const mongod = pod && probes.get(pod.name)?.mongod;
    const userless = mongod?.kind === "locked" && mongod.cause === "login" && mongod.setName === undefined;
    return {
      name: podName ?? member.host,
      ours,
      member,
      status,
      pod,
      mongod,
      empty: hasEmptyDisk(mongod) || (userless && pod !== undefined && mayBeErased(pod, snapshot)),
      voting: member.votes > 0 && !status.uncounted,
      down: status.state === "down",
      healthy: status.state === "primary" || status.state === "secondary" || status.state === "arbiter",
      lagSeconds,
      caughtUp: status.state === "secondary" && lagSeconds !== undefined && lagSeconds <= CAUGHT_UP_SECONDS,
      eligible: pod !== undefined && pod.exclusion === undefined,
    };
  });
  return { config, naming, seats, outsiders: cluster.pods.filter((pod) => !seats.some((seat) => seat.pod === pod)) };
}
