// Gathers one snapshot: the pods, the local mongod, and whatever else the planners need.
import { isDeepStrictEqual } from "node:util";
import type { Declared } from "../core/declared.js";
import { holdsConfiguration, isPrimary, withSyncsEnded, type Mongod } from "../core/mongod.js";
import { holdOf, type Claims, type Cluster, type Discovery, type Pod } from "../core/pod.js";
import type { OldAddress, Probe, Snapshot } from "../core/snapshot.js";
import type { ClusterSource, Listing } from "../discovery/types.js";
import { mayHaveDiverged } from "../identity/admission.js";
import { withView, type Observation, type ReplicaSetView } from "../identity/view.js";
import type { ClaimMarker, Mongods } from "../mongo/client.js";
import { outlineOf, seniorsOf } from "../procedures/stand-in.js";
import { Listings } from "./listings.js";
import { claimsToRead, mayBeStandalone, oldAddressesToAsk, podsToProbe, type Scope } from "./needs.js";
import type { PrimaryWatch } from "./primary-watch.js";

export interface Request {
  /** "remembered" does not ask the API at all. */
  readonly freshness: "afresh" | "watched" | "remembered";
  readonly everyPod?: boolean;
  readonly fenced?: boolean;
  /** Given by a sidecar that may stand in for the primary's. */
  readonly standBy?: { readonly restingAt?: string; readonly ask: boolean };
}

export interface Observed extends Omit<Listing, "discovery"> {
  readonly observation: Observation;
  /** The pods are those of an earlier list, since an election does not wait for the API. */
  readonly remembered: boolean;
}

/** What a running sidecar has, and a command does not. */
export interface Contacts {
  readonly watch?: PrimaryWatch;
  /** Whether that pod's sidecar answers, and can see both the pods and the set. */
  readonly isAtWork?: (pod: Pod) => Promise<boolean>;
  readonly readDeclared?: (local: Mongod) => Promise<Declared>;
}

const NO_PROBES: Snapshot["probes"] = new Map();

export class Observer {
  readonly #listings: Listings;
  /** The set that is known to need no first user. */
  #setWithUsers?: string;
  #lastSeen = "";
  #mayBeStandalone = false;
  /** The local mongod has changed since the claims were last read. */
  #marksUnread = true;

  constructor(
    private readonly self: string,
    private readonly source: ClusterSource,
    readonly mongods: Mongods,
    private readonly contacts: Contacts = {},
  ) {
    this.#listings = new Listings(source);
  }

  get marker(): ClaimMarker {
    return this.source;
  }

  async observe(request: Request): Promise<Observed> {
    const { freshness } = request;
    const { watch } = this.contacts;
    const list = (): Promise<Listing> => this.#listings.read(freshness === "afresh");
    const read = freshness === "remembered" ? undefined : await (watch?.unlessLost(list) ?? list());
    const lostPrimary = read ? undefined : watch?.takeLoss();
    if (lostPrimary) this.#listings.recall(lostPrimary.pod);
    const listing = read ?? this.#listings.remembered ?? (await list());
    const { discovery: cluster, listed, listedAt } = listing;
    const remembered = read === undefined;

    if (cluster.kind === "known") this.mongods.follow(cluster);
    const local = await this.#readLocal();
    // A change in the set often follows a change in the pods, which a dead watch would not announce.
    const changed = !remembered && this.#hasChanged(local);
    this.#marksUnread ||= changed;
    if (changed && !listed && freshness === "watched") return this.observe({ ...request, freshness: "afresh" });

    const declared = remembered ? undefined : await this.contacts.readDeclared?.(local);
    const bare = withView({ self: this.self, cluster, local, probes: NO_PROBES, lostPrimary, declared });
    if (watch && !remembered) {
      // The primary is followed during an outage of the API too.
      const known = this.#listings.remembered?.discovery;
      const { view } = cluster.kind === "unknown" && known ? withView({ ...bare, cluster: known }) : bare;
      if (view) watch.follow(view, cluster.kind === "known");
    }
    const scope = remembered
      ? "voters"
      : request.everyPod || request.fenced || this.#mayBeStandalone
        ? "all"
        : "unsettled";
    const observation = cluster.kind === "known" ? await this.#complete(bare, cluster, scope, request) : bare;
    this.#mayBeStandalone = mayBeStandalone(observation);
    return { observation, listed, listedAt, remembered };
  }

