// (observation, state, now) gives one step or a wait, with its reason. No I/O and no clock.
import { seesPrimary } from "../core/mongod.js";
import { holdOf } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { Rules } from "../core/snapshot.js";
import { isElectionStep, isUpkeep, type Outcome, type Proposal } from "../core/step.js";
import { afterUpkeep, NO_UPKEEP, planUpkeep, type UpkeepState } from "../declared/plan.js";
import { isPrimaryView, type Observation, type PrimaryView, type ReplicaSetView } from "../identity/view.js";
import {
  afterGap,
  BLANK_MEMORY,
  remember,
  type Decision,
  type Memory,
  type Timekeeping,
} from "../membership/hysteresis.js";
import { choose, planMembership, waiting, type Plan } from "../membership/plan.js";
import { describeTrouble } from "./diagnosis.js";
import { advanceElection, electionAfter, electionAfterLoss, type Election, type FailedOver } from "./election.js";
import { afterFence, planFence, type FenceState } from "./fence.js";
import { planBootstrap } from "./forming.js";
import { planHandover } from "./handover.js";
import { planWithoutPrimary } from "./recovery.js";
import { planRedirect } from "./redirect.js";
import { following, outlineOf, standIn, type StandBy } from "./stand-in.js";

/** All that a sidecar carries from one pass to the next. */
export interface State {
  readonly memory: Memory;
  readonly election?: Election;
  readonly standBy?: StandBy;
  readonly failedOverAt?: number;
  readonly upkeep?: UpkeepState;
  readonly fence?: FenceState;
}

export interface Verdict extends Plan, State {
  readonly failedOver?: FailedOver;
  /** With what this pod declares. */
  readonly problems?: readonly Wait[];
}

/** A fence is renewed at least this often, whatever the pause between passes. */
const FENCED_LOOK_MS = 2000;

export const BLANK_STATE: State = { memory: BLANK_MEMORY };

const NOT_FOLLOWING: Wait = {
  reason: "awaiting-admission",
  message: "The set has a primary that this mongod is not following yet.",
};

function planOnPrimary(view: PrimaryView, time: Timekeeping): Plan {
  // Nothing shows whether a redirect has been done, so a stand-in leaves it out.
  const redirects = view.source === view.snapshot.local ? planRedirect(view, time.memory.redirectedFor) : [];
  return planMembership(view, (timers) => ({ ...planHandover(view, time.rules, timers), redirects }), time);
}

/** The sidecar beside the primary has the authority to change the set. Another gets it only as a stand-in. */
function planWithPrimary(view: ReplicaSetView, standBy: StandBy, time: Timekeeping): Verdict {
  const { memory, now } = time;
  if (isPrimaryView(view)) {
    const planned = planOnPrimary(view, time);
    return view.source === view.snapshot.local ? planned : standIn(planned, view, standBy, time);
  }
  if (standBy.restingAt === undefined || standBy.restingAt !== outlineOf(view))
    return waiting(following(view), afterGap(memory));
  // Nothing has changed, so this pass is no gap in what the timers have seen.
  return { ...waiting(following(view), { ...memory, timers: { ...memory.timers, now } }), standBy };
}

function plan(observation: Observation, standBy: StandBy, time: Timekeeping): Verdict {
  const { cluster, local, self, view } = observation;
  const idle = (wait: Wait): Plan => waiting(wait, afterGap(time.memory));
  const settle = ({ choice, memory }: Decision): Plan =>
    ("step" in choice ? choose([choice], memory) : undefined) ?? waiting(choice, memory);
  if (cluster.kind === "unknown") return idle(cluster);
  const hold = holdOf(cluster);
  if (hold) return idle(hold);
  if (local.kind === "fresh") return settle(planBootstrap(observation, cluster, local, time));
  if (!view || local.kind === "loading") return idle(describeTrouble(local, self));
  if (!view.witness) return settle(planWithoutPrimary(view, time));
  return seesPrimary(local) ? planWithPrimary(view, standBy, time) : idle(NOT_FOLLOWING);
}

function electing(election: Election, proposal: Proposal | undefined, memory: Memory): Plan {
  const { successor, former } = election;
  const awaited = successor
    ? `Waiting for ${successor} to be elected.`
    : `The connection to the primary, ${former}, has closed. Waiting for it or for an election.`;
  const reason = successor ? "handover" : "failover";
  return { reason, message: proposal?.message ?? awaited, proposal, due: proposal ? [proposal] : [], memory };
}

export function decide(observation: Observation, state: State, rules: Rules, now: number): Verdict {
  const { view, lostPrimary, cluster } = observation;
  const { memory, standBy = {} } = state;
  const { state: fence, proposal: fenceStep } = planFence(observation, state.fence ?? {}, now);
  const fenceWait = fence.fencing ?? fenceStep;
  // A fenced mongod's sidecar takes no other step.
  if (fenceWait && !(cluster.kind === "known" && holdOf(cluster))) {
    const mayStep = fenceStep && (cluster.kind === "known" || fence.frozenAt !== undefined);
    const due = mayStep ? [fenceStep] : [];
    const plan = { ...waiting(fenceWait, afterGap(memory)), proposal: due[0], due, lookInMs: FENCED_LOOK_MS };
    return { ...plan, upkeep: state.upkeep, fence };
  }
  // A handover of our own goes on, although it has made the primary close its connections.
  const lost = lostPrimary && rules.fastFailover && lostPrimary.name !== state.election?.former;
  const begun = lost ? electionAfterLoss(lostPrimary, state.failedOverAt) : state.election;
  const { election, proposal, failedOver } =
    begun && view && !holdOf(view.cluster) ? advanceElection(begun, view, now) : {};
  const planned = election ? electing(election, proposal, memory) : plan(observation, standBy, { memory, rules, now });
  const { due: chores, problems, state: upkeep } = planUpkeep(observation, state.upkeep ?? NO_UPKEEP, now);
  const due = election ? planned.due : [...planned.due, ...chores];
  const [chore] = planned.proposal ? [] : due;
  return {
    ...planned,
    ...(chore && { proposal: chore, reason: chore.reason, message: chore.message, dueInMs: undefined }),
    due,
    problems,
    upkeep,
    fence,
    election,
    failedOver,
    failedOverAt: failedOver ? now : state.failedOverAt,
  };
}

export function afterStep(state: State, proposal: Proposal, outcome: Outcome, now: number): State {
  const { memory, election, upkeep = NO_UPKEEP } = state;
  const { change } = proposal.step;
  if (change.kind === "fence" || change.kind === "unfence")
    return { ...state, fence: afterFence(state.fence ?? {}, change, now) };
  if (isUpkeep(proposal.step)) return { ...state, upkeep: afterUpkeep(upkeep, proposal, outcome, now) };
  return {
    ...state,
    memory: isElectionStep(proposal.step) ? memory : remember(memory, proposal, outcome, now),
    election: electionAfter(proposal.step, outcome, now, election),
  };
}
