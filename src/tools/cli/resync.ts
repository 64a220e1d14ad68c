// `kubectl mongo-sidecar resync` deletes a member's claims and pod, with the user's credentials: the sidecar's Role allows no deletion.
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { readClaim } from "../../io/kube/claims.js";
import { historyOfVolume, whyResyncIsRefused } from "./resync-plan.js";
import { refuse, say } from "./in-pod.js";
import { RemoteSet } from "./remote.js";

const POLL_MS = 2000;

export async function resync(set: RemoteSet, pod: string, discard = false): Promise<number> {
  const { cluster } = set;
  const [status, notes] = await Promise.all([set.status(), set.notes()]);
  if (!status.members.some(({ name }) => name === pod)) return refuse(`The set has no pod ${pod}.`);
  const { metadata, spec } = await cluster.call<V1Pod>(`pods/${pod}`);
  // Only claims from the StatefulSet's volumeClaimTemplates are deleted, since the StatefulSet creates those again.
  const names =
    spec?.volumes?.flatMap((volume) =>
      volume.persistentVolumeClaim?.claimName === `${volume.name}-${pod}` ? `${volume.name}-${pod}` : [],
    ) ?? [];
  if (names.length === 0) return refuse(`${pod} has no claim from a StatefulSet's template.`);
  const claims = await Promise.all(names.map((name) => readClaim(cluster, name)));
  const madeAt = Math.min(...claims.map(({ createdAt }) => createdAt));
  const reason = whyResyncIsRefused(status, {
    pod,
    discard,
    givenUp: claims.some(({ hasGivenUpAnnotation }) => hasGivenUpAnnotation),
    now: Date.now(),
    ...historyOfVolume(notes, pod, madeAt),
  });
  if (reason) return refuse(reason);

  const toDelete = [...names.map((name) => `persistentvolumeclaim/${name}`), `pod/${pod}`];
  // The dry run checks that both deletions are allowed. A claim deleted without its pod would be lost at the pod's next restart.
  await cluster.run("delete", "--wait=false", "--dry-run=server", ...toDelete);
  await cluster.run("delete", "--wait=false", ...toDelete);
  say(`Deleted ${toDelete.join(" and ")}. The sync goes on if you stop this command.`);
  for (let shown = ""; ; await sleep(POLL_MS)) {
    const next = await cluster.call<V1Pod>(`pods/${pod}`).catch(() => undefined);
    const isNew = next !== undefined && next.metadata?.uid !== metadata?.uid;
    const { members, findings } = await set.status();
    const [row, finding] = [members.find(({ name }) => name === pod), findings.find((each) => each.pod === pod)];
    if (isNew && row?.pod === "eligible" && (row.state === "secondary" || row.state === "arbiter") && !finding) {
      say(`${pod} is a healthy member again.`);
      return 0;
    }
    const text = row?.sync ? `${pod} has copied ${Math.floor(100 * row.sync.copied)}%.` : (finding?.message ?? shown);
    if (text !== shown) say((shown = text));
  }
}
