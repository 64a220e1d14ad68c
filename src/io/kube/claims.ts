// Reads and annotates PersistentVolumeClaims. Claims outlive pods, so they show what data an absent or unstarted pod may hold.
import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import { formatMark, GIVEN_UP_ANNOTATION } from "../../core/names.js";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import type { Claims, Cluster, GivenUpMark, VolumeClaim } from "../../core/pod.js";
import type { Api, Reader } from "./api.js";
import { hasStatus } from "./error.js";
import { messageOf } from "../../core/values.js";
import { timeOf } from "../../discovery/details.js";

const MAX_CONCURRENT_READS = 8;
const SHORT_CACHE_MS = 1000;
/**
 * How long the sidecar caches an HTTP 403 for reading claims, and the absence of a claim that no pod mounts. The second matters
 * because the sidecar looks for claims at many ordinals that have neither a pod nor a claim.
 */
const LONG_CACHE_MS = 60_000;

/** A PersistentVolumeClaim, with the further fields that only the diagnosis of stuck pods and the `resync` command need. */
export interface ClaimDetails extends VolumeClaim {
  readonly phase: string;
  readonly storageClass?: string;
  /**
   * Whether the claim has the annotation with which the `recover` command marks a volume as dropped from the set, even if the annotation's
   * value cannot be parsed.
   */
  readonly hasGivenUpAnnotation: boolean;
}

function parseMark(text = ""): GivenUpMark | undefined {
  const [, setId, before] = /^v1\/(\w*)\/(\d+)$/.exec(text.trim().toLowerCase()) ?? [];
  return setId === undefined ? undefined : { setId, before: Number(before) };
}

function parseClaim({ metadata = {}, spec = {}, status }: V1PersistentVolumeClaim): ClaimDetails {
  const phase = status?.phase ?? "Pending";
  const givenUpAnnotation = metadata.annotations?.[GIVEN_UP_ANNOTATION];
  return {
    name: metadata.name ?? "",
    uid: metadata.uid,
    volume: spec.volumeName || undefined,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    bound: Boolean(spec.volumeName) || phase !== "Pending",
    restored: Boolean(spec.dataSource ?? spec.dataSourceRef),
    provisioned: "volume.kubernetes.io/storage-provisioner" in (metadata.annotations ?? {}),
    deleted: metadata.deletionTimestamp ? true : undefined,
    mark: parseMark(givenUpAnnotation),
    phase,
    storageClass: spec.storageClassName,
    hasGivenUpAnnotation: Boolean(givenUpAnnotation),
  };
}

/** Gets one PersistentVolumeClaim by name. Rejects with the API's error, which is a 404 if the claim does not exist. */
export async function readClaim(api: Reader, name: string): Promise<ClaimDetails> {
  return parseClaim(await api.call<V1PersistentVolumeClaim>(`persistentvolumeclaims/${name}`));
}

/** Gets and caches claims one by one, by name, so that the sidecar's Role need not allow listing them. */
export class ClaimReader {
  #known = new Map<string, { claim?: VolumeClaim; at: number }>();
  #forbiddenAt = -Infinity;

  constructor(private readonly api: Api) {}

  async read(names: readonly string[], { pods }: Cluster): Promise<Claims> {
    const now = performance.now();
    if (now - this.#forbiddenAt < LONG_CACHE_MS) return { kind: "forbidden" };
    const mounted = new Set(pods.flatMap(({ claims }) => claims));
    this.#known = new Map(
      [...this.#known].filter(
        ([name, { claim, at }]) => now - at < (claim || mounted.has(name) ? SHORT_CACHE_MS : LONG_CACHE_MS),
      ),
    );
    const unread = names.filter((name) => !this.#known.has(name));
    try {
      while (unread.length > 0)
        await Promise.all(unread.splice(0, MAX_CONCURRENT_READS).map((name) => this.#get(name)));
      return { kind: "known", found: names.flatMap((name) => this.#known.get(name)?.claim ?? []) };
    } catch (error) {
      if (!hasStatus(error, 403)) return { kind: "unknown", detail: messageOf(error) };
      this.#forbiddenAt = now;
      return { kind: "forbidden" };
    }
  }

  async mark(names: readonly string[], mark?: GivenUpMark): Promise<Outcome> {
    const body = { metadata: { annotations: { [GIVEN_UP_ANNOTATION]: mark ? formatMark(mark) : null } } };
    const patch = (name: string): Promise<unknown> =>
      this.api
        .call(`persistentvolumeclaims/${name}`, { method: "PATCH", body })
        .finally(() => this.#known.delete(name));
    const errors = (await Promise.allSettled(names.map(patch))).flatMap((each): unknown =>
      each.status === "rejected" && !hasStatus(each.reason, 404) ? each.reason : [],
    );
    if (errors.length === 0) return APPLIED;
    const detail = messageOf(errors[0]);
    const forbidden = errors.every((error) => hasStatus(error, 403));
    return forbidden ? { result: "refused", reason: "api-forbidden", detail } : { result: "uncertain", detail };
  }

  async #get(name: string): Promise<void> {
    const claim = await readClaim(this.api, name).catch((error: unknown) =>
      hasStatus(error, 404) ? undefined : Promise.reject(error),
    );
    this.#known.set(name, { claim, at: performance.now() });
  }
}
