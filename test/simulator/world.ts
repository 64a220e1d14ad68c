// One history: the models, a sidecar per pod, and the faults, on a virtual clock.
import { plainMember } from "../../src/membership/members.js";
import { seededRandom } from "../support/random.js";
import { Kubernetes } from "./kubernetes.js";
import { FOREIGN_HOST, Promises } from "./promises.js";
import { Replication } from "./replication.js";
import { discover, REAL_BRAIN, RULES, SimulatedSidecar } from "./sidecars.js";

const STALE_SECONDS = 2;
const SETTLE_LIMIT = 400;
/** Longer than any window, so that a step still to come would have come. */
const QUIET = RULES.deadMs / 1000 + 8;

export const DEFAULT_SETUP = {
  seed: 1,
  replicas: 3,
  dns: true,
  ordered: false,
  hook: true,
  listOnly: false,
  /** Seconds from SIGTERM until mongod has gone. */
  quiesce: 3,
  revive: true,
};

export class World {
  readonly setup;
  readonly random;
  readonly promises = new Promises(this);
  readonly mongo: Replication;
  readonly kubernetes: Kubernetes;
  readonly sidecars = new Map<number, SimulatedSidecar>();
  readonly trace: string[] = [];
  listChangedAt = 0;
  #listings = [];
  #fingerprint = "";
  #apiDownUntil = 0;
  #apiStaleUntil = 0;

  constructor(
    setup = {},
    readonly brain = REAL_BRAIN,
  ) {
    this.setup = { ...DEFAULT_SETUP, ...setup };
    this.random = seededRandom(this.setup.seed);
    this.mongo = new Replication(this.random, (entry) => this.promises.acknowledge(entry));
    this.kubernetes = new Kubernetes(this.setup, this.mongo, this.random);
  }

  get primary() {
    return this.mongo.servers.find((server) => server.primary);
  }

  note(text: string) {
    this.trace.push(`${this.mongo.now}s ${text}`);
  }

  listing() {
    const { now } = this.mongo;
    return now < this.#apiDownUntil
      ? undefined
      : this.#listings[now < this.#apiStaleUntil ? 0 : this.#listings.length - 1];
  }

  run(seconds: number) {
    for (let second = 0; second < seconds; second++) this.#tick();
    return this;
  }

  /** Runs until the set is what the pods call for, or has said that it needs a person, and has stayed so. */
  settle(quiet = QUIET): "converged" | "needs-recover" {
    let [state, since] = ["", 0];
    for (let second = 0; second < SETTLE_LIMIT; second++) {
      this.#tick();
      const shortfall = this.promises.shortfall();
      const current = shortfall === undefined ? "converged" : this.#waitsForAPerson() ? "needs-recover" : shortfall;
      if (current !== state) [state, since] = [current, this.mongo.now];
      const still = this.mongo.now - Math.max(since, this.promises.reconfiguredAt, this.listChangedAt) >= quiet;
      if (still && (state === "converged" || state === "needs-recover")) return state;
    }
    const plans = [...this.sidecars.values()].map(({ pod, plan }) => `mongo-${pod.ordinal}: ${plan?.message}`);
    throw new Error(`The set neither converged nor asked for recover: ${state}\n${plans.join("\n")}`);
  }

