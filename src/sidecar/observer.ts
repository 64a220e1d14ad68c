// Gathers one snapshot: the pods, the local mongod, and the peers that the planner needs.
import { isDeepStrictEqual } from "node:util";
import type { Settings } from "../config.js";
import type { ClusterSource, Discovery } from "../discovery/types.js";
import { namingFor } from "../membership/addresses.js";
import { configurationOf, isPrimary } from "../membership/mongods.js";
import { claimsToRead, podsToProbe } from "../membership/probes.js";
import type { Mongod, Snapshot } from "../membership/types.js";
import { needsAdmin } from "../mongo/admin.js";
import { Connections } from "../mongo/connections.js";
import { Prober } from "../mongo/prober.js";
import { readMongod, readPosition } from "../mongo/read.js";

export class Observer {
  readonly connections: Connections;
  readonly #prober: Prober;
  /** The set that is known to need no first user. */
  #setWithUsers?: string;
  #lastSeen = "";

  constructor(
    private readonly settings: Settings,
    private readonly source: ClusterSource,
    onChange?: () => void,
  ) {
    this.connections = new Connections(settings.discovery, settings.access, onChange);
    this.#prober = new Prober(this.connections, settings.discovery.podName);
  }

  async observe(afresh: boolean): Promise<{ snapshot: Snapshot; listed: boolean; listedAt: number }> {
    const { discovery: cluster, listed, listedAt } = await this.source.read(afresh);
    if (cluster.kind === "known") this.connections.follow(cluster);
    const local = await this.#withUsers(await readMongod(this.connections.local));
    // A change in the set often follows a change in the pods, which a dead watch would not announce.
    const seen =
      local.kind === "member" ? [local.term, ...local.statuses.map(({ state }) => state)].join() : local.kind;
    const moved = seen !== this.#lastSeen;
    this.#lastSeen = seen;
    if (moved && !listed && !afresh) return this.observe(true);

    const bare: Snapshot = { self: this.settings.discovery.podName, cluster, local, probes: new Map() };
    if (cluster.kind === "unknown") return { snapshot: bare, listed, listedAt };
    const probes = await this.#prober.probe(podsToProbe(bare), namingFor(cluster, configurationOf(local)), local);
    const names = claimsToRead({ ...bare, probes });
    const claims = names.length > 0 ? await this.source.claims(names, cluster) : undefined;
    const recovering = local.kind === "member" && local.statuses.some(({ state }) => state === "recovering");
    const start = recovering ? await readPosition(this.connections.local, "oldest") : undefined;
    return {
      snapshot: { ...bare, probes, claims, oplogStart: start === "empty" ? undefined : start },
      listed,
      listedAt,
    };
  }

  /** Whether a new list shows the same pods. */
  async confirms(cluster: Discovery): Promise<boolean> {
    return isDeepStrictEqual((await this.source.read(true)).discovery, cluster);
  }

  close(): void {
    this.source.close();
    this.connections.close();
  }

  async #withUsers(local: Mongod): Promise<Mongod> {
    if (local.kind !== "member" || !isPrimary(local) || this.#setWithUsers === local.config.setId) return local;
    const needed = await needsAdmin(this.connections.local).catch(() => undefined);
    if (needed === false) this.#setWithUsers = local.config.setId;
    return needed ? { ...local, needsAdmin: true } : local;
  }
}
