// Pod discovery, the first of the sidecar's three parts. It turns each Kubernetes pod into a plain value, and decides whether the pod is
// eligible to be a replica set member: Running and Ready, with an IP, and neither terminating nor retired (scaled away).
// Start at `exclusionOf` below. scope.ts chooses which pods to look at, io/kube/source.ts lists them, and cluster.ts puts
// them together. Read on in membership/diff.ts, which compares the pods with the members, and then in executor/execute.ts.
import type { V1OwnerReference, V1Pod } from "@kubernetes/client-node";
import { DEFAULT_MONGO_PORT } from "../core/addresses.js";
import { splitOrdinal, wantsPod } from "../core/names.js";
import type { Exclusion, Pod, StatefulSet } from "../core/pod.js";
import { readDetails, timeOf } from "./details.js";
import { readOptions } from "./options.js";
import type { DiscoverySettings } from "./types.js";

const DEFAULT_GRACE_SECONDS = 30;
const CLAIMED_OR_TEMPORARY_VOLUME_TYPES = new Set(
  "persistentVolumeClaim emptyDir ephemeral secret configMap projected downwardAPI image".split(" "),
);

export function ownerOf(pod: V1Pod): V1OwnerReference | undefined {
  const owners = pod.metadata?.ownerReferences ?? [];
  return owners.find((owner) => owner.controller) ?? owners[0];
}

/**
 * The name of the pod's StatefulSet. A pod left without an owner by `--cascade=orphan` counts as belonging to the StatefulSet that
 * will adopt it.
 */
export function statefulSetOf(pod: V1Pod): string | undefined {
  const { name = "", labels = {} } = pod.metadata ?? {};
  const family = splitOrdinal(name)?.family;
  const owner = ownerOf(pod);
  if (owner) return owner.kind === "StatefulSet" && family ? owner.name : undefined;
  return labels["statefulset.kubernetes.io/pod-name"] === name ? family : undefined;
}

const isReady = ({ status }: V1Pod): boolean =>
  status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True") ?? false;

export const isTerminating = (pod: V1Pod): boolean => Boolean(pod.metadata?.deletionTimestamp);

function isRetired(pod: V1Pod, sets: readonly StatefulSet[]): boolean {
  const owner = statefulSetOf(pod);
  if (owner === undefined) return isTerminating(pod);
  const set = sets.find(({ name }) => name === owner);
  return set !== undefined && !wantsPod(set, pod.metadata?.name ?? "");
}

// The phase alone proves nothing: a pod on a dead node stays Running, and a deleted one stays Ready.
function exclusionOf(pod: V1Pod, sets: readonly StatefulSet[], requireReady: boolean): Exclusion | undefined {
  if (isRetired(pod, sets)) return "retired";
  if (isTerminating(pod)) return "terminating";
  if (pod.status?.phase !== "Running") return "not-running";
  if (!pod.status.podIP) return "no-ip";
  return requireReady && !isReady(pod) ? "not-ready" : undefined;
}

/**
 * Whether a container that could write to the pod's claims has ever run. An init container may be filling a claim, as in a
 * restore from files, so init containers count unless they mount no claim for writing.
 */
function hasStarted({ spec, status }: V1Pod): boolean {
  if ((status?.phase ?? "Pending") !== "Pending") return true;
  const isClaim = (volume: string): boolean =>
    spec?.volumes?.some(({ name, persistentVolumeClaim }) => name === volume && persistentVolumeClaim) === true;
  const harmlessInitContainers = (spec?.initContainers ?? [])
    .filter(({ volumeMounts = [] }) => volumeMounts.every(({ name, readOnly }) => readOnly || !isClaim(name)))
    .map(({ name }) => name);
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].some(
    ({ name, state, lastState, restartCount }) =>
      !harmlessInitContainers.includes(name) &&
      (restartCount > 0 || state?.running || state?.terminated || lastState?.terminated),
  );
}

export function readPod(pod: V1Pod, sets: readonly StatefulSet[], settings: DiscoverySettings): Pod {
  const { metadata = {}, spec, status = {} } = pod;
  const name = metadata.name ?? "";
  const ports = spec?.containers?.flatMap((container) => container.ports ?? []) ?? [];
  const namedPort = ports.find((port) => port.name === "mongodb") ?? ports.find((port) => port.name === "mongo");
  const ips = [status.podIP, ...(status.podIPs ?? []).map(({ ip }) => ip)].filter((ip): ip is string => Boolean(ip));
  // A pod that has finished keeps its IP in the API, even after the network has given that IP to another pod.
  const finished = status.phase === "Succeeded" || status.phase === "Failed";
  const graceSeconds = metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds;
  const details = readDetails(pod);
  const port = settings.port ?? namedPort?.containerPort ?? DEFAULT_MONGO_PORT;
  // If no container declares mongod's port, the sidecar cannot tell which container is mongod, so it assumes that mongod runs while
  // any container does.
  const mongod = spec?.containers?.find((each) => each.ports?.some(({ containerPort }) => containerPort === port));
  const mongodMayRun = details.containers.some(
    (each) => each.state === "running" && each.name === (mongod ?? each).name,
  );
  return {
    name,
    uid: metadata.uid ?? name,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    ips: finished ? [] : [...new Set(ips)],
    port,
    hostname: spec?.hostname || name,
    subdomain: (spec?.hostname && spec.subdomain) || undefined,
    statefulSet: statefulSetOf(pod),
    running: status.phase === "Running",
    started: hasStarted(pod),
    alive: status.phase === "Running" && (isReady(pod) || (mongodMayRun && !details.nodeLost)),
    claims: spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [],
    unclaimedStorage:
      spec?.volumes?.some((volume) => !Object.keys(volume).some((key) => CLAIMED_OR_TEMPORARY_VOLUME_TYPES.has(key))) ??
      false,
    terminating: isTerminating(pod),
    graceMs: 1000 * (graceSeconds ?? DEFAULT_GRACE_SECONDS),
    hasPreStopHook: spec?.containers?.some(({ lifecycle }) => lifecycle?.preStop) ?? false,
    revision: metadata.labels?.["controller-revision-hash"],
    exclusion: exclusionOf(pod, sets, settings.requireReady),
    zone: metadata.labels?.["topology.kubernetes.io/zone"] || undefined,
    ...readOptions(metadata),
    details,
  };
}
