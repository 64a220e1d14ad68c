// The set's volumes come back under other names.
import type { World } from "./world.js";

/** The StatefulSet is made again with another `serviceName`. Its pods follow one by one, or all at once. */
export function renameService({ kubernetes }: World, rolling: boolean) {
  kubernetes.service = `mongo-r${++kubernetes.revision}`;
  kubernetes.resourceVersion++;
  if (!rolling) kubernetes.pods.forEach((_pod, ordinal) => kubernetes.delete(ordinal));
}

/** From here on, the history is that of copies of the volumes in another namespace. */
export function restore(world: World, amount: number) {
  const { mongo, kubernetes, promises } = world;
  const { primary, servers } = mongo;
  // A snapshot of a set that is coming apart is no fault of the sidecar's.
  if (!primary || servers.some(({ config }) => config && config !== primary.config) || kubernetes.replicas === 0)
    return;
  const [layout, declared, fromSnapshots] = [amount % 3, amount % 2 === 0, amount % 5 > 0];
  const source = servers[(amount >> 2) % kubernetes.replicas];
  if (!source.log) return;
  const { config, log, term, stamp } = source;
  for (const { host } of config.members) mongo.original.add(host);
  mongo.originalIs = ["member", "member", "gone", "unknown"][(amount >> 1) % 4];
  promises.passesForMove =
    mongo.originalIs !== "member" && (world.setup.listOnly || !servers.every(({ config, stamp }) => !config || stamp));
  for (const server of servers) {
    const wanted = server.index < kubernetes.replicas;
    mongo.kill(server);
    server.dark = false;
    if (!wanted || (layout === 2 && server !== source)) mongo.wipe(server);
    else if (layout === 1) Object.assign(server, { config, log, term, stamp });
    // Without a snapshot, the claim is bound to a volume that a person has filled.
    const bound = server.config !== undefined || Boolean(server.standalone);
    const origin = { restored: bound && fromSnapshots, provisioned: !bound || fromSnapshots };
    if (wanted) kubernetes.claims.set(server.index, { createdAt: mongo.now, bound, ...origin });
    else kubernetes.claims.delete(server.index);
  }
  kubernetes.pods.fill(undefined);
  kubernetes.lostAt.clear();
  kubernetes.poweredOff.clear();
  kubernetes.namespace = `copy${++kubernetes.resourceVersion}`;
  world.rules = { ...world.rules, recovery: declared ? "restore" : "safe" };
  // A copy lacks the writes made after it.
  promises.acknowledged = undefined;
  promises.restoredAt = mongo.now;
}
