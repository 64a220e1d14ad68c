// Tracks, from pass to pass, why the local mongod stores or commits no writes: `fsyncLock`, a hung disk, or neither.
import { mayBeLockedForBackup } from "../core/configuration.js";
import { ifKnown } from "../core/fact.js";
import {
  comparePositions,
  isPrimary,
  ownStatus,
  positionOf,
  type MemberMongod,
  type Position,
} from "../core/mongod.js";
import { hasStandstill, STALLED_MS, stalledMsOf } from "../core/progress.js";
import { votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import type { Journal } from "../core/fact.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { Observation } from "../core/view.js";
import type { PlanningContext } from "../membership/hysteresis.js";
import { whyNoStepIsTaken, type Turn } from "../membership/turn.js";

/**
 * An idle primary writes a no-op every 10 s. So when a mongod has applied no write for longer than that, the sidecar checks whether it
 * is locked by `fsyncLock`.
 */
const NOOP_OVERDUE_MS = 10_500;
/**
 * Once the last write is this old, a check for `fsyncLock` is scheduled for the moment when the primary's next no-op would be overdue.
 */
const IDLE_MS = 5000;
const RECHECK_MS = 1000;

export interface DiskState {
  /** How many times the journal has been flushed, and since when that count has not changed. */
  readonly flushed?: { readonly count: number; readonly since: number };
  /** Set while writes wait on the local primary: its majority commit point, and since when that commit point has not moved. */
  readonly blocked?: { readonly commitPoint: Position; readonly since: number };
  /**
   * For each other voter's pod: since when its disk has completed every test write from this sidecar. Tracked while the primary's own
   * disk seems to hang, to find a successor whose disk works.
   */
  readonly workingSince?: ReadonlyMap<string, number>;
  /** What the status and the log report about the local mongod's disk. */
  readonly problem?: Wait;
}

const fsyncLockProblem = (podName: string): Wait => ({
  reason: "fsync-locked",
  message:
    `${podName}'s mongod is locked by fsyncLock, so it writes nothing. If no backup is running, unlock it, once for each lock: ` +
    `kubectl exec ${podName} -- mongosh --eval 'db.fsyncUnlock()', with your login and TLS options.`,
});

const hungDiskProblem = (podName: string, advice: string): Wait => ({
  reason: "disk-stalled",
  message: `The disk of ${podName} takes no writes. Check its volume and its node.${advice}`,
});

const stalledCommitProblem = (podName: string): Wait => ({
  reason: "commit-stalled",
  message: `Writes wait on the primary, ${podName}, and none reaches a majority. If no member is named as the cause, look for a long write with db.currentOp().`,
});

/**
 * Tracks since when writes have waited on the local primary without its commit point moving. On MongoDB 8.0 the secondaries can commit
 * writes that the primary has not stored, so the primary's disk can hang without blocking any write.
 */
function trackBlocked(
  local: MemberMongod,
  { blocked }: DiskState,
  journal: Journal | undefined,
  now: number,
): DiskState["blocked"] {
  const { commitPoint } = local;
  const applied = positionOf(local);
  if (!isPrimary(local) || !journal || !commitPoint || !applied) return undefined;
  if (journal.writers === 0 && comparePositions(applied, commitPoint) <= 0) return undefined;
  return blocked && comparePositions(blocked.commitPoint, commitPoint) === 0 ? blocked : { commitPoint, since: now };
}

/** For how long the primary's journal has not been flushed and its commit point has not moved, with writes waiting. */
export function hungMsOf({ flushed, blocked }: DiskState, now: number): number {
  return flushed && blocked ? now - Math.max(flushed.since, blocked.since) : 0;
}

function problemOf({ self, local, progress, journal }: Observation, disk: DiskState, now: number): Wait | undefined {
  const storesNothing = stalledMsOf(progress, ownStatus(local)?.id) >= STALLED_MS;
  // A write that is only slow to commit also stops the primary's durable optime, but unlike a hung disk it does not stop the journal
  // from being flushed.
  const isFlushing = isPrimary(local) && disk.flushed !== undefined && now - disk.flushed.since < RECHECK_MS;
  const hasOwnBacklog =
    local.kind === "member" && local.durable && comparePositions(local.durable, positionOf(local) ?? local.durable) < 0;
  if (hungMsOf(disk, now) >= STALLED_MS || (storesNothing && hasOwnBacklog && !isFlushing)) {
    const loginHint =
      journal.kind === "unknown" ? " The sidecar's login may lack the privileges to move the primary role." : "";
    return hungDiskProblem(
      self,
      isPrimary(local) ? `${loginHint} To move the primary role by hand, delete the pod.` : "",
    );
  }
  return (progress.commit?.forMs ?? 0) >= STALLED_MS ? stalledCommitProblem(self) : undefined;
}

export function watchOwnDisk(
  observation: Observation,
  { disk: previous }: { readonly disk: DiskState },
  { policy, now }: PlanningContext,
): Turn<{ disk: DiskState }> | ReadRequest {
  const { local, self, view, progress, commitAlarm } = observation;
  if (local.kind !== "member") return { kind: "turn", stateChanges: { disk: {} } };
  const { writeAgeMs = 0 } = local;
  const isSuspect = commitAlarm || previous.blocked !== undefined || stalledMsOf(progress, ownStatus(local)?.id) > 0;
  const mayBeFsyncLocked = isSuspect || writeAgeMs >= NOOP_OVERDUE_MS || previous.problem?.reason === "fsync-locked";
  const unread = askToRead(observation, { fsyncLocked: mayBeFsyncLocked, journal: isSuspect && isPrimary(local) });
  if (unread) return unread;

  const untilOverdue = writeAgeMs >= IDLE_MS && writeAgeMs < NOOP_OVERDUE_MS ? NOOP_OVERDUE_MS - writeAgeMs : undefined;
  const fsyncLocked = ifKnown(observation.fsyncLocked);
  // A mongod under `fsyncLock` stores no writes although its disk works, so the timers that detect a hung disk start again.
  const isLockExpected = local.config.members.some(
    (member) => member.id === ownStatus(local)?.id && mayBeLockedForBackup(member),
  );
  if (fsyncLocked)
    return { kind: "turn", stateChanges: { disk: isLockExpected ? {} : { problem: fsyncLockProblem(self) } } };
  const journal = fsyncLocked === false ? ifKnown(observation.journal) : undefined;
  const hasFlushed = journal?.flushes !== previous.flushed?.count;
  const flushed = hasFlushed ? journal && { count: journal.flushes, since: now } : previous.flushed;
  const blocked = trackBlocked(local, previous, journal, now);

  const mayHang = blocked !== undefined && !(hasFlushed && previous.flushed) && policy.fastFailover;
  const voters = mayHang && view && !whyNoStepIsTaken(view.cluster) ? votersOf(view.members) : [];
  const otherVoters = voters.flatMap(({ pod, name, entry, down }) =>
    pod && name !== self && !entry.arbiter && !down ? pod : [],
  );
  const untested = askToRead(observation, { workingDisks: otherVoters.length > 0 ? otherVoters : undefined });
  if (untested) return untested;
  const working = ifKnown(observation.workingDisks);
  const workingSince = working
    ? new Map(working.map((name) => [name, previous.workingSince?.get(name) ?? now]))
    : previous.workingSince;

  const disk = { flushed, blocked, workingSince: mayHang ? workingSince : undefined };
  // A disk counts as hung after 5 s. The next pass of the loop is scheduled for exactly that moment, since a pass at the usual
  // interval could come up to a second late.
  const untilHung = STALLED_MS - hungMsOf(disk, now);
  const recheckMs = untilHung > 0 ? Math.min(RECHECK_MS, untilHung) : RECHECK_MS;
  return {
    kind: "turn",
    stateChanges: { disk: { ...disk, problem: problemOf(observation, disk, now) } },
    nextPassInMs: blocked || hasStandstill(progress) ? recheckMs : untilOverdue,
  };
}
