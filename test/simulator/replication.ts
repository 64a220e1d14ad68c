// A model of MongoDB replication. It knows nothing of the sidecar. Times are in milliseconds.

export const ELECTION_TIMEOUT = 3000;
const HEARTBEAT_TIMEOUT = 2500;
const CATCH_UP_TIMEOUT = 2000;

/** One oplog entry. Each entry links to the previous one, so the last entry stands for the whole oplog. */
export interface Entry {
  term: number;
  at: number;
  previous?: Entry;
  /** Set on the first entry of a term whose election MongoDB called itself, and which counted the vote of a wiped member. */
  countedWipedMember?: boolean;
}

export function contains(log: Entry | undefined, entry: Entry | undefined) {
  while (log && entry && log !== entry && log.at >= entry.at) log = log.previous;
  return entry === undefined || log === entry;
}

const behind = (a?: Entry, b?: Entry) => b !== undefined && (!a || (a.term - b.term || a.at - b.at) < 0);
export const newer = (a, b) =>
  ((a.term !== undefined && b.term !== undefined && a.term - b.term) || a.version - b.version) > 0;
export const voters = (config) => config.members.filter((member) => member.votes > 0);

export function isMajority(config, test) {
  let lead = 0;
  for (const member of config.members) if (member.votes > 0) lead += test(member) ? 1 : -1;
  return lead > 0;
}

/**
 * Whether the members that pass `test` are enough for w: "majority". An arbiter holds no writes, so a set with an arbiter may
 * need fewer.
 */
function isWriteMajority(config, test) {
  let [all, withData, agreeing] = [0, 0, 0];
  for (const member of config.members) {
    all += member.votes;
    if (member.votes === 0 || member.arbiter) continue;
    withData++;
    if (test(member)) agreeing++;
  }
  return agreeing >= Math.min(Math.floor(all / 2) + 1, withData);
}

export class Server {
  // The state of the simulated mongod that is kept on disk, and so outlasts a restart.
  config = undefined;
  /** The server's oplog. An arbiter replicates nothing, so in the model its oplog stays at the first entry. */
  log?: Entry = undefined;
  term = 0;
  /** The last term in which this server was primary. */
  wonTerm = 0;
  /** True if the server was wiped, and has not been part of a majority write since. */
  wasWiped = false;
  stamp = undefined;
  /** True if the disk holds collections from a run without --replSet. Joining a set erases those collections. */
  standalone = false;
  // The state of the simulated mongod's process, as opposed to what is on its disk.
  /** The sync source that the server reports. Replication in the model does not depend on the sync source. */
  syncSource = "";
  /** The fingerprint of the certificate that the server serves. */
  certificate = "first";
  certificateInFile = "first";
  phase: "off" | "loading" | "running" | "quiescing" = "off";
  /** The server's hosts: first by IP address, and then by DNS name. */
  hosts: string[] = [];
  primary = false;
  starts = 0;
  loadedAt = 0;
  heartbeatAt = 0;
  heardPrimaryAt = 0;
  heardMajorityAt = 0;
  frozenUntil = 0;
  catchingUpUntil = 0;
  syncLeft = 0;
  /** The oplog entry that a majority must have before this primary accepts another replSetReconfig. */
  barrier?: Entry = undefined;
  lastCommitted?: Entry = undefined;
  readonly sightings = new Map<string, { at: number; state: string; log?: Entry; durable?: Entry; config }>();
  /** The last times at which this server, as primary, was cut off from at least one member, and from at least two members. */
  cutOffAt = [-Infinity, -Infinity];
  // Faults that have been inflicted on the server.
  /** A bit mask of the servers to which this server cannot connect. */
  blocked = 0;
  /** True if a firewall refuses the blocked connections. Otherwise their packets are silently dropped. */
  rejected = false;
  /** True if the server's node has no power, so that its port does not even refuse connections. */
  nodeIsSilent = false;
  /** Until this time the server answers and votes, but fetches no writes. */
  lagsUntil = 0;
  /**
   * Set while the server's disk takes no writes, because of a fault or fsyncLock. `durable` is the last entry that reached the
   * disk, and `buffer` is how many more writes the server can take in memory.
   */
  stall?: {
    until: number;
    locked: boolean;
    durable: Entry;
    buffer: number;
    primary: boolean;
    abortsAt?: number;
    deposedBy?: string;
  } = undefined;
  /** fassertOnLockTimeoutForStepUpDown: the seconds after which a mongod that cannot step down aborts. Zero means never. */
  abortLimit = 30;
  nameFailsUntil = 0;
  loginFailsUntil = 0;

