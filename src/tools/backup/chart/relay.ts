// Carries a backup store's objects from the chart's restore Job to the first pod's init container, over HTTP. Only the Job mounts the
// store's claim and holds its credentials: a StatefulSet cannot give those to one pod alone.
import { createHash } from "node:crypto";
import { createServer, type Server as HttpServer } from "node:http";
import { buffer } from "node:stream/consumers";
import * as z from "zod/mini";
import { InputError, messageOf } from "../../../core/values.js";
import { Cipher } from "../store/encryption.js";
import { type ByteRange, DamageError, keysIn, type Store, withRetries } from "../store/store.js";

const MAX_QUESTION_BYTES = 64 * 1024;
const ANSWER_WITHIN_MS = 300_000;
const STATUS = { answered: 200, missing: 404, refused: 409, damaged: 422, failed: 500, unreadable: 400 } as const;

/** What the Helm values ask to be restored, and why the restore has failed, if it has. */
export interface Offer {
  /** Differs between the restore Jobs of two Helm upgrades, so that the failure of an earlier Job is not taken for that of a later. */
  readonly attempt: string;
  readonly time: string;
  readonly base?: string;
  readonly withoutUsers?: boolean;
  failure?: string;
}

const questionSchema = z.union([
  z.object({ list: z.string().check(z.regex(/^\w+$/)) }),
  z.object({
    read: z.string().check(z.regex(/^\w+\/\w[\w.-]*$/)),
    range: z.optional(z.object({ start: z.number(), end: z.number() })),
  }),
  z.object({ failure: z.optional(z.string()) }),
]);
type Question = z.infer<typeof questionSchema>;

type Sealer = Pick<Cipher, "encrypt" | "decrypt">;
const unchanged = async (bytes: Buffer): Promise<Buffer> => bytes;

/**
 * Requests to the restore Job and its replies are encrypted with the key in the set's keyfile, so only the set's pods can read a backup. A
 * set without logins has no key.
 */
export const sealerOf = (setKey: string | undefined): Sealer =>
  setKey
    ? new Cipher([createHash("sha256").update(`restore ${setKey}`).digest()])
    : { encrypt: unchanged, decrypt: unchanged };

/**
 * Serves the backup store from the chart's restore Job. `store` is undefined if the backup store could not be opened. The Job then only
 * tells the pods what was to be restored, and why that failed.
 */
export function serveRelay(store: Store | undefined, offer: Offer, sealer: Sealer, port: number): HttpServer {
  async function answer(question: Question): Promise<Buffer | undefined> {
    if ("read" in question) return store?.read(question.read, question.range);
    if ("list" in question) return store && Buffer.from((await keysIn(store, question.list)).join("\n"));
    if (question.failure && !offer.failure) console.error((offer.failure = question.failure));
    return Buffer.from(JSON.stringify(offer));
  }
  const statusOf = (error: unknown): number =>
    error instanceof DamageError ? STATUS.damaged : error instanceof InputError ? STATUS.refused : STATUS.failed;
  return createServer((request, response) => {
    const respond = async (): Promise<void> => {
      if (!(Number(request.headers["content-length"]) <= MAX_QUESTION_BYTES))
        throw new Error("The request to the restore Job is too long.");
      const question = questionSchema.parse(JSON.parse(String(await sealer.decrypt(await buffer(request)))));
      const [status, body] = await answer(question).then(
        (bytes) => [bytes ? STATUS.answered : STATUS.missing, bytes ?? Buffer.of()] as const,
        (error: unknown) => [statusOf(error), Buffer.from(messageOf(error))] as const,
      );
      response.writeHead(status).end(await sealer.encrypt(body));
    };
    respond().catch(() => response.writeHead(STATUS.unreadable).end());
  }).listen(port);
}

/** The backup store, as the chart's restore Job serves it at `url`. It can only be read. */
export class RelayedStore implements Store {
  constructor(
    private readonly url: string,
    private readonly sealer: Sealer,
  ) {}

  async #ask(question: Question): Promise<Buffer | undefined> {
    const body = new Uint8Array(await this.sealer.encrypt(Buffer.from(JSON.stringify(question))));
    const response = await fetch(this.url, { method: "POST", body, signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
    const sealed = Buffer.from(await response.arrayBuffer());
    if (response.status === STATUS.unreadable) throw new Error("The restore Job has another key than this pod.");
    const answer = await this.sealer.decrypt(sealed);
    if (response.status === STATUS.damaged && "read" in question) throw new DamageError(question.read);
    if (response.ok || response.status === STATUS.missing) return response.ok ? answer : undefined;
    throw response.status === STATUS.refused ? new InputError(String(answer)) : new Error(String(answer));
  }

  #askPatiently(question: Question): Promise<Buffer | undefined> {
    return withRetries(
      () =>
        this.#ask(question).catch((error: Error) =>
          Promise.reject(
            error instanceof TypeError
              ? new Error(`The restore Job does not answer (${messageOf(error.cause)}).`)
              : error,
          ),
        ),
      (error) => !(error instanceof InputError),
    );
  }

  /**
   * Asks the chart's restore Job what is to be restored. Undefined if the Job does not answer. `failure` tells the Job that the restore has
   * failed.
   */
  async readOffer(failure?: string): Promise<Offer | undefined> {
    const answer = await this.#ask({ failure: failure?.slice(0, 10_000) }).catch(() => undefined);
    return answer && (JSON.parse(String(answer)) as Offer);
  }

  async *list(folder: string): AsyncGenerator<string> {
    const keys = await this.#askPatiently({ list: folder });
    if (!keys) throw new InputError("The restore Job could not open its store. See that Job's log.");
    yield* String(keys).split("\n").filter(Boolean);
  }

  read(key: string, range?: ByteRange): Promise<Buffer | undefined> {
    return this.#askPatiently({ read: key, range });
  }

  write = (): Promise<void> => Promise.reject(new Error("A restore does not change the backup store."));
  remove = this.write;
}
