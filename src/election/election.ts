// The state of an election that is under way, the finding that the sidecar should call an election, and the `replSetStepUp` step.
import type { Cause } from "../core/cause.js";
import type { Position } from "../core/mongod.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { propose, type Proposal, type Step } from "../executor/step.js";
import { latestTermIn } from "./candidates.js";

export interface Election {
  readonly cause: Cause["kind"];
  /** The pod of the former primary, which has stepped down, has been lost, or has a hung disk. */
  readonly former?: string;
  /** The election term before this election. The winner's term is higher. */
  readonly term: number;
  /** The pod chosen as the next primary in a planned step-down. In any other election, each reconcile pass chooses the candidate anew. */
  readonly successor?: string;
  /** The former primary's last known write. */
  readonly lastWrite?: Position;
  /** The voters that have been seen without data since the election began. */
  readonly emptied?: readonly string[];
  /** The other voters have been told to sync from the new primary, and need not be told again. */
  readonly votersRedirected?: boolean;
  /** The new primary has been told to send heartbeats more often, to learn the other voters' oplog positions sooner. */
  readonly heartbeatsHurried?: boolean;
  readonly startedAt: number;
  /** The highest term that any member has reported during this election. */
  readonly latestTerm: number;
  /** How many `replSetStepUp` requests have been sent in this election. */
  readonly attempts: number;
  /** No member is sent `replSetStepUp` before this time. */
  readonly stepUpAt: number;
}

/** The finding that the sidecar should call an election: why, and which members can win. */
export interface DueElection {
  readonly cause: Cause;
  /** The reason for the election. It completes the log line "Ask mongo-1 to stand for election: …". */
  readonly because: string;
  /** The members that can win the election, with the preferred candidate first. */
  readonly candidates: readonly MemberView[];
}

/** Proposes `replSetStepUp` on the candidate. With `unfreeze`, `replSetFreeze: 0` is sent first. */
export function askToStand(
  { cause, because }: DueElection,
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