  #found = { config: undefined, hosts: undefined, member: undefined };

  constructor(readonly index: number) {}

  /** The server's own entry in its configuration, if there is one. */
  get member() {
    const { config, hosts } = this;
    if (this.#found.config !== config || this.#found.hosts !== hosts) {
      this.#found = { config, hosts, member: config?.members.find(({ host }) => hosts.includes(host)) };
    }
    return this.#found.member;
  }

  get state() {
    return this.primary ? "primary" : this.member?.arbiter ? "arbiter" : this.log ? "secondary" : "syncing";
  }

  get durable() {
    return this.stall?.durable ?? this.log;
  }

  /** The last majority-committed entry. A new primary that has made no majority write yet uses the last entry before its election. */
  get commitPoint() {
    return this.lastCommitted ?? this.barrier?.previous;
  }

  /** Whether the server can take no more writes, because its disk hangs and its journal's buffer is full. */
  get isBlocked() {
    return this.stall?.buffer === 0;
  }

  get answers() {
    return this.phase === "running" || this.phase === "quiescing";
  }

  connects(other: Server) {
    return ((this.blocked >> other.index) & 1) === 0;
  }
}

export class Replication {
  now = 0;
  electedAt = 0;
  /**
   * One entry for each mongod that aborted because it could not step down: whether a "sidecar" or a "server" called the election
   * that deposed it.
   */
  readonly aborts: string[] = [];
  readonly servers = Array.from({ length: 10 }, (_, index) => new Server(index));
  readonly setIds: string[] = [];
  /** After a restore, the hosts of the original set from which the disks were copied. */
  readonly original = new Set<string>();
  /**
   * What a sidecar finds at the original set's hosts: a "member" while that set runs, and "gone" or "unknown" (silence) once it
   * is stopped.
   */
  originalIs: "member" | "gone" | "unknown" = "member";
  /** If true, an address that no pod has any more stays silent, so a sidecar cannot tell that the address is gone. */
  oldAddressesAreSilent = false;
  /** The sidecar's marker in the `customData` of each simulated user that has one, by the user's name. */
  readonly userMarks = new Map();
  /** Every password that the simulated user "app" has had. */
  readonly appPasswords = new Set<string>();
  /** The users, the default write concern and the feature compatibility version. In the model these never roll back. */
  readonly documents = new Map<string, unknown>();
  readonly #byHost = new Map<string, Server>();

  constructor(
    private readonly random: () => number,
    private readonly observer: { acknowledge(entry: Entry): void; initiated(): void; wiped(): void },
  ) {}

  get primary() {
    return this.servers.find((server) => server.primary);
  }

  /** The ids of the replica sets whose data is on some disk, oldest first. */
  get heldSets() {
    return this.setIds.filter((id) =>
      this.servers.some(({ config, log, member }) => config?.setId === id && log && !member?.arbiter),
    );
  }

  /**
   * Partitions the network: the servers in the bit mask `side` are cut off from the other servers. With `oneWay`, the other servers
   * can still connect to that side.
   */
  partition(side: number, oneWay = false) {
    for (const server of this.servers) {
      server.blocked = (side >> server.index) & 1 ? ~side : oneWay ? 0 : side;
      server.rejected = false;
    }
  }

  reach(from: Server, host: string) {
    const server = this.#byHost.get(host);
    if (!server?.answers || !from.connects(server)) return undefined;
    return server === from || this.now >= server.nameFailsUntil || host === server.hosts[0] ? server : undefined;
  }

  start(server: Server, hosts: string[]) {
    // A mongod with a stored configuration answers NotYetInitialized (code 94) for a while after it starts.
    const loading = server.config ? 250 + this.random() * 4000 : 0;
    this.place(server, hosts);
    server.starts++;
    server.phase = loading ? "loading" : "running";
    server.heardPrimaryAt = server.loadedAt = this.now + loading;
    server.frozenUntil = 0;
    server.syncLeft = 2 + Math.floor(this.random() * 5);
    server.sightings.clear();
  }

  place(server: Server, hosts: string[]) {
    for (const host of server.hosts) this.#byHost.delete(host);
    server.hosts = hosts;
    for (const host of hosts) this.#byHost.set(host, server);
  }

