// The safety promises, judged from the models' own state.
import { ARBITER, ordinalOf } from "./kubernetes.js";
import { contains, voters, type Entry, type Server } from "./replication.js";
import { RULES } from "./sidecar.js";
import type { World } from "./world.js";

export const FOREIGN_HOST = "dr.backup.example.com:27017";
export const FOREIGN_INDEX = 9;
const HEARTBEAT_AND_STEP = 3000;

const digest = ({ members }) =>
  members
    .map(({ host, votes }) => `${host}/${votes}`)
    .sort()
    .join();
const voterIds = (config) =>
  voters(config)
    .map(({ id }) => id)
    .join();
/** The index of the server whose disk the member stands for. */
export const diskOf = ({ host, tags }) =>
  host === FOREIGN_HOST ? FOREIGN_INDEX : ordinalOf(tags.sidecarPod ?? host.split(".")[0]);

export function must(holds: unknown, violation: string) {
  if (!holds) throw new Error(violation);
}

/** Whether at most one running mongod has lost this primary, or follows a later one. The caller's counts although it has just been removed. */
export function isWellConnected({ mongo }: World, primary: Server, caller: Server) {
  const hasLost = (other: Server) =>
    !other.connects(primary) ||
    mongo.sighting(other, primary.member.host)?.state !== "primary" ||
    other.term !== primary.term;
  return (
    mongo.servers.filter((other) => other.answers && (other.member || other === caller) && hasLost(other)).length < 2
  );
}

export const namesOriginal = ({ mongo }: World, { members }) => members.some(({ host }) => mongo.original.has(host));

export class Promises {
  acknowledged?: Entry = undefined;
  /** A `recover` has left the set outside promise 2. */
  waived = false;
  /** Pod 0's volume was emptied, and the Role cannot read the claims. Promise 2 does not cover that. */
  firstPodLooksNew = false;
  recoveredAt = -Infinity;
  restoredAt = -Infinity;
  reconfiguredAt = 0;
  /** Each reconfiguration by a sidecar. */
  readonly changes: { at: number; forced: boolean }[] = [];
  /** The disks that `recover` left out, while they hold what they held then. */
  readonly givenUp = new Set<Server>();
  #seenWhileStill: string[] = [];
  /** By ordinal: members put out for ill health, and when each was first up again. */
  readonly #returning = new Map<number, { upAt?: number }>();

  constructor(private readonly world: World) {}

  acknowledge(entry: Entry) {
    must(
      this.waived || contains(entry, this.acknowledged),
      "Promise 2: an acknowledged write was lost, or two primaries acknowledged writes",
    );
    this.acknowledged = entry;
  }

