// Fencing: a mongod that must not take writes is stepped down and frozen (`replSetFreeze`) by its own sidecar, for as long as the reason
// lasts. The reason is either that the `recover` command dropped the mongod from the set, or that the pods hold two replica sets.
import { givenUpIn, type Configuration } from "../core/configuration.js";
import { ifKnown } from "../core/fact.js";
import { configurationOf, holdsConfiguration, isPrimary, membershipDigestOf, seesPrimary } from "../core/mongod.js";
import { GIVEN_UP_ANNOTATION, wantedNames } from "../core/names.js";
import type { VolumeClaim } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import { askToRead, foundClaims, type ReadRequest } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import { canTakeWrites, describeBothSets, otherSets } from "../identity/two-sets.js";
import { afterObservationGap, type Memory, type PlanningContext } from "../membership/hysteresis.js";
import { propose, type Proposal } from "../executor/step.js";
import type { Effects } from "../executor/steps/kind.js";
import type { Change } from "../executor/table.js";
import { holdsUpLaterPod } from "./ordered-start.js";
import { newestSurvivor, survivorsOf } from "./drop-voters.js";
import { whyNoStepIsTaken, type Turn } from "../membership/turn.js";

/**
 * While a mongod is fenced (kept from being primary), a reconcile pass runs at least this often to renew `replSetFreeze`, whatever the
 * usual pause between passes.
 */
const RENEW_FREEZE_MS = 2000;

/**
 * While a member is down or a pod is no member, the primary's sidecar checks this often whether the `recover` command has annotated a
 * volume claim as dropped from the set.
 */
const REREAD_MARKS_MS = 10_000;

export interface Fencing extends Wait {
  /** Whether the pod may be Ready although its mongod is fenced (kept from being primary). */
  readonly ready: boolean;
  /**
   * The volume claims that the `recover` command annotated as dropped from the set, if those are why the mongod is kept from being primary.
   */
  readonly marked?: readonly string[];
  /**
   * Set while the local mongod is kept from being primary because other pods hold a second replica set that takes precedence. It
   * records that set, the pods that were seen to hold it, and when they were last seen.
   */
  readonly rival?: { readonly setId: string; readonly pods: readonly string[]; readonly seenAt: number };
}

export interface FenceState {
  /** Why the local mongod is fenced (kept from being primary). Absent if it is not fenced. */
  readonly fencing?: Fencing;
  /** True if `replSetFreeze` has been sent to the local mongod, and has not been lifted. */
  readonly frozen?: boolean;
  /**
   * When the volume claims were last checked for the given-up annotation that the `recover` command puts on the claims of the pods that it
   * drops, and how the local mongod saw the set then. Absent if the claims have not been read since that mongod started.
   */
  readonly checked?: { readonly at: number; readonly membershipDigest: string };
  /**
   * The sidecar has tried to remove the annotation that marks its pod's volume claims as dropped by the `recover` command. The Role may not
   * allow that, so it is tried only once.
   */
  readonly unmarkTried?: boolean;
}

/**
 * A pod whose mongod is kept from being primary is normally not Ready. It is made Ready if, under OrderedReady, it would otherwise
 * keep the StatefulSet from creating the later pods, which hold the replica set that is in use.
 */
const mustBeReady = ({ cluster, members, snapshot }: ReplicaSetView, others: readonly string[]): boolean =>
  holdsUpLaterPod(cluster, snapshot.self, [...members.map(({ name }) => name), ...others]);

const markedClaims = ({ snapshot, config }: ReplicaSetView): VolumeClaim[] =>
  foundClaims(snapshot).filter(({ mark }) => mark?.setId === config.setId);

function ownMarkedClaims(view: ReplicaSetView): string[] {
  const own = view.cluster.pods.find(({ name }) => name === view.snapshot.self)?.claims ?? [];
  return markedClaims(view).flatMap(({ name }) => (own.includes(name) ? name : []));
}

/**
 * Keeps a mongod from being primary if it holds a configuration from before the `recover` command dropped members. The given-up annotation
 * that `recover` left on any pod's volume claim is reason enough, since an emptied pod can fetch such a configuration from a dropped
 * volume.
 */
