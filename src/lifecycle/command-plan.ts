// What the planners of the `recover` and `switchover` commands share: reading every pod, and refusing.
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import { describeMongod } from "../membership/mongod-remedies.js";

/** Why a person's command is not carried out. */
export interface Refusal {
  readonly kind: "refusal";
  readonly refusal: string;
}

export const commandRefusal = (refusal: string): Refusal => ({ kind: "refusal", refusal });

function whyNoView({ cluster, local, self }: Observation): string {
  if (cluster.kind === "unknown") return cluster.message;
  return local.kind === "fresh" ? `${self} holds no set.` : describeMongod(local, self).message;
}

/** Wraps a command's planner: every pod's mongod is read first, and the command is refused if there is no replica set to look at. */
export function commandPlanner<T>(
  planner: (view: ReplicaSetView) => T | ReadRequest,
): (observation: Observation) => T | Refusal | ReadRequest {
  return (observation) => {
    const { view } = observation;
    if (!view) return commandRefusal(whyNoView(observation));
    return askToRead(observation, { probes: view.cluster.pods }) ?? planner(view);
  };
}
