// `startSidecar`: a sidecar that learns about pods from its caller instead of from Kubernetes, for staging failovers in tests.
import type { V1Pod, V1StatefulSet } from "@kubernetes/client-node";
import { pino, type Logger } from "pino";
import * as z from "zod/mini";
import type { Discovery } from "../../core/pod.js";
import { readCluster } from "../../discovery/cluster.js";
import type { ClusterSource, DiscoverySettings } from "../../discovery/types.js";
import { withDeadline } from "../../io/deadline.js";
import { messageOf } from "../../core/values.js";
import { Reporter } from "../../report/reporter.js";
import { Sidecar } from "../../runtime/sidecar.js";
import { readSettings } from "../../io/settings/settings.js";
import { aFunction, optionsObject, parseOptions } from "./options.js";
import type { PodDescription, PodListing, RunningSidecar, SidecarOptions } from "./types.js";

const LIST_DEADLINE_MS = 5000;

const OPTIONS = optionsObject({
  podName: z.string(),
  listPods: aFunction(),
  settings: z.optional(z.looseObject({}, "expected an object")),
  logger: z.optional(z.unknown()),
} satisfies Record<keyof SidecarOptions, unknown>);

function toKubernetes({ pods, statefulSet }: PodListing): [V1Pod[], V1StatefulSet[]] {
  const toPod = ({ name, ip, port, ready = true, terminating, graceSeconds, annotations }: PodDescription): V1Pod => ({
    metadata: {
      name,
      annotations,
      deletionTimestamp: terminating ? new Date() : undefined,
      ownerReferences:
        statefulSet && name.startsWith(`${statefulSet.name}-`)
          ? [{ apiVersion: "apps/v1", kind: "StatefulSet", name: statefulSet.name, uid: "" }]
          : [],
    },
    spec: {
      terminationGracePeriodSeconds: graceSeconds,
      containers: [{ name: "mongod", ports: [{ name: "mongodb", containerPort: port }] }],
    },
    status: { phase: "Running", podIP: ip, conditions: [{ type: "Ready", status: ready ? "True" : "False" }] },
  });
  const sets = statefulSet
    ? [{ metadata: { name: statefulSet.name }, spec: { replicas: statefulSet.replicas, selector: {}, template: {} } }]
    : [];
  return [pods.map(toPod), sets];
}

function clusterSourceFor({ listPods, podName }: SidecarOptions, settings: DiscoverySettings): ClusterSource {
  const discover = async (): Promise<Discovery> => {
    try {
      const listing = await withDeadline(LIST_DEADLINE_MS, async () => listPods());
      const cluster = readCluster(...toKubernetes(listing), settings, settings.namespace ?? "default");
      if (cluster.pods.some(({ name }) => name === podName)) return cluster;
      return { kind: "unknown", reason: "own-pod-missing", message: `listPods does not list ${podName}.` };
    } catch (error) {
      return { kind: "unknown", reason: "api-unavailable", message: `listPods failed: ${messageOf(error)}` };
    }
  };
  return {
    read: async () => ({ discovery: await discover(), listed: true, listedAt: performance.now() }),
    claims: async () => ({ kind: "known", found: [] }),
    mark: async () => ({ result: "unneeded" }),
    close: () => undefined,
  };
}

export function startSidecar(options: SidecarOptions): RunningSidecar {
  parseOptions("startSidecar", OPTIONS, options);
  const settings = readSettings({ ...options.settings, POD_NAME: options.podName });
  const log = (options.logger as Logger | undefined) ?? pino({ level: "silent" });
  const reporter = new Reporter(settings, log);
  const sidecar = new Sidecar(settings, () => clusterSourceFor(options, settings.discovery), reporter, log);
  return {
    refresh: async () => {
      await sidecar.loop.nextPass(true);
      return reporter.status(await sidecar.statistics.read("all"));
    },
    preStop: async () => {
      await sidecar.depart();
    },
    stop: async () => {
      await sidecar.stop();
      reporter.close();
    },
  };
}
