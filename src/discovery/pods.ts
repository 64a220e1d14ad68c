// Pod discovery: which pods are eligible, and why the others are excluded.
import type { V1OwnerReference, V1Pod } from "@kubernetes/client-node";
import { DEFAULT_MONGO_PORT } from "../core/addresses.js";
import { splitOrdinal, wants } from "../core/names.js";
import type { Exclusion, Pod, StatefulSet } from "../core/pod.js";
import { readDetails, timeOf } from "./details.js";
import { readOptions } from "./options.js";
import type { DiscoverySettings } from "./types.js";

const DEFAULT_GRACE_SECONDS = 30;
const SEEN_OR_PASSING = new Set(
  "persistentVolumeClaim emptyDir ephemeral secret configMap projected downwardAPI image".split(" "),
);

export function ownerOf(pod: V1Pod): V1OwnerReference | undefined {
  const owners = pod.metadata?.ownerReferences ?? [];
  return owners.find((owner) => owner.controller) ?? owners[0];
}

/** A pod that `--cascade=orphan` has left without an owner still belongs to the StatefulSet that will adopt it. */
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
  return set !== undefined && !wants(set, pod.metadata?.name ?? "");
}

// The phase alone proves nothing: a pod on a dead node stays Running, and a deleted one stays Ready.
function exclusionOf(pod: V1Pod, sets: readonly StatefulSet[], requireReady: boolean): Exclusion | undefined {
  if (isRetired(pod, sets)) return "retired";
  if (isTerminating(pod)) return "terminating";
  if (pod.status?.phase !== "Running") return "not-running";
  if (!pod.status.podIP) return "no-ip";
  return requireReady && !isReady(pod) ? "not-ready" : undefined;
}

/** An init container may be filling a claim, as in a restore from files. One that mounts no claim for writing cannot. */
function hasStarted({ spec, status }: V1Pod): boolean {
  if ((status?.phase ?? "Pending") !== "Pending") return true;
  const isClaim = (volume: string): boolean =>
    spec?.volumes?.some(({ name, persistentVolumeClaim }) => name === volume && persistentVolumeClaim) === true;
  const withoutControlCharacters = (spec?.initContainers ?? [])
    .filter(({ volumeMounts = [] }) => volumeMounts.every(({ name, readOnly }) => readOnly || !isClaim(name)))
    .map(({ name }) => name);
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].some(
    ({ name, state, lastState, restartCount }) =>
      !withoutControlCharacters.includes(name) &&
      (restartCount > 0 || state?.running || state?.terminated || lastState?.terminated),
  );
}

export function readPod(pod: V1Pod, sets: readonly StatefulSet[], settings: DiscoverySettings): Pod {
  const { metadata = {}, spec, status = {} } = pod;
  const name = metadata.name ?? "";
  const ports = spec?.containers?.flatMap((container) => container.ports ?? []) ?? [];
  const namedPort = ports.find((port) => port.name === "mongodb") ?? ports.find((port) => port.name === "mongo");
  const ips = [status.podIP, ...(status.podIPs ?? []).map(({ ip }) => ip)].filter((ip): ip is string => Boolean(ip));
  // A finished pod keeps its IP in the API after the network has given it to another.
  const finished = status.phase === "Succeeded" || status.phase === "Failed";
  const graceSeconds = metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds;
  const details = readDetails(pod);
  const port = settings.port ?? namedPort?.containerPort ?? DEFAULT_MONGO_PORT;
  // Where no container declares the port, any of them may be the mongod.
  const mongod = spec?.containers?.find((each) => each.ports?.some(({ containerPort }) => containerPort === port));
  const mayRun = details.containers.some((each) => each.state === "running" && each.name === (mongod ?? each).name);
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
    alive: status.phase === "Running" && (isReady(pod) || (mayRun && !details.nodeLost)),
    claims: spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [],
    unclaimedStorage:
      spec?.volumes?.some((volume) => !Object.keys(volume).some((key) => SEEN_OR_PASSING.has(key))) ?? false,
    terminating: isTerminating(pod),
    graceMs: 1000 * (graceSeconds ?? DEFAULT_GRACE_SECONDS),
    hooked: spec?.containers?.some(({ lifecycle }) => lifecycle?.preStop) ?? false,
    revision: metadata.labels?.["controller-revision-hash"],
    exclusion: exclusionOf(pod, sets, settings.requireReady),
    zone: metadata.labels?.["topology.kubernetes.io/zone"] || undefined,
    ...readOptions(metadata),
    details,
  };
}
