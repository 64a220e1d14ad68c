// Decides when the backup service writes an oplog slice, takes a base backup, runs a restore check, and tidies the backup store.
import type { Cron } from "croner";
import { type Catalog, currentSpans, type Span } from "./catalog.js";

export const HOUR_MS = 3_600_000;

/** What the backup service remembers since its process started. A time is in milliseconds since the epoch, and 0 means never. */
export interface ServiceMemory {
  /**
   * An idle set writes to its oplog only every ten seconds, so a base backup's last entry may be older than the time at which it was due.
   */
  readonly lastBaseAt: number;
  readonly lastCheckAt: number;
  readonly lastUpkeepAt: number;
  readonly lastCheckFailed: boolean;
  /** True if a failed restore check has asked for a new base backup, which has not been taken yet. */
  readonly needsBase: boolean;
  /** The end (`tipOf`) of each stored range of the oplog that the set's oplog can no longer continue. */
  readonly endedSpans: ReadonlySet<string>;
}

export const tipOf = ({ branch, to }: Span): string => JSON.stringify([branch, to]);

/**
 * The next oplog slice is due when the newest stored entry is `sliceMs` old. That is sooner than `sliceMs` after the last attempt if the set
 * was idle then. The bounds keep the pace if the primary's clock differs from ours.
 */
export function nextSliceAt(catalog: Catalog, sliceMs: number, lastAttemptAt: number): number {
  const newest = currentSpans(catalog).at(-1)?.to.wall ?? lastAttemptAt;
  return Math.max(Math.min(newest, lastAttemptAt) + sliceMs, lastAttemptAt + sliceMs / 4);
}

/** Whether a scheduled time has passed since the last of `runs`. A run that was missed, as while the pod was down, is made up for. */
function isDue(schedule: Cron, runs: readonly number[], now: number): boolean {
  // A previous run that is dated in the future comes from a wrong clock. It is ignored, or the scheduled task would not run until then.
  const next = schedule.nextRun(new Date(Math.max(0, ...runs.filter((time) => time <= now))));
  return next !== null && next.getTime() <= now;
}

/**
 * A base backup is due on its schedule, and at once if the set's newest writes cannot be reached from a base backup of a member's files (as
 * opposed to an earlier release's mongodump archive).
 */
export function isBaseDue(catalog: Catalog, schedule: Cron, memory: ServiceMemory, now: number): boolean {
  const span = currentSpans(catalog).findLast(({ bases }) => bases.length > 0);
  const newest = span?.bases.findLast(({ kind }) => kind === "files");
  if (!span || !newest || memory.needsBase || memory.endedSpans.has(tipOf(span))) return true;
  return isDue(schedule, [newest.end.wall, memory.lastBaseAt], now);
}

/** A restore check is due on its schedule. A failed check is repeated, but only after the base backup that its failure has asked for. */
export function isCheckDue({ bases, checks }: Catalog, schedule: Cron, memory: ServiceMemory, now: number): boolean {
  if (bases.length === 0 || memory.needsBase) return false;
  const passedAt = checks.filter(({ passed }) => passed).map(({ at }) => at);
  return memory.lastCheckFailed || isDue(schedule, passedAt, now);
}

/** Expired backups are deleted, and oplog slices merged, every hour and after each base backup or check. */
export const isUpkeepDue = ({ lastBaseAt, lastCheckAt, lastUpkeepAt }: ServiceMemory, now: number): boolean =>
  lastUpkeepAt <= Math.max(lastBaseAt, lastCheckAt) || now - lastUpkeepAt >= HOUR_MS;
