// An election that is under way, what a detector says of one that is due, and the step that asks a member to stand.
import type { Cause } from "../core/cause.js";
import type { Position } from "../core/mongod.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { propose, type Proposal, type Step } from "../executor/step.js";
import { latestTermIn } from "./candidates.js";

export interface Election {
  readonly cause: Cause["kind"];
  /** The pod of the primary that stepped down, was lost or hangs. */
  readonly former?: string;
  /** The term that the election ends. */
  readonly term: number;
  /** Only in a handover. For any other cause the candidate is chosen in each pass. */
  readonly successor?: string;
  /** The former primary's last known write. */
  readonly lastWrite?: Position;
  /** The voters that have been seen empty since the election began. */
  readonly emptied?: readonly string[];
  /** The other voters have been brought to the winner. */
  readonly followed?: boolean;
  /** The winner's heartbeats are being brought forward. */
  readonly hurried?: boolean;
  readonly startedAt: number;
  readonly latestTerm: number;
  /** How often a member has been asked to stand. */
  readonly attempts: number;
  /** Nobody is asked to stand before this time. */
  readonly stepUpAt: number;
}

/** A detector's finding that an election is due. */
export interface Due {
  readonly cause: Cause;
  /** Completes "Ask mongo-1 to stand for election: …". */
  readonly because: string;
  /** The members that can win, best first. */
  readonly candidates: readonly MemberView[];
}

export function askToStand(
  { cause, because }: Due,
  { name }: MemberView,
  view: ReplicaSetView,
  unfreeze = false,
): Proposal {
  const step: Step = {
    target: name,
    precondition: { kind: "state", state: "secondary", setId: view.config.setId, term: latestTermIn(view) },
    change: { kind: "step-up", cause, ...(unfreeze && { unfreeze }) },
  };
  const reason = cause.kind === "handover" ? "handover" : "failover";
  return propose(step, reason, `Ask ${name} to stand for election: ${because}.`, [name]);
}
