// (observation, state, now) gives one step or a wait, with its reason. No I/O and no clock.
import { advanceElection, electionAfter, type Election } from "../election/election.js";
import { planHandover } from "../election/handover.js";
import { planRedirect } from "../election/redirect.js";
import { planBootstrap } from "../membership/bootstrap.js";
import { afterGap, BLANK_MEMORY, remember } from "../membership/hysteresis.js";
import type { Decision, Memory, Timekeeping } from "../membership/hysteresis.js";
import { choose, planMembership, waiting, type Plan } from "../membership/plan.js";
import { planWithoutPrimary } from "../membership/recovery.js";
import { seesPrimary } from "../model/mongod.js";
import { holdOf } from "../model/pod.js";
import type { Wait } from "../model/reasons.js";
import type { Rules } from "../model/snapshot.js";
import { isFollowUp, type Outcome, type Proposal } from "../model/step.js";
import { describeTrouble } from "../model/trouble.js";
import { isPrimaryView, type Observation, type PrimaryView, type ReplicaSetView } from "../model/view.js";

/** All that a sidecar carries from one pass to the next. */
export interface State {
  readonly memory: Memory;
  readonly election?: Election;
}

export const BLANK_STATE: State = { memory: BLANK_MEMORY };

const NOT_FOLLOWING: Wait = {
  reason: "awaiting-admission",
  message: "The set has a primary that this mongod is not following yet.",
};

/** Whether this sidecar may change a set that has a primary: only the one beside the primary does. */
const hasAuthority = (view: ReplicaSetView): view is PrimaryView =>
  isPrimaryView(view) && view.source === view.snapshot.local;

function plan(observation: Observation, time: Timekeeping): Plan {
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
  if (!seesPrimary(local)) return idle(NOT_FOLLOWING);
  const message = `${view.primary?.name ?? "Another member"} is the primary; only its sidecar changes the set.`;
  if (!hasAuthority(view)) return idle({ reason: "following", message });
  const { handovers, blocked } = planHandover(view, time.rules);
  return planMembership(view, { handovers, blocked, redirects: planRedirect(view, time.memory.redirectedFor) }, time);
}

export function decide(observation: Observation, state: State, rules: Rules, now: number): Plan & State {
  const { view } = observation;
  const { election, proposal } =
    state.election && view && !holdOf(view.cluster) ? advanceElection(state.election, view, now) : {};
  if (!election) return plan(observation, { memory: state.memory, rules, now });
  const message = proposal?.message ?? `Waiting for ${election.successor} to be elected.`;
  return { reason: "handover", message, proposal, due: proposal ? [proposal] : [], memory: state.memory, election };
}

export function afterStep({ memory, election }: State, proposal: Proposal, outcome: Outcome, now: number): State {
  return {
    memory: isFollowUp(proposal.step) ? memory : remember(memory, proposal, outcome, now),
    election: electionAfter(proposal.step, outcome, now, election),
  };
}
