// The world in which one simulated run (a "history") plays: the models of MongoDB and Kubernetes, and a sidecar for each pod, on a
// virtual clock.
import { plainMember } from "../../src/core/configuration.js";
import type { Policy } from "../../src/core/snapshot.js";
import { seededRandom } from "../support/random.js";
import { ModelledApi } from "./api.js";
import { momentOf } from "./moments.js";
import type { Declarations } from "./declarations.js";
import { faultsOf, PLANNED } from "./faults.js";
import { ARBITER, Kubernetes, nameOf } from "./kubernetes.js";
import { whyStallIsUnavoidable, isReplicating, lacksSidecar, whyNotConverged } from "./progress.js";
import { diskOf, assertRule, Promises } from "./promises.js";
import { contains, newer, Replication } from "./replication.js";
import { POLICY, SimulatedSidecar } from "./sidecar.js";

const SETTLE_LIMIT = 400_000;
/**
 * How long a set must stay unchanged to count as settled. Longer than any of the sidecar's waits, so that any pending step would
 * have come.
 */
const QUIET = POLICY.deadMs + 8000;
/** For this many milliseconds after a change, the clock ticks in quarters of a second instead of whole seconds. */
const EVENTFUL = 500;

const STEP_TIME = 3000;

const DEFAULT_SETUP = {
  seed: 1,
  replicas: 3,
  dns: true,
  ordered: false,
  hook: true,
  /** Whether a startup probe on the sidecar holds back a mongod whose volume is empty. */
  hold: false,
  /** Sets MONGO_SIDECAR_ONE_COPY_WRITES and MONGO_SIDECAR_FAST_FAILOVER_WITH_W1, which matter in a set with an arbiter. */
  acceptsLoss: false,
  listOnly: false,
  /** Whether the sidecars' Role, if it can read claims, may also patch claims. */
  mayPatch: true,
  /** Whether the sidecars' login may write each volume's identity stamp, the record of its set and member. */
  stamps: true,
  /** The pod, if any, whose volume holds a standalone's data before the set forms. */
  standalone: undefined,
  /** Whether the last of three pods is an arbiter. */
  arbiter: false,
  /** The seconds from SIGTERM until mongod has exited. */
  quiesce: 3,
  revive: true,
  /** If true, no sidecar ever runs. The comparison with MongoDB alone uses this. */
  withoutSidecars: false,
};

export class World {
  readonly setup;
  readonly random: () => number;
  readonly promises = new Promises(this);
  readonly mongo: Replication;
  readonly kubernetes: Kubernetes;
  readonly api: ModelledApi;
  readonly sidecars: (SimulatedSidecar | undefined)[] = Array.from({ length: 9 }, () => undefined);
  readonly trace: string[] = [];
  /** The settings for the sidecars that start from now on. Sidecars that are already running keep theirs. */
  policy: Policy = POLICY;
  declarations?: Declarations = undefined;
  onlyPlannedChanges = true;
  httpBlocked = false;
  needsStandIns = false;
  /** The faults inflicted so far. `aim` is the index of the server that was primary at the time. */
  readonly inflicted: { at: number; fault: string; amount: number; aim?: number }[] = [];
  /** The state of the models after each tick. Recorded only in a simulated run that is compared with MongoDB alone. */
  moments?: object[] = undefined;
  #changed = { version: 0, at: 0 };
  #replicatingAt = 0;

  constructor(setup = {}) {
    this.setup = { ...DEFAULT_SETUP, ...setup };
    if (this.setup.acceptsLoss) this.policy = { ...POLICY, oneCopyWrites: true, failoverWithW1: true };
    this.random = seededRandom(this.setup.seed);
    this.mongo = new Replication(this.random, this.promises);
    this.kubernetes = new Kubernetes(this.setup, this.mongo, this.random);
    if (this.setup.standalone < this.setup.replicas) {
      this.mongo.servers[this.setup.standalone].standalone = true;
      this.kubernetes.claims.set(this.setup.standalone, { createdAt: -60_000, bound: true });
    }
    this.api = new ModelledApi(
      this.kubernetes,
      this.setup,
      () => this.mongo.now,
      (password) =>
        assertRule(
          this.mongo.appPasswords.has(password),
          "A connection string was given a password that MongoDB never had",
        ),
    );
  }

