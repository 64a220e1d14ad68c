// One pass: observe, plan, and then check and apply at most one step.
import { execute } from "../executor/execute.js";
import type { Plan } from "../membership/plan.js";
import type { Rules } from "../model/snapshot.js";
import { isFollowUp, type Outcome } from "../model/step.js";
import type { Observation } from "../model/view.js";
import { afterStep, decide, type State } from "./decide.js";
import type { Observer } from "./observer.js";

export interface Pass {
  readonly observation: Observation;
  readonly plan: Plan;
  /** Present when a step was attempted. */
  readonly outcome?: Outcome;
  readonly state: State;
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
  // An election does not wait for the API.
  const { observation, listed, listedAt } = await observer.observe(
    previous.election ? "remembered" : afresh ? "afresh" : "watched",
  );
  const plan = decide(observation, previous, rules, clock());
  const { proposal, memory, election } = plan;
  const pass = { observation, plan, state: { memory, election }, startedAt, listedAt };
  if (!proposal || dryRun) return pass;
  // No other step rests on a remembered list.
  const current = listed || isFollowUp(proposal.step) || (afresh && !previous.election);
  if (!current && !(await observer.confirms(observation.cluster))) return runPass(options, pass.state, true);

  const outcome = await execute(proposal.step, observation, rules, observer.mongods);
  return { ...pass, outcome, state: afterStep(pass.state, proposal, outcome, clock()) };
}
