// An announcement may only bring forward what the primary's next heartbeat would do.
import type { Cluster } from "../core/pod.js";
import type { Snapshot } from "../core/snapshot.js";
import type { Announcement } from "../core/step.js";
import { broken, podAt } from "./evidence.js";

export function checkAnnouncement(
  target: string,
  change: Announcement,
  snapshot: Snapshot,
  cluster: Cluster,
): string[] {
  const { local, probes } = snapshot;
  const own = local.kind === "member" && local.statuses.find(({ self, state }) => self && state === "primary");
  if (!own) return ["only the primary's sidecar announces"];
  const { members, setId } = local.config;
  const mongod = probes.get(target)?.mongod;
  return broken({
    "an announcement names the primary and its term":
      change.term === local.term && members.some(({ id, host }) => id === own.id && host === change.primaryHost),
    "it goes to a member's address": members.some((member) => podAt(member, cluster)?.name === target),
    "it goes to a mongod that holds this set": mongod?.kind === "outside" && mongod.config.setId === setId,
  });
}
