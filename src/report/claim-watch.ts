// A deleted claim stays in use until its pod restarts, and nothing in the pod shows that.
import type { Discovery } from "../core/pod.js";
import { ClaimReader } from "../io/kube/claims.js";
import type { Api } from "../io/kube/api.js";

/** Reads the claims of the pods beside the loop, when somebody asks for the status and now and then. */
export class ClaimWatch {
  readonly deleted = new Set<string>();
  readonly #reader: ClaimReader;

  constructor(api: Api) {
    this.#reader = new ClaimReader(api);
  }

  /** Without a pod's name, of all pods. What cannot be read stays as it was. */
  async refresh(cluster?: Discovery, podName?: string): Promise<void> {
    if (cluster?.kind !== "known") return;
    const names = cluster.pods.flatMap(({ name, claims }) => (name === (podName ?? name) ? claims : []));
    // What was seen of another pod's claim is followed up, since that pod may have been replaced.
    const asked = [...new Set([...names, ...this.deleted])];
    const claims = await this.#reader.read(asked, cluster);
    if (claims.kind !== "known") return;
    for (const name of asked) this.deleted.delete(name);
    for (const { name } of claims.found.filter(({ deleted }) => deleted)) this.deleted.add(name);
  }
}
