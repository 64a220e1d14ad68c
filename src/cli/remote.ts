// The commands of `kubectl mongo-sidecar`: they find the set by its StatefulSet, and act through a pod.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import type { Note } from "../core/history.js";
import type { Status } from "../core/status.js";
import { formatSelector, matches, type Selector, selectorSchema } from "../discovery/selector.js";
import { Kubectl, type KubectlOptions } from "../kube/kubectl.js";
import { setSelectorOf, workloadOf } from "../manifests/workload.js";
import { InputError, parseValue } from "../plumbing/values.js";
import { readSettings } from "../settings/settings.js";
import { LIVE } from "./check.js";
import { gatherOutside } from "./gather.js";
import { gatherNotes } from "./history.js";

export interface Aim extends KubectlOptions {
  readonly selector?: string;
}

async function findSelector(cluster: Kubectl, typed?: string): Promise<Selector> {
  const name = typed?.replace(LIVE, "").trim().toLowerCase();
  const { items } = await cluster.call<{ items: V1StatefulSet[] }>("statefulsets");
  const all = items.map(workloadOf);
  const ours = all.filter(({ sidecar }) => sidecar);
  const [first, ...others] = (name ? all.filter((each) => each.name === name) : ours).map(setSelectorOf);
  const termsOf = (selector: Selector): string => formatSelector(selector).split(",").sort().join();
  if (first && others.every((other) => termsOf(other) === termsOf(first))) return first;
  const where = `Namespace ${cluster.namespace} has`;
  if (ours.length === 0) throw new InputError(`${where} no StatefulSet with the sidecar. Choose another with -n.`);
  throw new InputError(
    `${where} ${name ? `no StatefulSet ${name}` : "several sets"}. Name one of ${ours.map((each) => each.name).join(", ")}.`,
  );
}

export class RemoteSet {
  private constructor(
    readonly cluster: Kubectl,
    private readonly selector: Selector,
  ) {}

  static async find(name: string | undefined, aim: Aim): Promise<RemoteSet> {
    if (name && aim.selector) throw new InputError("Give a StatefulSet or a selector, not both.");
    const cluster = await Kubectl.open(aim);
    const selector = aim.selector
      ? parseValue("--selector", aim.selector, selectorSchema)
      : await findSelector(cluster, name);
    return new RemoteSet(cluster, selector);
  }

  status(): Promise<Status> {
    return gatherOutside(this.cluster, readSettings({}), this.selector);
  }

  /** Those whose pods are the set's. */
  async statefulSets(): Promise<V1StatefulSet[]> {
    const { items } = await this.cluster.call<{ items: V1StatefulSet[] }>("statefulsets");
    return items.filter(({ spec }) => matches(this.selector, spec?.template.metadata?.labels ?? {}));
  }

  notes(): Promise<(readonly Note[])[]> {
    return gatherNotes(this.cluster, readSettings({}), this.selector);
  }

  /** In the pod that is asked for, else the one that the report names, else the one that gave the report. */
  async run(args: readonly string[], typed?: string): Promise<number> {
    const { next, observer } = typed ? { next: undefined, observer: typed.trim().toLowerCase() } : await this.status();
    const name = next?.recoverIn ?? observer;
    const query = { labelSelector: formatSelector(this.selector) };
    const { items } = await this.cluster.call<{ items: V1Pod[] }>("pods", { query });
    const pod = items.find(({ metadata, status }) => (name ? metadata?.name === name : status?.phase === "Running"));
    const container = workloadOf({ spec: { selector: {}, template: { spec: pod?.spec } } }).sidecar?.name;
    if (!pod?.metadata?.name || !container)
      throw new InputError(`The set has no ${name ? `pod ${name}` : "running pod"} with a sidecar.`);
    console.error(`In ${pod.metadata.name}:`);
    return this.cluster.exec(pod.metadata.name, container, args);
  }
}
