// Turns the moment that a person asks to restore into one position in the oplog, and chooses the base backups from which to reach that
// position.
import { compareReleases } from "../../../core/declared.js";
import { InputError } from "../../../core/values.js";
import {
  type Base,
  type Catalog,
  describeSpans,
  type OplogRange,
  restorableSpans,
  type Span,
  spansOf,
} from "./catalog.js";
import { comparePositions, formatPosition, formatWall, type OplogTimestamp, type Position } from "./position.js";

/** Concurrent writes reach the oplog a few milliseconds out of wall-clock order. A larger disorder means that a clock was stepped. */
export const CLOCK_JITTER_MS = 1000;

/** A restore ends at the last oplog entry of `span` (a gapless range of the stored oplog) whose timestamp is not after `until`. */
export interface Destination {
  readonly span: Span;
  readonly until: OplogTimestamp;
}

/** The periods of time to which the backups can restore: all of them, or only the period that begins at the base backup with this id. */
export function spansFrom(catalog: Catalog, baseId: string | undefined): Span[] {
  if (baseId === undefined) return restorableSpans(catalog);
  const bases = catalog.bases.filter(({ id }) => id.toLowerCase() === baseId.trim().toLowerCase());
  if (bases.length === 0) throw new InputError(`There is no base ${baseId}. See backup list.`);
  return restorableSpans({ ...catalog, bases });
}

/**
 * What `--time latest` restores: the end of the newest period that can be restored. Refused if the backup store has newer writes that no
 * base backup leads to, unless a person has chosen the base.
 */
export function latestDestination(catalog: Catalog, baseId: string | undefined): Destination {
  const span = spansFrom(catalog, baseId).at(-1);
  if (!span) throw new InputError(describeSpans(catalog));
  const newest = spansOf(catalog).at(-1) as Span;
  if (baseId === undefined && newest.bases.length === 0)
    throw new InputError(
      `The store has writes up to ${formatWall(newest.to.wall)}, but there is a gap in the stored oplog before them, so latest cannot be restored. Give a time. ${describeSpans(catalog)}`,
    );
  return { span, until: span.to };
}

export const destinationsAtPosition = (spans: readonly Span[], until: OplogTimestamp): Destination[] =>
  spans
    .filter(({ from, to }) => comparePositions(from, until) <= 0 && comparePositions(until, to) <= 0)
    .map((span) => ({ span, until }));

/** Whether the wall-clock time may pass `wall` within this range of the oplog, so that its entries must be read. */
export const mayPassTime = ({ from, to }: OplogRange, wall: number): boolean =>
  Math.min(from.wall, to.wall) <= wall + CLOCK_JITTER_MS && Math.max(from.wall, to.wall) >= wall - CLOCK_JITTER_MS;

/**
 * The last entry in a gapless range of the oplog whose wall-clock time is not after `wall`. If a clock was stepped, the oplog can pass that
 * time more than once, and one place to end the restore is returned for each. `positions` are those of the entries in the oplog slices for
 * which `mayPassTime` holds.
 */
export function destinationsAtTime(span: Span, positions: readonly Position[], wall: number): Destination[] {
  const inSpan = positions.filter((position) => comparePositions(span.from, position) < 0);
  const ends: Position[] = [];
  let [last, reachedTime]: [Position | undefined, boolean] = [undefined, false];
  for (const position of [span.from, ...inSpan.sort(comparePositions), span.to]) {
    reachedTime ||= position.wall >= wall;
    if (position.wall <= wall) last = position;
    else if (last && position.wall > wall + CLOCK_JITTER_MS) {
      ends.push(last);
      last = undefined;
    }
  }
  return (last && reachedTime ? [...ends, last] : ends).map((until) => ({ span, until }));
}

/** The one oplog position that fits the moment that a person asked to restore. Throws if none does, or several do. */
export function onlyDestination(found: readonly Destination[], asked: string, catalog: Catalog): Destination {
  const [first] = found;
  if (!first) throw new InputError(`The backups do not hold ${asked}. ${describeSpans(catalog)}`);
  if (found.length === 1) return first;
  const choices = found.map(({ span, until }) => {
    const base = span.bases.findLast(({ end }) => comparePositions(end, until) <= 0) as Base;
    return `\n  --time ${formatPosition(until)} --base ${base.id}`;
  });
  throw new InputError(
    `The oplog passes ${asked} more than once, because a clock was stepped or the set's history forked. Choose one oplog position; the last is the newest:${choices.join("")}`,
  );
}

export const releaseOf = (version: string): string => version.split(".").slice(0, 2).join(".");

/**
 * Whether this mongod version can restore the base backup. A mongod opens the files of its own release, and those of the release before.
 */
export function canOpen(mongodVersion: string, { server, featureVersion }: Base): boolean {
  if (compareReleases(server, mongodVersion) > 0) return false;
  const [major = 0, minor] = mongodVersion.split(".").map(Number);
  return featureVersion === undefined || parseInt(featureVersion) >= (minor === 0 ? major - 1 : major);
}

/**
 * The base backups from which the oplog leads to the moment to be restored, and that this mongod version can restore, newest first. Throws
 * if there is none.
 */
export function basesLeadingTo({ span, until }: Destination, mongodVersion: string): Base[] {
  const bases = span.bases.filter(({ end }) => comparePositions(end, until) <= 0).reverse();
  const usable = bases.filter((base) => canOpen(mongodVersion, base));
  if (usable.length > 0) return usable;
  const { id, server } = bases[0] as Base;
  throw new InputError(
    `The base ${id} is of MongoDB ${server}, and the mongod here is ${mongodVersion}. Restore with MongoDB ${releaseOf(server)}.`,
  );
}
