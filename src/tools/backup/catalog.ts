// The catalog lists a store's bases, slices and checks. This file works out which times can be restored, and what may be deleted.
import { InputError } from "../../core/values.js";

/** The position of an oplog entry: its timestamp and term. `wall` is when the entry was written, in milliseconds since the epoch. */
export interface Point {
  readonly seconds: number;
  readonly increment: number;
  readonly term: number;
  readonly wall: number;
}

/** A base is a mongodump archive, which holds the set's data as it was at the oplog entry `end`. */
export interface Base {
  readonly id: string;
  readonly setId: string;
  readonly server: string;
  readonly end: Point;
  readonly bytes: number;
  readonly sha256: string;
}

/** A slice is a stored piece of the oplog: the entries after `from`, up to and including `to`. Slices may overlap. */
export interface Slice {
  readonly key: string;
  readonly from: Point;
  readonly to: Point;
  readonly sha256: string;
}

/** A check records that a base and its slices were restored up to the time `to`, and that the restored collections were valid. */
export interface Check {
  readonly key: string;
  readonly base: string;
  readonly to: number;
}

export interface Catalog {
  readonly bases: readonly Base[];
  readonly slices: readonly Slice[];
  readonly checks: readonly Check[];
}

/** A span is a period without a gap in the backups: any time from `from` to `to` can be restored. */
export interface Span {
  readonly from: Point;
  readonly to: Point;
}

export interface RestorePlan {
  readonly base: Base;
  readonly slices: readonly Slice[];
  readonly time: number;
}

export const comparePoints = (a: Point, b: Point): number => a.seconds - b.seconds || a.increment - b.increment;
export const isSamePoint = (a: Point, b: Point): boolean => comparePoints(a, b) === 0 && a.term === b.term;
export const formatWall = (wall: number): string => new Date(wall).toISOString();
export const oldestFirst = ({ bases }: Catalog): Base[] => bases.toSorted((a, b) => comparePoints(a.end, b.end));

/** The slices that continue the oplog from `start` without a gap, oldest first. */
function chainFrom(start: Point, { slices }: Catalog): Slice[] {
  const chain: Slice[] = [];
  for (const slice of slices.toSorted((a, b) => comparePoints(a.from, b.from) || comparePoints(b.to, a.to))) {
    const tip = chain.at(-1)?.to ?? start;
    const holdsTip = comparePoints(slice.from, tip) < 0 && slice.from.term <= tip.term && tip.term <= slice.to.term;
    if ((holdsTip || isSamePoint(slice.from, tip)) && comparePoints(tip, slice.to) < 0) chain.push(slice);
  }
  return chain;
}

export function spansOf(catalog: Catalog): Span[] {
  const spans: Span[] = [];
  for (const { end } of oldestFirst(catalog)) {
    const last = spans.at(-1);
    if (!last || comparePoints(last.to, end) < 0)
      spans.push({ from: end, to: chainFrom(end, catalog).at(-1)?.to ?? end });
  }
  return spans;
}

export function describeSpans(catalog: Catalog): string {
  const spans = spansOf(catalog).map(({ from, to }) => `\n  ${formatWall(from.wall)} to ${formatWall(to.wall)}`);
  return spans.length > 0 ? `These times can be restored:${spans.join("")}` : "The store holds no backup.";
}

/** Chooses the newest base, and the slices after it, that lead to `time`. The default time is the newest that can be restored. */
export function planRestore(catalog: Catalog, time = spansOf(catalog).at(-1)?.to.wall): RestorePlan {
  if (time === undefined) throw new InputError(describeSpans(catalog));
  for (const base of oldestFirst(catalog).reverse()) {
    if (base.end.wall > time) continue;
    const chain = chainFrom(base.end, catalog);
    if ((chain.at(-1)?.to ?? base.end).wall < time) continue;
    const last = chain.findIndex(({ to }) => to.wall > time);
    return { base, slices: last < 0 ? chain : chain.slice(0, last + 1), time };
  }
  throw new InputError(`The backups do not hold ${formatWall(time)}. ${describeSpans(catalog)}`);
}

/**
 * The bases, slices and checks that may be deleted. Everything that is needed to restore a time since `cutoff` is kept, and so is the
 * newest base that has been checked, with all later slices.
 */
export function expired(catalog: Catalog, cutoff: number): Catalog {
  const bases = oldestFirst(catalog);
  const atCutoff = bases.findLast(({ end }) => end.wall <= cutoff);
  const checked = bases.findLast(({ id }) => catalog.checks.some(({ base }) => base === id));
  const kept = bases.filter((base) => base.end.wall > cutoff || base === atCutoff || base === checked);
  const [oldest] = kept;
  return {
    bases: bases.filter((base) => !kept.includes(base)),
    slices: catalog.slices.filter(({ to }) => oldest && comparePoints(to, oldest.end) <= 0),
    checks: catalog.checks.filter(({ base }) => !kept.some(({ id }) => id === base)),
  };
}
