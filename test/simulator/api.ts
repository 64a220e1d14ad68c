// The simulator's model of the Kubernetes API server, behind the interface through which a sidecar reads pods and claims.
import { readCluster } from "../../src/discovery/cluster.js";
import { nameOf, type Kubernetes, type SimulatedPod } from "./kubernetes.js";

const RELIST = 60_000;
const UNAVAILABLE = { kind: "unknown", reason: "api-unavailable", message: "" };

export class ModelledApi {
  downUntil = 0;
  /** The password in the connection string of the user "app", and the version of the Secret that holds it. */
  secret = { password: "", resourceVersion: "1" };
  #listing = { version: -1, service: "", cluster: undefined };

  constructor(
    readonly kubernetes: Kubernetes,
    readonly setup: { dns: boolean; ordered: boolean; listOnly: boolean; mayPatch: boolean },
    readonly clock: () => number,
    readonly onSecretWritten: (password: string) => void,
  ) {}

  /** The cluster as it is seen by a sidecar whose pod belongs to the headless Service `service`. */
  list(service: string) {
    const { kubernetes, setup } = this;
    if (this.#listing.version !== kubernetes.resourceVersion || this.#listing.service !== service) {
      const sets = [
        {
          metadata: { name: "mongo" },
          spec: {
            replicas: kubernetes.replicas,
            podManagementPolicy: setup.ordered ? "OrderedReady" : "Parallel",
            volumeClaimTemplates: [{ metadata: { name: "data" } }],
          },
          status: { updateRevision: String(kubernetes.revision) },
        },
      ];
      const settings = {
        domain: "cluster.local",
        requireReady: true,
        selector: [],
        service: setup.dns ? service : undefined,
      };
      const cluster = readCluster(kubernetes.list(), setup.listOnly ? undefined : sets, settings, kubernetes.namespace);
      this.#listing = { version: kubernetes.resourceVersion, service, cluster };
    }
    return this.#listing.cluster;
  }
}

/** One sidecar's connection to the simulator's model of the Kubernetes API server. */
export class ModelledSource {
  /** True when the sidecar's Kubernetes watch has died without an error. The sidecar finds out when a later list shows a change. */
  silent = false;
  last = { discovery: undefined, listed: true, listedAt: -Infinity };

  constructor(
    private readonly api: ModelledApi,
    private readonly pod: Pick<SimulatedPod, "service" | "sidecarFault">,
  ) {}

  get down() {
    return this.api.clock() < this.api.downUntil || this.pod.sidecarFault === "no API";
  }

  async read(afresh: boolean) {
    const { api, last } = this;
    const now = api.clock();
    const watching = !api.setup.listOnly && last.discovery !== UNAVAILABLE && now - last.listedAt < RELIST;
    const discovery = this.down ? UNAVAILABLE : api.list(this.pod.service);
    if (watching && !afresh && (this.silent || discovery === last.discovery)) return { ...last, listed: false };
    if (discovery !== last.discovery) this.silent = false;
    return (this.last = { discovery, listed: true, listedAt: now });
  }

  async claims(names: string[]) {
    const { setup, kubernetes } = this.api;
    if (setup.listOnly) return { kind: "forbidden" };
    if (this.down) return { kind: "unknown", detail: "" };
    const all = [...kubernetes.claims].map(([ordinal, claim]) => ({
      name: `data-${nameOf(ordinal)}`,
      restored: false,
      provisioned: true,
      ...claim,
      volume: claim.bound ? `volume-${ordinal}-${claim.createdAt}` : undefined,
    }));
    return { kind: "known", found: all.filter(({ name }) => names.includes(name)) };
  }

  async mark(names: string[], mark?) {
    const { setup, kubernetes } = this.api;
    if (names.length === 0) return { result: "applied" };
    if (this.down) return { result: "uncertain", detail: "" };
    if (!setup.mayPatch) return { result: "refused", detail: "" };
    kubernetes.mark(names, mark);
    return { result: "applied" };
  }

  async updateSecret({ resourceVersion, data }) {
    const { api } = this;
    if (this.down) return { result: "uncertain", detail: "" };
    if (resourceVersion !== api.secret.resourceVersion) return { result: "stale", detail: "" };
    api.secret = { ...data(), resourceVersion: String(Number(resourceVersion) + 1) };
    api.onSecretWritten(api.secret.password);
    return { result: "applied" };
  }

  close() {}
}
