// Checks that the sidecar's selector finds the set's pods, and that a headless Service gives the members their DNS names.
import { formatSelector, matches, selectorOf } from "../../discovery/selector.js";
import { breakingDefect, sharesNamespace, missing, unchecked, envRemedy, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import { envNameOf, setSelectorOf, valueOf, type Workload } from "./workload.js";

/** Checks the namespace, pod name and selector with which the sidecar must find its own pod among the pods that it lists. */
function checkOwnPod(workload: Workload): Defect[] {
  const { namespace, pod, sidecar } = workload;
  const [searchedNamespace, name] = [valueOf(workload, "KUBE_NAMESPACE")?.toLowerCase(), valueOf(workload, "POD_NAME")];
  const setting = envNameOf(workload, "KUBE_NAMESPACE");
  const hostnameIsPodName = !pod.hostNetwork && (workload.kind === "StatefulSet" || !pod.hostname);
  const lacksPodName = name
    ? workload.replicas > 1
    : !hostnameIsPodName && !envNameOf(workload, "POD_NAME") && !sidecar?.envFrom;
  const selector = envNameOf(workload, "MONGO_SIDECAR_POD_LABELS");
  return [
    ...(searchedNamespace && namespace && searchedNamespace !== namespace
      ? breakingDefect(`${setting} is ${searchedNamespace}, and the pods are in ${namespace}. Remove it.`)
      : []),
    ...(lacksPodName
      ? breakingDefect(
          "The sidecar does not know its pod's name.",
          "In the sidecar's env:",
          "  - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }",
        )
      : []),
    ...(selector && !valueOf(workload, "MONGO_SIDECAR_POD_LABELS")
      ? unchecked(`Whether ${selector} matches the pods.`)
      : []),
  ];
}

export function checkSelector(workload: Workload): Defect[] {
  const { labels, kind, selector } = workload;
  const selectorOfOwnLabels = formatSelector(selectorOf(labels));
  if (!matches(selector, labels))
    return breakingDefect(
      `The ${kind}'s selector ${formatSelector(selector)} misses its pods.`,
      "In its spec:",
      `  selector: { matchLabels: ${JSON.stringify(labels)} }`,
    );
  if (matches(setSelectorOf(workload), labels)) return checkOwnPod(workload);
  const setting = envNameOf(workload, "MONGO_SIDECAR_POD_LABELS") ?? "";
  return breakingDefect(
    `${setting} is ${formatSelector(setSelectorOf(workload))}, which misses its own pods.`,
    ...envRemedy(setting, selectorOfOwnLabels),
  );
}

export function checkService(workload: Workload, { services, origin }: Manifests): Defect[] {
  const { serviceName, labels } = workload;
  const setting = envNameOf(workload, "KUBERNETES_MONGO_SERVICE_NAME");
  const named = valueOf(workload, "KUBERNETES_MONGO_SERVICE_NAME")?.toLowerCase();
  if (setting && named && named !== serviceName) {
    const message = `${setting} is ${named}, but pods get DNS names only under their StatefulSet's serviceName.`;
    return serviceName
      ? breakingDefect(message, ...envRemedy(setting, serviceName))
      : breakingDefect(`${message} Remove it.`);
  }
  if (!serviceName) return [];

  const membersUseIps = !setting && envNameOf(workload, "MONGO_SIDECAR_POD_LABELS") !== undefined;
  const [defectOf, consequence] = membersUseIps
    ? [missing, "clients cannot reach the pods by name"]
    : [breakingDefect, "the members' names do not resolve"];
  const spec = services.find(
    ({ metadata }) => metadata?.name === serviceName && sharesNamespace(workload, metadata),
  )?.spec;
  const [where, selector] = [`In the spec of Service ${serviceName}`, `selector: ${JSON.stringify(labels)}`];
  if (!spec) {
    const addServiceRemedy = [
      "Add:",
      "  apiVersion: v1",
      "  kind: Service",
      `  metadata: { name: ${serviceName} }`,
      `  spec: { clusterIP: None, publishNotReadyAddresses: true, ${selector} }`,
    ];
    return origin !== "files"
      ? defectOf(`There is no Service ${serviceName}, so ${consequence}.`, ...addServiceRemedy)
      : missing(`Service ${serviceName} is not in these manifests. Without it ${consequence}.`, ...addServiceRemedy);
  }
  return [
    ...(spec.clusterIP === "None"
      ? []
      : defectOf(
          `Service ${serviceName} is not headless, so ${consequence}.`,
          `${where}, which must then be deleted and made again:`,
          "  clusterIP: None",
        )),
    ...(spec.selector && matches(selectorOf(spec.selector), labels)
      ? []
      : defectOf(
          `Service ${serviceName} does not select these pods, so ${consequence}.`,
          `${where}:`,
          `  ${selector}`,
        )),
    ...(spec.publishNotReadyAddresses || membersUseIps
      ? []
      : missing(
          "A pod's name vanishes as its deletion starts, while a primary in that pod may still be stepping down.",
          `${where}:`,
          "  publishNotReadyAddresses: true",
        )),
  ];
}