  inflict(fault: string, amount = 0) {
    const { mongo, kubernetes } = this;
    const ordinal = amount % Math.max(1, kubernetes.replicas);
    const [pod, server] = [kubernetes.pods[ordinal], mongo.servers[ordinal]];
    const seconds = 2 + (amount % 30);
    const faults = {
      restart: () => kubernetes.delete(ordinal),
      restartAll: () => kubernetes.pods.forEach((_pod, each) => kubernetes.delete(each)),
      rollout: () => kubernetes.revision++,
      // Scaling down to a disk that was wiped is deleting the data.
      scale: () => this.#wiped || (kubernetes.replicas = amount % 10),
      stopKubelet: () => kubernetes.lostAt.has(ordinal) || kubernetes.lostAt.set(ordinal, mongo.now),
      killNode: () => (faults.stopKubelet(), kubernetes.poweredOff.add(ordinal), mongo.kill(server)),
      reviveNodes: () => (kubernetes.lostAt.clear(), kubernetes.poweredOff.clear()),
      crash: () => pod && ((pod.crashedUntil = mongo.now + seconds), mongo.kill(server)),
      failProbe: () => pod && (pod.probeFailsUntil = mongo.now + seconds),
      partition: () => (mongo.partition = amount),
      heal: () => (mongo.partition = 0),
      apiDown: () => (this.#apiDownUntil = mongo.now + seconds),
      apiStale: () => (this.#apiStaleUntil = mongo.now + seconds),
      restartSidecar: () => this.sidecars.delete(ordinal),
      wipe: () => this.#wipe(ordinal),
      setByHand: () =>
        this.#edit((members) =>
          members.map((member) =>
            member === members[ordinal] && member.priority > 0
              ? { ...member, priority: 2, tags: { ...member.tags, byHand: "2" } }
              : member,
          ),
        ),
      addForeign: () => this.#addForeign(),
    };
    this.note(`${fault} ${amount} (mongo-${ordinal})`);
    faults[fault]();
    this.promises.disturbed();
    return this;
  }

  #wiped;

  /** Only what MongoDB itself survives: every other disk has every write, and no disk holds an older configuration. */
  #wipe(ordinal: number) {
    const { primary, mongo, kubernetes, setup } = this;
    const disks = mongo.servers.filter(({ config }) => config);
    const level = disks.every(
      ({ config, member, log }) => config === primary?.config && (!member || log === primary.log),
    );
    // Without the StatefulSet, a wiped first pod is outside promise 2.
    const covered = !(setup.listOnly && ordinal === 0);
    if (!level || !covered || kubernetes.replicas < 3 || kubernetes.lostAt.size > 0 || this.promises.shortfall())
      return;
    this.#wiped = mongo.servers[ordinal];
    mongo.kill(this.#wiped);
    this.#wiped.wipe();
    kubernetes.delete(ordinal);
    this.note(`mongo-${ordinal} is wiped`);
  }

  /** A person's reconfiguration. */
  #edit(change) {
    return this.primary && this.mongo.reconfigure(this.primary, change(this.primary.config.members));
  }

  #addForeign() {
    const foreign = this.mongo.servers[9];
    if (foreign.phase === "off") this.mongo.start(foreign, [FOREIGN_HOST]);
    const seat = (members) => ({
      ...plainMember(200, FOREIGN_HOST),
      priority: 0,
      votes: members.filter(({ votes }) => votes).length < 7 ? 1 : 0,
    });
    if (
      !foreign.config &&
      !this.promises.shortfall() &&
      !this.primary.config.members.some(({ host }) => host === FOREIGN_HOST)
    ) {
      this.#edit((members) => [...members, seat(members)]);
    }
  }

  #waitsForAPerson() {
    if (this.primary) return false;
    const holders = [...this.sidecars.values()].filter(({ server }) => server.config && server.phase === "running");
    // Where no pod with data runs, nobody can say more than that it waits.
    const reasons = ["needs-recover", "shutdown"];
    return (
      holders.every(({ plan }) => reasons.includes(plan?.reason)) &&
      (holders.length > 0 ||
        this.mongo.setIds.length > 0 ||
        this.kubernetes.lostAt.size > 0 ||
        this.kubernetes.replicas === 0)
    );
  }

  #tick() {
    const { mongo, kubernetes, sidecars } = this;
    mongo.tick();
    kubernetes.tick();
    if (this.#wiped?.log) this.#wiped = undefined;
    const { fingerprint } = kubernetes;
    const changed = fingerprint !== this.#fingerprint;
    if (changed) {
      [this.#fingerprint, this.listChangedAt] = [fingerprint, mongo.now];
      this.promises.disturbed();
    }
    this.#listings = [...this.#listings.slice(-STALE_SECONDS), changed ? discover(this) : this.#listings.at(-1)];

    kubernetes.pods.forEach((pod, ordinal) => {
      if (!pod?.ip || kubernetes.poweredOff.has(ordinal)) sidecars.delete(ordinal);
      else if (sidecars.get(ordinal)?.pod !== pod) sidecars.set(ordinal, new SimulatedSidecar(this, pod));
    });
    for (const sidecar of sidecars.values()) sidecar.pass();
    for (const sidecar of sidecars.values()) if (sidecar.pending && this.random() < 0.85) sidecar.apply();
    this.promises.afterTick();
  }
}
