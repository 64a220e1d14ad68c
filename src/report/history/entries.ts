// The types of the set's history of failovers and changes, and how the sidecars' copies of that history are merged.
// Each sidecar records what it does and sees as "notes". Different sidecars' notes of one event share an id.

export const HISTORY_KINDS = ["failover", "switchover", "membership", "force", "fencing", "rollback"] as const;
export type HistoryKind = (typeof HISTORY_KINDS)[number];

/**
 * The history of failovers and changes's size is limited for each kind of event separately, so that many membership changes do not push out
 * the only rollback.
 */
export const MAX_ENTRIES_PER_KIND = 20;

/** One sidecar's record of a failover, a rollback or a change to the set. Times are by the wall clock, in milliseconds. */
export interface Note {
  readonly id: string;
  readonly kind: HistoryKind;
  readonly at: number;
  readonly message: string;
  /**
   * True if the sidecar that recorded this event, such as a failover, saw only its result. When the records are merged, one from a
   * sidecar that knows the cause takes precedence.
   */
  readonly inferred?: boolean;
  /**
   * True if the exact time of the failover is unknown. The recorded time is then that of the last write before it, which may be much
   * too early.
   */
  readonly rough?: boolean;
  /** After an election: the new primary, and when that primary made its first majority write. */
  readonly primary?: string;
  readonly resumedAt?: number;
}

const byTime = (a: Note, b: Note): number =>
  a.at - b.at || (a.message < b.message ? -1 : Number(a.message > b.message));

function combine(left: Note, right: Note): Note {
  const byResult = (a: Note, b: Note): number =>
    (a.resumedAt ?? 0) - (b.resumedAt ?? 0) || (String(a.primary) < String(b.primary) ? -1 : 1);
  const both = [left, right].sort((a, b) => byTime(a, b) || byResult(a, b)) as [Note, Note];
  const { id, kind, message, inferred } =
    both.find((note) => !note.inferred) ?? both.find((note) => !note.rough) ?? both[0];
  const { at, rough } = both.find((note) => !note.rough) ?? both[0];
  const { primary, resumedAt } = both.find((note) => note.resumedAt) ?? both.find((note) => note.primary) ?? both[0];
  return { id, kind, at, message, inferred, rough, primary, resumedAt };
}

/** Merges the sidecars' records of each event into one, keeps the newest MAX_ENTRIES_PER_KIND of each kind, and sorts them oldest first. */
export function mergeNotes(...lists: (readonly Note[])[]): Note[] {
  const byId = new Map<string, Note>();
  for (const note of lists.flat()) byId.set(note.id, combine(byId.get(note.id) ?? note, note));
  const all = [...byId.values()].sort(byTime);
  return HISTORY_KINDS.flatMap((kind) => all.filter((note) => note.kind === kind).slice(-MAX_ENTRIES_PER_KIND)).sort(
    byTime,
  );
}

/** A failover, a rollback or a change to the set, as the `history` and `status` commands show it. */
export interface HistoryEntry {
  /** When the event happened, in ISO 8601. */
  readonly time: string;
  readonly kind: HistoryKind;
  readonly message: string;
  /** After an election: the new primary, and the time until that primary's first majority write. */
  readonly primary?: string;
  readonly pauseSeconds?: number;
  /**
   * True if the recorded pause in writes is only an upper bound: it is counted from the last write before the election, and the set
   * may have been idle.
   */
  readonly pauseAtMost?: boolean;
}

/**
 * The history keeps only the newest events of each kind, such as failovers. Once it is full for a kind, this returns the time of the
 * oldest event kept, before which events may have been dropped. Until then it returns undefined.
 */
export function forgottenBefore(notes: readonly Note[], kind: HistoryKind): number | undefined {
  const times = notes.filter((note) => note.kind === kind).map(({ at }) => at);
  return times.length < MAX_ENTRIES_PER_KIND ? undefined : Math.min(...times);
}
