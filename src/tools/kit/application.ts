// A client application that writes to a replica set continuously, for the demo, the tests and the benchmarks.
import { randomUUID } from "node:crypto";
import { MongoClient } from "mongodb";

/** The longest interval between consecutive times in `all`, which are the times of acknowledged writes, from the time `from` on. */
export function longestGap(all: number[], from: number): number {
  // Start at the last write that was acknowledged before `from`, so that a pause in writes that began before `from` is counted in full.
  const times = all.slice(
    Math.max(
      0,
      all.findLastIndex((at) => at < from),
    ),
  );
  return times.slice(1).reduce((longest, at, index) => Math.max(longest, at - (times[index] ?? at)), 0);
}

/** Writes as an application would: through the official driver, with no options except those in the URI. */
export class Application {
  readonly acknowledged: { id: string; sentAt: number; at: number }[] = [];
  /** The number of writes that have failed. */
  errors = 0;
  /** The number of writes that have been sent, and have no answer yet. */
  waiting = 0;
  readonly #client: MongoClient;
  readonly #timer: NodeJS.Timeout;

  /** Sends a write every `everyMs`. With `inSequence`, no write is sent while another waits. `onWrite` gets each acknowledged id. */
  constructor(uri: string, everyMs = 20, onWrite?: (id: string) => void, inSequence = false) {
    this.#client = new MongoClient(uri);
    this.#timer = setInterval(() => {
      if (!inSequence || this.waiting === 0) void this.#write(onWrite);
    }, everyMs);
  }

  /** Whether more than three writes that were sent after `time` have been acknowledged. */
  hasWrittenSince(time: number): boolean {
    return this.acknowledged.filter(({ sentAt }) => sentAt > time).length > 3;
  }

  /** The number of acknowledged writes per second between the times `from` and `to`. */
  rate(from: number, to: number): number {
    return (1000 * this.acknowledged.filter(({ at }) => at >= from && at < to).length) / (to - from);
  }

  /** The longest time between two acknowledged writes, since the time `from`. */
  pauseMs(from: number): number {
    return longestGap(
      this.acknowledged.map(({ at }) => at),
      from,
    );
  }

  /** The ids of the acknowledged writes that the server does not have. */
  async missingFrom(primary: MongoClient): Promise<string[]> {
    const expected = this.acknowledged.map(({ id }) => id);
    const present = new Set(await primary.db("app").collection<{ _id: string }>("writes").distinct("_id"));
    return expected.filter((id) => !present.has(id));
  }

  stopWriting(): void {
    clearInterval(this.#timer);
  }

  /** Stops writing. Closing the client can hang on a node that does not answer, so the close is not awaited. */
  stop(): void {
    this.stopWriting();
    this.#client.close().catch(() => undefined);
  }

  async #write(onWrite?: (id: string) => void): Promise<void> {
    const [id, sentAt] = [randomUUID(), performance.now()];
    this.waiting++;
    try {
      await this.#client.db("app").collection<{ _id: string }>("writes").insertOne({ _id: id });
      this.acknowledged.push({ id, sentAt, at: performance.now() });
      onWrite?.(id);
    } catch {
      this.errors++;
    }
    this.waiting--;
  }
}
