// A set or one of its members, for the driver and for MongoDB's tools.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { type Collection, MongoClient, type MongoClientOptions } from "mongodb";
import { ConnectionString } from "mongodb-connection-string-url";
import { RESTORE_MARKER } from "../../core/restore.js";
import { type Access, loginOptions } from "../../io/mongo/access.js";
import { InputError } from "../../core/values.js";

/** They would have a tool read from another member, or wait for too little. */
const NOT_FOR_TOOLS =
  /^(replicaSet|directConnection|read(Preference|Concern).*|maxStalenessSeconds|w|.*TimeoutMS|srv.*)$/i;

export interface Marker {
  readonly _id: string;
  readonly version: 1;
  readonly time: Date;
  /** What the target had before the first attempt. */
  readonly accounts: readonly string[];
  readonly expiresDocuments: boolean;
}

export interface Tool {
  readonly input: Writable;
  readonly output: Readable;
  /** Rejects with its last words. */
  readonly done: Promise<void>;
  stop(): void;
}

export const missing = (program: string): InputError =>
  new InputError(`This needs ${program} on the PATH. The official mongo image has it, and so does conda-forge.`);

export class Server {
  readonly client: MongoClient;

  private constructor(
    private readonly url: ConnectionString,
    private readonly options: MongoClientOptions,
  ) {
    const own = { appName: "mongo-k8s-sidecar/backup", readPreference: "primary", ...options } as const;
    this.client = new MongoClient(url.toString(), own);
  }

  /** A login in the URI outranks `access`. */
  static at(uri: string, access: Access = {}, options: MongoClientOptions = {}): Server {
    try {
      const url = new ConnectionString(uri.trim());
      return new Server(url, { ...options, ...(!url.username && loginOptions(access)[0]) });
    } catch (error) {
      if (error instanceof InputError) throw error;
      // The parser's message may quote the password.
      throw new InputError(
        "The URI is not valid. Expected one like mongodb://a,b,c/?replicaSet=rs0, with any : / ? # [ ] @ % in its password escaped, and files that exist.",
      );
    }
  }

  /** Call it once the client has connected, which is when a mongodb+srv URI has given its options. */
  member(host: string): Server {
    return new Server(new ConnectionString(this.#uriOf([host], { directConnection: "true" })), {
      socketTimeoutMS: this.options.socketTimeoutMS,
      serverSelectionTimeoutMS: 5000,
      readPreference: "nearest",
    });
  }

  get marker(): Collection<Marker> {
    return this.client.db(RESTORE_MARKER.database).collection(RESTORE_MARKER.collection);
  }

  /** The URI reaches the tool in a file that has no name, and so is in no list of processes and on no disk afterwards. */
  start(program: "mongodump" | "mongorestore", args: readonly string[]): Tool {
    const { hosts, replicaSet, directConnection, credentials } = this.client.options;
    // The tools put a socket's path in lower case, so they are given only its name.
    const socket = hosts[0]?.socketPath;
    const names = socket ? [basename(socket)] : hosts.map(String);
    const uri = this.#uriOf(names, directConnection ? { directConnection: "true" } : { replicaSet });
    const path = join(tmpdir(), randomUUID());
    writeFileSync(path, JSON.stringify({ uri }), { mode: 0o600, flag: "wx" });
    const config = openSync(path, "r");
    rmSync(path);
    const child = spawn(program, ["--config=/dev/fd/3", ...args], {
      cwd: socket && dirname(socket),
      stdio: ["pipe", "pipe", "pipe", config],
    });
    closeSync(config);
    const stop = (): boolean => child.kill("SIGKILL");
    process.once("exit", stop);
    child.once("close", () => process.off("exit", stop));
    let words = "";
    child.stderr?.on("data", (chunk: Buffer) => (words = (words + chunk.toString()).slice(-4000)));
    const done = once(child, "close").then(
      ([code]) => {
        if (code === 0) return;
        if (code === null) throw new Error(`${program} was stopped, or had gone silent.`);
        const [lines, password = ""] = [words.trim().split("\n"), credentials?.password];
        let last = (lines.findLast((line) => line.includes("Failed: ")) ?? lines.at(-1) ?? "").replace(/^\S+\t/, "");
        for (const form of password ? [password, encodeURIComponent(password)] : [])
          last = last.replaceAll(form, "***");
        throw new Error(`${program} failed: ${last}`);
      },
      (error: NodeJS.ErrnoException) => Promise.reject(error.code === "ENOENT" ? missing(program) : error),
    );
    done.catch(() => undefined);
    return {
      input: child.stdin as Writable,
      output: child.stdout as Readable,
      done,
      stop,
    };
  }

  /** Without a database, which a tool would take for the only one wanted. */
  #uriOf(hosts: readonly string[], topology: Record<string, string | undefined>): string {
    const { credentials, tls } = this.client.options;
    const kept = [...this.url.searchParams].filter(
      ([name]) => !NOT_FOR_TOOLS.test(name) && !/^(authSource|tls|ssl)$/i.test(name),
    );
    const added = Object.entries({ ...topology, authSource: credentials?.source, tls: String(Boolean(tls)) });
    const query = [...kept, ...added].flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []));
    const login = credentials?.password
      ? [credentials.username, credentials.password].map(encodeURIComponent).join(":")
      : "";
    return `mongodb://${login && `${login}@`}${hosts.join()}/?${query.join("&")}`;
  }
}
