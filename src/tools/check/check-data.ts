// Whether mongod's data outlives its pod.
import { posix } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { breaks, missing, unchecked, type Defect } from "./defect.js";
import { readImage } from "./image.js";
import { isHidden, type MongodOptions } from "./mongod-options.js";
import { placeOf } from "./mounts.js";
import type { Workload } from "./workload.js";

/** The official image declares these as volumes. The runtime puts a throwaway one at each, unless the pod mounts its own there. */
const IMAGE_VOLUMES = ["/data/db", "/data/configdb"];

export function checkData(
  { values: { dbpath, configsvr }, scripted }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  if (isHidden(dbpath) || (dbpath && !String(dbpath).startsWith("/")))
    return unchecked(`Whether ${dbpath} is on a volume.`);
  const path = posix.resolve(String(dbpath ?? (configsvr ? "/data/configdb" : "/data/db")));
  const { mount, volume } = placeOf(path, mongod, workload) ?? {};
  const mountPath = posix.resolve("/", mount?.mountPath ?? "");
  const covering = IMAGE_VOLUMES.find((each) => `${path}/`.startsWith(`${each}/`) && mountPath.length < each.length);
  const lasting = mount && !volume?.emptyDir && !volume?.ephemeral && !(covering && readImage(mongod.image).known);
  if (!lasting) {
    const [claim] = [
      ...workload.claimTemplates,
      ...(workload.pod.volumes ?? []).filter((each) => each.persistentVolumeClaim).map(({ name }) => name),
    ];
    if (claim === undefined)
      return missing(
        `The data in ${path} is on no claim, and is lost with the pod. If every pod restarts, all of it is.`,
      );
    const held = mongod.volumeMounts?.find(({ name }) => name === claim)?.mountPath;
    const remedy =
      held && !dbpath && configsvr && !IMAGE_VOLUMES.some((each) => each.startsWith(posix.join(held, "/")))
        ? [`In the args of ${mongod.name}:`, `  - --dbpath=${held}`]
        : [`In the volumeMounts of ${mongod.name}:`, `  - { name: ${claim}, mountPath: ${covering ?? path} }`];
    return breaks(
      `The data goes to ${path}, which is not on the claim ${claim}, and is lost with the pod. Save what is there before you change that.`,
      ...remedy,
    );
  }
  if (mount.readOnly) return breaks(`mongod will not start: ${mountPath} is mounted read-only.`);
  if (volume?.persistentVolumeClaim && workload.replicas > 1 && !mount.subPathExpr)
    return breaks(
      `Every pod has its data on the one claim ${volume.persistentVolumeClaim.claimName}, so only one mongod starts. Use volumeClaimTemplates.`,
    );
  if (volume && !volume.persistentVolumeClaim)
    return unchecked(`Whether the volume ${volume.name}, which is no claim, gives each pod lasting data of its own.`);
  const mayBeMade = scripted || workload.pod.initContainers?.some((each) => each !== workload.sidecar);
  return path === mountPath || mayBeMade
    ? []
    : unchecked(`Whether ${path} exists. A new volume is empty, and mongod does not make its directory.`);
}

/** The API refuses such a pod. */
export function checkMounts({ pod, claimTemplates }: Workload): Defect[] {
  const names = new Set([...claimTemplates, ...(pod.volumes ?? []).map(({ name }) => name)]);
  return [...(pod.initContainers ?? []), ...pod.containers].flatMap((container) =>
    (container.volumeMounts ?? [])
      .filter(({ name }) => !names.has(name))
      .flatMap(({ name }) =>
        breaks(`No pod is made: ${container.name} mounts ${name}, which is neither a volume nor a claim template.`),
      ),
  );
}
