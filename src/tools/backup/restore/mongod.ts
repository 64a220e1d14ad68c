// Runs a private mongod on a data directory. That mongod requires no login, so it listens only on a Unix socket in a private directory.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { BSON, type Document } from "mongodb";
import { compareReleases } from "../../../core/declared.js";
import { withUndo } from "../exit-tasks.js";
import { missingProgramError, Server } from "../server.js";
import { withScratchDirectory } from "./scratch.js";

/** The id of mongod's log entry "Waiting for connections". */
const LISTENING = 23_016;
/**
 * The restore's mongod must not change the data by itself, as by expiring documents. Its limit on nesting is raised, since an oplog entry
 * nests a user's document a few levels deeper.
 */
const PARAMETERS = {
  ttlMonitorEnabled: false,
  disableLogicalSessionCacheRefresh: true,
  diagnosticDataCollectionEnabled: false,
  maxBSONDepth: 250,
};
/** At each start WiredTiger reads a whole journal file, of 100 MB by default, and sets up room for 33,000 sessions. */
const ENGINE_CONFIG = "log=(file_max=10MB),session_max=1000";

export interface MongodOptions {
  readonly directory: string;
  /** The version of the mongod on the PATH. */
  readonly version: string;
  /** The size of WiredTiger's cache. By default mongod chooses it. */
  readonly cacheGb?: number;
  readonly parameters?: Readonly<Record<string, unknown>>;
  readonly onLog?: (entry: Document) => void;
}

export async function localMongodVersion(): Promise<string> {
  const { stdout } = await promisify(execFile)("mongod", ["--version"]).catch((error: NodeJS.ErrnoException) =>
    Promise.reject(error.code === "ENOENT" ? missingProgramError("mongod") : error),
  );
  return /db version v(\S+)/.exec(stdout)?.[1] ?? "";
}

/** mongod refuses a data directory unless it is started with the layout options that the directory's storage.bson records. */
async function layoutFlagsOf(directory: string): Promise<string[]> {
  const stored = await readFile(join(directory, "storage.bson")).catch(() => undefined);
  const { directoryPerDB, directoryForIndexes } = stored ? BSON.deserialize(stored).storage.options : ({} as Document);
  return [
    ...(directoryPerDB ? ["--directoryperdb"] : []),
    ...(directoryForIndexes ? ["--wiredTigerDirectoryForIndexes"] : []),
  ];
}

/** Runs `use`, and then shuts mongod down cleanly. Throws if mongod ends in any other way, since its data may then be incomplete. */
export function withMongod<T>(options: MongodOptions, use: (server: Server, socket: string) => Promise<T>): Promise<T> {
  const { directory, version, cacheGb, parameters, onLog } = options;
  // At its start mongod scans or samples the oplog, to choose where to truncate it. A restore never truncates the oplog.
  const quickStart = compareReleases(version, "8.0") >= 0 && { skipOplogSampling: true };
  return withScratchDirectory(async (scratch) => {
    const socket = join(scratch, "mongod.sock");
    const flags = [
      `--dbpath=${directory}`,
      `--bind_ip=${socket}`,
      "--nounixsocket",
      `--wiredTigerEngineConfigString=${ENGINE_CONFIG}`,
      ...(await layoutFlagsOf(directory)),
      ...(cacheGb ? [`--wiredTigerCacheSizeGB=${cacheGb}`] : []),
      ...Object.entries({ ...PARAMETERS, ...quickStart, ...parameters }).map(
        ([name, value]) => `--setParameter=${name}=${JSON.stringify(value)}`,
      ),
    ];
    const mongod = spawn("mongod", flags, { stdio: ["ignore", "pipe", "pipe"] });
    let firstError = "";
    const listening = new Promise<void>((resolve) => {
      for (const input of [mongod.stdout, mongod.stderr])
        createInterface({ input }).on("line", (line) => {
          const entry: Document = /^\{.*\}$/.test(line) ? JSON.parse(line) : { s: "E", msg: line };
          if (entry.id === LISTENING) resolve();
          if (entry.s === "F" || entry.s === "E")
            firstError ||= `${entry.msg} ${JSON.stringify(entry.attr) ?? ""}`.slice(0, 1000);
          onLog?.(entry);
        });
    });
    const ended = once(mongod, "close").then(([code, signal]) => (code ?? signal) as number | string);
    const failure = async (): Promise<never> => {
      throw new Error(`The restore's mongod ended with ${await ended}. ${firstError}`);
    };
    const server = Server.at(
      `mongodb://${encodeURIComponent(socket)}/?directConnection=true`,
      {},
      { enableUtf8Validation: false },
    );
    const work = async (): Promise<T> => {
      const result = await Promise.race([listening.then(() => use(server, socket)), failure()]);
      await server.client.close();
      mongod.kill("SIGTERM");
      return (await ended) === 0 ? result : failure();
    };
    return withUndo(work, async () => {
      server.close();
      mongod.kill("SIGKILL");
      await ended;
    });
  });
}
