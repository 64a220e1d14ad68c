// The faults and operator actions that a simulated run (a "history") is made of. A fault's `amount` picks the pod, the new size or the
// side of a partition, and how long the fault lasts.
import { plainMember } from "../../src/core/configuration.js";
import { recoverIn, switchoverIn } from "./commands.js";
import { Declarations } from "./declarations.js";
import { nameOf } from "./kubernetes.js";
import { whyNotConverged } from "./progress.js";
import { diskOf, FOREIGN_HOST, FOREIGN_INDEX, assertRule } from "./promises.js";
import { contains, voters, type Server } from "./replication.js";
import { renameService, restore } from "./restores.js";
import type { World } from "./world.js";

/**
 * The faults that are planned changes, such as rollouts and scale-downs. In a simulated run that has only these, writes must never stop for
 * good (a promise of docs/safety.md).
 */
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

/**
 * A person runs the `recover --yes` command. Under a Role that cannot read claims, the person then deletes the dropped volumes as the
 * command says to, unless `overlook` is set.
 */
export async function recover(world: World, ordinal: number, { overlook = false, giveUp = false }) {
  const { mongo, kubernetes, promises, sidecars, setup } = world;
  const server = mongo.servers[ordinal];
  const version = sidecars[ordinal] && (await recoverIn(world, server, giveUp));
  if (!version) return;
  world.note(`recover forced ${server.config.members.map(diskOf).join()}`);
  [promises.voidBefore, promises.recoveredAt] = [version, mongo.now];
  const dropped = mongo.servers.filter(
    ({ config, index }) =>
      config?.setId === server.config.setId && !server.config.members.some((member) => diskOf(member) === index),
  );
  for (const { index, log } of dropped) {
    const lostWrites = !contains(server.log, log) && !server.connects(mongo.servers[index]);
    assertRule(
      giveUp || !(kubernetes.pods[index]?.ready && lostWrites),
      "Promise 2: recover gave up a Ready pod that has newer writes",
    );
  }
  promises.startAgainFrom(server.log, "a person ran recover");
  for (const disk of dropped) {
    const stillRuns = disk.answers && (kubernetes.lostAt.has(disk.index) || !server.connects(disk));
    if (disk.index === FOREIGN_INDEX) mongo.wipe(disk);
    else if (setup.listOnly && !overlook) kubernetes.replaceVolume(disk.index);
    else if (setup.listOnly) promises.choice = "a person kept a volume that recover said to delete";
    else if (stillRuns) promises.choice = "a person ran recover while a member that it gave up was still running";
    if (disk.log && server.config.members.some(({ tags }) => tags.sidecarGivenUp?.includes(nameOf(disk.index))))
      promises.givenUp.add(disk);
  }
}

/**
 * `primary` is the server that faults aimed at the primary will hit. In a replay without sidecars, it is the primary of the
 * original run.
 */
