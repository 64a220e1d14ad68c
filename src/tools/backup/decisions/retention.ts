// Decides which base backups and oplog slices a backup store no longer needs, and which small slices to merge into one.
import {
  type Base,
  baseIdPrefixAt,
  type Catalog,
  oldestFirst,
  restorableSpans,
  type Slice,
  spansOf,
  withoutCovered,
} from "./catalog.js";
import { comparePositions } from "./position.js";

export const DAY_MS = 86_400_000;
/** An oplog slice is held in memory, so it ends with the oplog entry that takes its size past this limit. */
export const FULL_SLICE_BYTES = 8 * 1024 * 1024;

/**
 * The oldest time to which the backups must still be able to restore. It is counted back from the backup store's newest write if that is
 * older than `now`, so that backups which have stopped, or a wrong clock, do not empty the store.
 */
export const cutoffOf = (catalog: Catalog, keepDays: number, now: number): number =>
  Math.min(now, spansOf(catalog).at(-1)?.to.wall ?? now) - keepDays * DAY_MS;

/**
 * The base backups to keep: those needed to restore any time since `cutoff`, the newest, and the newest that has passed a restore check.
 */
export function keptBases(catalog: Catalog, cutoff: number): Base[] {
  const bases = oldestFirst(catalog.bases);
  const lastBeforeCutoff = restorableSpans(catalog)
    .filter(({ to }) => to.wall > cutoff)
    .map((span) => span.bases.findLast(({ end }) => end.wall <= cutoff));
  const checked = bases.findLast(({ id }) => catalog.checks.some(({ base, passed }) => passed && base === id));
  return bases.filter((base) => base.end.wall > cutoff || [...lastBeforeCutoff, checked, bases.at(-1)].includes(base));
}

/**
 * Whether the objects of a base backup must stay in the backup store. The store's catalog leaves out two kinds of base backup. A damaged
 * base may yet be of use to a person, so it stays until the retention period has passed. Parts without a manifest may belong to a base that
 * is still being taken, so they stay for a day. Both kinds stay for as long as the catalog has no newer base.
 */
export function isBaseNeeded(
  { id, hasManifest }: { readonly id: string; readonly hasManifest: boolean },
  { bases }: Catalog,
  kept: readonly Base[],
  cutoff: number,
  now: number,
): boolean {
  if (bases.some((base) => base.id === id)) return kept.some((base) => base.id === id);
  return id >= baseIdPrefixAt(hasManifest ? cutoff : now - DAY_MS) || !bases.some((base) => base.id > id);
}

/**
 * An oplog slice has expired if it ends before every kept base backup of its branch (one unbroken line of the oplog's history). A branch
 * that has no base keeps its slices until the cutoff.
 */
export function isExpired({ branch, to }: Slice, kept: readonly Base[], cutoff: number): boolean {
  const oldest = kept.find((base) => base.branch === branch);
  return oldest ? comparePositions(to, oldest.end) <= 0 : to.wall < cutoff;
}

/** Oplog slices are merged only with others that begin in the same hour, so that new slices never cause old ones to be written again. */
export const hourOf = ({ from }: Pick<Slice, "from">): number => Math.floor(from.seconds / 3600);

/**
 * Given the oplog slices of one hour, returns the groups to merge into one slice each, and the slices that an earlier merge has made
 * redundant. Those are deleted only by the run after their merge, so a reader who is listing the backup store meanwhile finds no gap.
 */
export function planMerges(slices: readonly Slice[]): { groups: Slice[][]; redundant: Slice[] } {
  const needed = withoutCovered(slices.filter(({ bytes }) => bytes !== undefined));
  const groups: Slice[][] = [];
  let groupBytes = 0;
  for (const slice of needed) {
    const [group, bytes] = [groups.at(-1), slice.bytes as number];
    const last = group?.at(-1);
    const joins =
      last?.branch === slice.branch &&
      comparePositions(slice.from, last.to) <= 0 &&
      groupBytes + bytes <= FULL_SLICE_BYTES;
    if (joins) group?.push(slice);
    else groups.push([slice]);
    groupBytes = joins ? groupBytes + bytes : bytes;
  }
  const neededSet = new Set(needed);
  return {
    groups: groups.filter((group) => group.length > 1),
    redundant: slices.filter((slice) => slice.bytes !== undefined && !neededSet.has(slice)),
  };
}
