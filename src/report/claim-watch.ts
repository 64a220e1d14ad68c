// Finds PersistentVolumeClaims that have been deleted. Such a claim stays in use until its pod restarts, and the pod shows no sign of it.
import type { Discovery } from "../core/pod.js";
import { ClaimReader } from "../io/kube/claims.js";
import type { Api } from "../io/kube/api.js";

/** Reads the pods' claims outside the reconcile loop: at intervals, and whenever somebody asks for the status. */
export class ClaimWatch {
  readonly deleted = new Set<string>();
  readonly #reader: ClaimReader;

  constructor(api: Api) {
    this.#reader = new ClaimReader(api);
  }

  /** Reads the claims of `podName`, or of all pods if no name is given. A failed read leaves the list of deleted claims as it was. */
  async refresh(cluster?: Discovery, podName?: string): Promise<void> {
    if (cluster?.kind !== "known") return;
    const names = cluster.pods.flatMap(({ name, claims }) => (name === (podName ?? name) ? claims : []));
    // A volume claim that was seen deleted is read again even if its pod was not asked about, since that pod may have been replaced,
    // and have a new claim by now.
    const asked = [...new Set([...names, ...this.deleted])];
    const claims = await this.#reader.read(asked, cluster);
    if (claims.kind !== "known") return;
    for (const name of asked) this.deleted.delete(name);
    for (const { name } of claims.found.filter(({ deleted }) => deleted)) this.deleted.add(name);
  }
}
