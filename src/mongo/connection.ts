import { MongoClient, MongoNetworkError, MongoServerError, type Document, type MongoClientOptions } from "mongodb";
import { formatAddress } from "../membership/addresses.js";
import { loginOptions, tlsOptions, type Access } from "./access.js";
import { CODE, hasCode } from "./errors.js";

const READ_DEADLINE_MS = 3000;

export interface Endpoint {
  readonly ip: string;
  readonly port: number;
  /** The names of which its certificate must hold one. */
  readonly names: readonly string[];
}

export interface ConnectionOptions {
  /** Shown in mongod's log. */
  readonly appName: string;
  /** Called when the driver's monitor sees the mongod change its role or its configuration. */
  readonly onChange?: () => void;
}

/**
 * One mongod. Every call has a deadline, and fails at once with the real cause when the mongod cannot be reached.
 * A client that has failed is thrown away, so the next one reads the secrets and certificates afresh.
 */
export class Connection {
  #client?: MongoClient;
  readonly #calls = new Set<AbortController>();
  #closed = false;

  constructor(
    readonly endpoint: Endpoint,
    readonly access: Access,
    private readonly options: ConnectionOptions,
  ) {}

  /** A read is repeated once on a new client: a mongod hangs up on everyone when it is removed or restarted. */
  async read<T = Document>(command: Document, database = "admin"): Promise<T> {
    const reused = this.#client !== undefined;
    try {
      return await this.run<T>(command, READ_DEADLINE_MS, database);
    } catch (error) {
      if (!reused || !(error instanceof MongoNetworkError)) throw error;
      return this.run<T>(command, READ_DEADLINE_MS, database);
    }
  }

  async run<T = Document>(command: Document, deadlineMs: number, database = "admin"): Promise<T> {
    if (this.#closed) throw new Error("the connection is closed");
    const client = (this.#client ??= this.#connect());
    const call = new AbortController();
    const { signal } = call;
    const deadline = setTimeout(() => call.abort(new Error(`no answer within ${deadlineMs / 1000} s`)), deadlineMs);
    // The driver heeds the signal in a command, but not while it connects.
    const aborted = new Promise<never>((_resolve, reject) =>
      signal.addEventListener("abort", () => reject(signal.reason)),
    );
    this.#calls.add(call);
    try {
      return (await Promise.race([aborted, client.db(database).command(command, { signal })])) as T;
    } catch (error) {
      const broken = hasCode(
        error,
        CODE.authenticationFailed,
        CODE.userNotFound,
        CODE.shuttingDown,
        CODE.interruptedAtShutdown,
      );
      if (broken || !(error instanceof MongoServerError)) this.#discard(client);
      throw error;
    } finally {
      clearTimeout(deadline);
      this.#calls.delete(call);
    }
  }

  /** `hello` without a login, which every mongod answers. */
  async greet(): Promise<Document> {
    const anonymous = new Connection(this.endpoint, { tls: this.access.tls }, { appName: this.options.appName });
    try {
      return await anonymous.read({ hello: 1 });
    } finally {
      anonymous.close();
    }
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.abort(new Error("the connection is closed"));
    if (this.#client) this.#discard(this.#client);
  }

  /** Not awaited: closing can hang on a frozen peer. */
  #discard(client: MongoClient): void {
    if (this.#client === client) this.#client = undefined;
    client.close().catch(() => undefined);
  }

  #connect(): MongoClient {
    const { appName, onChange } = this.options;
    const options: MongoClientOptions = {
      appName,
      directConnection: true,
      serverMonitoringMode: onChange ? "stream" : "poll",
      heartbeatFrequencyMS: 60_000,
      connectTimeoutMS: READ_DEADLINE_MS,
      serverSelectionTimeoutMS: 2 * READ_DEADLINE_MS,
      maxPoolSize: 2,
      ...loginOptions(this.access),
      ...tlsOptions(this.access, this.endpoint.names),
    };
    const client = new MongoClient(`mongodb://${formatAddress(this.endpoint.ip, this.endpoint.port)}`, options);
    // The pool otherwise wakes ten times a second to keep a minimum size of zero, which is most of our CPU time at rest.
    // The constructor does not take this option.
    Reflect.set(client.options, "minPoolSizeCheckFrequencyMS", 60_000);
    let answered = false;
    client.on("serverHeartbeatSucceeded", () => (answered = true));
    client.on("serverHeartbeatFailed", ({ failure }) => {
      if (this.#client !== client) return;
      for (const call of this.#calls) call.abort(failure);
      this.#discard(client);
      if (answered) onChange?.();
    });
    client.on("serverDescriptionChanged", ({ previousDescription }) => {
      if (this.#client === client && previousDescription.type !== "Unknown") onChange?.();
    });
    return client;
  }
}
