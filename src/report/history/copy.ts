// One sidecar's in-memory copy of the set's history.
import { isDeepStrictEqual } from "node:util";
import { mergeNotes, type Note } from "./entries.js";

export class History {
  #notes: readonly Note[] = [];
  /** Called after each change to the history. `own` holds the notes behind the change if this sidecar recorded them, and is else empty. */
  readonly listeners: ((own: readonly Note[]) => void)[] = [];

  get notes(): readonly Note[] {
    return this.#notes;
  }

  /** Records what this sidecar has done or seen. Repeats are ignored: every pass notes an election again while its winner is primary. */
  record(notes: readonly Note[]): void {
    const newNotes = notes.filter((note) => {
      const known = this.#notes.find(({ id }) => id === note.id);
      return (
        !known ||
        (!note.inferred && known.inferred) ||
        (note.resumedAt && !known.resumedAt) ||
        (note.primary && !known.primary)
      );
    });
    if (newNotes.length > 0) this.#merge(newNotes, newNotes);
  }

  /** Merges in notes that were read from the volume, or fetched from another sidecar. */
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
