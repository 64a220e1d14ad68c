// What has happened to the set. Each sidecar notes what it does and sees, and notes of the same thing are merged by their id.

export const HISTORY_KINDS = ["failover", "switchover", "membership", "force", "fencing", "rollback"] as const;
export type HistoryKind = (typeof HISTORY_KINDS)[number];

/** So that many changes of one kind do not push out the only rollback. */
export const MAX_ENTRIES_PER_KIND = 20;

/** Times are by the wall clock, in milliseconds. */
export interface Note {
  readonly id: string;
  readonly kind: HistoryKind;
  readonly at: number;
  readonly message: string;
  /** It comes from a sidecar that saw only the result, so one that knows the cause has the last word. */
  readonly inferred?: boolean;
  /** `at` is the time of the last write before it, which may be much earlier. */
  readonly rough?: boolean;
  /** After an election: the winner, and when it made its first majority write. */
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

/** Oldest first, and the newest few of each kind. */
export function mergeNotes(...lists: (readonly Note[])[]): Note[] {
  const byId = new Map<string, Note>();
  for (const note of lists.flat()) byId.set(note.id, combine(byId.get(note.id) ?? note, note));
  const all = [...byId.values()].sort(byTime);
  return HISTORY_KINDS.flatMap((kind) => all.filter((note) => note.kind === kind).slice(-MAX_ENTRIES_PER_KIND)).sort(
    byTime,
  );
}

/** A note as `history` and `status` give it. */
export interface HistoryEntry {
  /** In ISO 8601. */
  readonly time: string;
  readonly kind: HistoryKind;
  readonly message: string;
  /** After an election: the winner, and the time until its first majority write. */
  readonly primary?: string;
  readonly pauseSeconds?: number;
  /** The pause is counted from the last write before it, so on an idle set it was shorter. */
  readonly pauseAtMost?: boolean;
}

/** The time before which entries of this kind may have been pushed out. Undefined while the history has room for more. */
export function forgottenBefore(notes: readonly Note[], kind: HistoryKind): number | undefined {
  const times = notes.filter((note) => note.kind === kind).map(({ at }) => at);
  return times.length < MAX_ENTRIES_PER_KIND ? undefined : Math.min(...times);
}
