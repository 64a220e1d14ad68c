// Code that the `recover` and `switchover` commands share: querying every pod's mongod first, and refusing to act with a reason.
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import { describeMongod } from "../membership/mongod-remedies.js";

/** Why a `recover` or `switchover` command refuses to act. */
export interface Refusal {
  readonly kind: "refusal";
  readonly refusal: string;
}

export const commandRefusal = (refusal: string): Refusal => ({ kind: "refusal", refusal });

function whyNoView({ cluster, local, self }: Observation): string {
  if (cluster.kind === "unknown") return cluster.message;
  return local.kind === "fresh" ? `${self} holds no set.` : describeMongod(local, self).message;
}

/**
 * Wraps the function that plans a `recover` or `switchover` command: every pod's mongod is read first, and the command is refused if
 * there is no replica set to look at.
 */
export function commandPlanner<T>(
  planner: (view: ReplicaSetView) => T | ReadRequest,
): (observation: Observation) => T | Refusal | ReadRequest {
  return (observation) => {
    const { view } = observation;
    if (!view) return commandRefusal(whyNoView(observation));
    return askToRead(observation, { probes: view.cluster.pods }) ?? planner(view);
  };
}
