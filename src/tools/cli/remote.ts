// How `kubectl mongo-sidecar` reaches a set: it finds the set by its StatefulSet, and runs commands in one of the set's pods.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import type { Note } from "../../report/history/entries.js";
import type { Status } from "../../report/status-value.js";
import { separateSets, without } from "../../discovery/scope.js";
import { formatSelector, matches, type Selector, selectorSchema } from "../../discovery/selector.js";
import type { Call, Reader } from "../../io/kube/api.js";
import { Kubectl, type KubectlOptions } from "../../io/kube/kubectl.js";
import { envNameOf, setSelectorOf, workloadOf } from "../check/workload.js";
import { InputError, parseValue } from "../../core/values.js";
import { readSettings } from "../../io/settings/settings.js";
import { LIVE } from "./check.js";
import { gatherOutsidePod } from "./gather.js";
import { gatherNotes } from "./history.js";

export interface SetReference extends KubectlOptions {
  readonly selector?: string;
}

/**
 * The pods of a set are the pods that `selector` matches, except those of the StatefulSets named in `separate`, which have the same
 * labels but are other replica sets.
 */
interface SetScope {
  readonly selector: Selector;
  readonly separate: readonly string[];
}

/** Works out which pods form the set, in the same way as the sidecars of this StatefulSet do. */
function scopeOf(set: V1StatefulSet, all: readonly V1StatefulSet[]): SetScope {
  const workload = workloadOf(set);
  const selector = setSelectorOf(workload);
  const sets = all.filter(({ spec }) => matches(selector, spec?.template.metadata?.labels));
  return {
    selector,
    separate: envNameOf(workload, "MONGO_SIDECAR_POD_LABELS") ? [] : separateSets(set, { pods: [], sets }),
  };
}

async function findScope(cluster: Kubectl, typed?: string): Promise<SetScope> {
  const name = typed?.replace(LIVE, "").trim().toLowerCase();
  const { items } = await cluster.call<{ items: V1StatefulSet[] }>("statefulsets");
  const withSidecar = items.filter((set) => workloadOf(set).sidecar);
  const named = name ? items.filter(({ metadata }) => metadata?.name === name) : withSidecar;
  const [first, ...others] = named.map((set) => scopeOf(set, items));
  const scopeKeyOf = ({ selector, separate }: SetScope): string =>
    [
      ...formatSelector(selector).split(",").sort(),
      ...separate.filter((each) => withSidecar.some(({ metadata }) => metadata?.name === each)),
    ].join();
  if (first && others.every((other) => scopeKeyOf(other) === scopeKeyOf(first))) return first;
  const where = `Namespace ${cluster.namespace} has`;
  if (withSidecar.length === 0)
    throw new InputError(`${where} no StatefulSet with the sidecar. Choose another with -n.`);
  throw new InputError(
    `${where} ${name ? `no StatefulSet ${name}` : "several sets"}. Name one of ${withSidecar.map(({ metadata }) => metadata?.name).join(", ")}.`,
  );
}

/** Wraps the API reader, so that its lists leave out the StatefulSets that are other replica sets (`separate`), and their pods. */
function withoutSeparateSets(separate: readonly string[], cluster: Reader): Reader {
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

  static async find(name: string | undefined, reference: SetReference): Promise<RemoteSet> {
    if (name && reference.selector) throw new InputError("Give a StatefulSet or a selector, not both.");
    const cluster = await Kubectl.open(reference);
    const { selector, separate } = reference.selector
      ? { selector: parseValue("--selector", reference.selector, selectorSchema), separate: [] }
      : await findScope(cluster, name);
    return new RemoteSet(cluster, selector, withoutSeparateSets(separate, cluster));
  }

  status(): Promise<Status> {
    return gatherOutsidePod(this.reader, readSettings({}), this.selector);
  }

  /** The StatefulSets whose pods belong to the set. */
  async statefulSets(): Promise<V1StatefulSet[]> {
    const { items } = await this.reader.call<{ items: V1StatefulSet[] }>("statefulsets");
    return items.filter(({ spec }) => matches(this.selector, spec?.template.metadata?.labels ?? {}));
  }

  notes(): Promise<(readonly Note[])[]> {
    return gatherNotes(this.reader, readSettings({}), this.selector);
  }

  /**
   * Runs a sidecar command in a pod: the pod that the user named, else the pod in which the status says to run the `recover` command, else
   * the pod whose sidecar gave the status.
   */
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
    return this.cluster.exec(pod.metadata.name, container, ["mongo-k8s-sidecar", ...args]);
  }

  /**
   * Runs a `backup` subcommand in the container that takes the set's backups, which has access to the backup store, and disk space for a
   * restore.
   */
  async runBackup(args: readonly string[]): Promise<number> {
    const query = { labelSelector: formatSelector(this.selector) };
    const { items } = await this.reader.call<{ items: V1Pod[] }>("pods", { query });
    for (const { metadata, spec } of items) {
      const container = spec?.containers.find(({ env }) => env?.some(({ name }) => name === "MONGO_BACKUP_MEMBER"));
      if (!metadata?.name || !container) continue;
      // If `kubectl exec` is given a terminal, the `backup` command shows its progress, and Ctrl-C reaches it.
      const terminal = process.stdin.isTTY && process.stdout.isTTY ? ["--stdin", "--tty"] : [];
      return this.cluster.exec(
        metadata.name,
        container.name,
        [container.command?.[0] ?? "mongo-k8s-sidecar", "backup", ...args],
        terminal,
      );
    }
    throw new InputError("The set has no backup member. In the chart, set backup.enabled. See docs/backups.md.");
  }
}
