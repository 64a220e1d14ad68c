// A procedure is any job that takes several passes of the sidecar's loop, such as an election or forming a set. It is a pure function
// of what was read from the pods and mongods, and of the sidecar's state. This file defines its result for one pass, a Turn: steps, a
// wait, or nothing to do.
import type { Cluster } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import { afterObservationGap, type Decision, type Memory } from "./hysteresis.js";
import { waitFor, type Offer } from "../executor/step.js";

export interface Turn<Changed> {
  readonly kind: "turn";
  /** The fields that a procedure, such as an election, changes in the state that the sidecar carries to the next pass of its loop. */
  readonly stateChanges?: Changed;
  /** The steps that a procedure, such as an election, proposes, or what it waits for. If absent, the scheduler runs the next procedure. */
  readonly offer?: Offer;
  /**
   * If true, this pass of the loop does none of the lesser work: it changes no user, setting or certificate, and does not write the
   * identity stamp in the volume.
   */
  readonly skipsDeclarationsAndStamp?: boolean;
  /** The longest time until the loop's next pass, for a procedure that must poll the mongods although it has no change pending. */
  readonly nextPassInMs?: number;
}

export const NOTHING_TO_DO = { kind: "turn" } as const;

export const turnOfDecision = ({ offer, memory }: Decision): Turn<{ memory: Memory }> => ({
  kind: "turn",
  offer,
  stateChanges: { memory },
});

/**
 * A result that only reports what the sidecar waits for. It clears all timers, so that the time spent waiting does not count towards
 * any change, such as a down member's removal.
 */
export const waitWithoutTimers = (wait: Wait, memory: Memory): Turn<{ memory: Memory }> =>
  turnOfDecision({ offer: waitFor(wait), memory: afterObservationGap(memory) });

/** Why the sidecar must change nothing, whatever the set's state: a StatefulSet is paused, or all of them are at zero replicas. */
export function whyNoStepIsTaken({ statefulSets }: Cluster): Wait | undefined {
  const pause = statefulSets.find((set) => set.pause)?.pause;
  if (pause) return { reason: "paused", message: `${pause} Nothing changes until it is removed.` };
  if (statefulSets.length === 0 || statefulSets.some(({ replicas }) => replicas > 0)) return undefined;
  const message = "Every StatefulSet is at zero or being deleted, so the configuration stays as it is.";
  return { reason: "shutdown", message };
}
