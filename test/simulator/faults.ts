// What can happen in a history. `amount` picks the pod, the size or the side of a partition, and how long it lasts.
import { plainMember } from "../../src/model/configuration.js";
import { recoverIn, switchoverIn } from "./commands.js";
import { Declarations } from "./declarations.js";
import { nameOf } from "./kubernetes.js";
import { shortfall } from "./progress.js";
import { diskOf, FOREIGN_HOST, FOREIGN_INDEX, must } from "./promises.js";
import { contains, voters } from "./replication.js";
import { renameService, restore } from "./restores.js";
import type { World } from "./world.js";

/** With these alone, promise 3 holds. */
export const PLANNED = new Set([
  "declare",
  "restart",
  "rollout",
  "scale",
  "restartSidecar",
  "silenceWatches",
  "heal",
  "reviveNodes",
]);

/** Only what MongoDB itself survives: two other voters have every write, and no disk holds an older configuration. */
function mayWipe({ mongo, kubernetes, promises, setup }: World, ordinal: number) {
  const disks = mongo.servers.filter(({ config }) => config);
  const { config } = mongo.servers[ordinal];
  const others = config ? voters(config).filter((member) => diskOf(member) !== ordinal) : [];
  const level =
    disks.every((disk) => disk.config === config && disk.log) &&
    others.every(
      (member) =>
        contains(mongo.servers[diskOf(member)].log, promises.acknowledged) && mongo.servers[diskOf(member)].log,
    );
  // Without the claims, a wiped first pod is outside promise 2.
  return level && others.length >= 2 && kubernetes.lostAt.size === 0 && !(setup.listOnly && ordinal === 0);
}

/** A person runs `recover --yes`, and deletes the volumes that it dropped, as it says to. One may be overlooked. */
export async function recover(world: World, ordinal: number, { overlook = false, giveUp = false }) {
  const { mongo, kubernetes, promises, sidecars } = world;
  const server = mongo.servers[ordinal];
  const before = server.config;
  if (!sidecars[ordinal] || !(await recoverIn(world, server, giveUp))) return;
  world.note(`recover forced ${server.config.members.map(diskOf).join()}`);
  const dropped = mongo.servers.filter(
    ({ config, index }) => config && !server.config.members.some((member) => diskOf(member) === index),
  );
  for (const { index, log } of dropped) {
    const lostWrites = !contains(server.log, log) && !server.connects(mongo.servers[index]);
    must(
      giveUp || !(kubernetes.pods[index]?.ready && lostWrites),
      "Promise 2: recover gave up a Ready pod that has newer writes",
    );
  }
  // Under DNS names, an old volume would hand its configuration to the emptied pods, and be elected by them.
  const mayReturn = voters(before).length >= 2 && (!world.setup.dns || dropped.length === 1);
  const overlooked =
    overlook &&
    mayReturn &&
    dropped.find(({ config, index, primary }) => config === before && index !== FOREIGN_INDEX && !primary);
  for (const disk of dropped) {
    // A disk that had left the set before the force is no more than a member that may have to roll back.
    if (disk === overlooked && !before.members.some((member) => diskOf(member) === disk.index)) continue;
    if (disk === overlooked) promises.givenUp.add(disk);
    else if (disk.index === FOREIGN_INDEX) mongo.wipe(disk);
    else kubernetes.replaceVolume(disk.index);
  }
  promises.firstPodLooksNew ||= world.setup.listOnly && dropped.some((disk) => disk.index === 0 && disk !== overlooked);
  // From here on, what the survivor lacked is lost with the person's consent.
  promises.acknowledged = undefined;
  promises.recoveredAt = mongo.now;
  // A survivor that cannot fetch the forced configuration keeps the old one, and is as dangerous as a dropped volume.
  promises.waived ||= server.config.members.some((member) => !mongo.servers[diskOf(member)].connects(server));
}