export function faultsOf(world: World, amount: number, primary = world.mongo.primary) {
  const { mongo, kubernetes, api, sidecars } = world;
  const ordinal = amount % Math.max(1, kubernetes.replicas);
  const [pod, server] = [kubernetes.pods[ordinal], mongo.servers[ordinal]];
  const until = mongo.now + 1000 * (2 + (amount % 30));
  const edit = (change) => mongo.primary && mongo.reconfigure(mongo.primary, change(mongo.primary.config.members));
  const stopKubelet = () => kubernetes.lostAt.has(ordinal) || kubernetes.lostAt.set(ordinal, mongo.now);
  const primaryPod = kubernetes.pods[primary?.index];
  const stall = (victim: Server | undefined, locked: boolean) => {
    if (victim?.phase !== "running" || !victim.log || victim.index === FOREIGN_INDEX) return;
    victim.stall ??= {
      until: until + 5000,
      locked,
      durable: victim.log,
      buffer: locked ? 0 : [1, 1, 0, 8][amount % 4],
      primary: victim.primary,
    };
  };
  /**
   * Breaks a sidecar. The fault's random number, `amount`, picks the primary's sidecar in three cases out of four, and otherwise picks
   * some pod's sidecar.
   */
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
      // The promise in docs/safety.md that a scale-down does not stop writes holds only if the set was healthy and unchanging when the
      // scaling began.
      world.onlyPlannedChanges &&=
        amount > 0 &&
        !whyNotConverged(world) &&
        kubernetes.pods.every((each) => !each || mongo.servers[each.ordinal].member);
      kubernetes.scale(amount);
    },
    stopKubelet,
    killNode: () => (
      stopKubelet(),
      kubernetes.poweredOff.add(ordinal),
      (server.nodeIsSilent = true),
      mongo.kill(server)
    ),
    reviveNodes() {
      kubernetes.lostAt.clear();
      kubernetes.poweredOff.clear();
      for (const each of mongo.servers) each.nodeIsSilent = false;
    },
    cordon: () => (kubernetes.cordoned = amount),
    crash: () => pod && ((pod.crashedUntil = until), mongo.kill(server)),
    crashPrimary: () => primaryPod && ((primaryPod.crashedUntil = mongo.now + 500 * amount), mongo.kill(primary)),
    /** A firewall refuses one pod's connections to the primary. */
    rejectOne() {
      if (!primary || server === primary) return;
      mongo.partition(0);
      [server.blocked, server.rejected] = [1 << primary.index, true];
    },
    /**
     * Hangs a disk. The fault's random number, `amount`, picks the primary's disk in three cases out of five, and otherwise some pod's
     * disk or every member's disk.
     */
    hangDisk() {
      const victims = amount % 5 === 0 ? mongo.servers : [amount % 5 === 1 ? server : primary];
      for (const each of victims) stall(each, false);
    },
    lockPrimary: () => stall(primary, true),
    silencePrimary: () => primary?.index < kubernetes.replicas && faultsOf(world, primary.index).killNode(),
    /**
     * Cuts the primary off while it keeps running. In the one-way variant the primary can still connect to the other members. If the
     * fault's random number, `amount`, is an odd number, one secondary can still reach the primary.
     */
    cutOffPrimary() {
      if (!primary) return;
      const side = 1 << primary.index;
      if (amount % 4 < 2) mongo.partition(side);
      else mongo.partition(~side, true);
      if (amount % 2 === 1) server.blocked = 0;
    },
    /** Models a failed takeover: a member stands for election, which raises the term and deposes the primary, and then loses the vote. */
    failTakeover() {
      if (primary && !server.primary && server.member && server.answers) server.term = primary.term + 1;
    },
    failPrimaryProbe: () => primaryPod && (primaryPod.probeFailsUntil = until),
    killSidecar: () => breakSidecar("dead"),
    hangSidecar: () => breakSidecar("hung"),
    cutSidecarFromApi: () => breakSidecar("no API"),
    /** Blocks HTTP between the pods: the sidecars keep working, but no sidecar can see that the others do. */
    blockHttp: () => (world.httpBlocked = world.needsStandIns = true),
    mendSidecars() {
      for (const each of kubernetes.pods) if (each) each.sidecarFault = undefined;
      // When HTTP between the pods is blocked, a mongod on an empty volume may be kept from starting. Its status tells a person to
      // open the sidecars' port, and the simulated person does so.
      if (kubernetes.pods.some((each) => each && !each.mayStart)) world.httpBlocked = false;
    },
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
    wipe: () => kubernetes.replaceVolume(ordinal),
    silenceOldAddresses: () => (mongo.oldAddressesAreSilent = true),
    /** Scales up by one pod, whose volume holds the data of a former standalone mongod. */
    addStandalone() {
      const next = kubernetes.replicas;
      if (next > 7 || kubernetes.claims.has(next) || mongo.heldSets.length === 0) return;
      mongo.servers[next].standalone = true;
      kubernetes.claims.set(next, { createdAt: mongo.now - 60_000, bound: true });
      kubernetes.scale(next + 1);
    },
    lag: () => (server.lagsUntil = until),
    /** One secondary lags, and then the primary crashes. A second secondary either lags too or is wiped. */
    async crashBesideLag() {
      const [lagging, other] = mongo.servers.filter(
        ({ member, primary }) => member?.votes && !member.arbiter && !primary,
      );
      if (!other || !primaryPod || other.index === FOREIGN_INDEX) return;
      for (const each of amount % 3 === 0 ? [lagging, other] : [lagging]) each.lagsUntil = mongo.now + 5000;
      await world.run(1 + (amount % 4));
      faultsOf(world, amount >> 3).crashPrimary();
      if (amount % 3 === 1) kubernetes.replaceVolume(other.index);
      // The sidecar can delay mongod's start on an empty volume only in a new pod, and in Kubernetes a volume is only replaced
      // together with its pod. So the simulator wipes a disk under a running pod only in setups that do not use that delay.
      if (amount % 3 === 2 && !world.setup.hold) mongo.wipe(other);
    },
    /**
     * Sets MONGO_SIDECAR_BOOTSTRAP=eager, so that new sidecars may initiate without waiting for the other pods, and replaces pod
     * 0's volume.
     */
    async eagerFirstPod() {
      world.policy = { ...world.policy, bootstrap: "eager" };
      await faultsOf(world, 0).replaceFirstVolume();
      kubernetes.scale(3);
    },
    /**
     * Scales to zero, replaces pod 0's volume, and scales up to a size that the fault's random number picks. Some of the new pods may
     * be unschedulable.
     */
    async replaceFirstVolume() {
      kubernetes.scale(0);
      await world.run(13);
      if (kubernetes.pods.some(Boolean)) return kubernetes.scale(3);
      kubernetes.replaceVolume(0);
      kubernetes.cordoned = (amount >> 2) << 1;
      kubernetes.scale([1, 3, 5, 5][amount % 4]);
      await world.run(kubernetes.cordoned ? 65 : 5);
    },
    recover: () => recover(world, ordinal, { overlook: amount % 4 === 0 }),
    /**
     * The other pods' nodes die, and a person runs the `recover` command in pod 0. Pod 0 is then down for a while, and the volumes that
     * `recover` dropped from the set return.
     */
    async returnAfterRecovery() {
      for (let other = 1; other < kubernetes.replicas; other++) faultsOf(world, other).killNode();
      await world.run(6);
      await recover(world, 0, { giveUp: true });
      await world.run(3);
      if (kubernetes.pods[0]) kubernetes.pods[0].crashedUntil = mongo.now + 25_000;
      mongo.kill(mongo.servers[0]);
      faultsOf(world, 0).reviveNodes();
    },
    /**
     * Pod 0 falls behind, the other nodes are lost, and a person runs the `recover` command in pod 0. The other nodes then return with
     * later writes.
     */
    async recoverFromLaggingPod() {
      mongo.partition(1);
      await world.run(5);
      for (let other = 1; other < kubernetes.replicas; other++) faultsOf(world, other).killNode();
      faultsOf(world, 0).heal();
      await world.run(6);
      await recover(world, 0, { giveUp: true });
      await world.run(3);
      faultsOf(world, 0).reviveNodes();
    },
    renameService: () => renameService(world, amount % 2 === 1),
    restore: () => restore(world, amount),
    declare: () => (world.declarations = new Declarations(mongo, world.api, amount)),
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
      if (
        foreign.config ||
        whyNotConverged(world) ||
        mongo.primary.config.members.some(({ host }) => host === FOREIGN_HOST)
      )
        return;
      // After a restore, the member outside Kubernetes belongs to the original set from which the volumes were copied, so the
      // simulated person does not add it to the restored set.
      if (mongo.original.has(FOREIGN_HOST)) return;
      mongo.start(foreign, [FOREIGN_HOST]);
      const votes = voters(mongo.primary.config).length < 7 ? 1 : 0;
      edit((members) => [...members, { ...plainMember(200, FOREIGN_HOST), priority: 0, votes }]);
    },
  };
}
