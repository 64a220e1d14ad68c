// The scheduler. From what was read of the pods and mongods, the sidecar's state and the time, it returns one step or a wait, with the
// reason; or it asks for more to be read. It does no I/O and reads no clock.
import type { Outcome } from "../core/outcome.js";
import { podIsLeaving } from "../core/pod.js";
import { NO_STANDSTILL, type Progress } from "../core/progress.js";
import type { Wait } from "../core/reasons.js";
import type { ReadRequest, Policy } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import { planDeclared } from "../declared/plan.js";
import { restoreAbortLimit } from "../election/hung-disk.js";
import { noPrimaryStateAfter, withEmptiedVoters, type NoPrimaryState } from "../election/no-primary.js";
import { watchOwnDisk, type DiskState } from "../election/own-disk.js";
import { electionStateAfter, electWhenNoPrimary, runElection, type ElectionState } from "../election/procedure.js";
import { planStamp, stampAfter, type StampState } from "../identity/stamping.js";
import { askToIdentifyPods } from "../identity/needed-reads.js";
import {
  afterObservationGap,
  BLANK_MEMORY,
  memoryAfterStep,
  type Memory,
  type PlanningContext,
} from "../membership/hysteresis.js";
import { effectsOf } from "../executor/table.js";
import { waitFor, type Offer, type Proposal } from "../executor/step.js";
import {
  afterAttempt,
  attemptAt,
  chooseStep,
  delayOf,
  keepRecent,
  type Attempts,
  type Plan,
} from "../executor/back-off.js";
import { describeMongod } from "../membership/mongod-remedies.js";
import { fenceAfter, fenceIfNeeded, type FenceState } from "../lifecycle/fence.js";
import { initiateSet } from "../lifecycle/forming.js";
import { reconcileMembers } from "../membership/reconcile.js";
import { recoverWithoutPrimary } from "../lifecycle/without-primary.js";
import { askForShutdownProbes } from "../membership/shutdown-gate.js";
import { holdMongodStart, type StartState } from "../lifecycle/start-hold.js";
import { checkPeerSidecars, type StandBy } from "../membership/stand-in.js";
import { whyNoStepIsTaken, waitWithoutTimers, NOTHING_TO_DO, type Turn } from "../membership/turn.js";

/** The state that the sidecar carries from one pass of its loop to the next. */
export interface State extends ElectionState, StartState {
  readonly memory: Memory;
  readonly attempts: Attempts;
  readonly fence: FenceState;
  readonly standBy: StandBy;
  readonly progress: Progress;
  readonly disk: DiskState;
  readonly noPrimary: NoPrimaryState;
  readonly stamp: StampState;
  /** The digest of the CA and revocation list that mongod has loaded. At start-up, mongod is assumed to have loaded the current files. */
  readonly trust?: string;
  /** A digest of the local mongod's view of the replica set, from the last pass of the reconcile loop that had a current list of pods. */
  readonly membershipDigest?: string;
}

export const BLANK_STATE: State = {
  memory: BLANK_MEMORY,
  attempts: new Map(),
  fence: {},
  standBy: {},
  progress: NO_STANDSTILL,
  disk: {},
  noPrimary: {},
  stamp: {},
};

export interface PassPlan extends Plan {
  readonly kind: "plan";
  readonly state: State;
  /**
   * Problems that the status reports besides the sidecar's next action: with this pod's own disk, and with declared users and settings that
   * are invalid or that MongoDB refused.
   */
  readonly problems: readonly Wait[];
  readonly nextPassInMs?: number;
}

export type Procedure = (
  observation: Observation,
  state: State,
  time: PlanningContext,
) => Turn<Partial<State>> | ReadRequest;

const stopIfPaused: Procedure = ({ cluster }, { memory }) => {
  const hold = cluster.kind === "unknown" ? cluster : whyNoStepIsTaken(cluster);
  return hold ? waitWithoutTimers(hold, memory) : NOTHING_TO_DO;
};

/**
 * The sidecar's procedures, such as running an election or reconciling the members, in the order in which they run. The first
 * procedure that has a step to take, or something to wait for, decides what this pass of the loop does.
 */
const PROCEDURES: readonly Procedure[] = [
  watchOwnDisk,
  runElection,
  checkPeerSidecars,
  (observation) => askForShutdownProbes(observation) ?? askToIdentifyPods(observation) ?? NOTHING_TO_DO,
  fenceIfNeeded,
  restoreAbortLimit,
  holdMongodStart,
  stopIfPaused,
  initiateSet,
  electWhenNoPrimary,
  recoverWithoutPrimary,
  reconcileMembers,
];