  /**
   * Starts the simulated run from a healthy set, as the sidecars would have formed it, with the primary on the pod that `primary`
   * picks.
   */
  formed(primary = 0) {
    const { kubernetes, mongo, setup } = this;
    const { replicas, dns } = setup;
    for (let ordinal = 0; ordinal < replicas; ordinal++) kubernetes.create(ordinal).startsAt = 0;
    kubernetes.tick();
    for (const pod of kubernetes.pods.filter(Boolean)) pod.mayStart = true;
    kubernetes.tick();
    const voters = replicas <= 2 ? replicas : Math.min(7, replicas - ((replicas + 1) % 2));
    const servers = mongo.servers.slice(0, replicas);
    const members = servers.map(({ index, hosts }) => ({
      ...plainMember(index, hosts[dns ? 1 : 0]),
      ...(index >= voters && { votes: 0, priority: 0 }),
      tags: { ...(!dns && { sidecarPod: nameOf(index) }), ...(index >= voters && { sidecarPriority: "1" }) },
      ...(setup.arbiter && index === ARBITER && { arbiter: true, priority: 0 }),
    }));
    const [config, log] = [
      { name: "rs0", setId: "set0", version: 5, term: 0, members },
      { term: 0, at: 0 },
    ];
    for (const server of servers) [server.config, server.log, server.standalone] = [config, log, false];
    mongo.setIds.push(config.setId);
    mongo.stand(servers[primary % (setup.arbiter ? ARBITER : voters)]);
    for (let second = 0; second < 5; second++) mongo.tick(1000);
    return this;
  }

  note(text: string) {
    this.trace.push(`${this.mongo.now / 1000} s ${text}`);
  }

  async inflict(fault: string, amount = 0, aim = this.setup.withoutSidecars ? undefined : this.mongo.primary?.index) {
    this.inflicted.push({ at: this.mongo.now, fault, amount, aim });
    this.note(`${fault} ${amount}`);
    this.onlyPlannedChanges &&= PLANNED.has(fault);
    this.#changed.at = this.mongo.now;
    // Some faults take time, so the check for a flapping configuration is reset both when a fault begins and when it ends.
    this.promises.disturbed();
    await faultsOf(this, amount, this.mongo.servers[aim] ?? null)[fault]();
    this.promises.disturbed();
  }

  run(seconds: number) {
    const end = this.mongo.now + seconds * 1000;
    return this.#runUntil(() => this.mongo.now >= end);
  }

