// A model of MongoDB replication, one tick to the second. It knows nothing of the planner.

export const ELECTION_TIMEOUT = 3;
const HEARTBEAT_TIMEOUT = 2;

/** An oplog is its last entry. */
export interface Entry {
  term: number;
  seconds: number;
  previous?: Entry;
}

export function contains(log: Entry | undefined, entry: Entry | undefined) {
  while (log && entry && log !== entry && log.seconds >= entry.seconds) log = log.previous;
  return entry === undefined || log === entry;
}

const behind = (a?: Entry, b?: Entry) => b !== undefined && (!a || (a.term - b.term || a.seconds - b.seconds) < 0);
const newer = (a, b) =>
  ((a.term !== undefined && b.term !== undefined && a.term - b.term) || a.version - b.version) > 0;
const votersOf = (config) => config.members.filter((member) => member.votes > 0);
const isMajority = (config, test) =>
  config.members.reduce((lead, member) => (member.votes > 0 ? lead + (test(member) ? 1 : -1) : lead), 0) > 0;

export class Server {
  // On disk.
  config;
  log?: Entry;
  term = 0;
  // In the process.
  phase: "off" | "loading" | "running" | "quiescing" = "off";
  hosts: string[] = [];
  primary = false;
  loadedAt = 0;
  heardPrimaryAt = 0;
  heardMajorityAt = 0;
  frozenUntil = 0;
  syncLeft = 0;
  /** What must be on a majority before the next reconfiguration. */
  barrier?: Entry;
  view = new Map<string, { at: number; state: string; log?: Entry; config }>();

  constructor(readonly index: number) {}

  #found = { config: undefined, hosts: undefined, member: undefined };

  /** Its own entry in its configuration. */
  get member() {
    const { config, hosts } = this;
    if (this.#found.config !== config || this.#found.hosts !== hosts) {
      this.#found = { config, hosts, member: config?.members.find(({ host }) => hosts.includes(host)) };
    }
    return this.#found.member;
  }

  get state() {
    return this.primary ? "primary" : this.log ? "secondary" : "syncing";
  }

  get answers() {
    return this.phase === "running" || this.phase === "quiescing";
  }

  wipe() {
    this.config = this.log = undefined;
    this.term = 0;
  }
}

export class Replication {
  now = 0;
  readonly servers = Array.from({ length: 10 }, (_, index) => new Server(index));
  /** A bit for each server on the far side of the partition. */
  partition = 0;
  readonly setIds: string[] = [];
  #byHost = new Map<string, Server>();

  constructor(
    private readonly random: () => number,
    private readonly acknowledge: (entry: Entry) => void,
  ) {}

  connected(a: Server, b: Server) {
    return ((this.partition >> a.index) & 1) === ((this.partition >> b.index) & 1);
  }

  reach(from: Server, host: string) {
    const server = this.#byHost.get(host);
    return server?.answers && this.connected(from, server) ? server : undefined;
  }

  start(server: Server, hosts: string[]) {
    // With a stored configuration it answers 94 for a while.
    const loading = server.config ? 1 + Math.floor(this.random() * 4) : 0;
    for (const host of server.hosts) this.#byHost.delete(host);
    Object.assign(server, {
      hosts,
      phase: loading ? "loading" : "running",
      loadedAt: this.now + loading,
      frozenUntil: 0,
    });
    server.heardPrimaryAt = server.loadedAt;
    server.syncLeft = 2 + Math.floor(this.random() * 5);
    server.view.clear();
    for (const host of hosts) this.#byHost.set(host, server);
  }

  kill(server: Server) {
    server.phase = "off";
    server.primary = false;
  }

  /** SIGTERM: it tries to hand over, then acknowledges writes but does not vote. */
  quiesce(server: Server) {
    if (server.phase !== "running") return this.kill(server);
    if (server.primary) this.stepDown(server);
    server.primary = false;
    server.phase = "quiescing";
  }

