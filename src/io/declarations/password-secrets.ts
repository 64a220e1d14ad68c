// Reads and caches users' passwords from Secrets, through the Kubernetes API. A new user then needs no new volume, and so no restart.
import { withoutLineEnd } from "../input/text-file.js";

/** Returns a Secret's data, in base64. Returns undefined if the Secret does not exist, or if RBAC forbids reading it. */
export type SecretReader = (name: string) => Promise<Readonly<Record<string, string>> | undefined>;

/** A missing password is read again this many times more often than a password that was found. */
const MISSING_RETRY_FACTOR = 6;

export class PasswordSecrets {
  readonly #cache = new Map<string, { readonly password?: string; readonly until: number }>();

  constructor(
    private readonly read: SecretReader | undefined,
    private readonly cacheMs: number,
  ) {}

  /** The password in the named Secret. While the Kubernetes API does not answer, returns the password that was last read. */
  async get(name: string): Promise<string | undefined> {
    const cached = this.#cache.get(name);
    if (cached && performance.now() < cached.until) return cached.password;
    const password = await this.read?.(name).then(
      (data) => withoutLineEnd(new TextDecoder().decode(Buffer.from(data?.password ?? "", "base64"))) || undefined,
      () => cached?.password,
    );
    this.#cache.set(name, {
      password,
      until: performance.now() + this.cacheMs / (password ? 1 : MISSING_RETRY_FACTOR),
    });
    return password;
  }

  forget(): void {
    this.#cache.clear();
  }
}
