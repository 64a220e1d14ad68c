// One sidecar's copy of the history.
import { isDeepStrictEqual } from "node:util";
import { mergeNotes, type Note } from "./entries.js";

export class History {
  #notes: readonly Note[] = [];
  /** Called after each change. `own` are the notes of this sidecar's that made it. */
  readonly listeners: ((own: readonly Note[]) => void)[] = [];

  get notes(): readonly Note[] {
    return this.#notes;
  }

  /** What this sidecar has done or seen. A pass repeats the note of an election for as long as its winner is primary. */
  record(notes: readonly Note[]): void {
    const news = notes.filter((note) => {
      const known = this.#notes.find(({ id }) => id === note.id);
      return (
        !known ||
        (!note.inferred && known.inferred) ||
        (note.resumedAt && !known.resumedAt) ||
        (note.primary && !known.primary)
      );
    });
    if (news.length > 0) this.#merge(news, news);
  }

  /** What was stored, or what another sidecar knows. */
  learn(notes: readonly Note[]): void {
    this.#merge(notes, []);
  }

  #merge(notes: readonly Note[], own: readonly Note[]): void {
    const merged = mergeNotes(this.#notes, notes);
    if (isDeepStrictEqual(merged, this.#notes)) return;
    this.#notes = merged;
    for (const listener of this.listeners) listener(own);
  }
}
