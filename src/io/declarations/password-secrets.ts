// Passwords that are read from the Kubernetes API, so that a new user needs no new volume, and so no restart.
import { withoutLineEnd } from "../input/text-file.js";

/** Gives a Secret's data, in base64. Undefined if there is no such Secret, or it may not be read. */
export type SecretReader = (name: string) => Promise<Readonly<Record<string, string>> | undefined>;

/** A Secret that is missing is asked for again so many times sooner. */
const SOONER = 6;

export class PasswordSecrets {
  readonly #known = new Map<string, { readonly password?: string; readonly until: number }>();

  constructor(
    private readonly read: SecretReader | undefined,
    private readonly freshMs: number,
  ) {}

  /** While the API does not answer, the last password stands. */
  async get(name: string): Promise<string | undefined> {
    const known = this.#known.get(name);
    if (known && performance.now() < known.until) return known.password;
    const password = await this.read?.(name).then(
      (data) => withoutLineEnd(new TextDecoder().decode(Buffer.from(data?.password ?? "", "base64"))) || undefined,
      () => known?.password,
    );
    this.#known.set(name, { password, until: performance.now() + this.freshMs / (password ? 1 : SOONER) });
    return password;
  }

  forget(): void {
    this.#known.clear();
  }
}