  kill(server: Server) {
    // A member that syncs straight from the primary notices the closed connection at once. The other members need a heartbeat to
    // notice.
    for (const other of server.primary && !server.nodeIsSilent ? this.servers : []) {
      if (other.state === "secondary" && other.connects(server) && this.random() < 0.8)
        other.sightings.delete(server.member.host);
    }
    if (server.stall && server.log) server.log = server.stall.durable;
    server.stall = undefined;
    server.abortLimit = 30;
    server.phase = "off";
    server.primary = false;
  }

  wipe(server: Server) {
    this.kill(server);
    server.wasWiped ||= server.config !== undefined;
    server.config = server.log = undefined;
    server.term = 0;
    server.stamp = undefined;
    server.standalone = false;
    this.observer.wiped();
  }

  /** Models SIGTERM. A primary tries to step down. The mongod then still acknowledges writes, but does not vote. */
  quiesce(server: Server) {
    if (server.phase !== "running") return this.kill(server);
    if (server.primary) this.stepDown(server, 10_000);
    server.primary = false;
    server.phase = "quiescing";
  }

  stepDown(primary: Server, abstainMs: number) {
    if (primary.stall) return false;
    const peers = voters(primary.config).flatMap(({ host }) => this.#follower(primary, host) ?? []);
    for (const peer of peers) this.#replicate(peer, primary);
    const level = peers.filter((peer) => peer.log === primary.log);
    const [successor] = level.filter((peer) => peer !== primary && peer.member?.priority > 0);
    if (!successor || !isWriteMajority(primary.config, ({ host }) => level.includes(this.#byHost.get(host))))
      return false;
    primary.primary = false;
    primary.frozenUntil = this.now + abstainMs;
    primary.heardPrimaryAt = this.now;
    // Like replSetStepDown, the model may pick a successor that is frozen, or that no longer votes.
    this.stand(successor);
    return true;
  }

  initiate(server: Server, member) {
    if (server.config) return false;
    this.observer.initiated();
    server.wasWiped = server.standalone = false;
    this.setIds.push(`set${this.setIds.length}`);
    server.config = { name: "rs0", setId: this.setIds.at(-1), version: 1, term: 0, members: [member] };
    server.log = { term: 0, at: this.now };
    this.stand(server);
    return true;
  }

  isWritable(server: Server) {
    return server.primary && this.now >= server.catchingUpUntil;
  }

  committed(primary: Server) {
    const { config, barrier, member } = primary;
    const seen = ({ host }) => (host === member.host ? primary : primary.sightings.get(host));
    return (
      isMajority(config, (each) => seen(each)?.config === config) &&
      isWriteMajority(config, (each) => contains(seen(each)?.log, barrier))
    );
  }

  /** Models replSetReconfig without force, with the server's own checks. Like a real mongod, the model accepts any larger version. */
  reconfigure(primary: Server, members, version = primary.config.version + 1, settings?) {
    if (!this.isWritable(primary) || primary.stall || version <= primary.config.version || !this.committed(primary))
      return "stale";
    const config = { ...primary.config, term: primary.term, version, members };
    if (settings) config.settings = { ...config.settings, ...settings };
    const [before, after] = [primary.config, config].map((each) => voters(each).map(({ id }) => id));
    const changed =
      before.filter((id) => !after.includes(id)).length + after.filter((id) => !before.includes(id)).length;
    const self = members.find(({ host }) => primary.hosts.includes(host));
    if (changed > 1 || !self?.priority || !isMajority(config, ({ host }) => this.reach(primary, host)))
      return "refused";
    primary.config = config;
    primary.barrier = primary.lastCommitted ?? primary.barrier;
    // A real primary spreads a new configuration within milliseconds. The model sends it at once only to arbiters, since only their
    // votes depend on that speed. Other members get it with a heartbeat.
    for (const { host } of members.filter(({ arbiter }) => arbiter))
      if (this.reach(primary, host)) this.#learn(this.reach(primary, host), primary);
    return "applied";
  }

  force(server: Server, members, version: number) {
    if (!members.some(({ host }) => server.hosts.includes(host))) return "refused";
    server.config = {
      ...server.config,
      members,
      term: undefined,
      version: Math.max(version, server.config.version) + 10_000 + Math.floor(this.random() * 100_000),
    };
    return "applied";
  }

  fetchConfiguration(server: Server, host: string) {
    const source = this.reach(server, host);
    if (source && source.config?.setId === server.config?.setId) this.#learn(server, source);
    return true;
  }

  /**
   * Copies the oplog of `source` to the secondaries that are behind it. Real secondaries do this even without a primary; in the model
   * that happens only when this method is called.
   */
  spreadFrom(source: Server) {
    for (const { host } of source.answers && source.member ? source.config.members : []) {
      const peer = this.reach(source, host);
      if (peer?.state === "secondary" && peer.member && !peer.stall && behind(peer.log, source.log))
        peer.log = source.log;
    }
  }

  /**
   * The state, such as primary or down, in which `server` last saw the member at `host`. That state can be out of date by up to a
   * heartbeat timeout.
   */
  sighting(server: Server, host: string) {
    if (host === server.member?.host) return server;
    const seen = server.sightings.get(host);
    return seen && this.now - seen.at <= HEARTBEAT_TIMEOUT ? seen : undefined;
  }

  stand(candidate: Server, caller: "server" | "sidecar" = "server") {
    if (
      candidate.phase !== "running" ||
      candidate.stall ||
      !candidate.log ||
      !(candidate.member?.priority > 0) ||
      this.now < candidate.frozenUntil
    )
      return false;
    const { config } = candidate;
    const asked = voters(config)
      .map(({ host }) => this.reach(candidate, host))
      .filter((voter) => voter?.phase === "running" && voter.member && voter.config.setId === config.setId);
    const supporters = asked
      .filter(
        (voter) => voter.term <= candidate.term && !newer(voter.config, config) && !behind(candidate.log, voter.log),
      )
      .filter(({ stall }) => !stall)
      // An arbiter does not vote while it sees a primary.
      .filter(
        (voter) =>
          !voter.member.arbiter ||
          !voter.config.members.some(({ host }) => this.sighting(voter, host)?.state === "primary"),
      );
    if (supporters.length * 2 <= voters(config).length) return false;
    const term = candidate.term + 1;
    for (const voter of supporters) [voter.term, voter.primary, voter.heardPrimaryAt] = [term, false, this.now];
    // A member whose disk hangs cannot record a vote, but learns the term from the request.
    for (const voter of asked.filter((each) => each.stall && each.term < term)) {
      voter.stall.deposedBy ??= voter.primary ? caller : undefined;
      [voter.term, voter.primary] = [term, false];
    }
    const countedWipedMember = caller === "server" && supporters.some(({ wasWiped }) => wasWiped);
    candidate.log = candidate.barrier = { term, at: this.now, previous: candidate.log, countedWipedMember };
    candidate.lastCommitted = undefined;
    candidate.primary = true;
    candidate.wonTerm = term;
    candidate.heardMajorityAt = candidate.heartbeatAt = this.electedAt = this.now;
    candidate.catchingUpUntil = config.members.every(({ host }) => this.reach(candidate, host))
      ? 0
      : this.now + CATCH_UP_TIMEOUT;
    if (config.term !== undefined) candidate.config = { ...config, term };
    return true;
  }

  tick(ms: number) {
    this.now += ms;
    for (const server of this.servers) {
      if (server.stall) this.#stall(server);
      if (server.phase === "loading" && this.now >= server.loadedAt) server.phase = "running";
      if (!server.answers || this.now < server.heartbeatAt || !server.member) continue;
      if (server.member.arbiter) server.log ??= { term: 0, at: 0 };
      if (!server.log && !this.primary) this.#syncFromSecondary(server);
      server.heartbeatAt = this.now + (this.random() < 0.7 ? 750 : 1500);
      for (const { host } of server.config.members) {
        const peer = this.reach(server, host);
        if (peer && peer !== server) this.#heartbeat(server, peer, host);
        // A heartbeat to a primary whose port refuses fails without a time-out.
        else if (!peer && server.sightings.get(host)?.state === "primary" && this.#refusesConnections(server, host))
          server.sightings.delete(host);
      }
    }
    for (const server of this.servers) {
      if (server.primary) this.#lead(server);
      else if (
        server.phase === "running" &&
        this.now - server.heardPrimaryAt >= ELECTION_TIMEOUT &&
        this.random() < 0.6
      )
        this.stand(server);
    }
  }

  /** Advances a disk stall. A primary that is deposed during the stall cannot finish its step-down, and aborts after `abortLimit`. */
  #stall(server: Server) {
    const { stall } = server;
    if (stall.primary && !server.primary && !stall.locked)
      stall.abortsAt ??= this.now + (500 * server.abortLimit || Infinity);
    if (this.now >= stall.until) server.stall = undefined;
    else if (this.now >= stall.abortsAt) {
      this.aborts.push(stall.deposedBy ?? "server");
      this.kill(server);
    }
  }

  #syncFromSecondary(server: Server) {
    const isSource = (peer?: Server) =>
      peer?.state === "secondary" && peer.member && peer.config.setId === server.config.setId;
    const source = server.config.members.map(({ host }) => this.reach(server, host)).find(isSource);
    if (source && --server.syncLeft <= 0) server.log = source.log;
  }

  #refusesConnections(from: Server, host: string) {
    const server = this.#byHost.get(host);
    return server && (from.connects(server) ? server.phase === "off" && !server.nodeIsSilent : from.rejected);
  }

  #heartbeat(server: Server, peer: Server, host: string) {
    if (server.config !== peer.config || server.term !== peer.term) {
      if (peer.config && peer.config.setId !== server.config.setId) return;
      this.#learn(peer, server);
      this.#learn(server, peer);
    }
    if (peer.primary) server.heardPrimaryAt = this.now;
    if (peer.member)
      server.sightings.set(host, {
        at: this.now,
        state: peer.state,
        log: peer.log,
        durable: peer.durable,
        config: peer.config,
      });
  }

  /**
   * The server `learner` takes a newer term and configuration from the server `from`. Fetching the configuration needs a connection
   * that `learner` opens.
   */
  #learn(learner: Server, from: Server) {
    if (from.term > learner.term) [learner.term, learner.primary] = [from.term, false];
    if (from.config && learner.connects(from) && (!learner.config || newer(from.config, learner.config))) {
      learner.config = from.config;
      learner.primary &&= learner.member?.priority > 0;
    }
  }

