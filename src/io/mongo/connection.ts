// The driver's connection to one mongod: deadlines, retries of the login, and when to replace the driver's MongoClient.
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
import { withDeadline } from "../deadline.js";
import { hasLogin, loginOptions, tlsOptions, type Access } from "./access.js";
import { CODE } from "./codes.js";
import { HandshakeError, hasCode, wasClosedBeforeHandshake } from "./errors.js";

const READ_DEADLINE_MS = 3000;
const IDLE_CHECK_MS = 60_000;
const LOOPBACK = "127.0.0.1";
/** How long the local mongod may stall before the driver's monitor gives up, and closes every connection to that mongod. */
const LOCAL_STALL_MS = 30_000;
const MAX_CONCURRENT_CALLS = 4;
/**
 * A symbol key that links a command document to the call that sends it, so that the driver's `commandStarted` event shows which call
 * has been sent. The key never reaches mongod, since BSON does not serialize symbols.
 */
const CALL = Symbol("call");
/**
 * Turns off UTF-8 validation, which would scan every character of every reply. A command does not inherit this option from its
 * MongoClient.
 */
const NO_UTF8_VALIDATION = { enableUtf8Validation: false };
/**
 * The errors after which the MongoClient is replaced. Unauthorized is among them because initial sync replaces the users and ends
 * their logins, after which mongod answers Unauthorized.
 */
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
  /** The mongod's TLS certificate must hold at least one of these names. */
  readonly names: readonly string[];
}

export interface ConnectionOptions {
  /** The client name that mongod shows in its log. */
  readonly appName: string;
  /** Called when the driver's monitor sees the mongod change its role or configuration, or loses contact with the mongod. */
  readonly onChange?: () => void;
  /** Whether to go on without a login when the mongod refuses the login but does not require authentication. Default: yes. */
  readonly mayUseWithoutLogin?: () => Promise<boolean>;
}

interface Call {
  readonly client: MongoClient;
  /** Aborting this controller closes the socket on which the command was sent. */
  readonly command: AbortController;
  /** Aborting this controller ends the caller's wait for the reply. */
  readonly wait: AbortController;
  /** True while the command has been sent and has no reply yet. */
  sent?: boolean;
}

/**
 * A connection to one mongod. Every call has a deadline, and fails at once with the real cause when the mongod cannot be reached. A
 * MongoClient that has failed takes no more calls, so the next call reads the secrets again and logs in with a new MongoClient. A
 * mongod at its connection limit would not let a new MongoClient in, so the MongoClient is kept in two cases: when the mongod closes
 * an extra connection, and when a call misses its deadline on loopback, where the cause cannot be a dead node.
 */
export class Connection {
  #client?: MongoClient;
  /** The last database handle. It is reused because the driver copies all of a MongoClient's options for each new handle. */
  #database?: Db;
  readonly #calls = new Set<Call>();
  /** A command that has missed its deadline, and whose socket is kept open until the reply comes. */
  #overdue?: Call;
  /** The ids of the current MongoClient's open pool connections. */
  #pooled = new Set<unknown>();
  /** Callbacks that resume the calls that are waiting for a pool connection to become free. */
  readonly #waiting: (() => void)[] = [];
  #closed = false;
  /** Counts the refused logins, so that the next login uses the next key in the keyfile. */
  #refusedLogins = 0;
  /** True when the mongod does not require authentication, and has no user that accepts the sidecar's login. */
  #skipsLogin = false;

  constructor(
    readonly endpoint: Endpoint,
    readonly access: Access,
    private readonly options: ConnectionOptions,
  ) {}

  /** Runs a read-only command. Retries once on a new MongoClient if the old MongoClient has lost its connection or its login. */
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

