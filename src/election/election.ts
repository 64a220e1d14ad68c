// The types that describe an election which the sidecar is running, or has found a reason to call. Also builds the proposal to send
// `replSetStepUp`.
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
  /** The voters that have been seen without data since the election began. Their votes are not counted towards a candidate's majority. */
  readonly emptied?: readonly string[];
  /** True once the other voters have been told to sync from the new primary, and need not be told again. */
  readonly votersRedirected?: boolean;
  /** True once the new primary has been told to send heartbeats more often, to learn the other voters' oplog positions sooner. */
  readonly heartbeatsHurried?: boolean;
  readonly startedAt: number;
  /** The highest term that any member has reported during this election. */
  readonly latestTerm: number;
  /** How many `replSetStepUp` requests have been sent in this election. */
  readonly attempts: number;
  /** No member is sent `replSetStepUp` before this time, so that a vote that may be under way can finish. */
  readonly stepUpAt: number;
}

/** An election that the sidecar should call now: the reason for it, and the members that can win. */
export interface DueElection {
  readonly cause: Cause;
  /** The reason for the election. It completes the log line "Ask mongo-1 to stand for election: …". */
  readonly because: string;
  /** The members that can win the election, with the preferred candidate first. */
  readonly candidates: readonly MemberView[];
}

/**
 * Proposes to send `replSetStepUp` to the candidate. With `unfreeze`, `replSetFreeze: 0` is sent first, in case the candidate is
 * frozen.
 */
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