  /**
   * Runs until the set has converged, or has a reason why no safe step can repair it, and has stayed that way. Returns "converged" or
   * that reason.
   */
  async settle() {
    const { mongo, promises } = this;
    const limit = mongo.now + SETTLE_LIMIT;
    let [state, since] = ["", 0];
    await this.#runUntil(() => {
      const lacking = whyNotConverged(this);
      const current = lacking === undefined ? "converged" : (whyStallIsUnavoidable(this) ?? "");
      if (current !== state) [state, since] = [current, mongo.now];
      if (mongo.now > limit) {
        const plans = this.sidecars.flatMap((each) =>
          each ? `${nameOf(each.pod.ordinal)}: ${each.plan?.message}` : [],
        );
        throw new Error(`The set stalled although a safe step was possible: ${lacking}\n${plans.join("\n")}`);
      }
      const stillFor = mongo.now - Math.max(since, promises.reconfiguredAt, this.#changed.at);
      if (state === "" && stillFor > QUIET) this.#chooseOneSet();
      if (state === "" && stillFor > QUIET) this.#emptyStandalones();
      if (state === "" && stillFor > QUIET) this.#emptyDivergedVolumes();
      if (state === "" && stillFor > QUIET) this.#removeUnclaimedName();
      if (state === "" && stillFor > QUIET && lacksSidecar(this)) faultsOf(this, 0).mendSidecars();
      return state !== "" && stillFor >= QUIET;
    });
    return state;
  }

  /**
   * If the pods hold two replica sets, at most one may be writable by now. A simulated person keeps the writable set, or else the
   * older set.
   */
  #chooseOneSet() {
    const { servers, heldSets } = this.mongo;
    if (!servers.some(({ config }) => config && heldSets.some((id) => id !== config.setId))) return;
    const watched = servers.filter(
      ({ primary, index }) => primary && this.sidecars[index] && !this.kubernetes.pods[index].sidecarFault,
    );
    assertRule(watched.length < 2 || this.kubernetes.lostAt.size > 0, "Of two sets, neither was fenced");
    const kept = watched[0]?.config.setId ?? heldSets[0];
    this.note(`a person keeps ${kept}`);
    for (const { config, index } of servers) if (config && config.setId !== kept) this.kubernetes.replaceVolume(index);
  }

  /**
   * A simulated person empties the volume of each former standalone that cannot join. If there is no set yet, the person keeps
   * one such volume.
   */
  #emptyStandalones() {
    const { primary, servers, heldSets } = this.mongo;
    const standalones = servers.filter(({ standalone }) => standalone);
    const unwanted = primary ? standalones : heldSets.length === 0 ? standalones.slice(1) : [];
    for (const { index } of unwanted) this.kubernetes.replaceVolume(index);
  }

  /**
   * A pod that a forced reconfiguration left out, and that has writes the set lacks, waits for a person. The person empties the
   * pod's volume.
   */
  #emptyDivergedVolumes() {
    const { primary, servers } = this.mongo;
    for (const disk of primary ? servers.slice(0, this.kubernetes.replicas) : []) {
      const leftOut =
        this.promises.givenUp.has(disk) ||
        this.kubernetes.pods[disk.index]?.fenced ||
        primary.config.term === undefined ||
        primary.config.version - (disk.stamp?.generation ?? 0) * 10_000 >= 10_000 ||
        primary.config.members.some(({ tags }) => tags.sidecarGivenUp?.includes(nameOf(disk.index)));
      const isMember = primary.config.members.some((member) => diskOf(member) === disk.index);
      // After an election that counted a wiped member's vote, two configurations can have the same term and version. Neither replaces
      // the other, so the simulated person also empties a volume whose configuration clashes with the primary's in that way.
      const { config } = disk;
      const clashes = config && config !== primary.config && !newer(primary.config, config) && !disk.member;
      if (!clashes && (!leftOut || isMember || contains(primary.log, disk.log))) continue;
      this.note(`a person empties the diverged volume of ${nameOf(disk.index)}`);
      this.kubernetes.replaceVolume(disk.index);
    }
  }

  /**
   * A simulated person removes a member that is named under an old Service, and whose volume was emptied or scaled away. The
   * sidecars leave such a member alone, because its host could belong to another cluster.
   */
  #removeUnclaimedName() {
    const { primary, servers } = this.mongo;
    const members = primary?.config.members ?? [];
    const unclaimed = members.find((member) => {
      const disk = servers[diskOf(member)];
      const renamed =
        member.host.endsWith(".cluster.local:27017") && !member.host.includes(`.${this.kubernetes.service}.`);
      return (
        renamed &&
        (disk.index >= this.kubernetes.replicas || disk.member?.id !== member.id) &&
        !(disk.log && !disk.member && disk.answers)
      );
    });
    if (!unclaimed) return;
    this.note(`a person removes ${unclaimed.host}`);
    this.mongo.reconfigure(
      primary,
      members.filter((member) => member !== unclaimed),
    );
  }

  async #runUntil(done: () => boolean) {
    const { mongo, kubernetes, sidecars, promises } = this;
    while (!done()) {
      const eventful =
        mongo.now - this.#changed.at < EVENTFUL ||
        sidecars.some((sidecar) => sidecar?.busy && sidecar.pod.sidecarFault !== "hung");
      mongo.tick(eventful ? 250 : 1000);
      kubernetes.tick();
      // The promise in docs/safety.md that rollouts and scale-downs do not stop writes holds only if the pods' grace period is long enough
      // for all the reconfigurations, and for MongoDB to replicate each of them.
      if (this.onlyPlannedChanges && isReplicating(this)) this.#replicatingAt = mongo.now;
      const progressAt = Math.max(promises.reconfiguredAt, mongo.electedAt, this.#replicatingAt);
      if (kubernetes.hookTimedOutAt === mongo.now && mongo.now - progressAt <= STEP_TIME)
        this.onlyPlannedChanges = false;
      if (kubernetes.resourceVersion !== this.#changed.version) {
        this.#changed = { version: kubernetes.resourceVersion, at: mongo.now };
        promises.disturbed();
      }
      for (let ordinal = 0; ordinal < sidecars.length; ordinal++) {
        const pod = kubernetes.pods[ordinal];
        if (pod && this.setup.withoutSidecars) pod.sidecarFault = "dead";
        if (!pod?.ip || kubernetes.poweredOff.has(ordinal) || pod.sidecarFault === "dead")
          sidecars[ordinal] = undefined;
        else if (sidecars[ordinal]?.pod !== pod) sidecars[ordinal] = new SimulatedSidecar(this, pod);
        if (sidecars[ordinal]?.isDue) await sidecars[ordinal].takeTurn();
      }
      promises.afterTick();
      this.moments?.push(momentOf(this));
    }
  }
}
