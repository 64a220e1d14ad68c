// One pass for a command that has begun an election, and takes no other step.
import { execute } from "../executor/execute.js";
import type { ReplicaSetView } from "../identity/view.js";
import { advanceElection, electionAfter, type Election } from "../procedures/election.js";
import type { PassOptions } from "./pass.js";

export async function followElection(
  { observer, rules, clock }: Omit<PassOptions, "dryRun">,
  begun: Election,
): Promise<{ election?: Election; view?: ReplicaSetView }> {
  const { observation } = await observer.observe({ freshness: "remembered" });
  const { view } = observation;
  const { election, proposal } = view ? advanceElection(begun, view, clock()) : {};
  if (!proposal) return { election, view };
  const outcome = await execute(proposal.step, observation, rules, observer);
  return { election: electionAfter(proposal.step, outcome, clock(), election), view };
}