  /** Whether a new list shows the same pods. */
  async confirms(cluster: Discovery): Promise<boolean> {
    return isDeepStrictEqual((await this.#listings.read(true)).discovery, cluster);
  }

  close(): void {
    this.source.close();
    this.mongods.close();
  }

  async #readLocal(): Promise<Mongod> {
    const local = await this.mongods.local.read();
    if (local.kind !== "member" || !isPrimary(local) || this.#setWithUsers === local.config.setId) return local;
    const needsAdmin = await this.mongods.needsAdmin();
    if (needsAdmin === false) this.#setWithUsers = local.config.setId;
    return { ...local, needsAdmin };
  }

  /** A stand-in plans from the primary's view, so it probes the primary, and the pods that are unsettled in that view. */
  async #podsForStandIn(bare: Observation, standBy: Request["standBy"]): Promise<Pod[] | undefined> {
    const { view } = bare;
    const [primary] = (view && standBy && this.contacts.isAtWork && seniorsOf(view)) || [];
    if (!view || !primary || holdOf(view.cluster) || standBy?.restingAt === outlineOf(view)) return undefined;
    const mongod = await this.mongods.peer(primary, view.naming).read();
    if (!isPrimary(mongod)) return undefined;
    return [
      ...new Set([primary, ...podsToProbe(withView({ ...bare, probes: new Map([[primary.name, { mongod }]]) }))]),
    ];
  }

  async #idleAmong(pods: readonly Pod[] = []): Promise<string[]> {
    const atWork = await Promise.all(pods.map(async (pod) => this.contacts.isAtWork?.(pod)));
    return pods.filter((_pod, index) => !atWork[index]).map(({ name }) => name);
  }

  async #complete(
    bare: Observation,
    cluster: Cluster,
    scope: Scope,
    { standBy, fenced }: Request,
  ): Promise<Observation> {
    const { view } = bare;
    const forStandIn = scope === "unsettled" ? await this.#podsForStandIn(bare, standBy) : undefined;
    // A hung sidecar takes seconds to show, so this comes before the probes that a step rests on.
    const idleSidecars = view && forStandIn && standBy?.ask ? await this.#idleAmong(seniorsOf(view)) : undefined;
    const pods = forStandIn ?? podsToProbe(bare, scope);
    const beforeSet = bare.local.kind === "fresh";
    const probes = await this.mongods.probe({
      beforeSet,
      pods,
      naming: view?.naming ?? cluster.naming,
      names: scope === "voters" ? "none" : view && !view.primary ? "all" : "eligible",
      compare: ({ name }, mongod) =>
        beforeSet
          ? mongod.kind === "fresh"
          : view?.primary !== undefined && (!holdsConfiguration(mongod) || mayHaveDiverged(name, view.config)),
    });
    const local = withSyncsEnded(
      bare.local,
      [...probes.values()].map(({ mongod }) => mongod),
    );
    const probed = pods.length === 0 ? bare : withView({ ...bare, local, probes, idleSidecars });
    const names = scope === "voters" ? [] : claimsToRead(probed, cluster, fenced || this.#marksUnread);
    const claims = names.length > 0 ? await this.#readClaims(names, cluster) : undefined;
    if (scope !== "voters") this.#marksUnread = claims?.kind === "unknown";
    if (fenced && probed.view) await this.#compareWithPrimary(probed.view, probes);
    const recovering = view?.members.some(({ status }) => status.state === "recovering");
    const oplogStart = recovering ? await this.mongods.oplogStart() : undefined;
    const oldAddresses = scope === "voters" ? undefined : await this.#askOldAddresses(probed);
    return claims || oplogStart || oldAddresses ? withView({ ...probed, claims, oplogStart, oldAddresses }) : probed;
  }

  /** A failover does not wait for the API. */
  async #readClaims(names: readonly string[], cluster: Cluster): Promise<Claims> {
    const read = (): Promise<Claims> => this.source.claims(names, cluster);
    return (
      (await (this.contacts.watch?.unlessLost(read) ?? read())) ?? { kind: "unknown", detail: "a failover came first" }
    );
  }

  /** Adds to this pod's own probe what its mongod holds that the primary lacks. */
  async #compareWithPrimary({ primary, naming, snapshot }: ReplicaSetView, probes: Map<string, Probe>): Promise<void> {
    const own = probes.get(this.self);
    if (own && primary?.pod && primary.name !== this.self)
      probes.set(this.self, { ...own, unreplicated: await this.mongods.lackedBy(primary.pod, naming, snapshot.local) });
  }

  async #askOldAddresses(observation: Observation): Promise<Snapshot["oldAddresses"]> {
    const { view } = observation;
    const hosts = oldAddressesToAsk(observation);
    if (!view || hosts.length === 0) return undefined;
    const ask = async (host: string): Promise<[string, OldAddress]> => [
      host,
      await this.mongods.askOldAddress(host, view.config, view.cluster.pods),
    ];
    return new Map(await Promise.all(hosts.map(ask)));
  }

  #hasChanged(local: Mongod): boolean {
    const previous = this.#lastSeen;
    this.#lastSeen =
      local.kind === "member" ? local.statuses.reduce((text, { state }) => text + state, `${local.term}`) : local.kind;
    return this.#lastSeen !== previous;
  }
}
