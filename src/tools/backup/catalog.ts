// What a store holds, and what follows from that: the times that can be restored, and what may be deleted.
import { InputError } from "../../core/values.js";

/** An oplog entry. `wall` is when it was written, in milliseconds. */
export interface Point {
  readonly seconds: number;
  readonly increment: number;
  readonly term: number;
  readonly wall: number;
}

/** A dump, which holds the data as it was at `end`. */
export interface Base {
  readonly id: string;
  readonly setId: string;
  readonly server: string;
  readonly end: Point;
  readonly bytes: number;
  readonly sha256: string;
}

/** The oplog after `from`, up to and with `to`. Slices may overlap. */
export interface Slice {
  readonly key: string;
  readonly from: Point;
  readonly to: Point;
  readonly sha256: string;
}

/** That base and its slices have been restored and validated. */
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

/** Any time from `from` to `to` can be restored. */
export interface Span {
  readonly from: Point;
  readonly to: Point;
}

export interface Plan {
  readonly base: Base;
  readonly slices: readonly Slice[];
  readonly time: number;
}

export const compare = (a: Point, b: Point): number => a.seconds - b.seconds || a.increment - b.increment;
export const isSame = (a: Point, b: Point): boolean => compare(a, b) === 0 && a.term === b.term;
export const formatWall = (wall: number): string => new Date(wall).toISOString();
export const oldestFirst = ({ bases }: Catalog): Base[] => bases.toSorted((a, b) => compare(a.end, b.end));

/** The slices that follow on from a point without a gap. */
function chainFrom(start: Point, { slices }: Catalog): Slice[] {
  const chain: Slice[] = [];
  for (const slice of slices.toSorted((a, b) => compare(a.from, b.from) || compare(b.to, a.to))) {
    const tip = chain.at(-1)?.to ?? start;
    const holdsTip = compare(slice.from, tip) < 0 && slice.from.term <= tip.term && tip.term <= slice.to.term;
    if ((holdsTip || isSame(slice.from, tip)) && compare(tip, slice.to) < 0) chain.push(slice);
  }
  return chain;
}

export function spansOf(catalog: Catalog): Span[] {
  const spans: Span[] = [];
  for (const { end } of oldestFirst(catalog)) {
    const last = spans.at(-1);
    if (!last || compare(last.to, end) < 0) spans.push({ from: end, to: chainFrom(end, catalog).at(-1)?.to ?? end });
  }
  return spans;
}

export function describeSpans(catalog: Catalog): string {
  const spans = spansOf(catalog).map(({ from, to }) => `\n  ${formatWall(from.wall)} to ${formatWall(to.wall)}`);
  return spans.length > 0 ? `These times can be restored:${spans.join("")}` : "The store holds no backup.";
}

/** Without a time, for the newest. */
export function planRestore(catalog: Catalog, time = spansOf(catalog).at(-1)?.to.wall): Plan {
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

/** What is needed neither for a time since `cutoff`, nor by the newest base that has been checked. */
export function expired(catalog: Catalog, cutoff: number): Catalog {
  const bases = oldestFirst(catalog);
  const atCutoff = bases.findLast(({ end }) => end.wall <= cutoff);
  const checked = bases.findLast(({ id }) => catalog.checks.some(({ base }) => base === id));
  const kept = bases.filter((base) => base.end.wall > cutoff || base === atCutoff || base === checked);
  const [oldest] = kept;
  return {
    bases: bases.filter((base) => !kept.includes(base)),
    slices: catalog.slices.filter(({ to }) => oldest && compare(to, oldest.end) <= 0),
    checks: catalog.checks.filter(({ base }) => !kept.some(({ id }) => id === base)),
  };
}
