// Where the `status` command gets its answer: from the primary's sidecar if it can, since that one holds the timers.
import { isUnauthorizedArbiter } from "../../core/mongod.js";
import type { Discovery, Pod } from "../../core/pod.js";
import type { Wait } from "../../core/reasons.js";
import { ask, type Ask } from "../../core/snapshot.js";
import type { Status } from "../../report/status-value.js";
import type { Observation } from "../../core/view.js";
import { readEvidence, stuckPodsIn, type Evidence } from "../../io/kube/evidence.js";
import { formatSelector, type Selector } from "../../discovery/selector.js";
import { KubernetesSource, listCluster } from "../../io/kube/source.js";
import type { Api, Reader } from "../../io/kube/api.js";
import { BLANK_STATE, decide, type Verdict } from "../../runtime/scheduler.js";
import { ClaimWatch } from "../../report/claim-watch.js";
import { bestInformed, combineStatuses, isFromPrimary } from "../../report/combine-status.js";
import { buildStatus } from "../../report/status.js";
import { answerOf, fetchStatus, httpPortOf } from "../../io/peers.js";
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

/** In a pod: read the set afresh, and take the next step and its countdown from the sidecar that will take it. */
export async function gatherInside(api: Api, settings: Settings): Promise<Status> {
  const observer = createObserver(settings, new KubernetesSource(api, settings.discovery));
  // A mongod that is in no set learns of one only from the others.
  const planner = (seen: Observation): Verdict | Ask =>
    ask(seen, { probes: seen.local.kind === "fresh" && seen.cluster.kind === "known" ? seen.cluster.pods : [] }) ??
    decide(seen, BLANK_STATE, settings.rules, 0);
  const { observation: snapshot, result: next } = await observeFully(observer, planner).finally(() => observer.close());
  const { cluster, self } = snapshot;
  const others = cluster.kind === "known" && isUnauthorizedArbiter(snapshot.local) ? cluster.pods : [];
  const reported = await askSidecars(undefined, others, settings);
  if (reported?.set) return reported;
  const [evidence, deletedClaims] = await Promise.all([evidenceFor(api, cluster), deletedClaimsIn(api, cluster)]);
  const own = buildStatus({ cluster, snapshot, next, evidence, deletedClaims, now: Date.now() });

  const primary =
    cluster.kind === "known" ? cluster.pods.find(({ name }) => name === own.set?.primary && name !== self) : undefined;
  const fromLocal = answerOf<Status>(self, fetchStatus("127.0.0.1", settings.httpPort));
  const fromLead = primary?.ips[0]
    ? answerOf<Status>(primary.name, fetchStatus(primary.ips[0], httpPortOf(primary, settings)))
    : fromLocal;
  const [localSidecar, leadSidecar] = await Promise.all([fromLocal, fromLead]);
  return combineStatuses({ own, leadSidecar, localSidecar, localMongodIsFresh: snapshot.local.kind === "fresh" });
}

/** Through the API server, if `api` is given, and else directly. */
async function askSidecars(
  api: Reader | undefined,
  pods: readonly Pod[],
  settings: Settings,
): Promise<Status | undefined> {
  const ask = async (pod: Pod): Promise<Status | undefined> => {
    const port = httpPortOf(pod, settings);
    const proxied = api && (await answerOf<Status>(pod.name, api.call(`pods/${pod.name}:${port}/proxy/status`)));
    return proxied ?? answerOf<Status>(pod.name, fetchStatus(pod.ips[0] ?? "", port));
  };
  const answers = pods.filter(({ ips, running }) => running && ips.length > 0).map(ask);
  const fromPrimary = answers.map(async (answer) =>
    isFromPrimary(await answer) ? answer : Promise.reject(new Error("not the primary")),
  );
  return Promise.any(fromPrimary).catch(async () => bestInformed(await Promise.all(answers)));
}

export const noSidecar = (command: string): string =>
  `No sidecar could be asked. That needs get on pods/proxy, and no NetworkPolicy in the way; or run ${command} in a pod with kubectl exec.`;

function whyUnasked(pods: readonly Pod[], { namespace }: Reader, selector: Selector): Wait {
  if (pods.length === 0)
    return { reason: "no-pods", message: `No pod in namespace ${namespace} matches ${formatSelector(selector)}.` };
  if (!pods.some(({ running }) => running)) return { reason: "awaiting-pods", message: "No pod is running yet." };
  return { reason: "no-sidecar", message: noSidecar("status") };
}

/** From a laptop: the sidecars' view, and what Kubernetes says of pods that do not run, read with the user's own permissions. */
export async function gatherOutside(api: Reader, settings: Settings, selector: Selector): Promise<Status> {
  const cluster = await listCluster(api, settings.discovery, selector);
  const pods = cluster.kind === "known" ? cluster.pods : [];
  const [evidence, leadSidecar] = await Promise.all([evidenceFor(api, cluster), askSidecars(api, pods, settings)]);
  const own = buildStatus({
    cluster,
    next: cluster.kind === "unknown" ? cluster : whyUnasked(pods, api, selector),
    evidence,
    now: Date.now(),
  });
  return combineStatuses({ own, leadSidecar, pods });
}
