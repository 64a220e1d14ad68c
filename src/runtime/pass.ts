// One pass: observe, plan, and then check and apply at most one step.
import type { Rules } from "../core/snapshot.js";
import { isElectionStep, type Outcome } from "../core/step.js";
import { execute } from "../executor/execute.js";
import type { Observation } from "../identity/view.js";
import { afterStep, decide, type State, type Verdict } from "../procedures/scheduler.js";
import type { Observer } from "./observer.js";

export interface Pass {
  readonly observation: Observation;
  readonly plan: Verdict;
  /** Present when a step was attempted. */
  readonly outcome?: Outcome;
  readonly state: State;
  /** The pass belongs to an election. It read only the voters, and not the API. */
  readonly electing: boolean;
  readonly startedAt: number;
  /** When the pods of the observation were listed. */
  readonly listedAt: number;
}

export interface PassOptions {
  readonly observer: Observer;
  readonly rules: Rules;
  readonly dryRun: boolean;
  readonly clock: () => number;
}

export async function runPass(options: PassOptions, previous: State, afresh: boolean): Promise<Pass> {
  const { observer, rules, dryRun, clock } = options;
  const startedAt = clock();
  const { restingAt, askAt = Infinity } = previous.standBy ?? {};
  const { observation, listed, listedAt, remembered } = await observer.observe({
    freshness: previous.election ? "remembered" : afresh ? "afresh" : "watched",
    fenced: previous.fence?.fencing !== undefined,
    standBy: { restingAt, ask: askAt <= startedAt },
  });
  const plan = decide(observation, previous, rules, clock());
  const { proposal, memory, election, standBy, failedOverAt, upkeep, fence } = plan;
  const state = { memory, election, standBy, failedOverAt, upkeep, fence };
  const pass = { observation, plan, state, electing: remembered, startedAt, listedAt };
  if (!proposal || dryRun) return pass;
  const { change } = proposal.step;
  if (!isElectionStep(proposal.step) && !(change.kind === "fence" && change.renews)) {
    // No other step rests on what an election has read, or on a list from memory.
    if (remembered) return pass;
    if (!listed && !afresh && !(await observer.confirms(observation.cluster))) return runPass(options, state, true);
  }
  const outcome = await execute(proposal.step, observation, rules, observer);
  return { ...pass, outcome, state: afterStep(state, proposal, outcome, clock()) };
}
