// Runs every check of the `check` command on a set of manifests, to find what would break or is missing before a rollout.
import { readOptions } from "../../discovery/options.js";
import { limit, LIMITS } from "../../io/input/limits.js";
import { checkMounts } from "./check-data.js";
import { checkMongod } from "./check-mongod.js";
import { checkSelector, checkService } from "./check-names.js";
import { checkApiVersions, checkNeighbours, checkPolicies } from "./check-others.js";
import { checkPermissions } from "./check-permissions.js";
import { checkFiles, checkLifecycle, checkSettings, checkUsersFile } from "./check-sidecar.js";
import { breakingDefect, type Defect } from "./defect.js";
import { optionsOf, type MongodOptions } from "./mongod-options.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

function defectsOf(
  workload: Workload,
  manifests: Manifests,
  optionsIn: (each: Workload) => MongodOptions | string,
): Defect[] {
  const { mongod, sidecar } = workload;
  if (!mongod) return breakingDefect("No container beside the sidecar runs mongod.");
  const { optionsError } = readOptions({ ...workload, name: `${workload.name}-0` });
  const noSidecarDefect = breakingDefect(
    "The pod has no sidecar.",
    "In the pod's initContainers:",
    "  - { name: sidecar, image: docker.io/library/mongo-k8s-sidecar:dev, restartPolicy: Always }",
  );
  return [
    ...(sidecar
      ? [
          ...checkSettings(workload, sidecar),
          ...checkFiles(workload, sidecar),
          ...checkUsersFile(workload, sidecar, manifests),
        ]
      : noSidecarDefect),
    ...(optionsError ? breakingDefect(optionsError) : []),
    ...checkSelector(workload),
    ...checkNeighbours(workload, manifests, (each) => {
      const options = optionsIn(each);
      return typeof options === "string" ? undefined : (options.values.replSet ?? "");
    }),
    ...checkPolicies(workload, manifests),
    ...checkMounts(workload),
    ...checkMongod(workload, mongod, optionsIn(workload)),
    ...checkService(workload, manifests),
    ...checkPermissions(workload, manifests),
    ...checkLifecycle(workload, mongod, sidecar ?? { name: "sidecar" }),
  ].sort((a, b) => a.severity.localeCompare(b.severity));
}

/** Returns the defects of each workload that has the sidecar. If none has the sidecar yet, checks each workload with mongod. */
export function checkManifests(manifests: Manifests): { workload: Workload; defects: Defect[] }[] {
  const withSidecar = manifests.workloads.filter(({ sidecar }) => sidecar);
  const chosen = withSidecar.length > 0 ? withSidecar : manifests.workloads.filter(({ mongod }) => mongod);
  limit("The input", chosen.length, LIMITS.workloads, "workloads with mongod or the sidecar");
  const optionsCache = new Map<Workload, MongodOptions | string>();
  const optionsIn = (each: Workload): MongodOptions | string => {
    if (!optionsCache.has(each))
      optionsCache.set(each, each.mongod ? optionsOf(each.mongod, each, manifests) : "it has no mongod");
    return optionsCache.get(each) as MongodOptions | string;
  };
  // Problems that belong to no single workload, such as a removed API version, are reported once, with the first StatefulSet or
  // Deployment.
  const sharedDefects = (index: number): Defect[] => (index === 0 ? checkApiVersions(manifests) : []);
  return chosen.map((workload, index) => ({
    workload,
    defects: [...sharedDefects(index), ...defectsOf(workload, manifests, optionsIn)],
  }));
}
