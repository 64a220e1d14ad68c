// The simulator's mongods, behind the interface through which a sidecar reads and commands real mongods.
import { known, unknown } from "../../src/core/fact.js";
import { memberDocument, parseConfiguration } from "../../src/io/mongo/documents.js";
import { ordinalOf } from "./kubernetes.js";
import { contains, type Entry, type Replication, type Server } from "./replication.js";

const FRESH = { kind: "fresh", setName: "rs0", configServer: false };
const REFUSED = { kind: "silent", cause: "refused", detail: "" };
const UNREACHABLE = { kind: "silent", cause: "unreachable", detail: "" };
/** The milliseconds that one second of replSetFreeze lasts in the model. It is shortened, like the model's election timeout. */
const FREEZE_SECOND = 300;
/**
 * The milliseconds without an answer after which the watched primary counts as silent. The simulator uses a shorter time than the real
 * sidecar.
 */
const SILENCE = 1000;
const NO_PROBES = new Map();
const positionOf = (entry?: Entry) =>
  entry && { term: entry.term, seconds: Math.floor(entry.at / 1000), increment: entry.at % 1000 };
const outcome = (result) =>
  ["applied", "unneeded"].includes(result) ? { result } : { result, detail: "", reason: "step-refused" };
const outcomeOfAcceptance = (accepted) => outcome(accepted ? "applied" : "refused");

function statusesOf(mongo: Replication, server: Server) {
  const own = server.member;
  // When replSetGetStatus shows several primaries, the sidecar's parser keeps only the latest as primary. The model does the same.
  let latest = server.primary ? server : undefined;
  const seen = server.config.members.map(({ host }) => mongo.sighting(server, host));
  for (const each of seen)
    if (each?.state === "primary" && !server.primary && !(latest?.log.term > each.log.term)) latest = each;
  return server.config.members.map(({ id, host, arbiter }, index) => {
    const heardAt = arbiter ? mongo.reach(server, host)?.sightings.get(own.host)?.at : undefined;
    const state = seen[index]?.state ?? "down";
    return {
      id,
      state: state === "primary" && seen[index] !== latest ? "down" : state,
      self: id === own.id,
      heardMsAgo: heardAt && mongo.now - heardAt,
      uptimeSeconds: (mongo.now - (mongo.reach(server, host)?.loadedAt ?? 0)) / 1000,
      position: state === "arbiter" ? undefined : positionOf(seen[index]?.log),
      durable: state === "arbiter" ? undefined : positionOf(seen[index]?.durable),
      reportAgeMs: id === own.id ? undefined : mongo.now - seen[index]?.at || 0,
    };
  });
}

function read(mongo: Replication, server?: Server) {
  if (!server || server.nodeIsSilent) return UNREACHABLE;
  const { config, log, phase, member } = server;
  if (phase === "off") return REFUSED;
  if (phase === "quiescing") return { kind: "stopping" };
  const active = phase === "running" && member !== undefined;
  if (mongo.now < server.loginFailsUntil) {
    const seesPrimary = active && statusesOf(mongo, server).some(({ state }) => state === "primary");
    return {
      kind: "unauthorized",
      cause: "login",
      detail: "",
      setName: active ? "rs0" : undefined,
      serving: active && !!log,
      empty: active && !log,
      position: active && !member.arbiter ? positionOf(log) : undefined,
      seesPrimary,
    };
  }
  if (!config) return FRESH;
  if (!active) {
    const stamp = phase === "loading" ? undefined : server.stamp;
    return { kind: phase === "loading" ? "loading" : "outside", config, position: positionOf(log) ?? "empty", stamp };
  }
  const writable = mongo.isWritable(server);
  const statuses = statusesOf(mongo, server);
  return {
    kind: "member",
    config,
    statuses,
    term: server.term,
    position: member.arbiter ? undefined : positionOf(log),
    writable,
    committed: writable && mongo.committed(server),
    initialSync: !log && !member.arbiter,
    durable: member.arbiter ? undefined : positionOf(server.durable),
    commitPoint: positionOf(server.commitPoint),
    commitAgeMs: server.commitPoint && mongo.now - server.commitPoint.at,
    writeAgeMs: log && mongo.now - log.at,
  };
}

interface Hooks {
  /** Called before a simulated sidecar sends a command to a mongod. It may let simulated time pass, as a slow network would. */
  delay(): Promise<void> | undefined;
  reconfigured(server: Server, before, command): void;
  /** Decides whether the reply to a replSetReconfig is lost on its way to the sidecar, although the command took effect. */
  losesReply(): boolean;
  mayStamp(): boolean;
}

export class ModelledMongods {
  readonly local;
  /** When the sidecar last heard from the primary that it watches. */
  heardAt = 0;
  #onCommitAlarm?: () => void;
  #alarmedAt = 0;
  #watched?: { server: Server; starts: number; listeners; silent?: boolean };

