// Whatever takes several passes is a procedure: a pure function from the observation and its state to steps, a wait or an end.
import type { Cluster } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import { afterObservationGap, type Decision, type Memory } from "./hysteresis.js";
import { waitFor, type Offer } from "../executor/step.js";

export interface Turn<Kept> {
  readonly kind: "turn";
  /** What the procedure changes of the sidecar's state. */
  readonly keep?: Kept;
  /** Without one, the procedure has nothing to do, and the next gets its turn. */
  readonly offer?: Offer;
  /** Nothing else is attended to meanwhile. */
  readonly alone?: boolean;
  /** When to look again, although no step is pending. */
  readonly lookInMs?: number;
}

export const NOTHING_TO_DO = { kind: "turn" } as const;

export const turnOfDecision = ({ offer, memory }: Decision): Turn<{ memory: Memory }> => ({
  kind: "turn",
  offer,
  keep: { memory },
});

/** A wait during which no timer runs. */
export const waitWithoutTimers = (wait: Wait, memory: Memory): Turn<{ memory: Memory }> =>
  turnOfDecision({ offer: waitFor(wait), memory: afterObservationGap(memory) });

/** Why nothing may change, whatever state the set is in. */
export function whyNoStepIsTaken({ statefulSets }: Cluster): Wait | undefined {
  const pause = statefulSets.find((set) => set.pause)?.pause;
  if (pause) return { reason: "paused", message: `${pause} Nothing changes until it is removed.` };
  if (statefulSets.length === 0 || statefulSets.some(({ replicas }) => replicas > 0)) return undefined;
  const message = "Every StatefulSet is at zero or being deleted, so the configuration stays as it is.";
  return { reason: "shutdown", message };
}
