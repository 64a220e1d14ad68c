// The one scheduler. (observation, state, now) gives one step or a wait, with its reason; or asks for a fact. No I/O and no clock.
import type { Outcome } from "../core/outcome.js";
import { podIsLeaving } from "../core/pod.js";
import { NO_STANDSTILL, type Progress } from "../core/progress.js";
import type { Wait } from "../core/reasons.js";
import type { Ask, Rules } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import { planDeclared } from "../declared/plan.js";
import { restoreAbort } from "../election/hung-disk.js";
import { vacancyAfter, withEmptied, type Vacancy } from "../election/no-primary.js";
import { watchOwnDisk, type DiskState } from "../election/own-disk.js";
import { electionStateAfter, electWhenNoPrimary, runElection, type ElectionState } from "../election/procedure.js";
import { planStamp, stampAfter, type StampState } from "../identity/stamping.js";
import { survey } from "../identity/survey.js";
import {
  afterObservationGap,
  BLANK_MEMORY,
  remember,
  type Memory,
  type PlanningContext,
} from "../membership/hysteresis.js";
import { effectsOf } from "../executor/table.js";
import { waitFor, type Offer, type Proposal } from "../executor/step.js";
import {
  afterAttempt,
  attemptAt,
  choose,
  delayOf,
  keepRecent,
  type Attempts,
  type Plan,
} from "../executor/back-off.js";
import { describeMongod } from "../membership/mongod-remedies.js";
import { fenceAfter, fenceIfNeeded, type FenceState } from "../lifecycle/fence.js";
import { formSet } from "../lifecycle/forming.js";
import { reconcileMembers } from "../membership/reconcile.js";
import { recoverWithoutPrimary } from "../lifecycle/without-primary.js";
import { askForGate } from "../membership/shutdown-gate.js";
import { holdStart, type StartState } from "../lifecycle/start-hold.js";
import { checkPeerSidecars, type StandBy } from "../membership/stand-in.js";
import { whyNoStepIsTaken, waitWithoutTimers, NOTHING_TO_DO, type Turn } from "../membership/turn.js";

/** All that a sidecar carries from one pass to the next. */
export interface State extends ElectionState, StartState {
  readonly memory: Memory;
  readonly attempts: Attempts;
  readonly fence: FenceState;
  readonly standBy: StandBy;
  readonly progress: Progress;
  readonly disk: DiskState;
  readonly vacancy: Vacancy;
  readonly stamp: StampState;
  /** The digest of the CA and the revocation list that mongod has loaded. At first, of those that the sidecar finds. */
  readonly trust?: string;
  /** How the local mongod saw the set in the last pass that had a current list of pods. */
  readonly membershipDigest?: string;
}

export const BLANK_STATE: State = {
  memory: BLANK_MEMORY,
  attempts: new Map(),
  fence: {},
  standBy: {},
  progress: NO_STANDSTILL,
  disk: {},
  vacancy: {},
  stamp: {},
};

export interface Verdict extends Plan {
  readonly kind: "verdict";
  readonly state: State;
  /** With this pod's own disk, and with what it declares. */
  readonly problems: readonly Wait[];
  readonly lookInMs?: number;
}

export type Procedure = (observation: Observation, state: State, time: PlanningContext) => Turn<Partial<State>> | Ask;

const stopIfPaused: Procedure = ({ cluster }, { memory }) => {
  const hold = cluster.kind === "unknown" ? cluster : whyNoStepIsTaken(cluster);
  return hold ? waitWithoutTimers(hold, memory) : NOTHING_TO_DO;
};

/** In this order. The first that makes an offer decides the pass. */
const PROCEDURES: readonly Procedure[] = [
  watchOwnDisk,
  runElection,
  checkPeerSidecars,
  (observation) => askForGate(observation) ?? survey(observation) ?? NOTHING_TO_DO,
  fenceIfNeeded,
  restoreAbort,
  holdStart,
  stopIfPaused,
  formSet,
  electWhenNoPrimary,
  recoverWithoutPrimary,
  reconcileMembers,
];