  /** A pod or a mongod has changed. */
  disturbed() {
    if (this.#seenWhileStill.length > 0) this.#seenWhileStill = [];
  }

  afterTick() {
    const { mongo } = this.world;
    must(mongo.setIds.length <= 1 || this.firstPodLooksNew, "Promise 2: a second set was initiated");
    this.waived ||= mongo.setIds.length > 1;
    for (const server of mongo.original.size > 0 ? mongo.servers : [])
      must(
        !server.answers || !server.member || !namesOriginal(this.world, server.config),
        "Promise 4: a copy sends heartbeats to the first set",
      );
    for (const [ordinal, record] of this.#returning) {
      const server = mongo.servers[ordinal];
      if (!server.log) this.#returning.delete(ordinal);
      else if (server.phase !== "off") record.upAt ??= mongo.now;
    }
  }

  /** `cluster` is the last list that the sidecar had. */
  reconfigured(server: Server, before, { force, version }, cluster) {
    const { now, servers } = this.world.mongo;
    const after = server.config;
    this.changes.push({ at: now, forced: force });
    this.reconfiguredAt = now;
    const shape = digest(after);
    if (digest(before) !== shape) {
      must(this.#seenWhileStill.filter((seen) => seen === shape).length < 2, "Promise 1: the configuration flaps");
      this.#seenWhileStill.push(shape);
    }
    const allMoved = after.members.every(({ host }) => before.members.every((old) => old.host !== host));
    if (force && allMoved && this.world.rules.recovery === "restore") {
      // Like recover, it may leave out a volume that no pod shows.
      this.waived ||= before.members.some(
        (old) => servers[diskOf(old)].log && !after.members.some(({ id }) => id === old.id),
      );
      return;
    }
    if (force) {
      must(!namesOriginal(this.world, before), "Promise 2: a sidecar started a set from copies, unasked");
      const bases = [
        before,
        ...servers.flatMap(({ config }) =>
          [version - 1, version - 110_001].includes(config?.version) ? [config] : [],
        ),
      ];
      // A force that was already on its way can undo a person's recover.
      this.waived ||= now - this.recoveredAt <= 2000;
      return must(
        this.waived || bases.some((config) => voterIds(config) === voterIds(after)),
        "Promise 2: a force changed the voters",
      );
    }
    // MongoDB can lose a write if an arbiter is cut off in the very seconds in which the other member loses its vote.
    const arbiter = this.world.setup.arbiter && servers[ARBITER];
    this.waived ||=
      arbiter && arbiter.config !== after && now - arbiter.sightings.get(server.member.host)?.at <= HEARTBEAT_AND_STEP;
    if (cluster.kind !== "known") return;
    this.#keepsWhatIsNotOurs(cluster, before, after);
    this.#comesBackSlowly(server, cluster, before, after);
    for (const disk of after.members
      .map((member) => servers[diskOf(member)])
      .filter((each) => this.givenUp.has(each))) {
      must(contains(server.log, disk.log), "Promise 2: a diverged member was added back");
      this.givenUp.delete(disk);
    }
  }

  #keepsWhatIsNotOurs(cluster, before, after) {
    for (const old of before.members) {
      const kept = after.members.find(({ id }) => id === old.id);
      if (old.host === FOREIGN_HOST)
        must(JSON.stringify(kept) === JSON.stringify(old), "Promise 4: a foreign member was changed");
      if (!old.tags.byHand) continue;
      const pod = cluster.pods.find(({ name }) => ordinalOf(name) === diskOf(old));
      const retired = cluster.statefulSets[0] ? diskOf(old) >= cluster.statefulSets[0].replicas : !pod;
      const priority = kept && String(kept.priority || kept.tags.sidecarPriority);
      must(
        kept ? kept.tags.byHand === old.tags.byHand && priority === old.tags.byHand : retired,
        "Promise 4: options set by hand were lost",
      );
    }
  }

  #comesBackSlowly(primary: Server, cluster, before, after) {
    const { now, servers } = this.world.mongo;
    const podOf = (ordinal) => cluster.pods.find(({ name }) => ordinalOf(name) === ordinal);
    const rank = ({ members }, id) => members.find((member) => member.id === id)?.votes ?? -1;
    for (const old of before.members.filter(({ id }) => rank(after, id) < rank(before, id))) {
      const [pod, { log, phase }] = [podOf(diskOf(old)), servers[diskOf(old)]];
      const down = phase === "off" && !this.world.mongo.sighting(primary, old.host);
      if (down && log && pod && !pod.terminating && pod.exclusion !== "retired") this.#returning.set(diskOf(old), {});
    }
    for (const member of after.members.filter(({ id }) => rank(after, id) > rank(before, id))) {
      const record = this.#returning.get(diskOf(member));
      const successorNeeded = ["terminating", "retired"].includes(podOf(primary.index).exclusion);
      // A restarted sidecar cannot know that a mongod which refuses its login was ever a member.
      const unrecognisable = now < servers[diskOf(member)].loginFailsUntil + 2000;
      must(
        !record || unrecognisable || now - record.upAt >= RULES.stableMs - 1000 || successorNeeded,
        "Promise 1: a member came back without waiting",
      );
      this.#returning.delete(diskOf(member));
    }
  }
}
