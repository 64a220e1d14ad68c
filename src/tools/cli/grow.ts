// `kubectl mongo-sidecar grow` enlarges the volumes. A claim template cannot change, so the StatefulSet is recreated while its pods run.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type V1PersistentVolumeClaim, type V1StatefulSet } from "@kubernetes/client-node";
import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";
import { PREFIX } from "../../core/names.js";
import { Kubectl } from "../../io/kube/kubectl.js";
import { InputError, messageOf } from "../../core/values.js";
import { say } from "./in-pod.js";
import { RemoteSet } from "./remote.js";

/** The annotation in which the chart records its `storage.size`, since the chart cannot change an existing StatefulSet's claim template. */
const WANTED_SIZE_ANNOTATION = `${PREFIX}storage-size`;

const bytesIn = (quantity = "0"): number => Number(quantityToScalar(quantity));
const sizeOf = ({ spec }: V1PersistentVolumeClaim): string | undefined => spec?.resources?.requests?.storage;
const requestFor = (storage: string): object => ({ resources: { requests: { storage } } });

export function parseSize(typed: string): string {
  const [, number, unit = "", binary = ""] = /^(\d+(?:\.\d+)?) ?([MGT])(i?)B?$/i.exec(typed.trim()) ?? [];
  if (!number) throw new InputError(`--size is ${JSON.stringify(typed)}: expected a size such as 20Gi.`);
  return `${number}${unit.toUpperCase()}${binary.toLowerCase()}`;
}

interface Growth {
  readonly set: V1StatefulSet;
  readonly size: string;
  /** The volume claims that must grow because they are smaller than `size`, including the claims of pods that were scaled away. */
  readonly claims: readonly string[];
  readonly replacesTemplate: boolean;
}

function growthOf(set: V1StatefulSet, all: readonly V1PersistentVolumeClaim[], asked?: string): Growth[] {
  const { name, annotations } = set.metadata ?? {};
  const isArbiter = set.spec?.template.metadata?.annotations?.[`${PREFIX}arbiter`] === "true";
  const size = (isArbiter ? undefined : asked) ?? annotations?.[WANTED_SIZE_ANNOTATION];
  const [template, ...others] = set.spec?.volumeClaimTemplates ?? [];
  if (!size || !template) return [];
  if (others.length > 0)
    throw new InputError(`${name} has several claim templates. See "Grow the volumes" in docs/runbooks.md.`);
  if (bytesIn(size) < bytesIn(sizeOf(template)))
    throw new InputError(`The volumes of ${name} have ${sizeOf(template)}, and cannot shrink to ${size}.`);
  const replacesTemplate = bytesIn(size) > bytesIn(sizeOf(template));
  if (replacesTemplate && set.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete")
    throw new InputError(
      `${name} has to be made again, and its claims are to be deleted with it. Set its retention whenDeleted to Retain first.`,
    );
  const claims = all
    .filter(
      (claim) =>
        claim.metadata?.name?.replace(/-\d+$/, "") === `${template.metadata?.name}-${name}` &&
        bytesIn(sizeOf(claim)) < bytesIn(size),
    )
    .map((claim) => `persistentvolumeclaim/${claim.metadata?.name}`);
  return replacesTemplate || claims.length > 0 ? [{ set, size, claims, replacesTemplate }] : [];
}

async function replaceTemplate(cluster: Kubectl, { set, size }: Growth): Promise<void> {
  const { name, namespace, labels, annotations, ownerReferences, managedFields } = set.metadata ?? {};
  const spec = structuredClone(set.spec);
  for (const template of spec?.volumeClaimTemplates ?? []) Object.assign(template.spec ?? {}, requestFor(size));
  const metadata = { name, namespace, labels, annotations, ownerReferences };
  const directory = mkdtempSync(join(tmpdir(), "grow-"));
  const path = join(directory, `${name}.json`);
  writeFileSync(
    path,
    JSON.stringify({
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata,
      spec,
    }),
  );
  // A dry run tests whether the StatefulSet could be created again, before it is deleted. The API server checks permissions and
  // admission policies before it finds the name taken, so AlreadyExists means that creation is allowed.
  await cluster.run("create", "--dry-run=server", "-f", path).catch((error: unknown) => {
    if (!messageOf(error).includes("(AlreadyExists)")) throw error;
  });
  say(`Making ${name} again, while its pods keep running. If this is interrupted, run: kubectl create -f ${path}`);
  await cluster.run("delete", `statefulset/${name}`, "--cascade=orphan");
  await cluster.run("create", "-f", path);
  // The old `managedFields` are put back. Otherwise kubectl would own the StatefulSet's fields, and Helm or Argo CD would meet conflicts.
  await cluster.run(
    "patch",
    `statefulset/${name}`,
    "--type=merge",
    "-p",
    JSON.stringify({ metadata: { managedFields } }),
  );
  rmSync(directory, { recursive: true });
}

export async function grow(remote: RemoteSet, size?: string): Promise<number> {
  const { cluster } = remote;
  const [sets, { items }] = await Promise.all([
    remote.statefulSets(),
    cluster.call<{ items: V1PersistentVolumeClaim[] }>("persistentvolumeclaims"),
  ]);
  if (!size && !sets.some(({ metadata }) => metadata?.annotations?.[WANTED_SIZE_ANNOTATION]))
    throw new InputError("Say how large the volumes should be, as in --size 20Gi.");
  const growths = sets.flatMap((set) => growthOf(set, items, size));
  // Every patch gets a dry run first, since the API server refuses to grow a claim whose StorageClass does not allow expansion.
  for (const dryRunFlags of [["--dry-run=server"], []])
    for (const growth of growths.filter(({ claims }) => claims.length > 0))
      await cluster.run(
        "patch",
        ...growth.claims,
        ...dryRunFlags,
        "--type=merge",
        "-p",
        JSON.stringify({ spec: requestFor(growth.size) }),
      );
  for (const growth of growths) {
    if (growth.replacesTemplate) await replaceTemplate(cluster, growth);
    say(`${growth.set.metadata?.name} and its claims now ask for ${growth.size}.`);
  }
  say(
    growths.length > 0
      ? "`kubectl get pvc` shows when the storage has followed. Now upgrade or apply once more, with that size: Kubernetes refuses a rollback to a revision that has the old one."
      : "The volumes have that size already.",
  );
  return 0;
}