  /**
   * The member at `host`, if it can replicate from the primary. Secondaries pull the oplog, so the link towards the primary is
   * what counts.
   */
  #follower(primary: Server, host: string) {
    const follower = this.#byHost.get(host);
    return follower?.answers && this.reach(follower, primary.member.host) ? follower : undefined;
  }

  /** Gives a secondary the primary's oplog, which rolls back any entries that only the secondary had. */
  #replicate(follower: Server, primary: Server) {
    if (
      !follower.member ||
      follower.member.arbiter ||
      follower.config.setId !== primary.config.setId ||
      follower.term > primary.term ||
      this.now < follower.lagsUntil ||
      follower.stall ||
      follower.primary
    )
      return;
    if (follower.log ? behind(primary.log, follower.log) : --follower.syncLeft > 0) return;
    follower.log = primary.log;
    follower.term = primary.term;
    // A secondary reports its oplog position to the primary at once, without waiting for a heartbeat.
    const seen = primary.sightings.get(follower.member.host);
    if (seen) seen.log = seen.durable = follower.log;
  }

  #lead(primary: Server) {
    const { config, member } = primary;
    if (isMajority(config, ({ host }) => this.sighting(primary, host))) primary.heardMajorityAt = this.now;
    primary.heardPrimaryAt = this.now;
    let cutOff = 0;
    for (const other of this.servers)
      if (other.member && !other.connects(primary) && cutOff < 2) primary.cutOffAt[cutOff++] = this.now;
    if (this.now - primary.heardMajorityAt >= ELECTION_TIMEOUT) return void (primary.primary = false);
    if (!this.isWritable(primary)) return;
    if (primary.isBlocked && primary.log === primary.lastCommitted) return;
    if (!primary.isBlocked) primary.log = { term: primary.term, at: this.now, previous: primary.log };
    if (primary.stall?.buffer > 0) primary.stall.buffer--;
    const entry = primary.log;
    let rival;
    for (const { host, priority } of config.members) {
      const follower = this.#follower(primary, host);
      if (follower && follower !== primary && this.random() < 0.8) this.#replicate(follower, primary);
      if (priority > member.priority && follower?.log === entry) rival = follower;
    }
    if (isWriteMajority(config, ({ host }) => this.#byHost.get(host)?.log === entry && !this.#byHost.get(host).stall)) {
      this.observer.acknowledge((primary.lastCommitted = entry));
      // A wiped member has forgotten that it voted for a later primary, and so acknowledges the writes of the old, deposed primary.
      if (this.servers.some(({ term }) => term > primary.term))
        entry.countedWipedMember ||= this.servers.some(({ log, wasWiped }) => log === entry && wasWiped);
      for (const server of this.servers) if (server.log === entry) server.wasWiped = false;
    }
    // Priority takeover: a caught-up member with a higher priority than the primary stands for election.
    if (rival && this.random() < 0.2) this.stand(rival);
  }
}
