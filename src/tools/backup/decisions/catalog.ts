// The catalog sums up a backup store, and gives the periods that can be restored. It does not list the oplog slices one by one, so its size
// does not grow with their number.
import { comparePositions, formatWall, type Position } from "./position.js";

/** A base backup is a full backup: the set's data as it was at the oplog entry `end`. */
export interface Base {
  readonly id: string;
  /** What the base backup consists of: a copy of a member's data files, or a mongodump archive that an earlier release stored. */
  readonly kind: "files" | "dump";
  readonly branch: number;
  readonly setId: string;
  /** The version of the mongod that the base backup was taken from. */
  readonly server: string;
  /** The set's featureCompatibilityVersion. A base backup that an earlier release made with mongodump does not record it. */
  readonly featureVersion?: string;
  readonly end: Position;
  readonly bytes: number;
  readonly encrypted: boolean;
}

/** Ids of base backups begin with the time at which the base was begun, so they sort by age. */
export const baseIdPrefixAt = (wall: number): string => formatWall(wall).replace(/[-:.]/g, "");

/**
 * A range of the oplog: the entries after `from`, up to and including `to`. Its `branch` numbers one unbroken line of the oplog's history.
 * A new branch begins whenever the set's oplog does not go on from the backup store's last entry, so the entries of two branches are never
 * mixed.
 */
export interface OplogRange {
  readonly branch: number;
  readonly from: Position;
  readonly to: Position;
}

/** An oplog slice is a range of the oplog that is stored as one object in the backup store. Slices may overlap. */
export interface Slice extends OplogRange {
  readonly key: string;
  readonly sha256: string;
  /** The size of the oplog slice's entries before compression. Slices that an earlier release stored do not record it. */
  readonly bytes?: number;
}

/**
 * The record of a restore check (a trial restore of the backups) that began at the time `at`, when `base` was the newest base backup, and
 * that restored the time `to`.
 */
export interface Check {
  readonly key: string;
  readonly base: string;
  readonly to: number;
  readonly at: number;
  readonly passed: boolean;
}

/** What tells one replica set from another, and from a set that was made from a copy of its volumes. */
export interface SetIdentity {
  /** The UUID of `admin.system.version`. A set that was restored or cloned has the id of its original. */
  readonly setId: string;
  readonly hosts: readonly string[];
  /** The volume ids in the members' identity stamps. A sidecar gives a copied volume a new id. */
  readonly volumes: readonly string[];
}

/**
 * The record of which set may write to the backup store, and to which branch (one unbroken line of the oplog's history). The record with
 * the highest `sequence` counts.
 */
export interface Owner extends SetIdentity {
  readonly sequence: number;
  readonly branch: number;
}

export interface Catalog {
  readonly owner?: Owner;
  readonly bases: readonly Base[];
  /** The ranges of the oplog that undamaged oplog slices cover without a gap. */
  readonly ranges: readonly OplogRange[];
  readonly checks: readonly Check[];
  /** The keys of the oplog slices and base backups' manifests that a restore check has found damaged. */
  readonly damaged: readonly string[];
}

export const EMPTY_CATALOG: Catalog = { bases: [], ranges: [], checks: [], damaged: [] };

/** A range of the oplog without a gap, with the base backups that end in that range, oldest first. */
export interface Span extends OplogRange {
  readonly bases: readonly Base[];
}

export const compareRanges = (a: OplogRange, b: OplogRange): number =>
  a.branch - b.branch || comparePositions(a.from, b.from) || comparePositions(b.to, a.to);

export const rangeOfBase = ({ branch, end }: Base): OplogRange => ({ branch, from: end, to: end });

export const overlaps = (a: OplogRange, b: OplogRange): boolean =>
  a.branch === b.branch && comparePositions(a.from, b.to) <= 0 && comparePositions(b.from, a.to) <= 0;

/** Adds a range of the oplog to sorted ranges, and joins it with every range that it touches. */
export function withRange(ranges: readonly OplogRange[], added: OplogRange): OplogRange[] {
  const touching = [added, ...ranges.filter((range) => overlaps(range, added))];
  const ends = touching.flatMap(({ from, to }) => [from, to]).sort(comparePositions);
  const joined = { branch: added.branch, from: ends[0] as Position, to: ends.at(-1) as Position };
  return [...ranges.filter((range) => !touching.includes(range)), joined].sort(compareRanges);
}

export const oldestFirst = (bases: readonly Base[]): Base[] =>
  bases.toSorted((a, b) => compareRanges(rangeOfBase(a), rangeOfBase(b)));

/** Every range of the oplog that the backup store holds without a gap, oldest first, including those that have no base backup. */
export function spansOf({ bases, ranges }: Catalog): Span[] {
  return bases
    .map(rangeOfBase)
    .reduce(withRange, ranges)
    .map((range) => ({ ...range, bases: oldestFirst(bases.filter((base) => overlaps(rangeOfBase(base), range))) }));
}

/** The periods of time to which the backups can restore, oldest first. Each begins at a base backup. */
export const restorableSpans = (catalog: Catalog): Span[] =>
  spansOf(catalog).flatMap((span) => (span.bases[0] ? { ...span, from: span.bases[0].end } : []));

/**
 * The gapless ranges of the stored oplog on the current branch: the line of the oplog's history to which the set that owns the backup store
 * now writes. What an earlier release stored is on branch 0.
 */
export const currentSpans = (catalog: Catalog): Span[] =>
  spansOf(catalog).filter(({ branch }) => branch === (catalog.owner?.branch ?? 0));

export function describeSpans(catalog: Catalog): string {
  const spans = restorableSpans(catalog).map(
    ({ from, to }) => `\n  ${formatWall(from.wall)} to ${formatWall(to.wall)}`,
  );
  return spans.length > 0 ? `These times can be restored:${spans.join("")}` : "The store holds no backup.";
}

/** The oplog slices in order, without any slice whose entries are all in one other slice. */
export function withoutCovered(slices: readonly Slice[]): Slice[] {
  const kept: Slice[] = [];
  for (const slice of slices.toSorted(compareRanges)) {
    const last = kept.at(-1);
    if (last?.branch !== slice.branch || comparePositions(last.to, slice.to) < 0) kept.push(slice);
  }
  return kept;
}
