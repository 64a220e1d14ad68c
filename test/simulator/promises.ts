// The promises, judged from the models' own state.
import { contains, type Entry } from "./replication.js";
import { ordinalOf, REAL_BRAIN, RULES } from "./sidecars.js";
import type { World } from "./world.js";

export const FOREIGN_HOST = "dr.backup.example.com:27017";

const digest = ({ members }) =>
  members
    .map(({ host, votes }) => `${host}/${votes}`)
    .sort()
    .join();
const voterIds = ({ members }) => members.flatMap(({ id, votes }) => (votes ? [id] : [])).join();
const ordinalAt = (member) => ordinalOf(member.tags.sidecarPod ?? member.host.split(".")[0]);

function must(holds: unknown, violation: string) {
  if (!holds) throw new Error(violation);
}

export class Promises {
  acknowledged?: Entry;
  acknowledgedAt = -Infinity;
  reconfiguredAt = 0;
  /** When each reconfiguration was made, and why. */
  readonly changes: { at: number; kind: string; reason: string }[] = [];
  #seenWhileStill: string[] = [];
  /** By ordinal: members put out for ill health, and when each was first well again. */
  readonly #convalescent = new Map<number, { wellAt?: number }>();

  constructor(private readonly world: World) {}

  acknowledge(entry: Entry) {
    must(
      contains(entry, this.acknowledged),
      "Promise 2: an acknowledged write was lost, or two primaries acknowledged writes",
    );
    this.acknowledged = entry;
    this.acknowledgedAt = entry.seconds;
  }

  /** A pod or a mongod has changed. */
  disturbed() {
    this.#seenWhileStill = [];
  }

  afterTick() {
    const { mongo } = this.world;
    must(mongo.setIds.length <= 1, "Promise 2: a second set was initiated");
    for (const [ordinal, record] of this.#convalescent) {
      const server = mongo.servers[ordinal];
      if (!server.log) this.#convalescent.delete(ordinal);
      else if (server.phase !== "off") record.wellAt ??= mongo.now;
    }
  }

  reconfigured({ step, reason }, snapshot, before, after) {
    const { now } = this.world.mongo;
    this.changes.push({ at: now, kind: step.kind, reason });
    this.reconfiguredAt = now;
    if (!before) return;
    if (digest(before) !== digest(after)) {
      must(
        this.#seenWhileStill.filter((seen) => seen === digest(after)).length < 2,
        "Promise 1: the configuration flaps",
      );
      this.#seenWhileStill.push(digest(after));
    }
    if (step.kind === "force") {
      // A planted fault is left to show the harm that this does.
      const held = this.world.mongo.servers.flatMap(({ config }) => (config?.version === step.version ? [config] : []));
      return must(
        [before, ...held].some((config) => voterIds(config) === voterIds(after)) || this.world.brain !== REAL_BRAIN,
        "A force changed the voters",
      );
    }
    this.#keepsWhatIsNotOurs(snapshot, before, after);
    this.#comesBackSlowly(snapshot, before, after);
  }

  #keepsWhatIsNotOurs({ cluster }, before, after) {
    for (const old of before.members) {
      const kept = after.members.find(({ id }) => id === old.id);
      if (old.host === FOREIGN_HOST)
        must(JSON.stringify(kept) === JSON.stringify(old), "Promise 4: a foreign member was changed");
      if (!old.tags.byHand) continue;
      const pod = cluster.pods.find(({ name }) => ordinalOf(name) === ordinalAt(old));
      const retired = cluster.statefulSets[0] ? ordinalAt(old) >= cluster.statefulSets[0].replicas : !pod;
      const priority = kept && String(kept.priority || kept.tags.sidecarPriority);
      must(
        kept ? kept.tags.byHand === old.tags.byHand && priority === old.tags.byHand : retired,
        "Promise 4: options set by hand were lost",
      );
    }
  }

  #comesBackSlowly({ cluster, local, self, probes }, before, after) {
    const { now } = this.world.mongo;
    const podOf = (ordinal) => cluster.pods.find(({ name }) => ordinalOf(name) === ordinal);
    const rank = ({ members }, id) => members.find((member) => member.id === id)?.votes ?? -1;
    for (const old of before.members.filter(({ id }) => rank(after, id) < rank(before, id))) {
      const down = local.statuses.find(({ id }) => id === old.id).state === "down";
      const pod = podOf(ordinalAt(old));
      const mongod = probes.get(pod?.name)?.mongod;
      const wiped = mongod?.kind === "fresh" || mongod?.initialSync || mongod?.position === "empty";
      if (down && !wiped && pod && !pod.terminating && pod.exclusion !== "retired")
        this.#convalescent.set(ordinalAt(old), {});
    }
    for (const member of after.members.filter(({ id }) => rank(after, id) > rank(before, id))) {
      const record = this.#convalescent.get(ordinalAt(member));
      const successorNeeded = ["terminating", "retired"].includes(podOf(ordinalOf(self)).exclusion);
      const waited = !record || now - record.wellAt >= RULES.stableMs / 1000 - 1;
      must(waited || successorNeeded, "Promise 1: a member came back without waiting");
      this.#convalescent.delete(ordinalAt(member));
    }
  }

  /** What keeps the set from being what the pods call for. */
  shortfall() {
    const { mongo, kubernetes } = this.world;
    const primary = mongo.servers.find((server) => server.primary);
    if (!primary || mongo.now - this.acknowledgedAt > 6) return "it takes no majority writes";
    const { members } = primary.config;
    const live = kubernetes.pods.filter(
      (pod) => pod?.ready && pod.deletedAt === undefined && pod.ordinal < kubernetes.replicas,
    );
    const missing = live.find(
      ({ ordinal }) =>
        !mongo.servers[ordinal].log || !members.some(({ host }) => mongo.servers[ordinal].hosts.includes(host)),
    );
    if (missing) return `mongo-${missing.ordinal} is not a member`;
    if (kubernetes.lostAt.size > 0) return undefined;
    if (
      live.length !== kubernetes.replicas ||
      kubernetes.pods.some((pod) => pod && (pod.revision !== kubernetes.revision || !live.includes(pod)))
    ) {
      return "the StatefulSet has not settled";
    }
    if (members.filter(({ host }) => host !== FOREIGN_HOST).length !== live.length) return "a member has no pod";
    const able = members.filter(({ host, votes }) => votes || host !== FOREIGN_HOST).length;
    const voters = able <= 2 ? able : Math.min(7, able - ((able + 1) % 2));
    return members.filter(({ votes }) => votes).length === voters ? undefined : `it does not have ${voters} voters`;
  }
}
