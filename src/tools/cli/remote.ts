// The commands of `kubectl mongo-sidecar`: they find the set by its StatefulSet, and act through a pod.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import type { Note } from "../../report/history/entries.js";
import type { Status } from "../../report/status-value.js";
import { separateSets, without } from "../../discovery/scope.js";
import { formatSelector, matches, type Selector, selectorSchema } from "../../discovery/selector.js";
import type { Call, Reader } from "../../io/kube/api.js";
import { Kubectl, type KubectlOptions } from "../../io/kube/kubectl.js";
import { givenAs, setSelectorOf, workloadOf } from "../check/workload.js";
import { InputError, parseValue } from "../../core/values.js";
import { readSettings } from "../../io/settings/settings.js";
import { LIVE } from "./check.js";
import { gatherOutside } from "./gather.js";
import { gatherNotes } from "./history.js";

export interface SetReference extends KubectlOptions {
  readonly selector?: string;
}

/** The pods of a set are those that the selector matches, but for those of the `separate` StatefulSets. */
interface Extent {
  readonly selector: Selector;
  readonly separate: readonly string[];
}

/** As that StatefulSet's own sidecars see it. */
function extentOf(set: V1StatefulSet, all: readonly V1StatefulSet[]): Extent {
  const workload = workloadOf(set);
  const selector = setSelectorOf(workload);
  const sets = all.filter(({ spec }) => matches(selector, spec?.template.metadata?.labels));
  return {
    selector,
    separate: givenAs(workload, "MONGO_SIDECAR_POD_LABELS") ? [] : separateSets(set, { pods: [], sets }),
  };
}

async function findExtent(cluster: Kubectl, typed?: string): Promise<Extent> {
  const name = typed?.replace(LIVE, "").trim().toLowerCase();
  const { items } = await cluster.call<{ items: V1StatefulSet[] }>("statefulsets");
  const ours = items.filter((set) => workloadOf(set).sidecar);
  const named = name ? items.filter(({ metadata }) => metadata?.name === name) : ours;
  const [first, ...others] = named.map((set) => extentOf(set, items));
  const termsOf = ({ selector, separate }: Extent): string =>
    [
      ...formatSelector(selector).split(",").sort(),
      ...separate.filter((each) => ours.some(({ metadata }) => metadata?.name === each)),
    ].join();
  if (first && others.every((other) => termsOf(other) === termsOf(first))) return first;
  const where = `Namespace ${cluster.namespace} has`;
  if (ours.length === 0) throw new InputError(`${where} no StatefulSet with the sidecar. Choose another with -n.`);
  throw new InputError(
    `${where} ${name ? `no StatefulSet ${name}` : "several sets"}. Name one of ${ours.map(({ metadata }) => metadata?.name).join(", ")}.`,
  );
}

/** The cluster, with the `separate` StatefulSets and their pods left out of its lists. */
function hiding(separate: readonly string[], cluster: Reader): Reader {
  return {
    namespace: cluster.namespace,
    async call<T>(resource: string, call?: Pick<Call, "query">): Promise<T> {
      const reply = await cluster.call<T & { items: (V1Pod & V1StatefulSet)[] }>(resource, call);
      if (resource === "pods") return { ...reply, items: without(separate, { pods: reply.items }).pods };
      if (resource !== "statefulsets") return reply;
      return { ...reply, items: without(separate, { pods: [], sets: reply.items }).sets };
    },
  };
}

export class RemoteSet {
  private constructor(
    readonly cluster: Kubectl,
    private readonly selector: Selector,
    private readonly reader: Reader,
  ) {}

  static async find(name: string | undefined, aim: SetReference): Promise<RemoteSet> {
    if (name && aim.selector) throw new InputError("Give a StatefulSet or a selector, not both.");
    const cluster = await Kubectl.open(aim);
    const { selector, separate } = aim.selector
      ? { selector: parseValue("--selector", aim.selector, selectorSchema), separate: [] }
      : await findExtent(cluster, name);
    return new RemoteSet(cluster, selector, hiding(separate, cluster));
  }

  status(): Promise<Status> {
    return gatherOutside(this.reader, readSettings({}), this.selector);
  }

  /** Those whose pods are the set's. */
  async statefulSets(): Promise<V1StatefulSet[]> {
    const { items } = await this.reader.call<{ items: V1StatefulSet[] }>("statefulsets");
    return items.filter(({ spec }) => matches(this.selector, spec?.template.metadata?.labels ?? {}));
  }

  notes(): Promise<(readonly Note[])[]> {
    return gatherNotes(this.reader, readSettings({}), this.selector);
  }

  /** In the pod that is asked for, else the one that the report names, else the one that gave the report. */
  async run(args: readonly string[], typed?: string): Promise<number> {
    const { next, observer } = typed ? { next: undefined, observer: typed.trim().toLowerCase() } : await this.status();
    const name = next?.recoverIn ?? observer;
    const query = { labelSelector: formatSelector(this.selector) };
    const { items } = await this.reader.call<{ items: V1Pod[] }>("pods", { query });
    const pod = items.find(({ metadata, status }) => (name ? metadata?.name === name : status?.phase === "Running"));
    const container = workloadOf({ spec: { selector: {}, template: { spec: pod?.spec } } }).sidecar?.name;
    if (!pod?.metadata?.name || !container)
      throw new InputError(`The set has no ${name ? `pod ${name}` : "running pod"} with a sidecar.`);
    console.error(`In ${pod.metadata.name}:`);
    return this.cluster.exec(pod.metadata.name, container, args);
  }
}
