// A workload is a StatefulSet, Deployment or similar controller. This file finds mongod and the sidecar in a workload's manifest.
import type { V1Container, V1LabelSelector, V1PodSpec, V1StatefulSet } from "@kubernetes/client-node";
import type { Labels } from "../../core/pod.js";
import { findMongod, findSidecar, lastingContainers, mayRunMongod } from "../../discovery/containers.js";
import { selectorOf, selectorSchema, type Selector } from "../../discovery/selector.js";
import { ALIASES, type Environment, type Setting } from "../../io/settings/environment.js";

export interface Workload {
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
  readonly serviceName?: string;
  readonly selector: Selector;
  readonly labels: Labels;
  readonly annotations?: Labels;
  readonly pod: V1PodSpec;
  readonly replicas: number;
  readonly hasClaims: boolean;
  readonly claimTemplates: readonly string[];
  readonly mongod?: V1Container;
  readonly sidecar?: V1Container;
  /** The sidecar's environment variables. A variable whose value the manifest does not show is present, with the value undefined. */
  readonly env: Environment;
}

export const WORKLOAD_KINDS = ["StatefulSet", "Deployment", "ReplicaSet", "ReplicationController"];

function requirementsOf({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector = {}): Selector {
  const expressions = matchExpressions.map(({ key, operator, values }) => ({
    key,
    negated: operator.includes("Not"),
    values,
  }));
  return [...selectorOf(matchLabels), ...expressions];
}

/** Finds mongod's container. A container with an unknown image is recognized by its name or its port. */
const mongodAmong = (containers: readonly V1Container[]): V1Container | undefined =>
  findMongod(containers) ?? containers.find((each) => mayRunMongod({ containers: [each] }));

export function workloadOf({ kind = "StatefulSet", metadata, spec }: V1StatefulSet): Workload {
  const pod = spec?.template?.spec ?? { containers: [] };
  const lasting = lastingContainers(pod);
  const sidecar = findSidecar(lasting);
  const variables = sidecar?.env ?? [];
  return {
    kind,
    name: metadata?.name ?? "",
    namespace: metadata?.namespace,
    serviceName: spec?.serviceName,
    selector: requirementsOf(spec?.selector),
    labels: spec?.template?.metadata?.labels ?? {},
    annotations: spec?.template?.metadata?.annotations,
    pod,
    replicas: spec?.replicas ?? 1,
    hasClaims: Boolean(spec?.volumeClaimTemplates?.length || pod.volumes?.some((each) => each.persistentVolumeClaim)),
    claimTemplates: spec?.volumeClaimTemplates?.map((claim) => claim.metadata?.name ?? "") ?? [],
    mongod: mongodAmong(lasting.filter((each) => each !== sidecar)),
    sidecar,
    env: Object.fromEntries(
      variables.map(({ name, value, valueFrom }) => [
        name,
        valueFrom || value?.includes("$(") ? undefined : (value ?? ""),
      ]),
    ),
  };
}

/** The variable under which the manifest gives a setting: the setting's name or an alias. Undefined if the setting is not given. */
export const envNameOf = ({ env }: Workload, setting: Setting): string | undefined =>
  [setting, ...ALIASES[setting]].find((name) => name in env && env[name]?.trim() !== "");

export const valueOf = (workload: Workload, setting: Setting): string | undefined =>
  workload.env[envNameOf(workload, setting) ?? ""]?.trim();

/** The selector for the pods of the workload's replica set. Several StatefulSets may share one replica set. */
export const setSelectorOf = (workload: Workload): Selector =>
  selectorSchema.safeParse(valueOf(workload, "MONGO_SIDECAR_POD_LABELS")).data ?? workload.selector;
