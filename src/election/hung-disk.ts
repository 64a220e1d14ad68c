// The detector for a primary whose disk hangs. It answers heartbeats, so MongoDB's timer never starts, and its own sidecar acts.
import { ifKnown } from "../core/fact.js";
import { comparePositions, isPrimary, ownStatus, positionOf, type Position } from "../core/mongod.js";
import { STALLED_MS, stalledMsOf } from "../core/progress.js";
import { ask, type Ask } from "../core/snapshot.js";
import type { Observation, ReplicaSetView } from "../core/view.js";
import type { PlanningContext } from "../membership/hysteresis.js";
import { whyNoStepIsTaken, NOTHING_TO_DO, type Turn } from "../membership/turn.js";
import { delayOf, type Attempts } from "../executor/back-off.js";
import { offerOf, propose, type Proposal } from "../executor/step.js";
import { ableToStand, emptiedVoters } from "./candidates.js";
import type { Due } from "./election.js";
import { hungMsOf, type DiskState } from "./own-disk.js";

/** Whether the local primary has stored and committed nothing for long enough. Then the voters are read, and `detectHungDisk` decides. */
export const isHung = (disk: DiskState, now: number): boolean => hungMsOf(disk, now) >= STALLED_MS;

/**
 * The hung primary cannot store a vote, so the majority must come from voters whose disks have worked for the whole wait.
 * Where all the volumes stall together, or come back together, an election would gain nothing.
 */
export function detectHungDisk(view: ReplicaSetView, disk: DiskState, now: number): Due | undefined {
  const { members, snapshot } = view;
  if (!isHung(disk, now) || view.source !== snapshot.local) return undefined;
  const working = members.filter(
    ({ name, mongod }) => mongod?.kind === "member" && now - (disk.workingSince?.get(name) ?? now) >= STALLED_MS,
  );
  const [newest] = working.flatMap(({ mongod }) => positionOf(mongod) ?? []).sort((a, b) => comparePositions(b, a));
  if (!newest) return undefined;
  const unable = members.filter((member) => !working.includes(member)).map(({ name }) => name);
  const willDo = (position: Position): boolean => comparePositions(position, newest) >= 0;
  const candidates = ableToStand(view, willDo, [...unable, ...emptiedVoters(view)]).filter((each) =>
    working.includes(each),
  );
  if (candidates.length === 0) return undefined;
  return {
    cause: { kind: "hung-disk", former: snapshot.self, mustHold: newest },
    because: `the disk of the primary, ${snapshot.self}, takes no writes, and no write reaches a majority`,
    candidates,
  };
}

const LIMIT = "fassertOnLockTimeoutForStepUpDown";

function setAbortLimit({ snapshot: { self }, config }: ReplicaSetView, seconds: number, message: string): Proposal {
  const precondition = { kind: "holds", setId: config.setId } as const;
  return propose({ target: self, precondition, change: { kind: "set-abort-limit", seconds } }, "failover", message, [
    self,
  ]);
}

/** A hung primary that loses an election cannot finish stepping down, and mongod aborts when that takes too long. So that abort is turned off first. */
export const suspendAbort = (view: ReplicaSetView): Proposal =>
  setAbortLimit(
    view,
    0,
    `Set ${LIMIT} on ${view.snapshot.self} to 0, so that losing an election does not abort its mongod.`,
  );

export interface AbortState {
  /** The local mongod's own value of the limit, while the sidecar has it turned off. */
  readonly suspendedAbortSeconds?: number;
}

/** Gives the limit back once the disk works again. */
export function restoreAbort(
  observation: Observation,
  {
    disk,
    attempts,
    suspendedAbortSeconds: seconds,
  }: AbortState & { readonly disk: DiskState; readonly attempts: Attempts },
  { now }: PlanningContext,
): Turn<AbortState> | Ask {
  const { view, local, self, progress } = observation;
  if (seconds === undefined || !view || whyNoStepIsTaken(view.cluster) || local.kind !== "member") return NOTHING_TO_DO;
  const own = ownStatus(local);
  if (disk.blocked || own?.superseded || (isPrimary(local) && !local.writable) || stalledMsOf(progress, own?.id) > 0)
    return NOTHING_TO_DO;
  const unread = ask(observation, { abortLimit: true });
  if (unread || observation.abortLimit.kind !== "known") return unread ?? NOTHING_TO_DO;
  // The limit has been given back, or mongod has restarted.
  if (ifKnown(observation.abortLimit) !== 0) return { kind: "turn", keep: { suspendedAbortSeconds: undefined } };
  const proposal = setAbortLimit(view, seconds, `Set ${LIMIT} on ${self} back to ${seconds} s.`);
  return delayOf(proposal, attempts, now) === 0 ? { kind: "turn", offer: offerOf(proposal) } : NOTHING_TO_DO;
}
