// The real discovery, planner and checker, one instance per pod, wired to the models in place of I/O.
import { readCluster } from "../../src/discovery/cluster.js";
import { check } from "../../src/membership/check.js";
import { reasonToStay } from "../../src/membership/departure.js";
import { BLANK_MEMORY, remember } from "../../src/membership/hysteresis.js";
import { plan } from "../../src/membership/plan.js";
import { podsToProbe } from "../../src/membership/probes.js";
import { isStranded } from "../../src/membership/survivors.js";
import type { Server } from "./replication.js";
import type { World } from "./world.js";

/** The default windows, shortened so that a history of a minute or two crosses them all. */
export const RULES = {
  sleepMs: 5000,
  unhealthyMs: 5000,
  deadMs: 20_000,
  stableMs: 4000,
  bootstrap: "auto",
  recovery: "safe",
} as const;
export const REAL_BRAIN = { plan, check };

const NO_PROBES = new Map();
const SILENT = { kind: "silent", cause: "unreachable", detail: "" };
const positionOf = (entry) => entry && { term: entry.term, seconds: entry.seconds, increment: 0 };
export const ordinalOf = (name: string) => Number(name.slice("mongo-".length));

export function discover({ kubernetes, setup }: World) {
  const sets = [{ metadata: { name: "mongo" }, spec: { replicas: kubernetes.replicas } }];
  const settings = {
    podName: "",
    domain: "cluster.local",
    requireReady: true,
    selector: [],
    service: setup.dns ? "mongo" : undefined,
  };
  return readCluster(kubernetes.list(), setup.listOnly ? undefined : sets, settings, "db");
}

function read({ mongo }: World, server: Server) {
  const { config, log } = server;
  if (server.phase === "off") return SILENT;
  if (server.phase === "quiescing") return { kind: "stopping" };
  if (!config) return { kind: "fresh", setName: "rs0", configServer: false, collections: 0 };
  const own = server.member;
  if (server.phase === "loading" || !own)
    return {
      kind: own || server.phase === "loading" ? "loading" : "outside",
      config,
      position: positionOf(log) ?? "empty",
    };
  const statuses = config.members.map(({ id, host }) => {
    const seen = mongo.sighting(server, host);
    // A primary knows that a rival that it saw earlier is deposed.
    const state = seen?.state === "primary" && server.primary && id !== own.id ? "secondary" : (seen?.state ?? "down");
    return { id, state, self: id === own.id, position: positionOf(seen?.log) };
  });
  return {
    kind: "member",
    config,
    statuses,
    term: server.term,
    position: positionOf(log),
    committed: server.primary && mongo.committed(server),
    initialSync: !log,
  };
}

export class SimulatedSidecar {
  memory = BLANK_MEMORY;
  plan;
  pending;
  #passedAt = -Infinity;
  readonly server: Server;

  constructor(
    private readonly world: World,
    readonly pod,
  ) {
    this.server = world.mongo.servers[pod.ordinal];
  }

  pass() {
    const { world, server, pod } = this;
    const { now } = world.mongo;
    // As in the real loop, a sidecar at rest sleeps until something wakes it.
    const following = this.plan?.reason === "following" && !server.primary && pod.deletedAt === undefined;
    // A follower that still hears its primary would only say so again.
    if (following && server.member && server.phase === "running" && now - server.heardPrimaryAt <= 1) return;
    const asleep =
      following || (this.plan?.reason === "steady" && server.primary && world.listChangedAt < this.#passedAt);
    if (this.pending || (asleep && now - this.#passedAt < RULES.sleepMs / 1000)) return;
    this.#passedAt = now;

    const snapshot = this.#observe();
    this.plan = world.brain.plan(snapshot, this.memory, RULES, now * 1000);
    this.memory = this.plan.memory;
    if (pod.deletedAt !== undefined && reasonToStay(snapshot) === undefined) pod.released = true;
    pod.stranded = isStranded(snapshot);
    const { proposal } = this.plan;
    if (!proposal) return;
    const broken = world.brain.check(proposal.step, snapshot, RULES);
    if (broken.length > 0) throw new Error(`The planner's step "${proposal.message}" breaks: ${broken.join("; ")}`);
    this.pending = { proposal, snapshot };
  }

  /** Apart from the pass, so that the world can move between plan and apply. */
  apply() {
    const { proposal, snapshot } = this.pending;
    this.pending = undefined;
    const before = this.server.config;
    const result = this.#carryOut(proposal.step, snapshot.local);
    const changed = this.server.config?.members !== before?.members;
    if (changed || result === "applied") this.world.note(`mongo-${this.pod.ordinal}: ${proposal.message}`);
    if (changed) this.world.promises.reconfigured(proposal, snapshot, before, this.server.config);
    this.memory = remember(
      this.memory,
      proposal,
      { result, detail: "", reason: "step-refused" },
      this.world.mongo.now * 1000,
    );
  }

  #observe() {
    const { world, server } = this;
    const self = `mongo-${this.pod.ordinal}`;
    const listed = world.listing();
    const known = listed?.pods.some(({ uid }) => uid === String(this.pod.uid));
    const cluster = known ? listed : { kind: "unknown", reason: "api-unavailable", message: "" };
    const snapshot = { self, cluster, local: read(world, server), probes: NO_PROBES };
    const probes = podsToProbe(snapshot).map(({ name, ips }) => {
      const peer = world.mongo.servers[ordinalOf(name)];
      const there = peer.hosts[0] === `${ips[0]}:27017` && world.mongo.connected(server, peer);
      return [name, { mongod: there ? read(world, peer) : SILENT, surplus: { kind: "none" }, resolves: true }];
    });
    return probes.length === 0 ? snapshot : { ...snapshot, probes: new Map(probes) };
  }

  #carryOut(step, planned) {
    const { server } = this;
    const { mongo, random } = this.world;
    const verdict = (accepted) => (accepted ? "applied" : "refused");
    if (server.phase !== "running") return "uncertain";
    if (step.kind === "initiate") return verdict(mongo.initiate(server, step.member));
    if (server.config.version !== planned.config.version) return "stale";
    if (step.kind === "force") {
      const primarySeen = read(this.world, server).statuses?.some(({ state }) => state === "primary");
      return primarySeen ? "stale" : verdict(mongo.force(server, step.members, step.version));
    }
    if (!server.primary || server.term !== planned.term) return "stale";
    if (step.kind === "redirect") return "unneeded";
    if (step.kind === "handover") {
      for (const leaver of step.freeze.map((name) => mongo.servers[ordinalOf(name)])) {
        if (mongo.connected(server, leaver)) leaver.frozenUntil = mongo.now + 3;
      }
      return verdict(mongo.stepDown(server, mongo.servers[ordinalOf(step.successor)], step.abstainMs / 1000));
    }
    // Some reconfigurations time out, and most of those are applied all the same.
    const luck = random();
    if (luck < 0.02) return "uncertain";
    const accepted = mongo.reconfigure(server, step.members);
    return luck < 0.1 ? "uncertain" : verdict(accepted);
  }
}
