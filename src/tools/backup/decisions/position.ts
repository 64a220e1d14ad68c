// Positions in a replica set's oplog, and how they are compared and written.

/** An oplog entry's timestamp (`ts`). Unlike wall-clock times, timestamps always rise from one entry to the next. */
export interface OplogTimestamp {
  readonly seconds: number;
  readonly increment: number;
}

/** An oplog entry's timestamp and election term. `wall` is the primary's clock at the write, in milliseconds since the epoch. */
export interface Position extends OplogTimestamp {
  readonly term: number;
  readonly wall: number;
}

/** The moment to restore, as a person gives it. */
export type Moment =
  | { readonly kind: "latest" }
  | { readonly kind: "time"; readonly wall: number }
  | { readonly kind: "position"; readonly timestamp: OplogTimestamp };

export const comparePositions = (a: OplogTimestamp, b: OplogTimestamp): number =>
  a.seconds - b.seconds || a.increment - b.increment;

/** Two oplog entries with one timestamp can differ: after a rollback or a fork, each was written in another term. */
export const isSameEntry = (a: Position, b: Position): boolean => comparePositions(a, b) === 0 && a.term === b.term;

export const formatWall = (wall: number): string => new Date(wall).toISOString();
export const formatPosition = ({ seconds, increment }: OplogTimestamp): string => `${seconds}:${increment}`;