export function faultsOf(world: World, amount: number) {
  const { mongo, kubernetes, api, sidecars } = world;
  const ordinal = amount % Math.max(1, kubernetes.replicas);
  const [pod, server] = [kubernetes.pods[ordinal], mongo.servers[ordinal]];
  const until = mongo.now + 1000 * (2 + (amount % 30));
  const edit = (change) => mongo.primary && mongo.reconfigure(mongo.primary, change(mongo.primary.config.members));
  const stopKubelet = () => kubernetes.lostAt.has(ordinal) || kubernetes.lostAt.set(ordinal, mongo.now);
  const primaryPod = kubernetes.pods[mongo.primary?.index];
  /** Mostly the primary's. */
  const breakSidecar = (fault) => {
    const victim = amount % 4 === 3 ? pod : primaryPod;
    if (victim) victim.sidecarFault = fault;
    world.needsStandIns = true;
  };
  return {
    restart: () => kubernetes.delete(ordinal),
    restartAll: () => kubernetes.pods.forEach((_pod, each) => kubernetes.delete(each)),
    rollout: () => (kubernetes.revision++, kubernetes.resourceVersion++),
    scale() {
      // Promise 3 holds for a change of size that begins on a settled set.
      world.onlyPlannedChanges &&=
        amount > 0 && !shortfall(world) && kubernetes.pods.every((each) => !each || mongo.servers[each.ordinal].member);
      kubernetes.scale(amount);
    },
    stopKubelet,
    killNode: () => (stopKubelet(), kubernetes.poweredOff.add(ordinal), (server.dark = true), mongo.kill(server)),
    reviveNodes() {
      kubernetes.lostAt.clear();
      kubernetes.poweredOff.clear();
      for (const each of mongo.servers) each.dark = false;
    },
    cordon: () => (kubernetes.cordoned = amount),
    crash: () => pod && ((pod.crashedUntil = until), mongo.kill(server)),
    crashPrimary: () => primaryPod && ((primaryPod.crashedUntil = mongo.now + 500 * amount), mongo.kill(mongo.primary)),
    /** A firewall refuses one pod's connections to the primary. */
    rejectOne() {
      if (!mongo.primary || server.primary) return;
      mongo.partition(0);
      [server.blocked, server.rejected] = [1 << mongo.primary.index, true];
    },
    failPrimaryProbe: () => primaryPod && (primaryPod.probeFailsUntil = until),
    killSidecar: () => breakSidecar("dead"),
    hangSidecar: () => breakSidecar("hung"),
    cutSidecarFromApi: () => breakSidecar("no API"),
    /** The sidecars are at work, but cannot see that of each other. */
    blockHttp: () => (world.httpBlocked = world.needsStandIns = true),
    mendSidecars: () => kubernetes.pods.forEach((each) => each && (each.sidecarFault = undefined)),
    switchover: () =>
      sidecars[ordinal] && switchoverIn(world, server, amount < 40 ? nameOf((amount >> 3) % 5) : undefined),
    failProbe: () => pod && (pod.probeFailsUntil = until),
    failDns: () => (server.nameFailsUntil = until),
    failLogin: () => (server.loginFailsUntil = until),
    partition: () => mongo.partition(amount),
    oneWayPartition: () => mongo.partition(amount, true),
    heal: () => (mongo.partition(0), (kubernetes.cordoned = 0)),
    apiDown: () => (api.downUntil = until),
    silenceWatches: () => sidecars.forEach((sidecar) => sidecar && (sidecar.source.silent = true)),
    restartSidecar: () => (sidecars[ordinal] = undefined),
    wipe: () => mayWipe(world, ordinal) && !shortfall(world) && kubernetes.replaceVolume(ordinal),
    /** Through zero, to a size that `amount` picks, with some pods that cannot be scheduled. */
    async replaceFirstVolume() {
      kubernetes.scale(0);
      await world.run(13);
      if (kubernetes.pods.some(Boolean)) return kubernetes.scale(3);
      if (mayWipe(world, 0)) kubernetes.replaceVolume(0);
      kubernetes.cordoned = (amount >> 2) << 1;
      kubernetes.scale([1, 3, 5, 5][amount % 4]);
      await world.run(kubernetes.cordoned ? 65 : 5);
    },
    recover: () => recover(world, ordinal, { overlook: amount % 4 > 0 }),
    renameService: () => renameService(world, amount % 2 === 1),
    restore: () => restore(world, amount),
    declare: () => (world.declarations = new Declarations(mongo, amount)),
    setByHand: () =>
      edit((members) =>
        members.map((member, index) =>
          index === ordinal && member.priority > 0
            ? { ...member, priority: 2, tags: { ...member.tags, byHand: "2" } }
            : member,
        ),
      ),
    addForeign() {
      const foreign = mongo.servers[FOREIGN_INDEX];
      if (foreign.config || shortfall(world) || mongo.primary.config.members.some(({ host }) => host === FOREIGN_HOST))
        return;
      // That host belongs to the set from which this one was copied.
      if (mongo.original.has(FOREIGN_HOST)) return;
      mongo.start(foreign, [FOREIGN_HOST]);
      const votes = voters(mongo.primary.config).length < 7 ? 1 : 0;
      edit((members) => [...members, { ...plainMember(200, FOREIGN_HOST), priority: 0, votes }]);
    },
  };
}
