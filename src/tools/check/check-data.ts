// Checks that mongod's data is on a volume that outlives the pod, and that every volume mount names a volume.
import { posix } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { breakingDefect, missing, unchecked, type Defect } from "./defect.js";
import { readImage } from "./image.js";
import { isUnresolved, type MongodOptions } from "./mongod-options.js";
import { mountedPathOf } from "./mounts.js";
import type { Workload } from "./workload.js";

/**
 * The official image declares these paths as volumes. The container runtime mounts a throwaway volume at each path, unless the pod mounts
 * a volume exactly there.
 */
const IMAGE_VOLUMES = ["/data/db", "/data/configdb"];

export function checkData(
  { values: { dbpath, configsvr }, startedByScript }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  if (isUnresolved(dbpath) || (dbpath && !String(dbpath).startsWith("/")))
    return unchecked(`Whether ${dbpath} is on a volume.`);
  const path = posix.resolve(String(dbpath ?? (configsvr ? "/data/configdb" : "/data/db")));
  const { mount, volume } = mountedPathOf(path, mongod, workload) ?? {};
  const mountPath = posix.resolve("/", mount?.mountPath ?? "");
  const shadowingImageVolume = IMAGE_VOLUMES.find(
    (each) => `${path}/`.startsWith(`${each}/`) && mountPath.length < each.length,
  );
  const isPersistent =
    mount && !volume?.emptyDir && !volume?.ephemeral && !(shadowingImageVolume && readImage(mongod.image).known);
  if (!isPersistent) {
    const [claim] = [
      ...workload.claimTemplates,
      ...(workload.pod.volumes ?? []).filter((each) => each.persistentVolumeClaim).map(({ name }) => name),
    ];
    if (claim === undefined)
      return missing(
        `The data in ${path} is on no claim, and is lost with the pod. If every pod restarts, the whole set's data is lost.`,
      );
    const claimMountPath = mongod.volumeMounts?.find(({ name }) => name === claim)?.mountPath;
    const remedy =
      claimMountPath &&
      !dbpath &&
      configsvr &&
      !IMAGE_VOLUMES.some((each) => each.startsWith(posix.join(claimMountPath, "/")))
        ? [`In the args of ${mongod.name}:`, `  - --dbpath=${claimMountPath}`]
        : [
            `In the volumeMounts of ${mongod.name}:`,
            `  - { name: ${claim}, mountPath: ${shadowingImageVolume ?? path} }`,
          ];
    return breakingDefect(
      `The data goes to ${path}, which is not on the claim ${claim}, and is lost with the pod. Save what is there before you change that.`,
      ...remedy,
    );
  }
  if (mount.readOnly) return breakingDefect(`mongod will not start: ${mountPath} is mounted read-only.`);
  if (volume?.persistentVolumeClaim && workload.replicas > 1 && !mount.subPathExpr)
    return breakingDefect(
      `Every pod has its data on the one claim ${volume.persistentVolumeClaim.claimName}, so only one mongod starts. Use volumeClaimTemplates.`,
    );
  if (volume && !volume.persistentVolumeClaim)
    return unchecked(
      `Whether the volume ${volume.name}, which is not a claim, gives each pod lasting data of its own.`,
    );
  const scriptMayMakeDirectory =
    startedByScript || workload.pod.initContainers?.some((each) => each !== workload.sidecar);
  return path === mountPath || scriptMayMakeDirectory
    ? []
    : unchecked(`Whether ${path} exists. A new volume is empty, and mongod does not make its directory.`);
}

/** Finds mounts that name no volume or claim template. The Kubernetes API refuses to create a pod with such a mount. */
export function checkMounts({ pod, claimTemplates }: Workload): Defect[] {
  const names = new Set([...claimTemplates, ...(pod.volumes ?? []).map(({ name }) => name)]);
  return [...(pod.initContainers ?? []), ...pod.containers].flatMap((container) =>
    (container.volumeMounts ?? [])
      .filter(({ name }) => !names.has(name))
      .flatMap(({ name }) =>
        breakingDefect(
          `No pod is made: ${container.name} mounts ${name}, which is neither a volume nor a claim template.`,
        ),
      ),
  );
}
