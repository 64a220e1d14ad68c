// Gathers one snapshot: the pods, the local mongod, and the peers that the planner needs.
import { isDeepStrictEqual } from "node:util";
import type { Settings } from "../config.js";
import type { ClusterSource, Discovery } from "../discovery/types.js";
import { namingFor } from "../membership/addresses.js";
import { configurationOf, isPrimary, seesPrimary } from "../membership/mongods.js";
import { podsToProbe } from "../membership/probes.js";
import type { Mongod, Snapshot } from "../membership/types.js";
import { needsAdmin } from "../mongo/admin.js";
import { Connections } from "../mongo/connections.js";
import { Prober } from "../mongo/prober.js";
import { countCollections, readMongod } from "../mongo/read.js";

export class Observer {
  readonly connections: Connections;
  readonly #prober: Prober;
  /** The set that is known to need no first user. */
  #setWithUsers?: string;

  constructor(
    private readonly settings: Settings,
    private readonly source: ClusterSource,
    onChange?: () => void,
  ) {
    this.connections = new Connections(settings.discovery, settings.access, onChange);
    this.#prober = new Prober(this.connections, settings.discovery.podName);
  }

  async observe(afresh: boolean): Promise<{ snapshot: Snapshot; listed: boolean }> {
    const { discovery: cluster, listed } = await this.source.read(afresh);
    if (cluster.kind === "known") this.connections.follow(cluster);
    const local = await this.#withUsers(await readMongod(this.connections.local));
    const snapshot: Snapshot = { self: this.settings.discovery.podName, cluster, local, probes: new Map() };
    if (cluster.kind === "unknown") return { snapshot, listed };

    const config = configurationOf(local);
    const leaderless = config !== undefined && !seesPrimary(local);
    const probes = await this.#prober.probe(podsToProbe(snapshot), namingFor(cluster, config), leaderless);
    const dataAtRisk = [...probes.values()].some(({ mongod }) => mongod.kind === "fresh" && mongod.collections > 0);
    const localCollections = dataAtRisk
      ? await countCollections(this.connections.local).catch(() => undefined)
      : undefined;
    return { snapshot: { ...snapshot, probes, localCollections }, listed };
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
