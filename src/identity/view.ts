// Builds the sidecar's picture of the replica set (see core/view.ts) from the best-informed mongod that was read: the primary, or else the
// mongod with the newest configuration. That mongod need not be the local one.
import { isIp, isOutdated, namingFor, parseAddress } from "../core/addresses.js";
import { compareConfigurations, mayBeLockedForBackup } from "../core/configuration.js";
import { ifKnown } from "../core/fact.js";
import {
  dataOf,
  holdsConfiguration,
  isPrimary,
  seesPrimary,
  type DataPresence,
  type HoldingMongod,
  type MemberStatus,
  type Mongod,
} from "../core/mongod.js";
import { isScaledAway } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import { STALLED_MS, stalledMsOf } from "../core/progress.js";
import type { Snapshot } from "../core/snapshot.js";
import type { Lifecycle, MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { mayBeErased } from "./claims.js";
import { matchMembers, movedArbiter } from "./match.js";
import { matchMoved } from "./renamed.js";

const CAUGHT_UP_SECONDS = 2;

const termAsPrimary = (mongod: Mongod): number => (mongod.kind === "member" && isPrimary(mongod) ? mongod.term : -1);

function isBetterInformed(mongod: HoldingMongod, other: HoldingMongod): boolean {
  const lead =
    termAsPrimary(mongod) - termAsPrimary(other) ||
    compareConfigurations(mongod.config, other.config) ||
    Number(mongod.kind === "member") - Number(other.kind === "member");
  return lead > 0;
}

function lifecycleOf(name: string, pod: Pod | undefined, cluster: Cluster): Lifecycle {
  if (!pod) return isScaledAway(name, cluster) ? "retired" : "absent";
  if (pod.exclusion === "retired" || pod.exclusion === "terminating") return pod.exclusion;
  return pod.exclusion ? "excluded" : "eligible";
}

function dataOfPod(pod: Pod, snapshot: Snapshot): DataPresence {
  const mongod = snapshot.probes.get(pod.name)?.mongod;
  const refusesLogin = mongod?.kind === "unauthorized" && mongod.cause === "login" && mongod.setName === undefined;
  return refusesLogin && mayBeErased(pod, snapshot) ? "empty" : dataOf(mongod);
}

function buildView(snapshot: Snapshot, cluster: Cluster, local: HoldingMongod): ReplicaSetView {
  const { self, probes } = snapshot;
  let [sourcePod, source] = [self, local];
  let primarySeenBy = seesPrimary(local) ? self : undefined;
  for (const [name, { mongod }] of probes) {
    const holds = holdsConfiguration(mongod) && mongod.config.setId === local.config.setId;
    if (holds && name !== self && isBetterInformed(mongod, source)) [sourcePod, source] = [name, mongod];
    const sameSet = holds || (mongod.kind === "unauthorized" && mongod.setName === local.config.name);
    if (sameSet && seesPrimary(mongod)) primarySeenBy ??= name;
  }

  const { config } = source;
  const statuses = source.kind === "member" ? source.statuses : [];
  const statusOf = (id: number): MemberStatus =>
    statuses.find((each) => each.id === id) ?? { id, state: "down", self: false };
  const primaryStatus = statuses.find(({ state }) => state === "primary");
  const naming = namingFor(cluster, config, source.kind === "outside");
  const isReached = (id: number): boolean => primaryStatus !== undefined && statusOf(id).state !== "down";
  const matched = matchMembers({ ...cluster, naming }, config.members, isReached);
  const found = matchMoved({
    cluster: { ...cluster, naming },
    config,
    probes,
    matched,
    down: config.members.filter(({ id }) => statusOf(id).state === "down"),
    hasPrimary: primarySeenBy !== undefined,
  });

  const members = config.members.map((entry): MemberView => {
    const status = statusOf(entry.id);
    const down = status.state === "down";
    const mayBeBackingUp = mayBeLockedForBackup(entry) && ifKnown(snapshot.fsyncLocked) !== false;
    const stalled = !mayBeBackingUp && stalledMsOf(snapshot.progress, entry.id) >= STALLED_MS;
    const lostArbiter = entry.arbiter && down && isIp(parseAddress(entry.host).name);
    const named = matched.get(entry.id) ?? (lostArbiter ? movedArbiter(cluster, config, probes) : undefined);
    const { name: match = named, moved } = (lostArbiter && named ? undefined : found.get(entry.id)) ?? {};
    // A mongod finds its own entry in the configuration even under a host that matches no pod. The sidecar may replace such a host
    // with the pod's address only if the host has no domain, or is 127.0.0.1. Any other host is assumed to be a person's choice.
    const name = match ?? (status.self ? sourcePod : entry.host);
    const pod = cluster.pods.find((each) => each.name === name);
    const lagSeconds =
      primaryStatus?.position &&
      status.position &&
      Math.max(0, primaryStatus.position.seconds - status.position.seconds);
    return {
      name,
      ours: match !== undefined || (status.self && /^([^.]+|127\.0\.0\.1:\d+)$/.test(entry.host)),
      entry,
      pod,
      moved,
      outdated: pod !== undefined && (moved !== undefined || isOutdated(entry.host, pod)),
      lifecycle: lifecycleOf(name, pod, cluster),
      status,
      mongod: probes.get(name)?.mongod,
      data: pod ? dataOfPod(pod, snapshot) : "unknown",
      voting: entry.votes > 0 && !status.uncounted,
      down,
      stalled,
      healthy: !stalled && (status.state === "primary" || status.state === "secondary" || status.state === "arbiter"),
      lagSeconds,
      caughtUp: !stalled && status.state === "secondary" && lagSeconds !== undefined && lagSeconds <= CAUGHT_UP_SECONDS,
    };
  });
  const primary = members.find(({ status }) => status === primaryStatus);
  const outsiders = cluster.pods.filter((pod) => !members.some((member) => member.pod === pod));
  return { snapshot, cluster, naming, config, source, members, primary, primarySeenBy, outsiders };
}

export function withView(snapshot: Snapshot): Observation {
  const { cluster, local } = snapshot;
  const view = cluster.kind === "known" && holdsConfiguration(local) ? buildView(snapshot, cluster, local) : undefined;
  return { ...snapshot, view };
}