function givenUpFencing(view: ReplicaSetView): Fencing | undefined {
  const { self, local, ownUnreplicated } = view.snapshot;
  const held = configurationOf(local) ?? view.config;
  const marked = markedClaims(view).map(({ name }) => name);
  const before = Math.max(...markedClaims(view).map(({ mark }) => mark?.before ?? 0));
  const stillOut =
    local.kind !== "member" && ownMarkedClaims(view).length > 0 && givenUpIn(held.members).includes(self);
  if (held.version >= before && !stillOut) return undefined;

  const fenced = `${self} is fenced, and takes no writes: a recovery gave up the configuration that its volume holds.`;
  const recoveredSetHasPrimary = view.config.version >= before && view.primarySeenBy !== undefined;
  if (!recoveredSetHasPrimary) {
    const recoverIn = newestSurvivor(survivorsOf(view)) ?? self;
    const message =
      `${fenced} Bring back the pods that the recovery kept. Only if their volumes are lost, with every write since, ` +
      `run \`mongo-k8s-sidecar recover\` in the sidecar of ${recoverIn}. If that recovery was never completed, remove its given-up annotations from the volume claims: ` +
      `kubectl -n ${view.naming.namespace} annotate pvc ${marked.join(" ")} ${GIVEN_UP_ANNOTATION}-`;
    // A member that the `recover` command kept in the set is frozen only until it gets the new configuration. Its pod stays Ready, since
    // the pod's DNS name must resolve for the mongod to get that configuration.
    const keptByRecovery = view.config.version >= before && view.members.some(({ name }) => name === self);
    return { reason: "given-up", message, marked, recoverIn, ready: keptByRecovery || mustBeReady(view, []) };
  }
  const { kind = "unknown" } = ifKnown(ownUnreplicated) ?? {};
  const discards = view.cluster.pods.some(({ name, options }) => name === self && options.discardData);
  const admissible = kind === "none" || (kind === "unknown" && discards);
  const advice = admissible
    ? "It has no write that the set lacks, and waits to be added."
    : `It ${kind === "some" ? "has" : "may have"} writes that the set lacks. To save them, start its mongod without --replSet and run mongodump. To discard them, delete its claim and its pod.`;
  return {
    reason: "given-up",
    message: `${fenced} ${advice}`,
    marked,
    ready: admissible || mustBeReady(view, []),
  };
}

/**
 * Of two replica sets among the pods, the older takes precedence, and the younger is kept from having a primary. But an older set of
 * one member yields to a set of several.
 */
function takesPrecedence(one: Configuration, other: Configuration): boolean {
  const isOlder = one.setId < other.setId;
  const [older, younger] = isOlder ? [one, other] : [other, one];
  return isOlder !== (older.members.length === 1 && younger.members.length > 1);
}

function twoSetsFencing(
  view: ReplicaSetView,
  previous: Fencing | undefined,
  { policy, now }: PlanningContext,
): Fencing | undefined {
  const { cluster, config, snapshot } = view;
  const rivals = otherSets(view).filter(
    (other) => other.config.name === config.name && takesPrecedence(other.config, config),
  );
  const prevailing = rivals.find(canTakeWrites);
  if (prevailing) {
    const pods = prevailing.holders.map(({ name }) => name);
    const message = `${snapshot.self} is fenced, and takes no writes: there are two sets among the pods. ${describeBothSets(prevailing, view)}`;
    return {
      reason: "two-sets",
      message,
      ready: mustBeReady(view, pods),
      rival: { setId: prevailing.config.setId, pods, seenAt: now },
    };
  }
  if (!previous?.rival) return undefined;
  // A second replica set that took precedence over the local mongod's set may be out of sight only because it is restarting. So the
  // local mongod may be primary again only once each of that set's pods is seen to hold other data, or is scaled away.
  const { setId, pods, seenAt } = previous.rival;
  const wanted = [...cluster.pods.map(({ name }) => name), ...cluster.statefulSets.flatMap(wantedNames)];
  const mayReturn = !cluster.statefulSetsReadable && now - seenAt < policy.deadMs;
  const mayHold = (podName: string): boolean => {
    const mongod = snapshot.probes.get(podName)?.mongod;
    if (holdsConfiguration(mongod))
      return mongod.config.setId === setId && rivals.some((other) => other.config.setId === setId);
    const follows = view.members.some(({ name, healthy }) => name === podName && healthy);
    return mongod?.kind !== "fresh" && !follows && (mayReturn || wanted.includes(podName));
  };
  return pods.some(mayHold) ? { ...previous, ready: mustBeReady(view, pods) } : undefined;
}

function fencingOf(
  { view, local, claims }: Observation,
  previous: Fencing | undefined,
  time: PlanningContext,
): Fencing | undefined {
  if (!view) return local.kind === "fresh" ? undefined : previous;
  const marksUnread = claims.kind !== "known" && previous?.reason === "given-up";
  return (marksUnread ? previous : givenUpFencing(view)) ?? twoSetsFencing(view, previous, time);
}

