// Works out which volume a path in a container is on, and the mode and text of a file that comes from a Secret or ConfigMap.
import { posix } from "node:path";
import type { V1Container, V1KeyToPath, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { sharesNamespace } from "./defect.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

export interface MountedPath {
  readonly mount: V1VolumeMount;
  /** The pod's volume. Absent when the volume comes from one of the StatefulSet's `volumeClaimTemplates`. */
  readonly volume?: V1Volume;
  /** The file's path relative to the root of the volume that it is on. */
  readonly file: string;
}

/** The service account's files, which Kubernetes mounts without any entry in `volumeMounts`. */
export const SERVICE_ACCOUNT_PATH = /^(\/var)?\/run\/secrets\/kubernetes\.io\/serviceaccount\//;

export function mountedPathOf(
  path: string,
  { volumeMounts = [] }: V1Container,
  { pod, claimTemplates }: Workload,
): MountedPath | undefined {
  const [mount] = volumeMounts
    .filter(({ mountPath }) => posix.join(path, "/").startsWith(posix.join("/", mountPath, "/")))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  if (!mount) return undefined;
  // In a StatefulSet, a volumeClaimTemplate takes precedence over a volume of the same name in the pod's spec.
  const volume = pod.volumes?.find(({ name }) => name === mount.name && !claimTemplates.includes(name));
  return {
    mount,
    volume,
    file: posix.join(mount.subPath ?? "", posix.relative(posix.join("/", mount.mountPath), path)),
  };
}

const DEFAULT_MODE = 0o644;

/** The mode of a file from a Secret, ConfigMap or projected volume, which belongs to root. Undefined for a file on any other volume. */
export function modeOf({ volume, file }: MountedPath): number | undefined {
  const { secret, configMap, projected } = volume ?? {};
  const source = secret ?? configMap ?? projected;
  const parts = projected?.sources?.map((each) => each.secret ?? each.configMap) ?? [secret ?? configMap];
  const items: V1KeyToPath[] = parts.flatMap((part) => part?.items ?? []);
  return source && (items.find(({ path }) => path === file)?.mode ?? source.defaultMode ?? DEFAULT_MODE);
}

/** The text of the file at `path` in a container, if that file comes from a ConfigMap among the manifests. */
export function configMapFile(
  path: string,
  container: V1Container,
  workload: Workload,
  { configMaps }: Manifests,
): string | undefined {
  const { volume, file = "" } = mountedPathOf(path, container, workload) ?? {};
  const sources = volume?.projected?.sources?.map(({ configMap }) => configMap) ?? [volume?.configMap];
  const texts = sources.map((source) => {
    const key = source?.items ? source.items.find((item) => item.path === file)?.key : file;
    const found = configMaps.find(
      ({ metadata }) => source && metadata?.name === source.name && sharesNamespace(workload, metadata),
    );
    return found?.data?.[key ?? ""];
  });
  return texts.find((text) => typeof text === "string");
}
