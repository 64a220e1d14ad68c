// Reads the details of a pod that are only reported to people, such as why it cannot be scheduled or why a container exited.
import type { V1Container, V1ContainerStatus, V1Pod, V1PodCondition } from "@kubernetes/client-node";
import { ROLE_LABEL, TERM_ANNOTATION } from "../core/names.js";
import type { ContainerState, PodDetails } from "../core/pod.js";
import { findMongod, lastingContainers } from "./containers.js";

const IMAGE_BEFORE_8 = /(^|\/)mongo(db)?(-[a-z]+-server)?:[2-7](?!\d)/;

/** Parses a Kubernetes timestamp. The client library's types say Date, but the API's JSON holds a string. */
export function timeOf(time: Date | string | undefined): number | undefined {
  return time ? new Date(time).getTime() : undefined;
}

function readContainer({ name, state, lastState }: V1ContainerStatus): ContainerState {
  if (state?.running) return { name, state: "running" };
  const { reason, message } = state?.terminated ?? state?.waiting ?? {};
  const exitCode = (state?.terminated ?? lastState?.terminated)?.exitCode;
  return { name, state: state?.terminated ? "exited" : "waiting", reason, message, exitCode };
}

function describeRequests(containers: readonly V1Container[]): string {
  return containers
    .flatMap(({ name, resources }) => {
      const amounts = Object.entries(resources?.requests ?? {}).map(([resource, amount]) => `${resource} ${amount}`);
      return amounts.length > 0 ? [`${name}: ${amounts.join(", ")}`] : [];
    })
    .join("; ");
}

/**
 * Whether MongoDB 8 may run with GLIBC_TUNABLES=glibc.pthread.rseq=0, with which it exits on a new kernel. The official image
 * sets that value, which applies unless the container's spec sets another.
 */
function mayFailOnNewKernel({ image = "", env = [] }: V1Container): boolean {
  const tunables = env.findLast(({ name }) => name === "GLIBC_TUNABLES");
  return !IMAGE_BEFORE_8.test(image) && (!tunables || /glibc\.pthread\.rseq=0/.test(tunables.value ?? ""));
}

function probesOnlySidecar(containers: readonly V1Container[]): boolean {
  const probes = containers.flatMap(({ readinessProbe }) => readinessProbe ?? []);
  return probes.length > 0 && probes.every(({ httpGet }) => httpGet?.path === "/readyz");
}

function outOfMemory(
  statuses: readonly V1ContainerStatus[],
  containers: readonly V1Container[],
): PodDetails["outOfMemory"] {
  return statuses
    .filter(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.reason === "OOMKilled")
    .map(({ name }) => ({ name, limit: containers.find((each) => each.name === name)?.resources?.limits?.memory }));
}

export function readDetails({ metadata = {}, spec, status = {} }: V1Pod): PodDetails {
  const condition = (type: string): V1PodCondition | undefined => status.conditions?.find((each) => each.type === type);
  const scheduled = condition("PodScheduled");
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  const portSetting = containers.flatMap(({ env }) => env ?? []).find(({ name }) => name === "MONGO_SIDECAR_HTTP_PORT");
  // An init container that has exited with code 0 is no sign of trouble, so it is left out.
  const initStatuses = (status.initContainerStatuses ?? []).filter(({ state }) => state?.terminated?.exitCode !== 0);
  const unready = condition("Ready")?.status !== "True" && condition("Ready")?.reason !== "ReadinessGatesNotReady";
  const statuses = [...initStatuses, ...(status.containerStatuses ?? [])];
  const mongod = findMongod(spec?.containers ?? []);
  return {
    phase: status.phase ?? "Pending",
    node: spec?.nodeName,
    nodeLost: unready && condition("ContainersReady")?.status === "True",
    deadline: timeOf(metadata.deletionTimestamp),
    finalizers: metadata.finalizers ?? [],
    unschedulable: scheduled?.status === "False" ? (scheduled.message ?? scheduled.reason) : undefined,
    note: [status.reason, status.message].filter(Boolean).join(": ") || undefined,
    requests: describeRequests(containers),
    containers: statuses.map(readContainer),
    mayFailOnNewKernel: mongod && mayFailOnNewKernel(mongod) ? mongod.name : undefined,
    probesOnlySidecar: probesOnlySidecar(lastingContainers(spec)),
    outOfMemory: outOfMemory(statuses, containers),
    role: metadata.labels?.[ROLE_LABEL],
    roleTerm: metadata.annotations?.[TERM_ANNOTATION],
    httpPort: Number(portSetting?.value) || undefined,
  };
}
