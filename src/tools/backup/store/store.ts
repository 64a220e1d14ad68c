// The interface of a backup store: a place that holds objects by key. An object is written once, and is visible only when complete.
import retry from "p-retry";
import { InputError } from "../../../core/values.js";

/** The bytes of a stored object from `start` up to, but not including, `end`. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

export interface Store {
  /** The keys of the objects in one folder of the backup store, such as "bases/a.json" in "bases", in alphabetical order. */
  list(folder: string): AsyncIterable<string>;
  /**
   * Reads an object from the backup store, or a range of an unencrypted object. Returns undefined if there is no such object. The result
   * may be a view of `spare`, which saves the cost of new memory for each object.
   */
  read(key: string, range?: ByteRange, spare?: Buffer): Promise<Buffer | undefined>;
  write(key: string, contents: Buffer): Promise<void>;
  remove(key: string): Promise<void>;
}

/** An object in the backup store is missing, differs from what was written, or does not continue the oplog before it. */
export class DamageError extends InputError {
  constructor(
    readonly key: string,
    how = "is damaged",
  ) {
    super(`${key} ${how}.`);
  }
}

/**
 * Repeats a transfer to or from the backup store that breaks off, for about half a minute. No object is large, so little is transferred
 * twice.
 */
export const withRetries = <T>(transfer: () => Promise<T>, shouldRetry: (error: Error) => boolean): Promise<T> =>
  retry(transfer, { retries: 7, minTimeout: 250, shouldRetry });

export async function keysIn(store: Store, folder: string): Promise<string[]> {
  const keys: string[] = [];
  for await (const key of store.list(folder)) keys.push(key);
  return keys;
}
