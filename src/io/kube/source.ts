import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import type { Outcome } from "../../core/outcome.js";
import type { Claims, Cluster, Discovery, Mark, Pod, UnknownCluster } from "../../core/pod.js";
import type { Api, Reader } from "./api.js";
import { Collection, type Watcher } from "./collection.js";
import { hasStatus } from "./error.js";
import { messageOf } from "../../core/values.js";
import { ClaimReader } from "./claims.js";
import { readCluster } from "../../discovery/cluster.js";
import { mayRunMongod } from "../../discovery/containers.js";
import { statefulSetOf } from "../../discovery/pods.js";
import {
  deriveScope,
  mongodPods,
  ownerNameOf,
  separateSets,
  without,
  type Listed,
  type Scope,
} from "../../discovery/scope.js";
import { formatSelector, matches, type Selector } from "../../discovery/selector.js";
import type { ClusterSource, DiscoverySettings, Listing } from "../../discovery/types.js";

const FORBIDDEN_RETRY_MS = 60_000;
const PASSING_REFUSAL_MS = 10_000;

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

function unreadable(error: unknown, namespace: string): UnknownCluster {
  if (!hasStatus(error, 403)) {
    const message = `The Kubernetes API cannot be read (${messageOf(error)}). Nothing changes until it answers.`;
    return { kind: "unknown", reason: "api-unavailable", message };
  }
  const message =
    `RBAC forbids listing pods in namespace ${namespace} (${messageOf(error)}). Bind a Role with the rule ` +
    `{apiGroups: [""], resources: [pods], verbs: [list, watch]} to this account.`;
  return { kind: "unknown", reason: "api-forbidden", message };
}

const missing = (message: string): UnknownCluster => ({ kind: "unknown", reason: "own-pod-missing", message });

/** Discovery from the Kubernetes API. Without a listener it does not watch. */
export class KubernetesSource implements ClusterSource {
  readonly #sets: Collection<V1StatefulSet>;
  readonly #claims: ClaimReader;
  #pods?: Collection<V1Pod>;
  #scope?: Scope;
  #setsNotBefore = 0;
  #setsRefusedAt?: number;
  #last?: { pods: V1Pod[]; sets?: V1StatefulSet[]; discovery: Discovery };
  #own?: Pod;

  constructor(
    private readonly api: Api,
    private readonly settings: DiscoverySettings,
    private readonly listener?: SourceListener,
  ) {
    this.#claims = new ClaimReader(api);
    this.#scope = settings.selector && { selector: settings.selector };
    const concerns = (set: V1StatefulSet): boolean =>
      ourStatefulSets([set], this.#last?.pods ?? [], this.#scope?.selector ?? []).length > 0;
    this.#sets = new Collection(api, "statefulsets", {}, this.#watcher("statefulsets", concerns));
  }

  async read(afresh: boolean): Promise<Listing> {
    try {
      const scope = (this.#scope ??= await this.#derive());
      if (!scope) return { discovery: this.#underived(), listed: true, listedAt: performance.now() };
      const query = { labelSelector: formatSelector(scope.selector) };
      this.#pods ??= new Collection(
        this.api,
        "pods",
        query,
        this.#watcher("pods", () => true),
      );
      // In this order, so that a refusal of everything is reported for the pods, and counts nothing against StatefulSets.
      const pods = await this.#pods.read(afresh);
      const sets = await this.#readSets(afresh);
      if (this.#last?.pods !== pods.items || this.#last.sets !== sets?.items) {
        this.#last = {
          pods: pods.items,
          sets: sets?.items,
          discovery: this.#interpret(scope, { pods: pods.items, sets: sets?.items }),
        };
      }
      const listedAt = Math.min(this.#pods.listedAt, sets ? this.#sets.listedAt : Infinity);
      return { discovery: this.#last.discovery, listed: pods.listed && sets?.listed !== false, listedAt };
    } catch (error) {
      return {
        discovery: unreadable(error, this.api.namespace),
        listed: true,
        listedAt: this.#pods?.listedAt ?? -Infinity,
      };
    }
  }

  claims(names: readonly string[], cluster: Cluster): Promise<Claims> {
    return this.#claims.read(names, cluster);
  }

  mark(claims: readonly string[], mark?: Mark): Promise<Outcome> {
    return this.#claims.mark(claims, mark);
  }

  close(): void {
    this.#pods?.close();
    this.#sets.close();
  }

  #watcher<T>(resource: "pods" | "statefulsets", concerns: (item: T) => boolean): Watcher<T> | undefined {
    const { listener } = this;
    return (
      listener && {
        concerns,
        wake: () => listener.wake(),
        forbidden: (verb) => listener.forbidden(`${verb} ${resource}`),
      }
    );
  }

  async #readSets(afresh: boolean): Promise<{ items: V1StatefulSet[]; listed: boolean } | undefined> {
    if (performance.now() < this.#setsNotBefore) return undefined;
    try {
      const sets = await this.#sets.read(afresh);
      this.#setsRefusedAt = undefined;
      return sets;
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
      const now = performance.now();
      this.#setsRefusedAt ??= now;
      // Acting without them would ignore a pause or a shutdown, so a refusal must last before it is believed.
      if (this.#last?.sets && now - this.#setsRefusedAt < PASSING_REFUSAL_MS)
        throw new Error(`StatefulSets: ${messageOf(error)}`);
      if (this.#last && !this.#last.sets) this.#setsNotBefore = now + FORBIDDEN_RETRY_MS;
      this.listener?.forbidden("list statefulsets");
      return undefined;
    }
  }

  async #derive(): Promise<Scope | undefined> {
    const { podName } = this.settings;
    const { items } = await this.api.call<{ items: V1Pod[] }>("pods", {
      query: { fieldSelector: `metadata.name=${podName}` },
    });
    const own = items.find(({ metadata }) => metadata?.name === podName);
    const scope = own && deriveScope(own, (await this.#readSets(false))?.items);
    return scope?.selector.length ? scope : undefined;
  }

  #underived(): UnknownCluster {
    return missing(
      `Namespace ${this.api.namespace} has no pod ${this.settings.podName} with labels to derive a selector from. ` +
        "Set POD_NAME to this pod's name, or set MONGO_SIDECAR_POD_LABELS.",
    );
  }

  #interpret({ selector, owner, statefulSet }: Scope, all: Listed): Discovery {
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
      return missing(
        `The selector ${formatSelector(selector)} in namespace ${this.api.namespace} does not match this pod, ${podName}. ` +
          "Correct MONGO_SIDECAR_POD_LABELS, KUBE_NAMESPACE, POD_NAME or the pod's labels.",
      );
    }
    if (this.#own && own.uid !== this.#own.uid && own.ips[0] !== this.#own.ips[0]) {
      return missing(
        `This pod was force-deleted, and another ${podName} has taken its name. Stop this one's containers.`,
      );
    }
    this.#own = own;
    return cluster;
  }
}

/** One listing, for a reader that is not itself one of the pods. */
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
    return unreadable(error, api.namespace);
  }
}
