// The list of pods for a pass: a new one from the API, or for an election the last one that could be had.
import { compareNames } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import type { ClusterSource, Listing } from "../discovery/types.js";

export class Listings {
  #known?: Listing & { readonly discovery: Cluster };
  #recalled?: Pod;
  /** A pass may stop waiting for a read. The next must not overtake it. */
  #reading?: Promise<unknown>;

  constructor(private readonly source: ClusterSource) {}

  get remembered(): (Listing & { readonly discovery: Cluster }) | undefined {
    const [known, pod] = [this.#known, this.#recalled];
    if (!known || !pod || known.discovery.pods.some(({ uid }) => uid === pod.uid)) return known;
    const pods = [...known.discovery.pods.filter(({ name }) => name !== pod.name), pod];
    return { ...known, discovery: { ...known.discovery, pods: pods.sort((a, b) => compareNames(a.name, b.name)) } };
  }

  read(afresh: boolean): Promise<Listing> {
    this.#recalled = undefined;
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

  /** Until the next read begins, the remembered list has this pod although it was deleted, so that its address can be asked. */
  recall(pod: Pod): void {
    this.#recalled = pod;
  }
}
