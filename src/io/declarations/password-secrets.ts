// Reads and caches users' Secrets, through the Kubernetes API. A new user's password then need not be mounted into the pods, so adding a
// user restarts no pod.
import { withoutLineEnd } from "../input/text-file.js";
import type { StoredSecret } from "../kube/secrets.js";

/** Returns undefined if the Secret does not exist, or if RBAC forbids reading it. */
export type SecretReader = (name: string) => Promise<StoredSecret | undefined>;

/** A Secret that is missing, or lacks the password, is read again this many times as often as a Secret that has the password. */
const MISSING_RETRY_FACTOR = 6;

const passwordIn = (secret: StoredSecret | undefined, key: string): string | undefined =>
  withoutLineEnd(secret && Object.hasOwn(secret.data, key) ? (secret.data[key] ?? "") : "") || undefined;

export class PasswordSecrets {
  readonly #cache = new Map<string, { readonly secret?: StoredSecret; readonly readAt: number }>();

  constructor(
    private readonly read: SecretReader | undefined,
    private readonly cacheMs: number,
  ) {}

  /** The password under `key` in the named Secret. */
  async get(name: string, key = "password"): Promise<string | undefined> {
    return passwordIn(await this.secret(name, (cached) => passwordIn(cached, key) !== undefined), key);
  }

  /** The named Secret. While the Kubernetes API does not answer, returns the Secret as it was last read. */
  async secret(
    name: string,
    isComplete: (cached?: StoredSecret) => boolean = Boolean,
  ): Promise<StoredSecret | undefined> {
    const cached = this.#cache.get(name);
    const keptMs = this.cacheMs / (isComplete(cached?.secret) ? 1 : MISSING_RETRY_FACTOR);
    if (cached && performance.now() < cached.readAt + keptMs) return cached.secret;
    const secret = await this.read?.(name).catch(() => cached?.secret);
    this.#cache.set(name, { secret, readAt: performance.now() });
    return secret;
  }

  /** Makes the cached copy of the named Secret count as outdated, so that the Secret is read from the Kubernetes API at its next use. */
  expire(name: string): void {
    this.#cache.set(name, { ...this.#cache.get(name), readAt: -Infinity });
  }

  forget(): void {
    this.#cache.clear();
  }
}
