// Fencing. A mongod that must not take writes is stepped down and frozen by its own sidecar, for as long as the reason lasts.
import { givenUpIn, type Configuration } from "../core/configuration.js";
import { configurationOf, dataOf, holdsConfiguration, isPrimary, seesPrimary } from "../core/mongod.js";
import { compareNames, splitOrdinal, wantedNames } from "../core/names.js";
import type { VolumeClaim } from "../core/pod.js";
import { majorityOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { propose, type Change, type Proposal } from "../core/step.js";
import { describeBoth, otherSets, type HeldSet } from "../identity/two-sets.js";
import type { Observation, ReplicaSetView } from "../identity/view.js";
import { newestSurvivor, survivorsOf } from "./recover.js";

/** A freeze ends when mongod restarts, and nothing shows whether it is in force. */
const RENEW_MS = 1000;

export interface Fencing extends Wait {
  /** Whether the pod may be Ready all the same. */
  readonly ready: boolean;
  /** The other set, and the pods that have been seen to hold it. */
  readonly rival?: { readonly setId: string; readonly pods: readonly string[] };
}

export interface FenceState {
  readonly fencing?: Fencing;
  /** When the freeze was last sent. Absent once it has been lifted. */
  readonly frozenAt?: number;
  /** A Role may not allow taking a mark off, so that is tried once. */
  readonly unmarked?: boolean;
}

const votersIn = ({ members }: Configuration): number => members.filter(({ votes }) => votes > 0).length;

/** Under OrderedReady, a pod that is not Ready keeps the later ones from being created. They may be the live set. */
function holdsUpLaterPod({ cluster, members, snapshot: { self } }: ReplicaSetView, others: readonly string[]): boolean {
  const { pods, statefulSets, statefulSetsReadable } = cluster;
  const expected = statefulSetsReadable
    ? statefulSets.flatMap(wantedNames)
    : [...members.map(({ name }) => name), ...others];
  const isLater = (name: string): boolean =>
    splitOrdinal(name)?.family === splitOrdinal(self)?.family && compareNames(name, self) > 0;
  return expected.some((name) => isLater(name) && !pods.some((pod) => pod.name === name));
}

function markedClaims({ snapshot: { claims }, config }: ReplicaSetView): VolumeClaim[] {
  return claims?.kind === "known" ? claims.found.filter(({ mark }) => mark?.setId === config.setId) : [];
}

function ownMarkedClaims(view: ReplicaSetView): string[] {
  const own = view.cluster.pods.find(({ name }) => name === view.snapshot.self)?.claims ?? [];
  return markedClaims(view).flatMap(({ name }) => (own.includes(name) ? name : []));
}

/** Any claim's mark counts: an emptied pod can fetch a void configuration from a volume that was given up. */
function givenUp(view: ReplicaSetView): Fencing | undefined {
  const { self, local, probes } = view.snapshot;
  const held = configurationOf(local) ?? view.config;
  const before = Math.max(...markedClaims(view).map(({ mark }) => mark?.before ?? 0));
  const stillOut = ownMarkedClaims(view).length > 0 && givenUpIn(held.members).includes(self);
  if (held.version >= before && !stillOut) return undefined;

  const fenced = `${self} is fenced, and takes no writes: a recovery gave up the configuration that its volume holds.`;
  const live = view.config.version >= before && view.witness !== undefined;
  if (!live) {
    const recoverIn = newestSurvivor(survivorsOf(view)) ?? self;
    const message =
      `${fenced} Bring back the pods that the recovery kept. Only if their volumes are lost, with every write since, ` +
      `run \`mongo-k8s-sidecar recover\` in the sidecar of ${recoverIn}.`;
    return { reason: "given-up", message, recoverIn, ready: holdsUpLaterPod(view, []) };
  }
  const { kind = "unknown" } = probes.get(self)?.unreplicated ?? {};
  const discards = view.cluster.pods.some(({ name, options }) => name === self && options.discardData);
  const admissible = kind === "none" || (kind === "unknown" && discards);
  const outlook = admissible
    ? "It has no write that the set lacks, and waits to be added."
    : `It ${kind === "some" ? "has" : "may have"} writes that the set lacks. To save them, start its mongod without --replSet and run mongodump. To discard them, delete its claim and its pod.`;
  return { reason: "given-up", message: `${fenced} ${outlook}`, ready: admissible || holdsUpLaterPod(view, []) };
}

/** The older set prevails, if it can take writes. But one volume that is a set by itself yields to a set of several. */
function prevails({ config, holders }: HeldSet, own: Configuration): boolean {
  const withData = holders.filter(({ mongod }) => dataOf(mongod) !== "empty");
  const able = holders.some(({ mongod }) => seesPrimary(mongod)) || withData.length >= majorityOf(votersIn(config));
  const older = config.setId < own.setId;
  const [first, second] = older ? [config, own] : [own, config];
  const olderYields = votersIn(first) === 1 && votersIn(second) > 1;
  return config.name === own.name && able && older !== olderYields;
}

function rivalled(view: ReplicaSetView, previous?: Fencing): Fencing | undefined {
  const { cluster, config, snapshot } = view;
  const winner = otherSets(view).find((other) => prevails(other, config));
  if (winner) {
    const pods = winner.holders.map(({ name }) => name);
    const message = `${snapshot.self} is fenced, and takes no writes: there are two sets among the pods. ${describeBoth(winner, view)}`;
    return {
      reason: "two-sets",
      message,
      ready: holdsUpLaterPod(view, pods),
      rival: { setId: winner.config.setId, pods },
    };
  }
  // The other set may only be restarting. It is gone once each of its pods has shown something else, or is not wanted.
  const { setId, pods = [] } = previous?.rival ?? {};
  const mayHold = (podName: string): boolean => {
    const mongod = snapshot.probes.get(podName)?.mongod;
    if (holdsConfiguration(mongod)) return mongod.config.setId === setId;
    const wanted = [...cluster.pods.map(({ name }) => name), ...cluster.statefulSets.flatMap(wantedNames)];
    const follows = view.members.some(({ name, healthy }) => name === podName && healthy);
    return mongod?.kind !== "fresh" && !follows && wanted.includes(podName);
  };
  return previous && pods.some(mayHold) ? { ...previous, ready: holdsUpLaterPod(view, pods) } : undefined;
}

function fencingOf({ view, local, claims }: Observation, previous?: Fencing): Fencing | undefined {
  if (!view) return local.kind === "fresh" ? undefined : previous;
  const marksUnread = claims?.kind !== "known" && previous?.reason === "given-up";
  return (marksUnread ? previous : givenUp(view)) ?? rivalled(view, previous);
}

export function planFence(
  observation: Observation,
  state: FenceState,
  now: number,
): { state: FenceState; proposal?: Proposal } {
  const { self, local, view } = observation;
  const fencing = fencingOf(observation, state.fencing);
  const next = { ...state, fencing, unmarked: state.unmarked && !fencing };
  // A mongod that is still reading its configuration cannot stand, and refuses a freeze.
  if (local.kind !== "member" && local.kind !== "outside") return { state: next };
  const proposing = (change: Change, { reason, message }: Wait): { state: FenceState; proposal: Proposal } => ({
    state: next,
    proposal: propose(
      { target: self, precondition: { kind: "holds", setId: local.config.setId }, change },
      reason,
      message,
      [self],
    ),
  });
  const frozen = state.frozenAt !== undefined;
  if (fencing) {
    const due = isPrimary(local) || now - (state.frozenAt ?? -Infinity) >= RENEW_MS;
    return due ? proposing({ kind: "fence", renews: frozen }, fencing) : { state: next };
  }
  const claims = view && !state.unmarked ? ownMarkedClaims(view) : [];
  if (!view || (!frozen && claims.length === 0)) return { state: next };
  const message = `Lift the fence of ${self}: its mongod holds the set that is in use.`;
  return proposing(
    { kind: "unfence", frozen: frozen && !isPrimary(local), claims },
    { reason: "fence-lifted", message },
  );
}

/** Whatever the outcome: a freeze that failed is sent again in a second, and one that was not lifted runs out. */
export const afterFence = (state: FenceState, { kind }: Change, now: number): FenceState =>
  kind === "fence" ? { ...state, frozenAt: now } : { unmarked: true };
