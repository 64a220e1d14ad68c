// Checks the safety promises of docs/safety.md against the simulated mongods' true state, and not against what the sidecars report.
import { ordinalOf } from "./kubernetes.js";
import { contains, voters, type Entry, type Server } from "./replication.js";
import { POLICY } from "./sidecar.js";
import type { World } from "./world.js";

export const FOREIGN_HOST = "dr.backup.example.com:27017";
export const FOREIGN_INDEX = 9;

const digest = ({ members }) =>
  members
    .map(({ host, votes }) => `${host}/${votes}`)
    .sort()
    .join();
const voterIds = (config) =>
  voters(config)
    .map(({ id }) => id)
    .join();
/** The index of the modelled server that holds a member's data. */
export const diskOf = ({ host, tags }) =>
  host === FOREIGN_HOST ? FOREIGN_INDEX : ordinalOf(tags.sidecarPod ?? host.split(".")[0]);

export function assertRule(holds: unknown, violation: string) {
  if (!holds) throw new Error(violation);
}

/**
 * Whether at most one running mongod has lost contact with `primary`, or follows a later primary. The mongod of `caller` is
 * counted even if it has just been removed from the set.
 */
export function isWellConnected({ mongo }: World, primary: Server, caller: Server) {
  const hasLost = (other: Server) =>
    !other.connects(primary) ||
    mongo.sighting(other, primary.member.host)?.state !== "primary" ||
    other.term !== primary.term;
  // A sidecar only learns that a link is back at its next attempt to connect, so the primary counts as cut off for one more second.
  if (mongo.now - primary.cutOffAt[1] < 1000) return false;
  return (
    mongo.servers.filter((other) => other.answers && (other.member || other === caller) && hasLost(other)).length < 2
  );
}

export const isChartsShape = ({ hold, ordered, listOnly }) => hold && !ordered && !listOnly;

export const namesOriginal = ({ mongo }: World, { members }) => members.some(({ host }) => mongo.original.has(host));

export class Promises {
  acknowledged?: Entry = undefined;
  /**
   * The accepted reasons, such as a person's choice, for which this simulated run lost a majority write or started a second replica
   * set. A loss for any other reason fails the run.
   */
  readonly losses = new Set<string>();
  /** Set once a person has done something that lets two primaries take writes. It says what the person did. */
  choice?: string = undefined;
  /**
   * When a person last ran the `recover` command. The configurations that the recovery made obsolete are those with a version below
   * `voidBefore`.
   */
  recoveredAt = -Infinity;
  voidBefore = 0;
  restoredAt = -Infinity;
  /**
   * True for a restore that no sidecar can tell from a move of the same set: each volume was copied whole, the original set is
   * stopped, and nothing in a copy names the volume that it was copied from.
   */
  copiesLookLikeMove = false;
  reconfiguredAt = 0;
  /** The reconfigurations that the sidecars have made. */
  readonly changes: { at: number; forced: boolean }[] = [];
  /** The disks that the `recover` command left out of the set, until they are added back. */
  readonly givenUp = new Set<Server>();
  readonly #destroyed = new Set<Entry>();
  #configsSinceLastFault: string[] = [];
  /**
   * The members that were removed or lost their vote for being down, by ordinal, with the time at which each was first up again.
   * Only a removed member has to wait before it comes back.
   */
  readonly #returning = new Map<number, { upAt?: number; removed: boolean }>();

  constructor(private readonly world: World) {}

