// Reads the pods, the mongods and whatever else a pass of the sidecar's loop asks for. The observer decides nothing, and keeps nothing
// between passes but the last list of pods.
import { isDeepStrictEqual } from "node:util";
import type { Declared } from "../core/declared.js";
import { FACT_NAMES, isLocalFact, known, NOT_READ, unknown, type PeerFactName, type RequestOf } from "../core/fact.js";
import { refusesConnections, withSyncsEnded, type Mongod } from "../core/mongod.js";
import type { Cluster, Discovery, Naming, Pod } from "../core/pod.js";
import { EMPTY_SNAPSHOT, type ReadRequest, type Probe, type Snapshot } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import type { ClusterSource, Listing } from "../discovery/types.js";
import { isWorthComparing } from "../identity/needed-reads.js";
import { withView } from "../identity/view.js";
import type { Mongods } from "../io/mongo/client.js";
import { Listings } from "./listings.js";
import { readPeerFact, type PeerContacts } from "./peer-facts.js";
import { PrimaryWatch } from "./primary-watch.js";

/**
 * How recent the list of pods must be. "afresh" lists the pods again, "watched" accepts the list that the Kubernetes watch keeps, and
 * "earlier" reuses the last list without asking the Kubernetes API.
 */
export type Freshness = "afresh" | "watched" | "earlier";

export interface InitialReading extends Omit<Listing, "discovery"> {
  readonly snapshot: Snapshot;
}

/** The sources of information, such as other pods' sidecars, that a running sidecar has and a one-off CLI command does not. */
export interface SidecarSources extends PeerContacts {
  readonly watch?: PrimaryWatch;
  /** Whether the local mongod has yet to start, and its volume is empty. */
  readonly isOwnVolumeEmpty?: (local: Mongod) => boolean;
  /** Whether another pod's mongod has yet to start on an empty volume, according to that pod's sidecar. */
  readonly isVolumeEmpty?: (pod: Pod) => Promise<boolean>;
  readonly readDeclared?: (local: Mongod) => Promise<Declared>;
}

const withVolume = (mongod: Mongod, empty?: boolean): Mongod =>
  empty && mongod.kind === "silent" ? { ...mongod, emptyVolume: true } : mongod;

export class Observer {
  readonly #listings: Listings;

  constructor(
    private readonly self: string,
    readonly source: ClusterSource,
    readonly mongods: Mongods,
    private readonly sources: SidecarSources = {},
  ) {
    this.#listings = new Listings(source);
  }

  /** Reads what every pass of the loop needs: the list of pods, the local mongod's state, and the declared users and settings. */
  async begin(freshness: Freshness): Promise<InitialReading> {
    const { watch, isAtWork, readDeclared } = this.sources;
    const list = (): Promise<Listing> => this.#listings.read(freshness === "afresh");
    const read = freshness === "earlier" ? undefined : await this.#unlessAlarmed(list);
    const { lostPrimary, commitAlarm = false } = (read ? undefined : watch?.takeAlarm()) ?? {};
    if (lostPrimary) this.#listings.keepDeletedPod(lostPrimary.pod);
    const { discovery: cluster, ...listing } = read ?? this.#listings.lastKnown ?? (await list());

    if (cluster.kind === "known") this.mongods.follow(cluster);
    const answer = await this.mongods.local.read();
    const local = withVolume(answer, this.sources.isOwnVolumeEmpty?.(answer));
    const declared = read && readDeclared ? known(await readDeclared(local)) : NOT_READ;
    const idleSidecars = isAtWork
      ? NOT_READ
      : unknown("only a running sidecar can ask other sidecars whether they are at work");
    return {
      ...listing,
      snapshot: {
        ...EMPTY_SNAPSHOT,
        self: this.self,
        cluster,
        usesEarlierPodList: !read,
        local,
        lostPrimary,
        commitAlarm,
        formerPrimary: watch?.former,
        declared,
        idleSidecars,
      },
    };
  }

