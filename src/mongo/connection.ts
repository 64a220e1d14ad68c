import {
  MongoClient,
  MongoNetworkError,
  MongoServerError,
  type Db,
  type Document,
  type MongoClientOptions,
} from "mongodb";
import { formatAddress } from "../core/addresses.js";
import { within } from "../plumbing/time.js";
import { hasLogin, loginOptions, tlsOptions, type Access } from "./access.js";
import { CODE } from "./codes.js";
import { HandshakeError, hasCode } from "./errors.js";

const READ_DEADLINE_MS = 3000;
const IDLE_CHECK_MS = 60_000;
/** The check would look at every character of every reply. A command takes no such option from its client. */
const UNVALIDATED = { enableUtf8Validation: false };
/** Initial sync replaces the users and ends their logins, which the server then answers as unauthorized. */
const NEEDS_NEW_CLIENT = [
  CODE.unauthorized,
  CODE.authenticationFailed,
  CODE.userNotFound,
  CODE.shuttingDown,
  CODE.interruptedAtShutdown,
];

export interface Endpoint {
  readonly ip: string;
  readonly port: number;
  /** The names of which its certificate must hold one. */
  readonly names: readonly string[];
}

export interface ConnectionOptions {
  /** Shown in mongod's log. */
  readonly appName: string;
  /** Called when the driver's monitor sees the mongod change its role or its configuration, or loses it. */
  readonly onChange?: () => void;
  /** Whether a mongod that refuses the login, and wants none, may be used without. Default: yes. */
  readonly mayBeOpen?: () => Promise<boolean>;
}

/**
 * One mongod. Every call has a deadline, and fails at once with the real cause when the mongod cannot be reached.
 * A client that has failed takes no more calls, so the next one logs in and reads the secrets afresh.
 */
export class Connection {
  #client?: MongoClient;
  /** The driver copies all of a client's options for each handle, so the last one is kept. */
  #database?: Db;
  readonly #calls = new Map<AbortController, MongoClient>();
  #closed = false;
  /** Counts the refused logins, so that the next uses another of the keyfile's keys. */
  #refusals = 0;
  /** The mongod wants no login, and has no user to accept ours. */
  #open = false;

  constructor(
    readonly endpoint: Endpoint,
    readonly access: Access,
    private readonly options: ConnectionOptions,
  ) {}

  /** A read is repeated once on a new client, if the old one has lost its connection or its login. */
  async read<T = Document>(command: Document, database = "admin"): Promise<T> {
    const reused = this.#client !== undefined;
    try {
      return await this.run<T>(command, READ_DEADLINE_MS, database);
    } catch (error) {
      const lost = error instanceof MongoNetworkError || (hasCode(error, CODE.unauthorized) && hasLogin(this.access));
      if (!reused || !lost) throw error;
      return this.run<T>(command, READ_DEADLINE_MS, database);
    }
  }

  /** A command whose login was refused has not been sent, so it is safe to try again with the next key, or with none. */
  async run<T = Document>(command: Document, deadlineMs: number, database = "admin"): Promise<T> {
    for (let tried = 1; ; tried++) {
      try {
        return await this.#call<T>(command, deadlineMs, database);
      } catch (error) {
        if (hasCode(error, CODE.unauthorized)) this.#open = false;
        const keys = hasCode(error, CODE.authenticationFailed) ? loginOptions(this.access).length : 0;
        if (tried === keys) this.#open = (await this.options.mayBeOpen?.()) !== false && (await this.wantsNoLogin());
        if (tried >= keys + Number(this.#open && keys > 0)) throw error;
      }
    }
  }

  /** Not even the localhost exception allows this command. */
  wantsNoLogin(): Promise<boolean> {
    return this.#anonymously({ getCmdLineOpts: 1 }).then(
      () => true,
      () => false,
    );
  }

  async #call<T>(command: Document, deadlineMs: number, database: string): Promise<T> {
    if (this.#closed) throw new Error("the connection is closed");
    const client = (this.#client ??= this.#connect());
    if (this.#database?.client !== client || this.#database.databaseName !== database)
      this.#database = client.db(database);
    const db = this.#database;
    const call = new AbortController();
    this.#calls.set(call, client);
    try {
      return (await within(deadlineMs, ({ signal }) => db.command(command, { signal, ...UNVALIDATED }), call)) as T;
    } catch (error) {
      if (hasCode(error, CODE.authenticationFailed) && this.#client === client) this.#refusals++;
      if (hasCode(error, ...NEEDS_NEW_CLIENT) || !(error instanceof MongoServerError)) this.#retire(client);
      throw error;
    } finally {
      this.#calls.delete(call);
      if (this.#client !== client) this.#retire(client);
    }
  }

  /** Another connection to the same mongod, which the caller must close. */
  with(access: Access): Connection {
    return new Connection(this.endpoint, access, { appName: this.options.appName });
  }

  /** `hello` without a login, which every mongod answers. */
  greet(): Promise<Document> {
    return this.#anonymously({ hello: 1 });
  }

  async #anonymously(command: Document): Promise<Document> {
    const anonymous = this.with({ tls: this.access.tls });
    return anonymous.read(command).finally(() => anonymous.close());
  }

  /** Takes no more calls, and lets those in flight finish. */
  drain(): void {
    this.#closed = true;
    if (this.#client) this.#retire(this.#client);
  }

  close(): void {
    this.drain();
    for (const call of this.#calls.keys()) call.abort(new Error("the connection is closed"));
  }

  /** The client is closed after its last call. That is not awaited: closing can hang on a frozen peer. */
  #retire(client: MongoClient): void {
    if (this.#client === client) this.#client = undefined;
    if (![...this.#calls.values()].includes(client)) client.close().catch(() => undefined);
  }

  #connect(): MongoClient {
    const { appName, onChange } = this.options;
    const logins = this.#open ? [{}] : loginOptions(this.access);
    const options: MongoClientOptions = {
      appName,
      directConnection: true,
      serverMonitoringMode: onChange ? "stream" : "poll",
      heartbeatFrequencyMS: IDLE_CHECK_MS,
      connectTimeoutMS: READ_DEADLINE_MS,
      serverSelectionTimeoutMS: 2 * READ_DEADLINE_MS,
      maxPoolSize: 4,
      // The driver takes a refused connection for overload, and would back off for up to 0.6 s before it says so.
      maxAdaptiveRetries: 0,
      ...logins[this.#refusals % logins.length],
      ...tlsOptions(this.access, this.endpoint.names),
    };
    const client = new MongoClient(`mongodb://${formatAddress(this.endpoint.ip, this.endpoint.port)}`, options);
    // The pool would wake ten times a second to keep its minimum size, which is zero. The constructor does not take this option.
    Object.assign(client.options, { minPoolSizeCheckFrequencyMS: IDLE_CHECK_MS });
    let answered = false;
    client.on("serverHeartbeatSucceeded", () => (answered = true));
    client.on("serverHeartbeatFailed", ({ failure }) => {
      // These calls have sent nothing yet, and would wait out their deadlines without learning the cause.
      for (const [call, owner] of this.#calls)
        if (owner === client && !answered) call.abort(new HandshakeError(failure));
      if (this.#client !== client) return;
      this.#retire(client);
      if (answered) onChange?.();
    });
    client.on("serverDescriptionChanged", ({ previousDescription }) => {
      if (this.#client === client && previousDescription.type !== "Unknown") onChange?.();
    });
    return client;
  }
}
