// Gives each pass of the sidecar's loop its list of pods: a current list from the Kubernetes API or, during an election, the last list
// that was read.
import { compareNames } from "../core/names.js";
import type { Cluster, Pod } from "../core/pod.js";
import type { ClusterSource, Listing } from "../discovery/types.js";

export class Listings {
  #lastListing?: Listing & { readonly discovery: Cluster };
  #deletedPod?: Pod;
  /**
   * The latest request for the list of pods. The loop may stop waiting for a request, so each request queues behind the previous one
   * and cannot overtake it.
   */
  #latestRead?: Promise<unknown>;

  constructor(private readonly source: ClusterSource) {}

  get lastKnown(): (Listing & { readonly discovery: Cluster }) | undefined {
    const [known, pod] = [this.#lastListing, this.#deletedPod];
    if (!known || !pod || known.discovery.pods.some(({ uid }) => uid === pod.uid)) return known;
    const pods = [...known.discovery.pods.filter(({ name }) => name !== pod.name), pod];
    return { ...known, discovery: { ...known.discovery, pods: pods.sort((a, b) => compareNames(a.name, b.name)) } };
  }

  read(afresh: boolean): Promise<Listing> {
    this.#deletedPod = undefined;
    const read = async (): Promise<Listing> => {
      const listing = await this.source.read(afresh);
      const { discovery, listedAt } = listing;
      if (discovery.kind === "known") this.#lastListing = { discovery, listedAt, listed: false };
      // A sidecar whose own pod is no longer listed must take no part in elections, so it forgets the last list.
      else if (discovery.reason === "own-pod-missing") this.#lastListing = undefined;
      return listing;
    };
    return (this.#latestRead = this.#latestRead?.then(read, read) ?? read());
  }

  /**
   * Keeps a deleted pod in the list that elections use until the pods are next read, so that an election can still query the pod's
   * address.
   */
  keepDeletedPod(pod: Pod): void {
    this.#deletedPod = pod;
  }
}
