// Keeps a list of one kind of Kubernetes object up to date, by listing again whenever a watch reports a change.
import { createInterface } from "node:readline";
import { withDeadline, type Deadline } from "../deadline.js";
import type { Api, Query } from "./api.js";
import { ApiError, hasStatus } from "./error.js";

const RELIST_MS = 60_000;
const WATCH_SECONDS = 600;
const RETRY_MS = 1000;
const KEEPALIVE_MS = 5000;

interface List<T> {
  readonly items?: T[];
  readonly metadata?: { resourceVersion?: string };
}

export interface Watcher<T> {
  /** Whether a change to this Kubernetes object can matter to the sidecar, and so should cause a new list request. */
  isRelevant(item: T): boolean;
  wake(): void;
  forbidden(verb: "watch"): void;
}

/**
 * A cached list of one kind of Kubernetes object, such as pods, which is listed again whenever they may have changed. The watch only
 * says when to list. Nothing is built from the watch's events, so a lost event can delay a list but never make a list wrong.
 */
export class Collection<T> {
  #items: T[] = [];
  #listedAt = -Infinity;
  #changed = true;
  #watch?: AbortController;
  #watchRetryAt = 0;
  #failure?: { error: unknown; until: number };
  #closed = false;

  constructor(
    private readonly api: Api,
    private readonly resource: string,
    private readonly query: Query,
    private readonly watcher?: Watcher<T>,
  ) {}

  get listedAt(): number {
    return this.#listedAt;
  }

  async read(afresh: boolean): Promise<{ items: T[]; listed: boolean }> {
    const now = performance.now();
    if (this.#failure && now < this.#failure.until) throw this.#failure.error;
    const isCacheFresh = this.#watch && !this.#changed && now - this.#listedAt < RELIST_MS;
    if (isCacheFresh && !afresh) return { items: this.#items, listed: false };

    this.#changed = false;
    try {
      const list = await this.api.call<List<T>>(this.resource, { query: this.query });
      if (!Array.isArray(list.items)) throw new Error(`the answer is not a list of ${this.resource}`);
      // If the list has changed and the watch reported no event, the watch's connection has died without an error, so the watch is
      // opened again.
      if (isCacheFresh && !this.#changed && this.#differs(list.items)) this.#stopWatching();
      [this.#items, this.#listedAt] = [list.items, now];
      if (!this.#watch && now >= this.#watchRetryAt) void this.#runWatch(list.metadata?.resourceVersion ?? "0");
      return { items: list.items, listed: true };
    } catch (error) {
      const retryAfterMs = error instanceof ApiError ? Math.min(error.retryAfterMs, RELIST_MS) : 0;
      this.#failure = { error, until: performance.now() + Math.max(retryAfterMs, RETRY_MS) };
      this.#stopWatching();
      throw error;
    }
  }

  close(): void {
    this.#closed = true;
    this.#stopWatching();
  }

  #differs(items: readonly T[]): boolean {
    return JSON.stringify(items) !== JSON.stringify(this.#items);
  }

  #stopWatching(): void {
    this.#watch?.abort();
    this.#watch = undefined;
  }

  #markChanged(): void {
    this.#changed = true;
    this.watcher?.wake();
  }

  async #runWatch(resourceVersion: string): Promise<void> {
    if (!this.watcher || this.#closed) return;
    const watch = (this.#watch = new AbortController());
    const startedAt = performance.now();
    const { watcher } = this;
    const listen = async ({ signal }: Deadline): Promise<void> => {
      const query = { ...this.query, watch: "true", resourceVersion, timeoutSeconds: String(WATCH_SECONDS) };
      const response = await this.api.open(this.resource, { query, signal });
      // Turn on TCP keepalive. A watch with no events and a dead connection look alike, until the kernel sends a TCP keepalive probe.
      response.socket.setKeepAlive(true, KEEPALIVE_MS);
      // Leaving the `for await` loop removes its error listener, and the abort that follows emits an error. So a second listener is
      // needed.
      for await (const line of createInterface({ input: response }).on("error", () => undefined)) {
        const event = JSON.parse(line) as { type: string; object: T };
        if (event.type === "ERROR") break;
        if (watcher.isRelevant(event.object)) this.#markChanged();
      }
    };
    try {
      await withDeadline((WATCH_SECONDS + 30) * 1000, listen, watch);
    } catch (error) {
      if (hasStatus(error, 403, 405)) {
        this.#watchRetryAt = startedAt + RELIST_MS;
        this.watcher.forbidden("watch");
      }
    } finally {
      watch.abort();
    }
    if (this.#watch !== watch) return;
    this.#watch = undefined;
    // A Kubernetes watch that fails as soon as it is opened is retried by a later pass of the loop. Waking the loop for such a failure
    // would make the loop spin.
    if (performance.now() - startedAt > RETRY_MS) this.#markChanged();
    else this.#watchRetryAt = Math.max(this.#watchRetryAt, startedAt + RETRY_MS);
  }
}
