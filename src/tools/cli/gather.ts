// Fetches what the `status` command needs. The primary's sidecar is asked if possible, since only that sidecar knows how long each
// problem has lasted, and when it will act.
import { isUnauthorizedArbiter } from "../../core/mongod.js";
import type { Discovery, Pod } from "../../core/pod.js";
import type { Wait } from "../../core/reasons.js";
import { askToRead, type ReadRequest } from "../../core/snapshot.js";
import type { Status } from "../../report/status-value.js";
import type { Observation } from "../../core/view.js";
import { readEvidence, stuckPodsIn, type Evidence } from "../../io/kube/evidence.js";
import { formatSelector, type Selector } from "../../discovery/selector.js";
import { KubernetesSource, listCluster } from "../../io/kube/source.js";
import type { Api, Reader } from "../../io/kube/api.js";
import { BLANK_STATE, decide, type PassPlan } from "../../runtime/scheduler.js";
import { ClaimWatch } from "../../report/claim-watch.js";
import { bestInformed, combineStatuses, isFromPrimary } from "../../report/combine-status.js";
import { buildStatus } from "../../report/status.js";
import { replyIfFromPod, fetchRoute, httpPortOf } from "../../io/peers.js";
import { createObserver } from "../../runtime/sidecar.js";
import type { Settings } from "../../io/settings/settings.js";
import { observeFully } from "./observe.js";

async function deletedClaimsIn(api: Api, cluster: Discovery): Promise<ReadonlySet<string>> {
  const claims = new ClaimWatch(api);
  await claims.refresh(cluster);
  return claims.deleted;
}

async function evidenceFor(api: Reader, cluster: Discovery): Promise<Map<string, Evidence>> {
  return new Map(
    await Promise.all(stuckPodsIn(cluster).map(async (pod) => [pod.uid, await readEvidence(api, pod)] as const)),
  );
}

/** For the `status` command in a pod: reads Kubernetes and the mongods afresh, and asks this pod's sidecar and the primary's sidecar. */
export async function gatherInPod(api: Api, settings: Settings): Promise<Status> {
  const observer = createObserver(settings, new KubernetesSource(api, settings.discovery));
  // If the local mongod has no replica set configuration, only the other pods' mongods can show that a set exists.
  const planner = (seen: Observation): PassPlan | ReadRequest =>
    askToRead(seen, {
      probes: seen.local.kind === "fresh" && seen.cluster.kind === "known" ? seen.cluster.pods : [],
    }) ?? decide(seen, BLANK_STATE, settings.policy, 0);
  const { observation: snapshot, result: next } = await observeFully(observer, planner).finally(() => observer.close());
  const { cluster, self } = snapshot;
  // An arbiter refuses the sidecar's login, so in an arbiter's pod the command relays another sidecar's status.
  const podsToAsk = cluster.kind === "known" && isUnauthorizedArbiter(snapshot.local) ? cluster.pods : [];
  const reported = await askSidecars(undefined, podsToAsk, settings);
  if (reported?.set) return reported;
  const [evidence, deletedClaims] = await Promise.all([evidenceFor(api, cluster), deletedClaimsIn(api, cluster)]);
  const own = buildStatus({ cluster, snapshot, next, evidence, deletedClaims, now: Date.now() });

  const primary =
    cluster.kind === "known" ? cluster.pods.find(({ name }) => name === own.set?.primary && name !== self) : undefined;
  const fromLocal = replyIfFromPod<Status>(self, fetchRoute("127.0.0.1", settings.httpPort));
  const fromLead = primary?.ips[0]
    ? replyIfFromPod<Status>(primary.name, fetchRoute(primary.ips[0], httpPortOf(primary, settings)))
    : fromLocal;
  const [localSidecar, leadSidecar] = await Promise.all([fromLocal, fromLead]);
  return combineStatuses({ own, leadSidecar, localSidecar, localMongodIsFresh: snapshot.local.kind === "fresh" });
}

/** Returns the best status that the pods' sidecars give. Each sidecar is asked through `api`, if given, and else at its pod's IP. */
async function askSidecars(
  api: Reader | undefined,
  pods: readonly Pod[],
  settings: Settings,
): Promise<Status | undefined> {
  const ask = async (pod: Pod): Promise<Status | undefined> => {
    const port = httpPortOf(pod, settings);
    const proxied = api && (await replyIfFromPod<Status>(pod.name, api.call(`pods/${pod.name}:${port}/proxy/status`)));
    return proxied ?? replyIfFromPod<Status>(pod.name, fetchRoute(pod.ips[0] ?? "", port));
  };
  const answers = pods.filter(({ ips, running }) => running && ips.length > 0).map(ask);
  const fromPrimary = answers.map(async (answer) =>
    isFromPrimary(await answer) ? answer : Promise.reject(new Error("not the primary")),
  );
  return Promise.any(fromPrimary).catch(async () => bestInformed(await Promise.all(answers)));
}

export const noSidecarMessage = (command: string): string =>
  `No sidecar could be asked. That needs get on pods/proxy, and no NetworkPolicy in the way; or run ${command} in a pod with kubectl exec.`;

function whyNoSidecarAnswered(pods: readonly Pod[], { namespace }: Reader, selector: Selector): Wait {
  if (pods.length === 0)
    return { reason: "no-pods", message: `No pod in namespace ${namespace} matches ${formatSelector(selector)}.` };
  if (!pods.some(({ running }) => running)) return { reason: "awaiting-pods", message: "No pod is running yet." };
  return { reason: "no-sidecar", message: noSidecarMessage("status") };
}

/**
 * For the `status` command outside a pod: asks the sidecars, and reads the Events and claims of stuck pods with the user's own permissions.
 */
export async function gatherOutsidePod(api: Reader, settings: Settings, selector: Selector): Promise<Status> {
  const cluster = await listCluster(api, settings.discovery, selector);
  const pods = cluster.kind === "known" ? cluster.pods : [];
  const [evidence, leadSidecar] = await Promise.all([evidenceFor(api, cluster), askSidecars(api, pods, settings)]);
  const own = buildStatus({
    cluster,
    next: cluster.kind === "unknown" ? cluster : whyNoSidecarAnswered(pods, api, selector),
    evidence,
    now: Date.now(),
  });
  return combineStatuses({ own, leadSidecar, pods });
}
