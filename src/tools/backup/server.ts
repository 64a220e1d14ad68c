// A connection to a replica set or to one member, which can also start mongodump and mongorestore against the same address.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { type Collection, type Document, MongoClient, type MongoClientOptions } from "mongodb";
import { ConnectionString } from "mongodb-connection-string-url";
import { RESTORE_MARKER } from "../../core/restore.js";
import { type Access, loginOptions } from "../../io/mongo/access.js";
import { InputError } from "../../core/values.js";

/** URI options that are not passed on: they could make mongodump or mongorestore read from another member, or wait for too little. */
const OPTIONS_NOT_PASSED_ON =
  /^(replicaSet|directConnection|read(Preference|Concern).*|maxStalenessSeconds|w|.*TimeoutMS|srv.*)$/i;

/** The document that a restore into a running set keeps in that set until the restore has finished. */
export interface RestoreMarker {
  readonly _id: string;
  readonly version: number;
  readonly time: Date;
  /** The users and roles that the target set had before the first attempt at this restore. */
  readonly accounts: readonly string[];
}

/** The document that a restore leaves in the data that it has restored. */
export interface RestoreRecord {
  readonly _id: string;
  readonly version: number;
  /** The moment to restore, as the person typed it. */
  readonly asked: string;
  readonly time: Date;
  readonly position: string;
  readonly base: string;
}

export interface RunningTool {
  readonly input: Writable;
  readonly output: Readable;
  /** Resolves when mongodump or mongorestore succeeds, and otherwise rejects with the last error that the program printed. */
  readonly done: Promise<void>;
  stop(): void;
}

export const RESTORE_RECORD_ID = "restored";

export const missingProgramError = (program: string): InputError =>
  new InputError(`This needs ${program} on the PATH. The official mongo image has it, and so does conda-forge.`);

export class Server {
  readonly client: MongoClient;

  private constructor(
    private readonly url: ConnectionString,
    private readonly options: MongoClientOptions,
  ) {
    const clientOptions = {
      appName: "mongo-k8s-sidecar/backup",
      readPreference: "primary",
      bsonRegExp: true,
      ...options,
    } as const;
    this.client = new MongoClient(url.toString(), clientOptions);
  }

  /** Makes a client for a URI. A login in the URI takes precedence over the login in `access`. */
  static at(uri: string, access: Access = {}, options: MongoClientOptions = {}): Server {
    try {
      const url = new ConnectionString(uri.trim());
      return new Server(url, { ...options, ...(!url.username && loginOptions(access)[0]) });
    } catch (error) {
      if (error instanceof InputError) throw error;
      // The URI parser's message is not shown, because it may quote the password.
      throw new InputError(
        "The URI is not valid. Expected one like mongodb://a,b,c/?replicaSet=rs0, with any : / ? # [ ] @ % in its password escaped, and files that exist.",
      );
    }
  }

  /**
   * Makes a direct client for one member. Call this only after the set's client has connected, because a mongodb+srv URI yields its
   * options only then.
   */
  member(host: string, options: MongoClientOptions = {}): Server {
    return new Server(new ConnectionString(this.#uriOf([host], { directConnection: "true" })), {
      socketTimeoutMS: this.options.socketTimeoutMS,
      serverSelectionTimeoutMS: 5000,
      readPreference: "nearest",
      ...options,
    });
  }

  /** Runs a command on the `admin` database. */
  run(command: Document): Promise<Document> {
    return this.client.db("admin").command(command, { readPreference: this.client.readPreference });
  }

  /** Closes the client without waiting, since closing a connection to a frozen server can hang. */
  close(): void {
    void this.client.close().catch(() => undefined);
  }

  /** The collection that holds the marker of an unfinished restore, and the record of a finished one. */
  restoreDocuments<T extends RestoreMarker | RestoreRecord>(): Collection<T> {
    return this.client.db(RESTORE_MARKER.database).collection(RESTORE_MARKER.collection);
  }

  readMarker(): Promise<RestoreMarker | null> {
    return this.restoreDocuments<RestoreMarker>().findOne({ _id: RESTORE_MARKER.id });
  }

  /**
   * Starts mongodump or mongorestore. The URI is passed in an unlinked file, so its password is in no process list and stays on no disk.
   */
  start(program: "mongodump" | "mongorestore", args: readonly string[]): RunningTool {
    const { hosts, replicaSet, directConnection, credentials } = this.client.options;
    // mongodump and mongorestore lower-case a Unix socket's path, so they run in the socket's directory and are given only its name.
    const socket = hosts[0]?.socketPath;
    const names = socket ? [basename(socket)] : hosts.map(String);
    const uri = this.#uriOf(names, directConnection ? { directConnection: "true" } : { replicaSet });
    const path = join(tmpdir(), randomUUID());
    writeFileSync(path, JSON.stringify({ uri }), { mode: 0o600, flag: "wx" });
    const config = openSync(path, "r");
    rmSync(path);
    const child = spawn(program, ["--config=/dev/fd/3", ...args], {
      cwd: socket && dirname(socket),
      // Without a limit, Go's garbage collector lets mongorestore's batches of large documents pile up.
      env: { GOMEMLIMIT: "256MiB", ...process.env },
      stdio: ["pipe", "pipe", "pipe", config],
    });
    closeSync(config);
    const stop = (): boolean => child.kill("SIGKILL");
    process.once("exit", stop);
    child.once("close", () => process.off("exit", stop));
    let stderrTail = "";
    child.stderr?.on("data", (chunk: Buffer) => (stderrTail = (stderrTail + chunk.toString()).slice(-4000)));
    const done = once(child, "close").then(
      ([code]) => {
        if (code === 0) return;
        if (code === null) throw new Error(`${program} was stopped.`);
        const [lines, password = ""] = [stderrTail.trim().split("\n"), credentials?.password];
        let last = (lines.findLast((line) => line.includes("Failed: ")) ?? lines.at(-1) ?? "").replace(/^\S+\t/, "");
        for (const form of password ? [password, encodeURIComponent(password)] : [])
          last = last.replaceAll(form, "***");
        throw new Error(`${program} failed: ${last}`);
      },
      (error: NodeJS.ErrnoException) => Promise.reject(error.code === "ENOENT" ? missingProgramError(program) : error),
    );
    done.catch(() => undefined);
    return {
      input: child.stdin as Writable,
      output: child.stdout as Readable,
      done,
      stop,
    };
  }

  /** Builds a URI for these hosts. The URI names no database, because mongodump and mongorestore would then work on only that database. */
  #uriOf(hosts: readonly string[], topology: Record<string, string | undefined>): string {
    const { credentials, tls } = this.client.options;
    const kept = [...this.url.searchParams].filter(
      ([name]) => !OPTIONS_NOT_PASSED_ON.test(name) && !/^(authSource|tls|ssl)$/i.test(name),
    );
    const added = Object.entries({ ...topology, authSource: credentials?.source, tls: String(Boolean(tls)) });
    const query = [...kept, ...added].flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []));
    const login = credentials?.password
      ? [credentials.username, credentials.password].map(encodeURIComponent).join(":")
      : "";
    return `mongodb://${login && `${login}@`}${hosts.join()}/?${query.join("&")}`;
  }
}