/** For a command that has begun an election, and takes no other step. */
export const ELECTION_ONLY: readonly Procedure[] = [runElection];

function firstTurn(
  observation: Observation,
  begun: State,
  time: PlanningContext,
  procedures: readonly Procedure[],
): (Turn<State> & { keep: State; offer: Offer }) | Ask {
  let state = begun;
  let lookInMs: number | undefined;
  for (const procedure of procedures) {
    const turn = procedure(observation, state, time);
    if (turn.kind === "ask") return turn;
    if (turn.keep) state = { ...state, ...turn.keep };
    if (turn.lookInMs !== undefined) lookInMs = Math.min(turn.lookInMs, lookInMs ?? Infinity);
    // Standing by lasts only as long as it decides the passes.
    if (turn.offer)
      return { ...turn, lookInMs, offer: turn.offer, keep: { ...state, standBy: turn.keep?.standBy ?? {} } };
  }
  // Only a mongod that is in no state to be a member gets here.
  const offer = waitFor(describeMongod(observation.local, observation.self));
  return { kind: "turn", offer, keep: { ...state, memory: afterObservationGap(state.memory), standBy: {} } };
}

export function decide(
  observation: Observation,
  previous: State,
  rules: Rules,
  now: number,
  procedures = PROCEDURES,
): Verdict | Ask {
  const turn = firstTurn(observation, previous, { memory: previous.memory, rules, now }, procedures);
  if (turn.kind === "ask") return turn;
  const { offer, keep, alone, lookInMs } = turn;
  const { cluster, self } = observation;

  // Declarations and the stamp wait for membership, which never waits for them. There the step that was tried longest ago comes first.
  const { proposals, problems, trust } = planDeclared(observation, keep.trust);
  const mayAct =
    !alone &&
    cluster.kind === "known" &&
    !whyNoStepIsTaken(cluster) &&
    !cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  const isFree = mayAct && !offer.proposals.some(({ dueInMs }) => dueInMs === 0);
  const stamping = isFree ? planStamp(observation, keep.stamp) : undefined;
  if (stamping?.kind === "ask") return stamping;
  const { pending } = stamping?.state ?? {};
  const attempts = keepRecent(keep.attempts, [...offer.proposals, ...proposals], now);
  const triedAt = (proposal: Proposal): number => attemptAt(proposal, attempts)?.at ?? Number.MIN_SAFE_INTEGER;
  const due = (mayAct ? [...proposals, ...(pending ? [pending] : [])] : [])
    .filter((proposal) => delayOf(proposal, attempts, now) === 0)
    .sort((a, b) => triedAt(a) - triedAt(b));
  return {
    kind: "verdict",
    ...choose({ ...offer, proposals: [...offer.proposals, ...due] }, attempts, now),
    problems: [
      ...(keep.disk.problem ? [keep.disk.problem] : []),
      ...problems,
      ...proposals.flatMap((proposal) => attemptAt(proposal, attempts)?.refusal ?? []),
    ],
    lookInMs,
    state: {
      ...keep,
      progress: observation.progress,
      attempts,
      trust,
      vacancy: withEmptied(keep.vacancy, observation.view),
      stamp: stamping?.state ?? keep.stamp,
    },
  };
}

export function afterStep(state: State, proposal: Proposal, outcome: Outcome, now: number): State {
  const effects = effectsOf(proposal.step.change, outcome);
  return {
    ...state,
    attempts: afterAttempt(state.attempts, proposal, outcome, now),
    memory: remember(state.memory, proposal, outcome, now),
    ...electionStateAfter(state, proposal.step, effects, now),
    fence: fenceAfter(state.fence, effects),
    vacancy: vacancyAfter(state.vacancy, effects),
    stamp: stampAfter(state.stamp, effects),
    trust: effects.trust ?? state.trust,
  };
}
