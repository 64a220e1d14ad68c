// Detects a primary whose disk hangs. Such a primary still answers heartbeats, so MongoDB's election timeout never runs out, and the
// primary's own sidecar must call the election.
import { ifKnown } from "../core/fact.js";
import { comparePositions, isPrimary, ownStatus, positionOf, type Position } from "../core/mongod.js";
import { STALLED_MS, stalledMsOf } from "../core/progress.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import type { PlanningContext } from "../membership/hysteresis.js";
import { whyNoStepIsTaken, NOTHING_TO_DO, type Turn } from "../membership/turn.js";
import { delayOf, type Attempts } from "../executor/back-off.js";
import { offerOf, propose, type Proposal } from "../executor/step.js";
import { electableCandidates, emptiedVoters } from "./candidates.js";
import type { DueElection } from "./election.js";
import { hungMsOf, type DiskState } from "./own-disk.js";

/**
 * Whether the local primary has neither flushed its journal nor committed a write for 5 s, with writes waiting. Only then are the
 * voters read, so that `detectHungDisk` can decide whether to call an election.
 */
export const isHung = (disk: DiskState, now: number): boolean => hungMsOf(disk, now) >= STALLED_MS;

/**
 * A primary with a hung disk cannot store a vote, so the majority that elects its successor must come from voters whose disks have
 * worked for the last 5 s. Where all the volumes stall together, or come back together, an election would gain nothing.
 */
export function detectHungDisk(view: ReplicaSetView, disk: DiskState, now: number): DueElection | undefined {
  const { members, snapshot } = view;
  if (!isHung(disk, now) || view.source !== snapshot.local) return undefined;
  const working = members.filter(
    ({ name, mongod }) => mongod?.kind === "member" && now - (disk.workingSince?.get(name) ?? now) >= STALLED_MS,
  );
  const [newest] = working.flatMap(({ mongod }) => positionOf(mongod) ?? []).sort((a, b) => comparePositions(b, a));
  if (!newest) return undefined;
  const withoutWorkingDisk = members.filter((member) => !working.includes(member)).map(({ name }) => name);
  const isNewEnough = (position: Position): boolean => comparePositions(position, newest) >= 0;
  const candidates = electableCandidates(view, isNewEnough, [...withoutWorkingDisk, ...emptiedVoters(view)]).filter(
    (each) => working.includes(each),
  );
  if (candidates.length === 0) return undefined;
  return {
    cause: { kind: "hung-disk", former: snapshot.self, mustHold: newest },
    because: `the disk of the primary, ${snapshot.self}, takes no writes, and no write reaches a majority`,
    candidates,
  };
}

const ABORT_PARAMETER = "fassertOnLockTimeoutForStepUpDown";

function setAbortLimit({ snapshot: { self }, config }: ReplicaSetView, seconds: number, message: string): Proposal {
  const precondition = { kind: "holds", setId: config.setId } as const;
  return propose({ target: self, precondition, change: { kind: "set-abort-limit", seconds } }, "failover", message, [
    self,
  ]);
}

/**
 * A primary with a hung disk cannot finish stepping down, and mongod aborts when a step-down takes longer than
 * `fassertOnLockTimeoutForStepUpDown`. So that parameter is set to 0, for no limit, before the election.
 */
export const suspendAbortLimit = (view: ReplicaSetView): Proposal =>
  setAbortLimit(
    view,
    0,
    `Set ${ABORT_PARAMETER} on ${view.snapshot.self} to 0, so that losing an election does not abort its mongod.`,
  );

export interface AbortState {
  /** The local mongod's original `fassertOnLockTimeoutForStepUpDown`, kept while the sidecar has that parameter set to 0. */
  readonly suspendedAbortSeconds?: number;
}

/** Sets `fassertOnLockTimeoutForStepUpDown` back to its original value, once the local disk works and any step-down has finished. */
export function restoreAbortLimit(
  observation: Observation,
  {
    disk,
    attempts,
    suspendedAbortSeconds: seconds,
  }: AbortState & { readonly disk: DiskState; readonly attempts: Attempts },
  { now }: PlanningContext,
): Turn<AbortState> | ReadRequest {
  const { view, local, self, progress } = observation;
  if (seconds === undefined || !view || whyNoStepIsTaken(view.cluster) || local.kind !== "member") return NOTHING_TO_DO;
  const localStatus = ownStatus(local);
  if (
    disk.blocked ||
    localStatus?.superseded ||
    (isPrimary(local) && !local.writable) ||
    stalledMsOf(progress, localStatus?.id) > 0
  )
    return NOTHING_TO_DO;
  const unread = askToRead(observation, { abortLimit: true });
  if (unread || observation.abortLimit.kind !== "known") return unread ?? NOTHING_TO_DO;
  // `fassertOnLockTimeoutForStepUpDown` is no longer 0, so its saved value can be forgotten: either the sidecar has set it back, or
  // mongod has restarted.
  if (ifKnown(observation.abortLimit) !== 0)
    return { kind: "turn", stateChanges: { suspendedAbortSeconds: undefined } };
  const proposal = setAbortLimit(view, seconds, `Set ${ABORT_PARAMETER} on ${self} back to ${seconds} s.`);
  return delayOf(proposal, attempts, now) === 0 ? { kind: "turn", offer: offerOf(proposal) } : NOTHING_TO_DO;
}
