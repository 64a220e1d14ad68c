// One pass of the sidecar's loop: read the pods and mongods, plan, and then check and apply at most one step, such as a
// reconfiguration.
import { membershipDigestOf } from "../core/mongod.js";
import type { Outcome } from "../core/outcome.js";
import { trackProgress } from "../core/progress.js";
import type { Policy } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import { execute } from "../executor/execute.js";
import { afterStep, decide, type Procedure, type State, type PassPlan } from "./scheduler.js";
import { kindOf } from "../executor/table.js";
import type { Observer } from "./observer.js";

export interface Pass {
  readonly observation: Observation;
  readonly plan: PassPlan;
  /** The result of the step, such as a reconfiguration, that this pass of the loop attempted. Absent if it attempted none. */
  readonly outcome?: Outcome;
  /** When this pass of the loop began to attempt its step, such as a reconfiguration. */
  readonly sentAt?: number;
  readonly state: State;
  readonly startedAt: number;
  /** When the pods that this pass of the loop planned from were listed from the Kubernetes API. */
  readonly listedAt: number;
}

export interface PassOptions {
  readonly observer: Observer;
  readonly policy: Policy;
  readonly dryRun: boolean;
  readonly clock: () => number;
  /**
   * The procedures, such as running an election or reconciling members, that the scheduler runs in this pass of the reconcile loop. By
   * default it runs all of them.
   */
  readonly procedures?: readonly Procedure[];
}

export async function runPass(options: PassOptions, previous: State, afresh: boolean): Promise<Pass> {
  const { observer, policy, dryRun, clock, procedures } = options;
  const startedAt = clock();
  const { snapshot, listed, listedAt } = await observer.begin(
    previous.election ? "earlier" : afresh ? "afresh" : "watched",
  );
  const unconfirmed = !listed && !afresh && !snapshot.usesEarlierPodList;
  // A change in the replica set often follows a change in the pods, which a dead Kubernetes watch would miss. So the pods are
  // listed again whenever the local mongod's view of the set has changed.
  if (unconfirmed && membershipDigestOf(snapshot.local) !== previous.membershipDigest)
    return runPass(options, previous, true);

  const progress = trackProgress(previous.progress, snapshot.local, clock());
  const { observation, result: plan } = await observer.complete({ ...snapshot, progress }, (seen) =>
    decide(seen, previous, policy, clock(), procedures),
  );
  const { proposal } = plan;
  const state = snapshot.usesEarlierPodList
    ? plan.state
    : { ...plan.state, membershipDigest: membershipDigestOf(snapshot.local) };
  const pass = { observation, plan, state, startedAt, listedAt };
  if (!proposal || dryRun) return pass;
  if (unconfirmed && !kindOf(proposal.step.change).pods && !(await observer.confirms(observation.cluster)))
    return runPass(options, state, true);
  const sentAt = clock();
  const outcome = await execute(proposal.step, observation, policy, observer);
  return { ...pass, outcome, sentAt, state: afterStep(state, proposal, outcome, clock()) };
}
