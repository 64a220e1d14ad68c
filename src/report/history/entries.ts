// The types of the set's history, and how it is merged. Each sidecar notes what it does and sees; notes of one event share an id.

export const HISTORY_KINDS = ["failover", "switchover", "membership", "force", "fencing", "rollback"] as const;
export type HistoryKind = (typeof HISTORY_KINDS)[number];

/** The limit applies to each kind separately, so that many membership changes do not push out the only rollback. */
export const MAX_ENTRIES_PER_KIND = 20;

/** One event in the set's history. Times are by the wall clock, in milliseconds. */
export interface Note {
  readonly id: string;
  readonly kind: HistoryKind;
  readonly at: number;
  readonly message: string;
  /** The note comes from a sidecar that saw only the result. A note from a sidecar that knows the cause overrides its kind and message. */
  readonly inferred?: boolean;
  /** `at` is only the time of the last write before the event, which may be much earlier than the event. */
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

/** Merges notes that have the same id, keeps the newest MAX_ENTRIES_PER_KIND of each kind, and returns them oldest first. */
export function mergeNotes(...lists: (readonly Note[])[]): Note[] {
  const byId = new Map<string, Note>();
  for (const note of lists.flat()) byId.set(note.id, combine(byId.get(note.id) ?? note, note));
  const all = [...byId.values()].sort(byTime);
  return HISTORY_KINDS.flatMap((kind) => all.filter((note) => note.kind === kind).slice(-MAX_ENTRIES_PER_KIND)).sort(
    byTime,
  );
}

/** A note in the form in which the `history` and `status` commands show it. */
export interface HistoryEntry {
  /** When the event happened, in ISO 8601. */
  readonly time: string;
  readonly kind: HistoryKind;
  readonly message: string;
  /** After an election: the new primary, and the time until that primary's first majority write. */
  readonly primary?: string;
  readonly pauseSeconds?: number;
  /** `pauseSeconds` is counted from the last write before the election, so on an idle set the real pause was shorter. */
  readonly pauseAtMost?: boolean;
}

/** The time before which entries of this kind may have been pushed out. Undefined while the history has room for more. */
export function forgottenBefore(notes: readonly Note[], kind: HistoryKind): number | undefined {
  const times = notes.filter((note) => note.kind === kind).map(({ at }) => at);
  return times.length < MAX_ENTRIES_PER_KIND ? undefined : Math.min(...times);
}
