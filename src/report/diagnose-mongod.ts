// Explains why a pod's mongod cannot be a member, and gives the remedy.
import { addressOf } from "../core/addresses.js";
import { horizonNames } from "../core/configuration.js";
import { configurationOf, isUnauthorizedArbiter, ownHost, type Mongod } from "../core/mongod.js";
import type { Naming, Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { Snapshot } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import { whyNotAdmissible } from "../identity/admission.js";
import { discardCommand, initScriptHint } from "../identity/claims.js";
import { describeBothSets, otherSets } from "../identity/two-sets.js";
import { describeMongod } from "../membership/mongod-remedies.js";

function diagnoseUnresolvedName(pod: Pod, naming: Naming): Wait {
  const { service = pod.subdomain } = naming;
  const remedy =
    service === pod.subdomain
      ? `DNS can lag a new pod by 30 s. If it lasts, check that the Service ${service} is headless, selects the pod and has publishNotReadyAddresses: true. ` +
        `The cluster domain is taken to be ${naming.domain}. If \`kubectl exec ${pod.name} -- cat /etc/resolv.conf\` shows another after "svc.", ` +
        "set KUBERNETES_CLUSTER_DOMAIN, or the chart's clusterDomain, to that."
      : `KUBERNETES_MONGO_SERVICE_NAME is ${service}, but the pod's subdomain (the StatefulSet's serviceName) is ${pod.subdomain ?? "not set"}. ` +
        "Make both name one headless Service with publishNotReadyAddresses: true.";
  return { reason: "name-unresolved", message: `${addressOf(pod, naming)} does not resolve to ${pod.name}. ${remedy}` };
}

function diagnoseUnreachable(pod: Pod, mongod: Mongod, { self, local }: Snapshot): Wait {
  if (mongod.kind !== "silent" || mongod.cause !== "refused") return describeMongod(mongod, pod.name);
  const flags = `--bind_ip_all${pod.ips[0]?.includes(":") ? " and --ipv6" : ""}`;
  if (pod.name === self && local.kind !== "silent") {
    const message = `${pod.name}'s mongod answers on loopback, but not at ${pod.ips[0]}. Start it with ${flags}.`;
    return { reason: "loopback-only", message };
  }
  const message = `${pod.name} refuses connections at ${pod.ips[0]} port ${pod.port}, as it does while mongod restarts. If that lasts while mongod runs, it listens on another port, or on loopback only and needs ${flags}.`;
  return { reason: "mongod-unreachable", message };
}

export function diagnoseMongod(pod: Pod, mongod: Mongod, observation: Observation): Wait | undefined {
  const { view, cluster, probes } = observation;
  const { name } = pod;
  const { unreplicated, resolves } = probes.get(name) ?? {};
  if (["silent", "stopping", "standalone"].includes(mongod.kind)) return diagnoseUnreachable(pod, mongod, observation);
  if (isUnauthorizedArbiter(mongod)) return undefined;
  if (!view) {
    if (mongod.kind === "unauthorized" || mongod.kind === "loading") return describeMongod(mongod, name);
    return cluster.kind === "known" && resolves === false ? diagnoseUnresolvedName(pod, cluster.naming) : undefined;
  }
  const reason = whyNotAdmissible(pod, view);
  if (reason === "name-unresolved") return diagnoseUnresolvedName(pod, view.naming);
  if (!reason || reason === "no-answer" || reason === "bad-annotation" || reason === "name-unchecked") return undefined;

  // The status advises on data that joining the set would erase only if the sidecar has searched the pod for such data. A sidecar
  // skips that search while it is keeping its own mongod from being primary.
  if (reason === "data-unknown" && !unreplicated) return undefined;

  const { config } = view;
  const mongodConfig = configurationOf(mongod);
  const other = otherSets(view).find((each) => each.config.setId === mongodConfig?.setId);
  const detail = unreplicated && unreplicated.kind !== "none" ? unreplicated.detail : "it has not been read";
  const messages = {
    "other-set": `${name} holds another set, and is left untouched. ${other && describeBothSets(other, view)}`,
    "other-set-name": `${name}'s mongod runs with --replSet ${"setName" in mongod ? mongod.setName : mongodConfig?.name}, but this set is ${config.name}. Change the flag.`,
    "other-name": `${name}'s mongod already serves a set of this name as ${ownHost(mongod) ?? "a member that we cannot identify"}. Give that member the pod's own name.`,
    "holds-data": `${name} holds ${detail}, from a run without --replSet, and joining would erase that.${initScriptHint(observation)} To erase it, save what you need, and run ${discardCommand(name)}.`,
    "data-unknown": `What ${name} holds is unknown (${detail}), and joining could erase it. Set MONGO_SIDECAR_KEYFILE so that the sidecar can look. If nothing on its volume is wanted, run ${discardCommand(name)}.`,
    diverged: `${name} was left out of a forced configuration, and has writes that the set lacks (${detail}). It is not added. To save them, start its mongod without --replSet and run mongodump. To discard them, delete its claim and its pod.`,
    "horizons-differ": `Every member needs the horizons ${horizonNames(config.members[0]?.horizons)}. Give ${name} the annotation mongo-k8s-sidecar/horizons with exactly those.`,
  };
  return { reason, message: messages[reason] };
}
