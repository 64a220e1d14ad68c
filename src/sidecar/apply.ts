import type { Outcome, Snapshot, Step } from "../membership/types.js";
import type { Connections } from "../mongo/connections.js";
import { execute } from "../mongo/executor.js";
import { force } from "../mongo/force.js";

export function apply(step: Step, snapshot: Snapshot, connections: Connections): Promise<Outcome> {
  return step.kind === "force" ? force(step, snapshot, connections.local) : execute(step, snapshot, connections);
}
