import { setImmediate } from "node:timers/promises";
import {
  MongoClient,
  MongoNetworkError,
  MongoServerError,
  type Db,
  type Document,
  type MongoClientOptions,
} from "mongodb";
import { formatAddress } from "../../core/addresses.js";
import { within } from "../deadline.js";
import { hasLogin, loginOptions, tlsOptions, type Access } from "./access.js";
import { CODE } from "./codes.js";
import { HandshakeError, hasCode, wasTurnedAway } from "./errors.js";

const READ_DEADLINE_MS = 3000;
const IDLE_CHECK_MS = 60_000;
const LOOPBACK = "127.0.0.1";
/** How long the local mongod may stall before the driver's monitor gives it up, and closes every connection to it. */
const LOCAL_STALL_MS = 30_000;
const MOST_CALLS = 4;
/** Marks a command with its call, so that the driver's event can say which was sent. BSON leaves symbols out. */
const CALL = Symbol("call");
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

interface Call {
  readonly client: MongoClient;
  /** Aborting it closes the connection on which the command was sent. */
  readonly command: AbortController;
  /** Ends the caller's wait. */
  readonly wait: AbortController;
  /** The command is on a connection, and has no reply yet. */
  sent?: boolean;
}

/**
 * One mongod. Every call has a deadline, and fails at once with the real cause when the mongod cannot be reached.
 * A client that has failed takes no more calls, so the next one logs in and reads the secrets afresh.
 *
 * A mongod at its connection limit would not let a new client in, so two things do not count as failures: a further connection
 * that it turns away, and a missed deadline on loopback, where no node can have gone silent.
 */
export class Connection {
  #client?: MongoClient;
  /** The driver copies all of a client's options for each handle, so the last one is kept. */
  #database?: Db;
  readonly #calls = new Set<Call>();
  /** A command that has missed its deadline, and whose connection stays open for its reply. */
  #overdue?: Call;
  /** The present client's open connections, by id. */
  #pooled = new Set<unknown>();
  /** The calls that wait for one of those to come free. */
  readonly #waiting: (() => void)[] = [];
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
    const call: Call = { client, command: new AbortController(), wait: new AbortController() };
    this.#calls.add(call);
    try {
      return (await within(deadlineMs, () => this.#send(db, command, call), call.wait)) as T;
    } catch (error) {
      const stalled = call.wait.signal.aborted && this.#isLocal && this.#client === client && this.#pooled.size > 0;
      // Only one is left to finish, so that commands which hang cannot fill the pool. One that is unsent must never be sent.
      if (stalled && call.sent && this.#overdue?.client !== client) this.#overdue = call;
      else call.command.abort(error);
      if (hasCode(error, CODE.authenticationFailed) && this.#client === client) this.#refusals++;
      if (hasCode(error, ...NEEDS_NEW_CLIENT) || !(stalled || error instanceof MongoServerError)) this.#retire(client);
      throw error;
    } finally {
      this.#calls.delete(call);
      if (this.#client !== client) this.#retire(client);
    }
  }

  /** A command for which the mongod allows no further connection takes its turn on an open one. */
  async #send(db: Db, command: Document, call: Call): Promise<Document> {
    const { signal } = call.command;
    for (;;) {
      try {
        return await db.command({ ...command, [CALL]: call }, { signal, ...UNVALIDATED });
      } catch (error) {
        if (!wasTurnedAway(error) || this.#client !== call.client || this.#pooled.size === 0) throw error;
      } finally {
        if (this.#overdue === call) this.#overdue = undefined;
        if (call.sent) for (const wake of this.#waiting.splice(0)) wake();
        call.sent = false;
      }
      const busy = [this.#overdue, ...this.#calls].some((other) => other?.sent && other.client === call.client);
      await (busy ? new Promise<void>((resolve) => this.#waiting.push(resolve)) : setImmediate());
      signal.throwIfAborted();
    }
  }

  get #isLocal(): boolean {
    return this.endpoint.ip === LOOPBACK;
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
    for (const { wait } of this.#calls) wait.abort(new Error("the connection is closed"));
  }

  /** The client is closed after its last call. That is not awaited: closing can hang on a frozen peer. */
  #retire(client: MongoClient): void {
    if (this.#client === client) this.#client = undefined;
    if (![...this.#calls].some((call) => call.client === client)) client.close().catch(() => undefined);
  }

  #connect(): MongoClient {
    const { appName, onChange } = this.options;
    const logins = this.#open ? [{}] : loginOptions(this.access);
    const options: MongoClientOptions = {
      appName,
      directConnection: true,
      serverMonitoringMode: onChange ? "stream" : "poll",
      heartbeatFrequencyMS: IDLE_CHECK_MS,
      connectTimeoutMS: this.#isLocal ? LOCAL_STALL_MS : READ_DEADLINE_MS,
      serverSelectionTimeoutMS: 2 * READ_DEADLINE_MS,
      maxPoolSize: MOST_CALLS + Number(this.#isLocal),
      monitorCommands: true,
      // The driver takes a refused connection for overload, and would back off for up to 0.6 s before it says so.
      maxAdaptiveRetries: 0,
      ...logins[this.#refusals % logins.length],
      ...tlsOptions(this.access, this.endpoint.names),
    };
    const client = new MongoClient(`mongodb://${formatAddress(this.endpoint.ip, this.endpoint.port)}`, options);
    // The pool would wake ten times a second to keep its minimum size, which is zero. The constructor does not take this option.
    Object.assign(client.options, { minPoolSizeCheckFrequencyMS: IDLE_CHECK_MS });
    const pooled = (this.#pooled = new Set());
    client.on("connectionReady", ({ connectionId }) => pooled.add(connectionId));
    client.on("connectionClosed", ({ connectionId }) => pooled.delete(connectionId));
    client.on("commandStarted", ({ command }) => {
      const call = (command as { [CALL]?: Call })[CALL];
      if (call) call.sent = true;
    });
    let answered = false;
    client.on("serverHeartbeatSucceeded", () => (answered = true));
    client.on("serverHeartbeatFailed", ({ failure }) => {
      // These calls have sent nothing yet, and would wait out their deadlines without learning the cause.
      for (const call of this.#calls)
        if (call.client === client && !answered) call.wait.abort(new HandshakeError(failure));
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
