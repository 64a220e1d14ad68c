// The list of pods for a pass: a new one from the API, or for an election the last one that could be had.
import type { ClusterSource, Listing } from "../discovery/types.js";
import { compareNames } from "../model/names.js";
import type { Cluster, Pod } from "../model/pod.js";

export class Listings {
  #known?: Listing & { readonly discovery: Cluster };
  /** A pass may stop waiting for a read. The next must not overtake it. */
  #reading?: Promise<unknown>;

  constructor(private readonly source: ClusterSource) {}

  get remembered(): (Listing & { readonly discovery: Cluster }) | undefined {
    return this.#known;
  }

  read(afresh: boolean): Promise<Listing> {
    const read = async (): Promise<Listing> => {
      const listing = await this.source.read(afresh);
      const { discovery, listedAt } = listing;
      if (discovery.kind === "known") this.#known = { discovery, listedAt, listed: false };
      // A sidecar that is no longer one of the pods has no part in their elections.
      else if (discovery.reason === "own-pod-missing") this.#known = undefined;
      return listing;
    };
    return (this.#reading = this.#reading?.then(read, read) ?? read());
  }

  /** Puts a pod that has been deleted or replaced back into the remembered list, so that its address can be asked. */
  recall(pod: Pod): void {
    if (!this.#known || this.#known.discovery.pods.some(({ uid }) => uid === pod.uid)) return;
    const { discovery } = this.#known;
    const pods = [...discovery.pods.filter(({ name }) => name !== pod.name), pod];
    pods.sort((a, b) => compareNames(a.name, b.name));
    this.#known = { ...this.#known, discovery: { ...discovery, pods } };
  }
}
