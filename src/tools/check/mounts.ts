// Where a path in a container leads.
import { posix } from "node:path";
import type { V1Container, V1KeyToPath, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { isBeside } from "./defect.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

export interface Place {
  readonly mount: V1VolumeMount;
  /** Absent for a volume from a claim template. */
  readonly volume?: V1Volume;
  /** Within the volume. */
  readonly file: string;
}

/** The kubelet mounts the service account's files by itself. */
export const OF_THE_ACCOUNT = /^(\/var)?\/run\/secrets\/kubernetes\.io\/serviceaccount\//;

export function placeOf(
  path: string,
  { volumeMounts = [] }: V1Container,
  { pod, claimTemplates }: Workload,
): Place | undefined {
  const [mount] = volumeMounts
    .filter(({ mountPath }) => posix.join(path, "/").startsWith(posix.join("/", mountPath, "/")))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  if (!mount) return undefined;
  // A claim template wins over a volume of its name.
  const volume = pod.volumes?.find(({ name }) => name === mount.name && !claimTemplates.includes(name));
  return {
    mount,
    volume,
    file: posix.join(mount.subPath ?? "", posix.relative(posix.join("/", mount.mountPath), path)),
  };
}

const DEFAULT_MODE = 0o644;

/** Of a file that the kubelet writes, which belongs to root. Undefined for any other. */
export function modeOf({ volume, file }: Place): number | undefined {
  const { secret, configMap, projected } = volume ?? {};
  const source = secret ?? configMap ?? projected;
  const parts = projected?.sources?.map((each) => each.secret ?? each.configMap) ?? [secret ?? configMap];
  const items: V1KeyToPath[] = parts.flatMap((part) => part?.items ?? []);
  return source && (items.find(({ path }) => path === file)?.mode ?? source.defaultMode ?? DEFAULT_MODE);
}

/** The file's text, if it comes from a ConfigMap among the manifests. */
export function configMapFile(
  path: string,
  container: V1Container,
  workload: Workload,
  { configMaps }: Manifests,
): string | undefined {
  const { volume, file = "" } = placeOf(path, container, workload) ?? {};
  const sources = volume?.projected?.sources?.map(({ configMap }) => configMap) ?? [volume?.configMap];
  const texts = sources.map((source) => {
    const key = source?.items ? source.items.find((item) => item.path === file)?.key : file;
    const found = configMaps.find(
      ({ metadata }) => source && metadata?.name === source.name && isBeside(workload, metadata),
    );
    return found?.data?.[key ?? ""];
  });
  return texts.find((text) => typeof text === "string");
}
