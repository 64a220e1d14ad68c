// Discovers the replica set's pods and StatefulSets from the Kubernetes API, and says why when they cannot be known.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import type { SecretUpdate } from "../../core/declared.js";
import type { Outcome } from "../../core/outcome.js";
import type { Claims, Cluster, Discovery, GivenUpMark, Pod, UnknownCluster } from "../../core/pod.js";
import type { Api, Reader } from "./api.js";
import { Collection, type Watcher } from "./collection.js";
import { hasStatus } from "./error.js";
import { messageOf } from "../../core/values.js";
import { ClaimReader } from "./claims.js";
import { updateSecret } from "./secrets.js";
import { readCluster } from "../../discovery/cluster.js";
import { mayRunMongod } from "../../discovery/containers.js";
import { statefulSetOf } from "../../discovery/pods.js";
import {
  deriveScope,
  mongodPods,
  ownerNameOf,
  separateSets,
  without,
  type ListedObjects,
  type Scope,
} from "../../discovery/scope.js";
import { formatSelector, matches, type Selector } from "../../discovery/selector.js";
import type { ClusterSource, DiscoverySettings, Listing } from "../../discovery/types.js";

const FORBIDDEN_RETRY_MS = 60_000;
const REFUSAL_GRACE_MS = 10_000;

export interface SourceListener {
  wake(): void;
  forbidden(permission: "watch pods" | "list statefulsets" | "watch statefulsets"): void;
}

function ourStatefulSets(sets: readonly V1StatefulSet[], pods: readonly V1Pod[], selector: Selector): V1StatefulSet[] {
  const owners = new Set(pods.map(statefulSetOf));
  const mayHaveMongods = ({ spec }: V1StatefulSet): boolean =>
    matches(selector, spec?.template?.metadata?.labels) &&
    (mayRunMongod(spec?.template?.spec) || Boolean(spec?.volumeClaimTemplates?.length));
  return sets.filter((set) => owners.has(set.metadata?.name) || mayHaveMongods(set));
}

function unreadableCluster(error: unknown, namespace: string): UnknownCluster {
  if (!hasStatus(error, 403)) {
    const message = `The Kubernetes API cannot be read (${messageOf(error)}). Nothing changes until it answers.`;
    return { kind: "unknown", reason: "api-unavailable", message };
  }
  const message =
    `RBAC forbids listing pods in namespace ${namespace} (${messageOf(error)}). Bind a Role with the rule ` +
    `{apiGroups: [""], resources: [pods], verbs: [list, watch]} to this account.`;
  return { kind: "unknown", reason: "api-forbidden", message };
}

const ownPodMissing = (message: string): UnknownCluster => ({ kind: "unknown", reason: "own-pod-missing", message });

/** Lists the set's pods and StatefulSets from the Kubernetes API. Also watches them, if a listener is given. */
export class KubernetesSource implements ClusterSource {
  readonly #sets: Collection<V1StatefulSet>;
  readonly #claims: ClaimReader;
  #pods?: Collection<V1Pod>;
  #scope?: Scope;
  #setsRetryAt = 0;
  #setsRefusedAt?: number;
  #last?: { pods: V1Pod[]; sets?: V1StatefulSet[]; discovery: Discovery };
  #ownPod?: Pod;