  acknowledge(entry: Entry) {
    if (!contains(entry, this.acknowledged)) {
      const cause =
        this.world.setup.withoutSidecars || (this.choice ?? this.#causeOfMongoDbLoss(entry, this.acknowledged));
      assertRule(cause, "Promise 2: an acknowledged write was lost, or two primaries acknowledged writes");
      this.losses.add(`lost a write: ${cause}`);
    }
    this.acknowledged = entry;
  }

  /** Records that a person has accepted the loss of any acknowledged write that `log` lacks. */
  startAgainFrom(log: Entry, cause: string) {
    if (!contains(log, this.acknowledged)) this.losses.add(`lost a write: ${cause}`);
    this.acknowledged = undefined;
  }

  /**
   * Explains why MongoDB would have lost the write `lost` even without a sidecar. Undefined if MongoDB alone would have kept the
   * write.
   */
  #causeOfMongoDbLoss(entry: Entry, lost: Entry) {
    if (!this.world.mongo.servers.some(({ log }) => contains(log, lost)) && this.#destroyed.has(lost))
      return "every disk that held it was wiped";
    for (const [line, other] of [
      [entry, lost],
      [lost, entry],
    ])
      // A wiped voter can vote twice in one term. Two primaries then write in the same term, and the model's `contains` cannot tell
      // their oplogs apart, so every entry of that term is examined.
      for (let each = line; each && (each.term === lost.term || !contains(other, each)); each = each.previous)
        if (each.countedWipedMember && !isChartsShape(this.world.setup))
          return "MongoDB's own election counted the vote of a wiped member, without the chart's start-up hold";
    return undefined;
  }

  /** Called after a disk is wiped, to record whether the last acknowledged write is now gone from every disk. */
  wiped() {
    const { acknowledged } = this;
    if (acknowledged && !this.world.mongo.servers.some(({ log }) => contains(log, acknowledged)))
      this.#destroyed.add(acknowledged);
  }

  initiated() {
    const { mongo, kubernetes, setup, policy } = this.world;
    if (mongo.heldSets.length === 0) return;
    const allEmptied = kubernetes.replicas >= 2 && mongo.servers.slice(0, kubernetes.replicas).every(({ log }) => !log);
    const [cause] = [
      policy.bootstrap === "eager" && "a person set BOOTSTRAP=eager",
      mongo.servers.every(({ log, index }) => !log || index === FOREIGN_INDEX) &&
        "a person emptied every volume, and only a member outside Kubernetes held the set",
      setup.listOnly &&
        allEmptied &&
        "a person emptied the volumes of all the pods, under a Role that cannot read claims",
    ].filter(Boolean);
    assertRule(cause, "Promise 2: a second set was initiated");
    this.losses.add(`started a second set: ${(this.choice = cause)}`);
  }

  /**
   * Checks that the winner of a sidecar's election has the old primary's writes, because waiting for the old primary would have kept
   * them. The winner may lack the last few writes, since the model takes a write or two to replicate. It may also lack the writes made
   * after the old primary was cut off, since no sidecar can know of them.
   */
  failedOver(former: string, winner: string, cutOffAt: number) {
    let [old, next] = [former, winner].map((name) => this.world.mongo.servers[ordinalOf(name)].log);
    const { wonTerm } = this.world.mongo.servers[ordinalOf(former)];
    while (old?.at >= cutOffAt || old?.term > wonTerm) old = old.previous;
    assertRule(
      !old || !next || old.term !== next.term - 1 || contains(next, old.previous?.previous?.previous),
      "A lagging member was elected early",
    );
  }

  /**
   * Called when a pod or a mongod has changed. The check that the configuration does not flap between the same values then starts
   * afresh, since a new fault can justify an earlier configuration.
   */
  disturbed() {
    if (this.#configsSinceLastFault.length > 0) this.#configsSinceLastFault = [];
  }

  afterTick() {
    const { mongo } = this.world;
    assertRule(
      !mongo.aborts.includes("sidecar, for the disk"),
      "Worse than MongoDB alone: a sidecar's election made a mongod abort",
    );
    // A primary with a hung disk aborts when it cannot step down. Only that primary's own sidecar turns the abort off, and only before
    // an election that it calls itself.
    if (mongo.aborts.includes("sidecar"))
      this.losses.add("a mongod aborted: its disk hung while a sidecar replaced it for another cause");
    for (const server of mongo.original.size > 0 && mongo.originalIs === "member" ? mongo.servers : [])
      assertRule(
        !server.answers || !server.member || !namesOriginal(this.world, server.config),
        "Promise 4: a copy sends heartbeats to the first set",
      );
    for (const [ordinal, record] of this.#returning) {
      const server = mongo.servers[ordinal];
      if (!server.log) this.#returning.delete(ordinal);
      else if (server.phase !== "off") record.upAt ??= mongo.now;
    }
  }

  /** Checks a reconfiguration that a sidecar has made. `cluster` is that sidecar's last list of the pods. */
  reconfigured(server: Server, before, { force, version }, cluster) {
    const { now, servers } = this.world.mongo;
    const after = server.config;
    this.changes.push({ at: now, forced: force });
    this.reconfiguredAt = now;
    const shape = digest(after);
    if (digest(before) !== shape) {
      assertRule(
        this.#configsSinceLastFault.filter((seen) => seen === shape).length < 2,
        "Promise 1: the configuration flaps",
      );
      this.#configsSinceLastFault.push(shape);
    }
    const allMoved = after.members.every(({ host }) => before.members.every((old) => old.host !== host));
    if (force && allMoved && this.world.policy.recovery === "restore") {
      // Like the `recover` command, a forced reconfiguration for a restore may drop a member whose volume no pod has.
      if (before.members.some((old) => servers[diskOf(old)].log && !after.members.some(({ id }) => id === old.id)))
        this.choice = "a person set RECOVERY=restore";
      this.voidBefore = version;
      return;
    }
    if (force) {
      // replSetReconfig with force has no compare-and-swap. So a sidecar's forced reconfiguration that was in flight when a person ran the
      // `recover` command can undo the recovery. That cannot be prevented, and does not fail the simulated run.
      if (before.version >= this.voidBefore && version < this.voidBefore && now - this.recoveredAt < 1000) return;
      assertRule(
        !namesOriginal(this.world, before) || this.copiesLookLikeMove,
        "Promise 2: a sidecar started a set from copies, unasked",
      );
      const bases = [
        before,
        ...servers.flatMap(({ config }) =>
          [version - 1, version - 110_001].includes(config?.version) ? [config] : [],
        ),
      ];
      return assertRule(
        bases.some((config) => voterIds(config) === voterIds(after)),
        "Promise 2: a force changed the voters",
      );
    }
    for (const disk of after.members
      .filter(({ id }) => !before.members.some((old) => old.id === id))
      .map((each) => servers[diskOf(each)]))
      assertRule(!disk.standalone || disk.config, "Promise 4: a standalone's data was erased");
    if (cluster.kind !== "known") return;
    this.#assertOutsideMembersUnchanged(cluster, before, after);
    this.#assertReturnWaited(server, cluster, before, after);
    for (const disk of after.members
      .map((member) => servers[diskOf(member)])
      .filter((each) => this.givenUp.has(each))) {
      assertRule(contains(server.log, disk.log), "Promise 2: a diverged member was added back");
      this.givenUp.delete(disk);
    }
  }

  #assertOutsideMembersUnchanged(cluster, before, after) {
    for (const old of before.members) {
      const kept = after.members.find(({ id }) => id === old.id);
      if (old.host === FOREIGN_HOST)
        assertRule(JSON.stringify(kept) === JSON.stringify(old), "Promise 4: a foreign member was changed");
      if (!old.tags.byHand) continue;
      const pod = cluster.pods.find(({ name }) => ordinalOf(name) === diskOf(old));
      const retired = cluster.statefulSets[0] ? diskOf(old) >= cluster.statefulSets[0].replicas : !pod;
      const priority = kept && String(kept.priority || kept.tags.sidecarPriority);
      assertRule(
        kept ? kept.tags.byHand === old.tags.byHand && priority === old.tags.byHand : retired,
        "Promise 4: options set by hand were lost",
      );
    }
  }

  #assertReturnWaited(primary: Server, cluster, before, after) {
    const { now, servers } = this.world.mongo;
    const podOf = (ordinal) => cluster.pods.find(({ name }) => ordinalOf(name) === ordinal);
    const rank = ({ members }, id) => members.find((member) => member.id === id)?.votes ?? -1;
    for (const old of before.members.filter(({ id }) => rank(after, id) < rank(before, id))) {
      const [pod, { log, phase }] = [podOf(diskOf(old)), servers[diskOf(old)]];
      const down = phase === "off" && !this.world.mongo.sighting(primary, old.host);
      if (down && log && pod && !pod.terminating && pod.exclusion !== "retired")
        this.#returning.set(diskOf(old), { removed: rank(after, old.id) < 0 });
    }
    for (const member of after.members.filter(({ id }) => rank(after, id) > rank(before, id))) {
      const record = this.#returning.get(diskOf(member));
      const successorNeeded = ["terminating", "retired"].includes(podOf(primary.index).exclusion);
      // A restarted sidecar cannot know that a mongod which refuses its login was ever a member, so it is not required to delay that
      // member's return to the set.
      const unrecognisable = now < servers[diskOf(member)].loginFailsUntil + 2000;
      assertRule(
        !record?.removed || unrecognisable || now - record.upAt >= POLICY.stableMs - 1000 || successorNeeded,
        "Promise 1: a member came back without waiting",
      );
      this.#returning.delete(diskOf(member));
    }
  }
}
