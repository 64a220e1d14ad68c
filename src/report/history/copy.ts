// One sidecar's in-memory copy of the set's history of failovers, rollbacks and configuration changes.
import { isDeepStrictEqual } from "node:util";
import { mergeNotes, type Note } from "./entries.js";

export class History {
  #notes: readonly Note[] = [];
  /** Called after each change to the history of failovers and changes, with any entries that this sidecar has just recorded. */
  readonly listeners: ((own: readonly Note[]) => void)[] = [];

  get notes(): readonly Note[] {
    return this.#notes;
  }

  /**
   * Adds what this sidecar has done or seen to the history of failovers and changes. Ignores repeats: the reconcile loop keeps reporting
   * the last election.
   */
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

  /** Merges in entries of the history of failovers and changes that were read from the local mongod, or fetched from another sidecar. */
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