/**
 * Asks which volume claims the `recover` command has annotated as dropped from the set, since that annotation on any voter's claim can keep
 * the local mongod from being primary. While every pod is a healthy member, no recovery can have annotated a claim, so the claims are not
 * read again.
 */
function askForMarks(view: ReplicaSetView, { fencing, checked }: FenceState, now: number): ReadRequest | undefined {
  const { snapshot, cluster, members, outsiders, primary } = view;
  const { self, local } = snapshot;
  const unsettled = outsiders.length > 0 || members.some(({ ours, down }) => ours && down);
  const mayHaveBeenGivenUp =
    !seesPrimary(local) || (isPrimary(local) && unsettled && now - (checked?.at ?? 0) >= REREAD_MARKS_MS);
  if (!fencing && checked?.membershipDigest === membershipDigestOf(local) && !mayHaveBeenGivenUp) return undefined;
  const voting = cluster.pods.filter(
    (pod) => pod.name === self || members.some((each) => each.pod === pod && each.voting),
  );
  return askToRead(snapshot, {
    claims: [...new Set([...voting.flatMap(({ claims }) => claims), ...(fencing?.marked ?? [])])],
    probes: fencing ? cluster.pods : [],
    ownUnreplicated: fencing?.reason === "given-up" && primary?.name !== self ? primary?.pod : undefined,
  });
}

function fenceStep(
  observation: Observation,
  { fencing, frozen = false, unmarkTried }: FenceState,
): Proposal | undefined {
  const { self, local, view } = observation;
  // A mongod that is still loading its configuration cannot stand for election, and refuses `replSetFreeze`.
  if (local.kind !== "member" && local.kind !== "outside") return undefined;
  const proposeOnSelf = (change: Change, { reason, message, recoverIn }: Wait): Proposal => ({
    ...propose({ target: self, precondition: { kind: "holds", setId: local.config.setId }, change }, reason, message, [
      self,
    ]),
    attemptKey: String(isPrimary(local)),
    recoverIn,
  });
  if (fencing) return frozen || view ? proposeOnSelf({ kind: frozen ? "renew-fence" : "fence" }, fencing) : undefined;
  const claims = view && !unmarkTried ? ownMarkedClaims(view) : [];
  if (!view || (!frozen && claims.length === 0)) return undefined;
  const message = `Lift the fence of ${self}: its mongod holds the set that is in use.`;
  return proposeOnSelf(
    { kind: "unfence", frozen: frozen && !isPrimary(local), claims },
    { reason: "fence-lifted", message },
  );
}

/**
 * Sets, renews or lifts the `replSetFreeze` that keeps the local mongod from being primary. Meanwhile its sidecar takes no other step.
 */
export function fenceIfNeeded(
  observation: Observation,
  { fence: previous, memory }: { readonly fence: FenceState; readonly memory: Memory },
  time: PlanningContext,
): Turn<{ fence: FenceState; memory?: Memory }> | ReadRequest {
  const { view, cluster, claims, local } = observation;
  const unread = view && askForMarks(view, previous, time.now);
  if (unread) return unread;
  const found = fencingOf(observation, previous.fencing, time);
  const membershipDigest = membershipDigestOf(local);
  const wasRead =
    view &&
    claims.kind !== "unknown" &&
    (claims.kind !== "not-read" || previous.checked?.membershipDigest !== membershipDigest);
  const checked = wasRead
    ? { at: time.now, membershipDigest }
    : holdsConfiguration(local)
      ? previous.checked
      : undefined;
  const fence = { ...previous, fencing: found, checked, unmarkTried: previous.unmarkTried && !found };
  const proposal = fenceStep(observation, fence);
  const wait = found ?? proposal;
  // While the set is paused, no mongod is newly frozen or unfrozen. A `replSetFreeze` that is already in place is still renewed.
  const isPaused = cluster.kind === "known" && whyNoStepIsTaken(cluster) !== undefined && !(found && fence.frozen);
  if (!wait || isPaused) return { kind: "turn", stateChanges: { fence } };
  const offer = { proposals: proposal ? [proposal] : [], wait, alwaysReportWait: true };
  return {
    kind: "turn",
    stateChanges: { fence, memory: afterObservationGap(memory) },
    offer,
    skipsDeclarationsAndStamp: true,
    nextPassInMs: RENEW_FREEZE_MS,
  };
}

export function fenceAfter(state: FenceState, { fence }: Effects): FenceState {
  if (fence === "lifted") return { checked: state.checked, unmarkTried: true };
  return fence === "set" ? { ...state, frozen: true } : state;
}