/** The only procedure that runs in a CLI command, such as `switchover`, that has begun an election and must change nothing else. */
export const ELECTION_PROCEDURES: readonly Procedure[] = [runElection];

function firstTurn(
  observation: Observation,
  initial: State,
  time: PlanningContext,
  procedures: readonly Procedure[],
): (Turn<State> & { stateChanges: State; offer: Offer }) | ReadRequest {
  let state = initial;
  let nextPassInMs: number | undefined;
  for (const procedure of procedures) {
    const turn = procedure(observation, state, time);
    if (turn.kind === "read-request") return turn;
    if (turn.stateChanges) state = { ...state, ...turn.stateChanges };
    if (turn.nextPassInMs !== undefined) nextPassInMs = Math.min(turn.nextPassInMs, nextPassInMs ?? Infinity);
    // A secondary's sidecar may be waiting to change the members in place of the primary's sidecar. That wait is reset whenever another
    // procedure, such as an election, decides what the pass of the reconcile loop does.
    if (turn.offer)
      return {
        ...turn,
        nextPassInMs,
        offer: turn.offer,
        stateChanges: { ...state, standBy: turn.stateChanges?.standBy ?? {} },
      };
  }
  // No procedure had a step to take or anything to wait for. That happens only when the local mongod cannot be a member as it is, so
  // the status says why.
  const offer = waitFor(describeMongod(observation.local, observation.self));
  return {
    kind: "turn",
    offer,
    nextPassInMs,
    stateChanges: { ...state, memory: afterObservationGap(state.memory), standBy: {} },
  };
}

export function decide(
  observation: Observation,
  previous: State,
  policy: Policy,
  now: number,
  procedures = PROCEDURES,
): PassPlan | ReadRequest {
  const turn = firstTurn(observation, previous, { memory: previous.memory, policy, now }, procedures);
  if (turn.kind === "read-request") return turn;
  const { offer, stateChanges, skipsDeclarationsAndStamp, nextPassInMs } = turn;
  const { cluster, self } = observation;

  // Applying the users and settings that a person has asked for, and writing the identity stamp in the volume, come after changes of
  // members and never delay them. Among these lesser steps, the one that was tried longest ago comes first.
  const { proposals, problems, trust } = planDeclared(observation, stateChanges.trust);
  const mayAct =
    !skipsDeclarationsAndStamp &&
    cluster.kind === "known" &&
    !whyNoStepIsTaken(cluster) &&
    !cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  const noMembershipStepIsDue = mayAct && !offer.proposals.some(({ dueInMs }) => dueInMs === 0);
  const stampPlan = noMembershipStepIsDue ? planStamp(observation, stateChanges.stamp) : undefined;
  if (stampPlan?.kind === "read-request") return stampPlan;
  const { pending } = stampPlan?.state ?? {};
  const attempts = keepRecent(stateChanges.attempts, [...offer.proposals, ...proposals], now);
  const triedAt = (proposal: Proposal): number => attemptAt(proposal, attempts)?.at ?? Number.MIN_SAFE_INTEGER;
  const due = (mayAct ? [...proposals, ...(pending ? [pending] : [])] : [])
    .filter((proposal) => delayOf(proposal, attempts, now) === 0)
    .sort((a, b) => triedAt(a) - triedAt(b));
  return {
    kind: "plan",
    ...chooseStep({ ...offer, proposals: [...offer.proposals, ...due] }, attempts, now),
    problems: [
      ...(stateChanges.disk.problem ? [stateChanges.disk.problem] : []),
      ...problems,
      ...proposals.flatMap((proposal) => attemptAt(proposal, attempts)?.refusal ?? []),
    ],
    nextPassInMs,
    state: {
      ...stateChanges,
      progress: observation.progress,
      attempts,
      trust,
      noPrimary: withEmptiedVoters(stateChanges.noPrimary, observation.view),
      stamp: stampPlan?.state ?? stateChanges.stamp,
    },
  };
}

export function afterStep(state: State, proposal: Proposal, outcome: Outcome, now: number): State {
  const effects = effectsOf(proposal.step.change, outcome);
  return {
    ...state,
    attempts: afterAttempt(state.attempts, proposal, outcome, now),
    memory: memoryAfterStep(state.memory, proposal, outcome, now),
    ...electionStateAfter(state, proposal.step, effects, now),
    fence: fenceAfter(state.fence, effects),
    noPrimary: noPrimaryStateAfter(state.noPrimary, effects),
    stamp: stampAfter(state.stamp, effects),
    trust: effects.trust ?? state.trust,
  };
}
