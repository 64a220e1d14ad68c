// Simulator faults in which the set's volumes come back under other host names: a renamed Service, and a restore from copies.
import type { World } from "./world.js";

/** Recreates the StatefulSet with another `serviceName`. The pods restart one by one if `rolling`, and otherwise all at once. */
export function renameService({ kubernetes }: World, rolling: boolean) {
  kubernetes.service = `mongo-r${++kubernetes.revision}`;
  kubernetes.resourceVersion++;
  if (!rolling) kubernetes.pods.forEach((_pod, ordinal) => kubernetes.delete(ordinal));
}

/** Copies the set's volumes into another namespace. The rest of the simulated run happens to the copies. */
export function restore(world: World, amount: number) {
  const { mongo, kubernetes, promises } = world;
  const { primary, servers } = mongo;
  // Skip the restore unless the set is healthy and its members agree. A snapshot of a set that is already broken may be impossible to
  // restore, and that would be no fault of the sidecar's.
  if (!primary || servers.some(({ config }) => config && config !== primary.config) || kubernetes.replicas === 0)
    return;
  const [layout, declared, fromSnapshots] = [amount % 3, amount % 2 === 0, amount % 5 > 0];
  const source = servers[(amount >> 2) % kubernetes.replicas];
  if (!source.log) return;
  const { config, log, term, stamp } = source;
  for (const { host } of config.members) mongo.original.add(host);
  mongo.originalIs = ["member", "member", "gone", "unknown"][(amount >> 1) % 4];
  promises.copiesLookLikeMove =
    mongo.originalIs !== "member" && (world.setup.listOnly || !servers.every(({ config, stamp }) => !config || stamp));
  for (const server of servers) {
    const wanted = server.index < kubernetes.replicas;
    mongo.kill(server);
    server.nodeIsSilent = false;
    if (!wanted || (layout === 2 && server !== source)) mongo.wipe(server);
    else if (layout === 1) Object.assign(server, { config, log, term, stamp });
    // Without a VolumeSnapshot, the claim is bound to a volume that a person has filled by hand.
    const bound = server.config !== undefined || Boolean(server.standalone);
    const origin = { restored: bound && fromSnapshots, provisioned: !bound || fromSnapshots };
    if (wanted) kubernetes.claims.set(server.index, { createdAt: mongo.now, bound, ...origin });
    else kubernetes.claims.delete(server.index);
  }
  kubernetes.pods.fill(undefined);
  kubernetes.lostAt.clear();
  kubernetes.poweredOff.clear();
  kubernetes.namespace = `copy${++kubernetes.resourceVersion}`;
  world.policy = { ...world.policy, recovery: declared ? "restore" : "safe" };
  // A copy lacks the writes made after it was taken, so the writes acknowledged so far need not survive.
  promises.acknowledged = undefined;
  promises.restoredAt = mongo.now;
}