  /**
   * Calls the planning function `planner`. Whenever that function asks for more information, such as another pod's mongod, reads the
   * information and calls the function again, until it returns a result.
   */
  async complete<T extends { readonly kind: string }>(
    initial: Snapshot,
    planner: (observation: Observation) => T | ReadRequest,
  ): Promise<{ observation: Observation; result: T }> {
    for (let snapshot = initial; ;) {
      const observation = withView(snapshot);
      if (snapshot === initial && !initial.usesEarlierPodList) this.#watchPrimary(observation);
      const result = planner(observation);
      if (result.kind !== "read-request") return { observation, result: result as T };
      snapshot = Object.assign(
        {},
        snapshot,
        ...(await Promise.all(this.#fetch(result as ReadRequest, observation))),
      ) as Snapshot;
    }
  }

  /** Lists the pods again, and returns whether the new list equals the list from which a change to the set was planned. */
  async confirms(cluster: Discovery): Promise<boolean> {
    return isDeepStrictEqual((await this.#listings.read(true)).discovery, cluster);
  }

  close(): void {
    this.source.close();
    this.mongods.close();
  }

  /** Stops waiting for a read of the Kubernetes API as soon as the primary is lost, so that a failover does not wait for the API. */
  #unlessAlarmed<T>(read: () => Promise<T>): Promise<T | undefined> {
    return this.sources.watch?.unlessAlarmed(read) ?? read();
  }

  /**
   * Points the connection that detects the loss of the primary at the current primary. During an outage of the Kubernetes API, the last
   * list of pods is used.
   */
  #watchPrimary(observation: Observation): void {
    const { cluster } = observation;
    const earlier = cluster.kind === "unknown" && this.#listings.lastKnown?.discovery;
    const { view } = earlier ? withView({ ...observation, cluster: earlier }) : observation;
    if (view) this.sources.watch?.follow(view, cluster.kind === "known");
  }

  *#fetch(wanted: ReadRequest, observation: Observation): Generator<Promise<Partial<Snapshot>>> {
    const { view, local } = observation;
    // The type cast is safe: the planning code asks for no further information while the list of pods is unknown.
    const cluster = observation.cluster as Cluster;
    const naming = view?.naming ?? cluster.naming;
    if (wanted.probes) yield this.#probe(wanted.probes, naming, observation);
    if (wanted.claims) yield this.#readClaims([...observation.claimsAsked, ...wanted.claims], cluster);
    if (wanted.oldAddresses && view) yield this.#askOldAddresses(wanted.oldAddresses, view);
    const { self, mongods, sources } = this;
    for (const name of FACT_NAMES) {
      const request = wanted[name];
      if (!request) continue;
      const reading = isLocalFact(name)
        ? mongods.readLocal(name)
        : readPeerFact(name, request as RequestOf<PeerFactName>, {
            ...sources,
            mongods,
            naming,
            self,
            local,
            silent: sources.watch?.silent,
          });
      yield reading.then((fact) => ({ [name]: fact }));
    }
  }

  async #probe(pods: readonly Pod[], naming: Naming, observation: Observation): Promise<Partial<Snapshot>> {
    const { view, local, usesEarlierPodList } = observation;
    const found = await this.mongods.probe({
      pods,
      naming,
      beforeSet: local.kind === "fresh",
      names: usesEarlierPodList ? "none" : view && !view.primary ? "all" : "eligible",
      compare: (pod, mongod) => isWorthComparing(pod, mongod, observation),
    });
    const withVolumes = pods.map(async (pod): Promise<[string, Probe][]> => {
      const probe = found.get(pod.name);
      const mayBeHeldAtStart =
        !usesEarlierPodList && pod.exclusion !== undefined && !pod.terminating && refusesConnections(probe?.mongod);
      const empty = mayBeHeldAtStart && (await this.sources.isVolumeEmpty?.(pod));
      return probe && empty ? [[pod.name, { ...probe, mongod: withVolume(probe.mongod, true) }]] : [];
    });
    const held = (await Promise.all(withVolumes)).flat();
    const mongods = [...found.values()].map(({ mongod }) => mongod);
    return { probes: new Map([...observation.probes, ...found, ...held]), local: withSyncsEnded(local, mongods) };
  }

  async #readClaims(claimsAsked: readonly string[], cluster: Cluster): Promise<Partial<Snapshot>> {
    const claims = await this.#unlessAlarmed(() => this.source.claims(claimsAsked, cluster));
    return { claimsAsked, claims: claims ?? { kind: "unknown", detail: "the read was abandoned for a failover" } };
  }

  async #askOldAddresses(
    hosts: readonly string[],
    { config, cluster, snapshot }: ReplicaSetView,
  ): Promise<Partial<Snapshot>> {
    const found = hosts.map(
      async (host) => [host, await this.mongods.askOldAddress(host, config, cluster.pods)] as const,
    );
    return { oldAddresses: new Map([...snapshot.oldAddresses, ...(await Promise.all(found))]) };
  }
}