  stepDown(primary: Server, preferred?: Server, abstainSeconds = 10) {
    const peers = votersOf(primary.config).flatMap(({ host }) => this.reach(primary, host) ?? []);
    for (const peer of peers) this.#replicate(peer, primary);
    const heirs = peers.filter((peer) => peer !== primary && peer.log === primary.log && this.#mayStand(peer));
    if (heirs.length === 0 || !isMajority(primary.config, ({ host }) => this.reach(primary, host)?.log === primary.log))
      return false;
    primary.primary = false;
    primary.frozenUntil = this.now + abstainSeconds;
    primary.heardPrimaryAt = this.now;
    this.#stand(heirs.find((heir) => heir === preferred) ?? heirs[0]);
    return true;
  }

  initiate(server: Server, member) {
    if (server.config) return false;
    this.setIds.push(`set${this.setIds.length}`);
    server.config = { name: "rs0", setId: this.setIds.at(-1), version: 1, term: 0, members: [member] };
    server.log = { term: 0, seconds: this.now };
    this.#stand(server);
    return true;
  }

  committed(primary: Server) {
    const seen = (host) => (primary.hosts.includes(host) ? primary : primary.view.get(host));
    const { config, barrier } = primary;
    return (
      isMajority(config, ({ host }) => seen(host)?.config === config) &&
      isMajority(config, ({ host }) => contains(seen(host)?.log, barrier))
    );
  }

  /** The server's own checks on a reconfiguration without force. */
  reconfigure(primary: Server, members) {
    const config = { ...primary.config, version: primary.config.version + 1, members };
    const [before, after] = [primary.config, config].map((each) => votersOf(each).map(({ id }) => id));
    const changed =
      before.filter((id) => !after.includes(id)).length + after.filter((id) => !before.includes(id)).length;
    const self = members.find(({ host }) => primary.hosts.includes(host));
    if (
      changed > 1 ||
      !self?.priority ||
      !this.committed(primary) ||
      !isMajority(config, ({ host }) => this.reach(primary, host))
    )
      return false;
    primary.config = config;
    primary.barrier = this.#lastCommitted.get(primary) ?? primary.barrier;
    return true;
  }

  force(server: Server, members, version: number) {
    if (!members.some(({ host }) => server.hosts.includes(host))) return false;
    server.config = {
      ...server.config,
      members,
      term: undefined,
      version: version + 10_000 + Math.floor(this.random() * 100_000),
    };
    return true;
  }

  /** How `server` sees a member: late by up to a heartbeat timeout. */
  sighting(server: Server, host: string) {
    const seen = server.hosts.includes(host)
      ? { at: this.now, state: server.state, log: server.log }
      : server.view.get(host);
    return seen && this.now - seen.at <= HEARTBEAT_TIMEOUT ? seen : undefined;
  }

  tick() {
    this.now++;
    for (const server of this.servers)
      if (server.phase === "loading" && this.now >= server.loadedAt) server.phase = "running";
    const active = this.servers.filter((server) => server.answers && server.member);
    for (const server of active) {
      for (const { host } of server.config.members) {
        const peer = this.reach(server, host);
        // A heartbeat may be late, but not so late that a reachable peer looks down.
        if (peer && peer !== server && (server.view.get(host)?.at !== this.now - 1 || this.random() < 0.7))
          this.#heartbeat(server, peer, host);
      }
    }
    for (const server of active) {
      if (server.primary) this.#lead(server);
      else if (this.now - server.heardPrimaryAt >= ELECTION_TIMEOUT && this.random() < 0.6) this.#stand(server);
    }
  }

  readonly #lastCommitted = new Map<Server, Entry>();

  #heartbeat(server: Server, peer: Server, host: string) {
    if (peer.config && peer.config.setId !== server.config.setId) return;
    for (const [from, to] of server.config === peer.config && server.term === peer.term
      ? []
      : [
          [server, peer],
          [peer, server],
        ]) {
      if (from.term > to.term) Object.assign(to, { term: from.term, primary: false });
      if (!to.config || newer(from.config, to.config)) {
        to.config = from.config;
        to.primary &&= to.member?.priority > 0;
      }
    }
    if (peer.primary) server.heardPrimaryAt = this.now;
    if (peer.member) server.view.set(host, { at: this.now, state: peer.state, log: peer.log, config: peer.config });
  }

  /** Taking the primary's log rolls back whatever else the follower had. */
  #replicate(follower: Server, primary: Server) {
    if (
      !follower.member ||
      follower.config.setId !== primary.config.setId ||
      follower.term > primary.term ||
      follower.primary
    )
      return;
    if (follower.log ? behind(primary.log, follower.log) : --follower.syncLeft > 0) return;
    follower.log = primary.log;
    follower.term = primary.term;
  }

  #lead(primary: Server) {
    const { config } = primary;
    if (isMajority(config, ({ host }) => this.sighting(primary, host))) primary.heardMajorityAt = this.now;
    primary.heardPrimaryAt = this.now;
    if (this.now - primary.heardMajorityAt >= ELECTION_TIMEOUT) return void (primary.primary = false);
    const entry = (primary.log = { term: primary.term, seconds: this.now, previous: primary.log });
    let rival;
    for (const { host, priority } of config.members) {
      const follower = this.reach(primary, host);
      if (!follower || follower === primary || this.random() > 0.8) continue;
      this.#replicate(follower, primary);
      if (priority > primary.member.priority && follower.log === entry) rival = follower;
    }
    if (isMajority(config, ({ host }) => this.reach(primary, host)?.log === entry)) {
      this.#lastCommitted.set(primary, entry);
      this.acknowledge(entry);
    }
    // Priority takeover.
    if (rival && this.random() < 0.2) this.#stand(rival);
  }

  #mayStand(server: Server) {
    return server.phase === "running" && server.log && server.member?.priority > 0 && this.now >= server.frozenUntil;
  }

  #stand(candidate: Server) {
    if (!this.#mayStand(candidate)) return;
    const { config } = candidate;
    const supporters = votersOf(config)
      .map(({ host }) => this.reach(candidate, host))
      .filter((voter) => voter?.phase === "running" && voter.member && voter.config.setId === config.setId)
      .filter(
        (voter) => voter.term <= candidate.term && !newer(voter.config, config) && !behind(candidate.log, voter.log),
      );
    if (supporters.length * 2 <= votersOf(config).length) return;
    const term = candidate.term + 1;
    for (const voter of supporters) Object.assign(voter, { term, primary: false, heardPrimaryAt: this.now });
    candidate.log = candidate.barrier = { term, seconds: this.now, previous: candidate.log };
    this.#lastCommitted.delete(candidate);
    Object.assign(candidate, {
      primary: true,
      heardMajorityAt: this.now,
      config: config.term === undefined ? config : { ...config, term },
    });
  }
}
