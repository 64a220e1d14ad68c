// Gathers one snapshot: the pods, the local mongod, and whatever else the planners need.
import { isDeepStrictEqual } from "node:util";
import type { ClusterSource, Listing } from "../discovery/types.js";
import { mayHaveDiverged } from "../model/admission.js";
import type { Mongods } from "../model/client.js";
import { holdsConfiguration, isPrimary, type Mongod } from "../model/mongod.js";
import type { Discovery } from "../model/pod.js";
import type { Snapshot } from "../model/snapshot.js";
import { withView, type Observation } from "../model/view.js";
import { claimsToRead, podsToProbe } from "./needs.js";

/** "remembered" does not ask the API at all. */
export type Freshness = "afresh" | "watched" | "remembered";

export interface Observed extends Omit<Listing, "discovery"> {
  readonly observation: Observation;
}

const NO_PROBES: Snapshot["probes"] = new Map();

export class Observer {
  #listing?: Listing;
  /** The set that is known to need no first user. */
  #setWithUsers?: string;
  #lastSeen = "";

  constructor(
    private readonly self: string,
    private readonly source: ClusterSource,
    readonly mongods: Mongods,
  ) {}

  async observe(freshness: Freshness): Promise<Observed> {
    const remembered = freshness === "remembered" && this.#listing;
    const listing = remembered ? { ...remembered, listed: false } : await this.source.read(freshness === "afresh");
    const { discovery: cluster, listed, listedAt } = (this.#listing = listing);
    if (cluster.kind === "known") this.mongods.follow(cluster);
    let local = await this.mongods.local.read();
    if (local.kind === "member" && isPrimary(local) && this.#setWithUsers !== local.config.setId) {
      local = { ...local, needsAdmin: await this.mongods.needsAdmin() };
      if (local.needsAdmin === false) this.#setWithUsers = local.config.setId;
    }
    // A change in the set often follows a change in the pods, which a dead watch would not announce.
    if (!remembered && this.#hasChanged(local) && !listed && freshness === "watched") return this.observe("afresh");

    const bare = withView({ self: this.self, cluster, local, probes: NO_PROBES });
    const pods = podsToProbe(bare, Boolean(remembered));
    if (cluster.kind === "unknown") return { observation: bare, listed, listedAt };
    const { view } = bare;
    const probes = await this.mongods.probe({
      pods,
      naming: view?.naming ?? cluster.naming,
      everyName: view !== undefined && !view.primary,
      compare: ({ name }, mongod) =>
        view?.primary !== undefined && (!holdsConfiguration(mongod) || mayHaveDiverged(name, view.config)),
    });
    if (pods.length === 0) return { observation: bare, listed, listedAt };
    const snapshot = { self: this.self, cluster, local, probes };
    const names = remembered ? [] : claimsToRead(snapshot, cluster);
    const claims = names.length > 0 ? await this.source.claims(names, cluster) : undefined;
    const recovering = view?.members.some(({ status }) => status.state === "recovering");
    const oplogStart = recovering ? await this.mongods.oplogStart() : undefined;
    return { observation: withView({ ...snapshot, claims, oplogStart }), listed, listedAt };
  }

  /** Whether a new list shows the same pods. */
  async confirms(cluster: Discovery): Promise<boolean> {
    return isDeepStrictEqual((await this.source.read(true)).discovery, cluster);
  }

  close(): void {
    this.source.close();
    this.mongods.close();
  }

  #hasChanged(local: Mongod): boolean {
    const previous = this.#lastSeen;
    this.#lastSeen =
      local.kind === "member" ? local.statuses.reduce((text, { state }) => text + state, `${local.term}`) : local.kind;
    return this.#lastSeen !== previous;
  }
}