  constructor(
    private readonly mongo: Replication,
    private readonly own: Server,
    private readonly hooks: Hooks = {
      delay: () => undefined,
      reconfigured() {},
      losesReply: () => false,
      mayStamp: () => true,
    },
  ) {
    this.local = this.#client(() => own);
  }

  peer(pod) {
    return this.#client(() => this.#at(pod));
  }

  watch(pod, _naming, listeners) {
    // A connection to a node that has stopped answering stays open, so the sidecar goes on monitoring the primary over that
    // connection.
    if (pod && this.#watched?.server.hosts[0] === `${pod.ips[0]}:27017`) return;
    const server = pod && this.#at(pod);
    this.#watched =
      server?.answers && server.phase !== "quiescing" ? { server, starts: server.starts, listeners } : undefined;
    if (this.#watched) this.#report();
  }

  /**
   * Models the sidecar's connection to the primary. A partition or a dead node does not close the connection, but lets no
   * handshake complete.
   */
  monitor() {
    const { own, mongo } = this;
    if (
      own.primary &&
      mongo.now - Math.max(own.commitPoint?.at ?? 0, this.#alarmedAt) >= 1000 &&
      mongo.isWritable(own)
    ) {
      this.#alarmedAt = mongo.now;
      if (own.log !== own.commitPoint || own.isBlocked) this.#onCommitAlarm?.();
    }
    const watched = this.#watched;
    if (!watched) return;
    const { server, starts, listeners } = watched;
    const connects = this.own.connects(server);
    if (connects ? server.nodeIsSilent : !this.own.rejected) {
      if (!watched.silent && this.mongo.now - this.heardAt >= SILENCE) listeners.onSilence((watched.silent = true));
    } else if (connects && server.phase === "running" && server.starts === starts) {
      this.#report();
    } else {
      this.#watched = undefined;
      listeners.onClose();
    }
  }

  /**
   * Reports the primary's newest write to the sidecar. The write of the clock's latest tick is left out, since a real primary's report
   * lags a little behind its writes.
   */
  #report() {
    const { server, listeners } = this.#watched;
    [this.heardAt, this.#watched.silent] = [this.mongo.now, false];
    listeners.onReport(server.primary, positionOf(server.log?.previous ?? server.log));
  }

  async readLocal(name: string) {
    const { own, mongo } = this;
    if (["journal", "abortLimit"].includes(name) && !this.hooks.mayStamp()) return unknown("");
    const values = {
      fsyncLocked: own.stall?.locked === true,
      journal: { flushes: own.stall ? 0 : mongo.now, writers: Number(own.isBlocked) },
      abortLimit: own.abortLimit,
      defaultWriteConcern: own.config?.members.some(({ arbiter }) => arbiter) ? 1 : "majority",
      stamp: own.stamp,
    };
    return name in values ? known(values[name]) : unknown("");
  }

  testDisk = async (pod) =>
    read(this.mongo, this.#at(pod)).kind === "member" && !this.#at(pod).stall && this.hooks.mayStamp();

  watchCommits(onAlarm?: () => void) {
    this.#onCommitAlarm = onAlarm;
  }

  async probe({ pods, naming, names, compare }) {
    if (pods.length === 0) return NO_PROBES;
    const probes = new Map();
    for (const pod of pods) {
      const server = this.#at(pod);
      const mongod = !server && this.own.rejected ? REFUSED : read(this.mongo, server);
      const named =
        (naming.service ?? pod.subdomain) === pod.subdomain &&
        (server === this.own || this.mongo.now >= server?.nameFailsUntil);
      const resolves = named || (naming.service === undefined && !naming.fromSubdomain);
      probes.set(pod.name, {
        mongod,
        resolves: names === "none" ? undefined : resolves,
        unreplicated: server && compare(pod, mongod) ? this.#unreplicatedOf(server, mongod) : undefined,
      });
    }
    return probes;
  }

  async localDataMissingFrom(pod) {
    const peer = this.#at(pod);
    if (!peer?.answers) return { kind: "unknown", detail: "" };
    return contains(peer.log, this.own.log) ? { kind: "none" } : { kind: "some", detail: "" };
  }

  askOldAddress = async (host: string) =>
    this.mongo.original.has(host) ? this.mongo.originalIs : this.mongo.oldAddressesAreSilent ? "unknown" : "gone";
  follow() {}
  close() {}

  #at({ name, ips }) {
    const server = this.mongo.servers[ordinalOf(name)];
    return server.hosts[0] === `${ips[0]}:27017` && this.own.connects(server) ? server : undefined;
  }

  #unreplicatedOf(server: Server, mongod) {
    if ((mongod.kind === "unauthorized" && !mongod.empty) || (this.own.member?.arbiter && server.config))
      return { kind: "unknown", detail: "" };
    return contains(this.own.log, server.log) && !(server.standalone && !server.config)
      ? { kind: "none" }
      : { kind: "some", detail: "" };
  }

  #client(find: () => Server | undefined) {
    const send = async (act: (server: Server) => object, mayBeSlow = true) => {
      if (mayBeSlow) await this.hooks.delay();
      const server = find();
      if (server?.phase !== "running") return outcome("uncertain");
      return this.mongo.now < server.loginFailsUntil ? outcome("refused") : act(server);
    };
    return {
      read: async () => read(this.mongo, find()),
      certificate: async () => (find()?.answers ? { fingerprint: find().certificate } : undefined),
      isWritablePrimary: async () => {
        await this.hooks.delay();
        return find() !== undefined && this.mongo.isWritable(find());
      },
      query: async () => (find()?.answers ? { syncSourceHost: find().syncSource } : undefined),
      run: (command) =>
        send((server) => this.#run(server, command), !("replSetFreeze" in command || "replSetSyncFrom" in command)),
      repeat: (command) => send((server) => this.#run(server, command)),
      request: async ({ hello }) => {
        const { answers, config } = find() ?? {};
        if (!answers || !config) return { failure: outcome("uncertain") };
        if (hello) return { reply: { maxWireVersion: 25 } };
        return { reply: { config: { _id: config.name, members: config.members.map((each) => memberDocument(each)) } } };
      },
      reloadCertificate: () => send((server) => outcomeOfAcceptance((server.certificate = server.certificateInFile))),
    };
  }

  #reconfigure(server: Server, { replSetReconfig, force = false }) {
    const before = server.config;
    const [{ members, version }, { settings }] = [parseConfiguration(replSetReconfig), replSetReconfig];
    const request = { force, version, settings, members };
    const result = this.mongo[force ? "force" : "reconfigure"](server, members, version, settings);
    if (result === "applied") this.hooks.reconfigured(server, before, request);
    return outcome(this.hooks.losesReply() ? "uncertain" : result);
  }

  #run(server: Server, command) {
    const { mongo } = this;
    const [[name, value]] = Object.entries(command);
    switch (name) {
      case "replSetReconfig":
        return this.#reconfigure(server, command);
      case "replSetInitiate":
        return outcomeOfAcceptance(mongo.initiate(server, parseConfiguration(value).members[0]));
      case "replSetStepDown":
        if (!server.primary) return outcome("stale");
        if (!command.force) return outcomeOfAcceptance(mongo.stepDown(server, value * 1000));
        [server.primary, server.frozenUntil] = [false, mongo.now + value * FREEZE_SECOND];
        return outcome("applied");
      case "replSetStepUp":
        return server.stall
          ? outcome("uncertain")
          : outcomeOfAcceptance(server.primary || mongo.stand(server, "sidecar"));
      case "replSetAbortPrimaryCatchUp":
        server.catchingUpUntil = 0;
        return outcomeOfAcceptance(server.primary);
      case "replSetFreeze":
        if (server.primary) return { ...outcome("refused"), code: 95 };
        server.frozenUntil = value && Math.max(server.frozenUntil, mongo.now + value * FREEZE_SECOND);
        return outcome("applied");
      case "replSetHeartbeat":
        if (command.primaryId !== undefined && !server.primary) server.syncSource = command.from;
        return outcomeOfAcceptance(mongo.fetchConfiguration(server, command.from));
      case "replSetSyncFrom":
        server.syncSource = value;
        return outcome("applied");
      case "setParameter":
        server.abortLimit = command.fassertOnLockTimeoutForStepUpDown;
        return outcome("applied");
      case "fsync":
        return outcome("applied");
      case "update":
        if (!this.hooks.mayStamp()) return outcome("refused");
        if (server.stall) return outcome("uncertain");
        server.stamp = command.updates[0].u;
        return outcome("applied");
      case "setFeatureCompatibilityVersion":
        if (!mongo.isWritable(server)) return outcome("stale");
        mongo.documents.set("features", value);
        return outcome("applied");
      case "createUser":
      case "updateUser":
        if (!mongo.isWritable(server)) return outcome("stale");
        if (command.pwd) mongo.documents.set(value, command.pwd);
        if (value === "app") mongo.appPasswords.add(command.pwd);
        if (command.customData) mongo.userMarks.set(value, command.customData.mongoK8sSidecar);
        return outcome("applied");
      case "dropUser":
        if (!mongo.isWritable(server)) return outcome("stale");
        mongo.documents.delete(value);
        mongo.userMarks.delete(value);
        return outcome("applied");
      case "setDefaultRWConcern":
        if (!mongo.isWritable(server)) return outcome("stale");
        mongo.documents.set("w", command.defaultWriteConcern.w);
        return outcome("applied");
      default:
        throw new Error(`No such command: ${name}`);
    }
  }
}