  /** Runs a command. After a refused login the command has not been sent, so it is safe to retry with the next key, or with no login. */
  async run<T = Document>(command: Document, deadlineMs: number, database = "admin"): Promise<T> {
    for (let tried = 1; ; tried++) {
      try {
        return await this.#call<T>(command, deadlineMs, database);
      } catch (error) {
        if (hasCode(error, CODE.unauthorized)) this.#skipsLogin = false;
        const keys = hasCode(error, CODE.authenticationFailed) ? loginOptions(this.access).length : 0;
        if (tried === keys)
          this.#skipsLogin = (await this.options.mayUseWithoutLogin?.()) !== false && (await this.isAuthDisabled());
        if (tried >= keys + Number(this.#skipsLogin && keys > 0)) throw error;
      }
    }
  }

  /**
   * Whether the mongod has authentication turned off. The test is `getCmdLineOpts` without a login, which not even the localhost
   * exception allows.
   */
  isAuthDisabled(): Promise<boolean> {
    return this.#readWithoutLogin({ getCmdLineOpts: 1 }).then(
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
      return (await withDeadline(deadlineMs, () => this.#send(db, command, call), call.wait)) as T;
    } catch (error) {
      const stalled = call.wait.signal.aborted && this.#isLocal && this.#client === client && this.#pooled.size > 0;
      // Of the commands that have missed their deadlines, only one keeps its socket open, so that hanging commands cannot fill the
      // connection pool. A command that has not been sent by its deadline must never be sent.
      if (stalled && call.sent && this.#overdue?.client !== client) this.#overdue = call;
      else call.command.abort(error);
      if (hasCode(error, CODE.authenticationFailed) && this.#client === client) this.#refusedLogins++;
      if (hasCode(error, ...NEEDS_NEW_CLIENT) || !(stalled || error instanceof MongoServerError)) this.#discard(client);
      throw error;
    } finally {
      this.#calls.delete(call);
      if (this.#client !== client) this.#discard(client);
    }
  }

  /** Sends a command. If the mongod allows no further connection, the command waits for its turn on a connection that is already open. */
  async #send(db: Db, command: Document, call: Call): Promise<Document> {
    const { signal } = call.command;
    for (;;) {
      try {
        return await db.command({ ...command, [CALL]: call }, { signal, ...NO_UTF8_VALIDATION });
      } catch (error) {
        if (!wasClosedBeforeHandshake(error) || this.#client !== call.client || this.#pooled.size === 0) throw error;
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

  /** A second connection to the same mongod, with other credentials or TLS options. The caller must close the new connection. */
  withAccess(access: Access): Connection {
    return new Connection(this.endpoint, access, { appName: this.options.appName });
  }

  /** Sends `hello` without a login. Every mongod answers that. */
  greet(): Promise<Document> {
    return this.#readWithoutLogin({ hello: 1 });
  }

  async #readWithoutLogin(command: Document): Promise<Document> {
    const anonymous = this.withAccess({ tls: this.access.tls });
    return anonymous.read(command).finally(() => anonymous.close());
  }

  /** Closes the connection: refuses new calls, and lets the calls in flight finish. */
  drain(): void {
    this.#closed = true;
    if (this.#client) this.#discard(this.#client);
  }

  close(): void {
    this.drain();
    for (const { wait } of this.#calls) wait.abort(new Error("the connection is closed"));
  }

  /** Stops using a MongoClient, and closes it after its last call. The close is not awaited, because it can hang on a frozen mongod. */
  #discard(client: MongoClient): void {
    if (this.#client === client) this.#client = undefined;
    if (![...this.#calls].some((call) => call.client === client)) client.close().catch(() => undefined);
  }

  #connect(): MongoClient {
    const { appName, onChange } = this.options;
    const logins = this.#skipsLogin ? [{}] : loginOptions(this.access);
    const options: MongoClientOptions = {
      appName,
      directConnection: true,
      serverMonitoringMode: onChange ? "stream" : "poll",
      heartbeatFrequencyMS: IDLE_CHECK_MS,
      connectTimeoutMS: this.#isLocal ? LOCAL_STALL_MS : READ_DEADLINE_MS,
      serverSelectionTimeoutMS: 2 * READ_DEADLINE_MS,
      maxPoolSize: MAX_CONCURRENT_CALLS + Number(this.#isLocal),
      monitorCommands: true,
      // The driver treats a refused connection as overload, and would back off for up to 0.6 s before reporting the refusal.
      maxAdaptiveRetries: 0,
      ...logins[this.#refusedLogins % logins.length],
      ...tlsOptions(this.access, this.endpoint.names),
    };
    const client = new MongoClient(`mongodb://${formatAddress(this.endpoint.ip, this.endpoint.port)}`, options);
    // The driver's pool would wake ten times a second to maintain its minimum size, which is zero. MongoClient's constructor does not
    // accept the option that slows this check.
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
      // Calls on a MongoClient that has never had an answer have sent nothing yet. Fail them now with the cause, or they would wait
      // until their deadlines without learning the cause.
      for (const call of this.#calls)
        if (call.client === client && !answered) call.wait.abort(new HandshakeError(failure));
      if (this.#client !== client) return;
      this.#discard(client);
      if (answered) onChange?.();
    });
    client.on("serverDescriptionChanged", ({ previousDescription }) => {
      if (this.#client === client && previousDescription.type !== "Unknown") onChange?.();
    });
    return client;
  }
}
