// Which pod may initiate a new replica set with `replSetInitiate`, and when.
import { addressOf } from "../core/addresses.js";
import { memberFor } from "../core/configuration.js";
import { holdsConfiguration, type FreshMongod } from "../core/mongod.js";
import { compareNames, wantedNames } from "../core/names.js";
import { canBePrimary, type Cluster, type Pod } from "../core/pod.js";
import { majorityOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { askToRead, foundClaims, type ReadRequest, type Policy, type Snapshot } from "../core/snapshot.js";
import { remaining } from "../core/timers.js";
import type { Observation } from "../core/view.js";
import { whyNotAdmissible } from "../identity/admission.js";
import { CLAIMS_RULE, possibleClaims, unseenClaims } from "../identity/claims.js";
import { withView } from "../identity/view.js";
import { advanceMemory, type Decision, type Memory, type PlanningContext } from "../membership/hysteresis.js";
import { offerOf, propose, waitFor } from "../executor/step.js";
import { addByHand } from "../membership/mongod-remedies.js";
import { formerStandalone } from "./standalone.js";
import { turnOfDecision, NOTHING_TO_DO, type Turn } from "../membership/turn.js";

/**
 * How long to wait for pods that have never started before a set is initiated without them, once a majority of the pods run mongods
 * that have never been in a set.
 */
const MAJORITY_FRESH_MS = 60_000;
/**
 * How long the list of pods must stay the same before a set is initiated, in cases where more pods may yet appear, as when the
 * StatefulSet cannot be read.
 */
const POD_LIST_STABLE_MS = 3000;

/**
 * The pod that initiates the set, unless another pod holds a former standalone's data. It has the lowest ordinal of the first
 * StatefulSet by name, or is the oldest pod if there is no StatefulSet. If that pod is missing, the set waits for it: no other empty
 * pod initiates in its place.
 */
export function firstPod({ pods, statefulSets }: Cluster): string | undefined {
  const electable = pods.filter(({ options, exclusion }) => canBePrimary(options) && exclusion !== "retired");
  const unread = electable.flatMap(({ statefulSet }) =>
    statefulSet === undefined || statefulSets.some(({ name }) => name === statefulSet)
      ? []
      : [{ name: statefulSet, firstOrdinal: 0 }],
  );
  const sets = [...statefulSets.filter((each) => each.electable && each.replicas > 0), ...unread];
  const [set] = sets.sort((a, b) => (a.name < b.name ? -1 : 1));
  if (set) return `${set.name}-${set.firstOrdinal}`;
  return electable.sort((a, b) => a.createdAt - b.createdAt || compareNames(a.name, b.name))[0]?.name;
}

interface PodsToAwait {
  /** The pods whose mongods must show that they have never been in a set, before a set is initiated. */
  readonly awaited: readonly string[];
  /** A further condition that must hold before a new set is initiated, such as an unchanged list of pods, and for how long it must hold. */
  readonly timer?: { readonly condition: string; readonly windowMs: number };
  /** True if a pod that does not exist yet might turn out to hold an earlier replica set. */
  readonly absentPodMayHoldSet: boolean;
}

function podsToAwait({ probes, self }: Snapshot, cluster: Cluster, policy: Policy): PodsToAwait {
  const { pods, statefulSets } = cluster;
  const isFresh = (pod: Pod): boolean => !pod.terminating && probes.get(pod.name)?.mongod.kind === "fresh";
  const notFresh = (among: readonly Pod[]): string[] => among.filter((pod) => !isFresh(pod)).map(({ name }) => name);
  const wanted = statefulSets.flatMap(wantedNames);
  const missing = (names: string[]): string[] =>
    names.filter((name) => !pods.some((pod) => pod.name === name && isFresh(pod)));
  const stablePodList = { condition: pods.map(({ uid }) => uid).join(), windowMs: POD_LIST_STABLE_MS };
  const first = firstPod(cluster) ?? self;
  // A pod with a former standalone's data waits for every pod before it initiates a set. The pod with the lowest ordinal may be about
  // to initiate one, from a list of pods that does not yet show this pod running.
  if (first !== self)
    return {
      awaited: missing([...new Set([first, ...wanted, ...pods.map(({ name }) => name)])]),
      timer: stablePodList,
      absentPodMayHoldSet: false,
    };
  if (policy.bootstrap === "eager")
    return { awaited: notFresh(pods.filter(({ running }) => running)), absentPodMayHoldSet: true };

  const allStatefulSetsKnown = pods.every(({ statefulSet }) => statefulSets.some(({ name }) => name === statefulSet));
  if (!allStatefulSetsKnown) return { awaited: notFresh(pods), timer: stablePodList, absentPodMayHoldSet: true };

  const unseen = missing(wanted);
  const started = notFresh(pods.filter((pod) => pod.started));
  if (unseen.length === 0 && started.length === 0) return { awaited: [], absentPodMayHoldSet: false };
  if (started.length > 0 || wanted.length - unseen.length < majorityOf(wanted.length)) {
    return { awaited: [...new Set([...unseen, ...started])], absentPodMayHoldSet: false };
  }
  return { awaited: [], timer: { condition: "a majority", windowMs: MAJORITY_FRESH_MS }, absentPodMayHoldSet: false };
}

function whyNotInitiator(snapshot: Snapshot, cluster: Cluster, local: FreshMongod, policy: Policy): Wait | undefined {
  const holder = [...snapshot.probes].find(
    ([, { mongod }]) => holdsConfiguration(mongod) || (mongod.kind === "unauthorized" && mongod.setName !== undefined),
  );
  if (holder) {
    const own = cluster.pods.find(({ name }) => name === snapshot.self);
    const { view } = withView({ ...snapshot, self: holder[0], local: holder[1].mongod });
    if (own && view?.primary?.ours === false && view.outsiders.includes(own) && !whyNotAdmissible(own, view))
      return addByHand(own.name, addressOf(own, view.naming), view.primary.entry.host);
    // The local mongod is read twice in one pass of the loop. It was in no set at the first read, but a primary may have added it to a
    // set before the second.
    const message =
      holder[0] === snapshot.self
        ? "This pod's mongod has just been given a configuration."
        : `${holder[0]} holds a configuration, so this pod waits for the primary to add it.`;
    return { reason: "awaiting-admission", message };
  }
  if (policy.bootstrap === "never") {
    const message = "MONGO_SIDECAR_BOOTSTRAP is never: this pod waits to be initiated by hand, or added by a primary.";
    return { reason: "bootstrap-off", message };
  }
  const { pod: standalone, wait } = formerStandalone(snapshot, cluster);
  if (wait) return wait;
  if (standalone && standalone.name !== snapshot.self) {
    const message = `${standalone.name} holds a standalone's data, so it initiates the set, and this pod waits to be added.`;
    return { reason: "awaiting-admission", message };
  }
  const first = standalone?.name ?? firstPod(cluster);
  if (first !== snapshot.self) {
    const initiator =
      first === undefined ? "No pod's options allow it to initiate a set" : `Only ${first} may initiate a set`;
    const ordinalIsGuessed =
      first !== undefined && !cluster.statefulSetsReadable && !cluster.pods.some(({ name }) => name === first);
    const hint = ordinalIsGuessed
      ? ` ${first} does not exist: if the StatefulSet's ordinals start higher, let the Role list statefulsets, or initiate by hand.`
      : "";
    return { reason: "awaiting-admission", message: `${initiator}; this pod waits for a primary to add it.${hint}` };
  }
  if (policy.configServer !== undefined && policy.configServer !== local.configServer) {
    const message = `CONFIG_SVR is ${policy.configServer}, but mongod runs ${local.configServer ? "with" : "without"} --configsvr. Change one of them.`;
    return { reason: "config-server-mismatch", message };
  }
  if (local.setName === undefined) {
    const message = "The set's name cannot be read: the login needs the getCmdLineOpts action to initiate.";
    return { reason: "role-insufficient", message };
  }
  return undefined;
}

function whyClaimsMayHoldSet(snapshot: Snapshot, cluster: Cluster): Wait | undefined {
  const { claims } = snapshot;
  if (claims.kind === "unknown") {
    const message = `The volume claims cannot be read (${claims.detail}), so no set is initiated until they can.`;
    return { reason: "api-unavailable", message };
  }
  // The mongod of a pod that has started will soon answer and show what its volume holds, so the status says to wait for the pod, and
  // does not blame the claim.
  const starting = cluster.pods.flatMap((pod) => (pod.started ? pod.claims : []));
  const found = foundClaims(snapshot);
  const unseen = unseenClaims(found, cluster, snapshot);
  if (unseen.length === 0) return undefined;
  if (unseen.every((name) => starting.includes(name))) {
    const message = `Waiting for a fresh mongod on ${unseen.join(", ")} before initiating a set.`;
    return { reason: "awaiting-pods", message };
  }
  const message =
    `No set is initiated: the volume claims ${unseen.join(", ")} may hold one, and no running mongod shows what is on them. ` +
    "Scale up, or repair their pods, so that they are seen. If their data is not wanted, delete those claims.";
  return { reason: "unseen-volumes", message };
}

/**
 * Where the Role may not read volume claims, a replaced volume in the pod with the lowest ordinal looks just like a new install, until
 * a second pod shows that its volume is empty too.
 */
function whyLonePodWaits({ claims, probes, self }: Snapshot, { pods }: Cluster, policy: Policy): Wait | undefined {
  const onClaims = pods.filter((pod) => pod.claims.length > 0 && !pod.options.arbiter);
  const others = onClaims.filter(({ name }) => name !== self);
  if (claims.kind !== "forbidden" || policy.bootstrap === "eager" || others.length === onClaims.length)
    return undefined;
  if (others.some(({ name }) => probes.get(name)?.mongod.kind === "fresh")) {
    // Under OrderedReady, the pods with the data are not created until the pods with lower ordinals are Ready.
    const unready = pods.filter(({ exclusion }) => exclusion).map(({ name }) => name);
    const message = `Waiting for ${unready.join(", ")} to be eligible before initiating a set.`;
    return unready.length > 0 ? { reason: "awaiting-pods", message } : undefined;
  }
  const message =
    `No set is initiated: ${self} is the only fresh pod on a volume claim, and the Role may not read claims, so other volumes may hold a set. ` +
    `A second fresh pod ends this wait. For a set of one, add ${CLAIMS_RULE} to the Role's rules; or, if no other volume holds a set, set MONGO_SIDECAR_BOOTSTRAP=eager.`;
  return { reason: "claims-unreadable", message };
}

function planBootstrap(snapshot: Snapshot, cluster: Cluster, local: FreshMongod, time: PlanningContext): Decision {
  const { policy } = time;
  const notInitiator = whyNotInitiator(snapshot, cluster, local, policy);
  const obstacle = notInitiator ?? whyClaimsMayHoldSet(snapshot, cluster);
  const { awaited, timer, absentPodMayHoldSet } = podsToAwait(snapshot, cluster, policy);
  const memory = advanceMemory(
    time,
    "fresh",
    timer && !notInitiator ? [{ kind: "fresh", subject: timer.condition }] : [],
  );
  if (obstacle) return { offer: waitFor(obstacle), memory };

  const pod = cluster.pods.find(({ name }) => name === snapshot.self);
  const host = pod && addressOf(pod, cluster.naming);
  const resolves = snapshot.probes.get(snapshot.self)?.resolves;
  if (awaited.length > 0 || !pod || !host || pod.exclusion || pod.optionsError || !resolves) {
    const what =
      awaited.length > 0 ? `${awaited.join(", ")} to show a fresh mongod` : "this pod to be eligible under its address";
    return {
      offer: waitFor({ reason: "awaiting-pods", message: `Waiting for ${what} before initiating a set.` }),
      memory,
    };
  }
  const lone = whyLonePodWaits(snapshot, cluster, policy);
  if (lone) return { offer: waitFor(lone), memory };
  const claimsRead = foundClaims(snapshot).length > 0;
  const proof = claimsRead
    ? " Every volume claim is empty, new or was never bound."
    : absentPodMayHoldSet || snapshot.claims.kind === "forbidden"
      ? " Volumes without a running pod could not be checked."
      : "";
  const settings = policy.settingsOfNewSet;
  const change = { kind: "initiate", setName: local.setName ?? "", member: memberFor(pod, 0, host), settings } as const;
  const step = { target: pod.name, precondition: { kind: "fresh" }, change } as const;
  const own = formerStandalone(snapshot, cluster).pod ? ", and only this one holds a standalone's data" : "";
  const message = `Initiate the set ${local.setName} with ${host}: no pod holds a configuration${own}.${proof}`;
  const dueInMs = timer ? remaining(memory.timers, "fresh", timer.condition, timer.windowMs) : 0;
  return { offer: offerOf(propose(step, "bootstrap", message, [pod.name], dueInMs)), memory };
}

export function initiateSet(
  observation: Observation,
  _state: unknown,
  time: PlanningContext,
): Turn<{ memory: Memory }> | ReadRequest {
  const { cluster, local, self, probes } = observation;
  if (local.kind !== "fresh" || cluster.kind !== "known") return NOTHING_TO_DO;
  // A pod with a former standalone's data may be the pod that initiates, whatever its ordinal.
  const mayInitiate = firstPod(cluster) === self || probes.get(self)?.unreplicated?.kind === "some";
  const formed = [...probes.values()].some(({ mongod }) => holdsConfiguration(mongod));
  return (
    askToRead(observation, { probes: cluster.pods.filter(({ name }) => mayInitiate || name === self) }) ??
    askToRead(observation, { claims: mayInitiate && !formed ? possibleClaims(cluster) : [] }) ??
    turnOfDecision(planBootstrap(observation, cluster, local, time))
  );
}
