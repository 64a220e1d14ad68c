// Checks the other objects in the manifests: API versions that were removed, workloads with matching labels, and NetworkPolicies.
import type { V1NetworkPolicy } from "@kubernetes/client-node";
import { mayRunMongod } from "../../discovery/containers.js";
import { formatSelector, matches, selectorOf } from "../../discovery/selector.js";
import { breakingDefect, sharesNamespace, missing, unchecked, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import { setSelectorOf, WORKLOAD_KINDS, type Workload } from "./workload.js";

/** API versions that Kubernetes no longer serves. The last of them were removed in 1.25. */
const REMOVED_API_VERSIONS =
  /^((apps|extensions|policy|batch|(rbac\.authorization|networking|storage)\.k8s\.io)\/v1(alpha|beta)\d)$/;

export function checkApiVersions({ objects }: Manifests): Defect[] {
  return objects.flatMap(({ apiVersion = "", kind, metadata, spec }) => {
    if (apiVersion === "apps/v1" && WORKLOAD_KINDS.includes(kind ?? "") && !spec?.selector)
      return breakingDefect(`${kind} ${metadata?.name} cannot be applied: it has no spec.selector.`);
    if (!REMOVED_API_VERSIONS.test(apiVersion) || kind === "VolumeAttributesClass") return [];
    const isWorkload = [...WORKLOAD_KINDS, "DaemonSet"].includes(kind ?? "");
    const current = `${isWorkload ? "apps" : apiVersion.replace(/\/.*/, "").replace("extensions", "networking.k8s.io")}/v1`;
    const message = `Kubernetes no longer serves ${apiVersion}, so ${kind} ${metadata?.name} cannot be applied.`;
    if (kind === "PodSecurityPolicy") return breakingDefect(`${message} Remove it.`);
    return breakingDefect(
      message,
      `In its place${isWorkload ? ", with a spec.selector" : ""}:`,
      `  apiVersion: ${current}`,
    );
  });
}

/** Finds other workloads whose pods match the set's selector. `setNameOf` returns a workload's --replSet, if the manifests show it. */
export function checkNeighbours(
  workload: Workload,
  { workloads }: Manifests,
  setNameOf: (other: Workload) => unknown,
): Defect[] {
  const selector = setSelectorOf(workload);
  const others = workloads.filter(
    (other) =>
      other !== workload && sharesNamespace(workload, other) && selector.length > 0 && matches(selector, other.labels),
  );
  const remedy = "Give the set's pods a label of their own, and select that.";
  return others.flatMap((other) => {
    const found = `The selector ${formatSelector(selector)} also matches the pods of ${other.kind} ${other.name}`;
    if (!mayRunMongod(other.pod))
      return missing(
        `${found}. They run no mongod, so the sidecar ignores them, but a Service with that selector does not. ${remedy}`,
      );
    const [ours, theirs] = [setNameOf(workload), setNameOf(other)];
    if (ours === undefined || theirs === undefined) return unchecked(`${found}, which may not be meant as members.`);
    return ours === theirs
      ? []
      : breakingDefect(`${found}, whose mongods are not of this set. No new set forms beside them. ${remedy}`);
  });
}

export function checkPolicies(workload: Workload, { objects }: Manifests): Defect[] {
  const policies = objects.filter(({ kind }) => kind === "NetworkPolicy") as V1NetworkPolicy[];
  return policies
    .filter(
      ({ metadata, spec }) =>
        sharesNamespace(workload, metadata) && (spec?.egress || spec?.policyTypes?.includes("Egress")),
    )
    .filter(({ spec }) => matches(selectorOf(spec?.podSelector?.matchLabels ?? {}), workload.labels))
    .flatMap(({ metadata }) =>
      unchecked(`Whether NetworkPolicy ${metadata?.name} lets the pods reach the Kubernetes API, DNS and each other.`),
    );
}
