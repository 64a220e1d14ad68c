// What would break, and what is missing, before any rollout.
import { readOptions } from "../discovery/options.js";
import { limit, MOST } from "../plumbing/limits.js";
import { checkMongod } from "./check-mongod.js";
import { checkSelector, checkService } from "./check-names.js";
import { checkPermissions } from "./check-permissions.js";
import { checkFiles, checkLife, checkSettings } from "./check-sidecar.js";
import { breaks, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

function defectsOf(workload: Workload, manifests: Manifests): Defect[] {
  const { mongod, sidecar } = workload;
  if (!mongod) return breaks("No container beside the sidecar runs mongod.");
  const { optionsError } = readOptions({ ...workload, name: `${workload.name}-0` });
  const lacking = breaks(
    "The pod has no sidecar.",
    "In the pod's initContainers:",
    "  - { name: sidecar, image: docker.io/library/mongo-k8s-sidecar:dev, restartPolicy: Always }",
  );
  return [
    ...(sidecar ? [...checkSettings(workload, sidecar), ...checkFiles(workload, sidecar)] : lacking),
    ...(optionsError ? breaks(optionsError) : []),
    ...checkSelector(workload),
    ...checkMongod(workload, mongod, manifests),
    ...checkService(workload, manifests),
    ...checkPermissions(workload, manifests),
    ...checkLife(workload, mongod, sidecar ?? { name: "sidecar" }),
  ].sort((a, b) => a.severity.localeCompare(b.severity));
}

/** For each workload with the sidecar. If none has it yet, for each with mongod. */
export function checkManifests(manifests: Manifests): { workload: Workload; defects: Defect[] }[] {
  const ours = manifests.workloads.filter(({ sidecar }) => sidecar);
  const chosen = ours.length > 0 ? ours : manifests.workloads.filter(({ mongod }) => mongod);
  limit("The input", chosen.length, MOST.workloads, "workloads with mongod or the sidecar");
  return chosen.map((workload) => ({ workload, defects: defectsOf(workload, manifests) }));
}