  constructor(
    private readonly api: Api,
    private readonly settings: DiscoverySettings,
    private readonly listener?: SourceListener,
  ) {
    this.#claims = new ClaimReader(api);
    this.#scope = settings.selector && { selector: settings.selector };
    const isRelevant = (set: V1StatefulSet): boolean =>
      ourStatefulSets([set], this.#last?.pods ?? [], this.#scope?.selector ?? []).length > 0;
    this.#sets = new Collection(api, "statefulsets", {}, this.#watcher("statefulsets", isRelevant));
  }

  async read(afresh: boolean): Promise<Listing> {
    try {
      const scope = (this.#scope ??= await this.#deriveScopeFromOwnPod());
      if (!scope) return { discovery: this.#noSelectorFound(), listed: true, listedAt: performance.now() };
      const query = { labelSelector: formatSelector(scope.selector) };
      this.#pods ??= new Collection(
        this.api,
        "pods",
        query,
        this.#watcher("pods", () => true),
      );
      // Pods are listed first. If RBAC forbids everything, the refusal is then reported for pods, and is not recorded against
      // StatefulSets.
      const pods = await this.#pods.read(afresh);
      const sets = await this.#readSets(afresh);
      if (this.#last?.pods !== pods.items || this.#last.sets !== sets?.items) {
        this.#last = {
          pods: pods.items,
          sets: sets?.items,
          discovery: this.#discoveryFrom(scope, { pods: pods.items, sets: sets?.items }),
        };
      }
      const listedAt = Math.min(this.#pods.listedAt, sets ? this.#sets.listedAt : Infinity);
      return { discovery: this.#last.discovery, listed: pods.listed && sets?.listed !== false, listedAt };
    } catch (error) {
      return {
        discovery: unreadableCluster(error, this.api.namespace),
        listed: true,
        listedAt: this.#pods?.listedAt ?? -Infinity,
      };
    }
  }

  claims(names: readonly string[], cluster: Cluster): Promise<Claims> {
    return this.#claims.read(names, cluster);
  }

  mark(claims: readonly string[], mark?: GivenUpMark): Promise<Outcome> {
    return this.#claims.mark(claims, mark);
  }

  updateSecret(update: SecretUpdate): Promise<Outcome> {
    return updateSecret(this.api, update);
  }

  close(): void {
    this.#pods?.close();
    this.#sets.close();
  }

  #watcher<T>(resource: "pods" | "statefulsets", isRelevant: (item: T) => boolean): Watcher<T> | undefined {
    const { listener } = this;
    return (
      listener && {
        isRelevant,
        wake: () => listener.wake(),
        forbidden: (verb) => listener.forbidden(`${verb} ${resource}`),
      }
    );
  }

  async #readSets(afresh: boolean): Promise<{ items: V1StatefulSet[]; listed: boolean } | undefined> {
    if (performance.now() < this.#setsRetryAt) return undefined;
    try {
      const sets = await this.#sets.read(afresh);
      this.#setsRefusedAt = undefined;
      return sets;
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
      const now = performance.now();
      this.#setsRefusedAt ??= now;
      // A sidecar that acts without reading the StatefulSets would miss their `paused` annotation, or a scale to zero. So once
      // StatefulSets have been readable, an HTTP 403 for them must last for some time before the sidecar goes on without them.
      if (this.#last?.sets && now - this.#setsRefusedAt < REFUSAL_GRACE_MS)
        throw new Error(`StatefulSets: ${messageOf(error)}`);
      if (this.#last && !this.#last.sets) this.#setsRetryAt = now + FORBIDDEN_RETRY_MS;
      this.listener?.forbidden("list statefulsets");
      return undefined;
    }
  }

  async #deriveScopeFromOwnPod(): Promise<Scope | undefined> {
    const { podName } = this.settings;
    const { items } = await this.api.call<{ items: V1Pod[] }>("pods", {
      query: { fieldSelector: `metadata.name=${podName}` },
    });
    const own = items.find(({ metadata }) => metadata?.name === podName);
    const scope = own && deriveScope(own, (await this.#readSets(false))?.items);
    return scope?.selector.length ? scope : undefined;
  }

  #noSelectorFound(): UnknownCluster {
    return ownPodMissing(
      `Namespace ${this.api.namespace} has no pod ${this.settings.podName} with labels to derive a selector from. ` +
        "Set POD_NAME to this pod's name, or set MONGO_SIDECAR_POD_LABELS.",
    );
  }

  #discoveryFrom({ selector, owner, statefulSet }: Scope, all: ListedObjects): Discovery {
    const { pods: listed, sets } = without(statefulSet ? separateSets(statefulSet, all) : [], all);
    const pods = mongodPods(listed, this.settings.podName).filter(
      (pod) => owner === undefined || ownerNameOf(pod) === owner,
    );
    const cluster = readCluster(pods, sets && ourStatefulSets(sets, pods, selector), this.settings, this.api.namespace);
    return this.#requireOwnPod(cluster, selector);
  }

  #requireOwnPod(cluster: Cluster, selector: Selector): Discovery {
    const { podName } = this.settings;
    const own = cluster.pods.find(({ name }) => name === podName);
    if (!own) {
      return ownPodMissing(
        `The selector ${formatSelector(selector)} in namespace ${this.api.namespace} does not match this pod, ${podName}. ` +
          "Correct MONGO_SIDECAR_POD_LABELS, KUBE_NAMESPACE, POD_NAME or the pod's labels.",
      );
    }
    if (this.#ownPod && own.uid !== this.#ownPod.uid && own.ips[0] !== this.#ownPod.ips[0]) {
      return ownPodMissing(
        `This pod was force-deleted, and another ${podName} has taken its name. Stop this old pod's containers.`,
      );
    }
    this.#ownPod = own;
    return cluster;
  }
}

/** Lists the pods and StatefulSets once, for a caller that does not run in one of the set's pods. */
export async function listCluster(api: Reader, settings: DiscoverySettings, selector: Selector): Promise<Discovery> {
  try {
    const [pods, sets] = await Promise.all([
      api.call<{ items: V1Pod[] }>("pods", { query: { labelSelector: formatSelector(selector) } }),
      api
        .call<{ items: V1StatefulSet[] }>("statefulsets")
        .catch((error: unknown) => (hasStatus(error, 403, 404) ? undefined : Promise.reject(error))),
    ]);
    const ours = mongodPods(pods.items, "");
    return readCluster(ours, sets && ourStatefulSets(sets.items, ours, selector), settings, api.namespace);
  } catch (error) {
    return unreadableCluster(error, api.namespace);
  }
}
