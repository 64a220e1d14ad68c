// A backup check: restores the newest time into a scratch mongod, and runs `validate` on every collection.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:net";
import { formatWall, type RestorePlan } from "./catalog.js";
import { collectionsOf } from "./collections.js";
import type { Progress } from "./progress.js";
import type { Repository } from "./repository.js";
import { type RestoreRequest, restore } from "./restore.js";
import { missingProgramError, Server } from "./server.js";

export interface CheckResult extends RestorePlan {
  readonly collections: number;
  readonly documents: number;
}

export const describeCheckResult = ({ time, collections, documents }: CheckResult): string =>
  `Restored ${formatWall(time)}: ${documents} documents in ${collections} collections are valid.`;

const [PREFIX, SOCKET] = ["mongo-check-", "mongod.sock"];
const STARTS_WITHIN_MS = 60_000;

function isListening(socket: string): Promise<boolean> {
  const probe = connect(socket);
  return once(probe, "connect").then(
    () => probe.destroy().destroyed,
    () => false,
  );
}

/** Deletes the directories of killed checks, each of which holds a copy of the whole database. Another user's directory is left. */
async function removeAbandoned(): Promise<void> {
  for (const name of (await readdir(tmpdir())).filter((each) => each.startsWith(PREFIX))) {
    const directory = join(tmpdir(), name);
    const { mtimeMs } = await stat(directory).catch(() => ({ mtimeMs: Infinity }));
    if (Date.now() - mtimeMs > STARTS_WITHIN_MS && !(await isListening(join(directory, SOCKET))))
      await rm(directory, { recursive: true }).catch(() => undefined);
  }
}

/** Runs `use` with a scratch mongod. That mongod requires no login, so it listens only on a Unix socket in a private directory. */
async function withScratchMongod<T>(use: (server: Server) => Promise<T>): Promise<T> {
  await removeAbandoned();
  const directory = await mkdtemp(join(tmpdir(), PREFIX));
  const [socket, log] = [join(directory, SOCKET), join(directory, "mongod.log")];
  const pathFlags = [`--dbpath=${directory}`, `--logpath=${log}`, `--bind_ip=${socket}`, "--nounixsocket"];
  const mongod = spawn(
    "mongod",
    [...pathFlags, "--quiet", "--wiredTigerCacheSizeGB=0.25", "--setParameter=ttlMonitorEnabled=false"],
    { stdio: "ignore" },
  );
  const stop = (): boolean => mongod.kill("SIGKILL");
  const abandon = (): void => {
    stop();
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once("exit", abandon);
  const exited = once(mongod, "exit").catch(() => Promise.reject(missingProgramError("mongod")));
  const failed = exited.then(async ([code]) => {
    const fatal = (await readFile(log, "utf8").catch(() => "")).split("\n").find((line) => /"s":"[EF]"/.test(line));
    throw new Error(`The scratch mongod ended with exit code ${code}. ${fatal ?? ""}`);
  });
  const server = Server.at(`mongodb://${encodeURIComponent(socket)}/?directConnection=true`);
  try {
    while (!(await Promise.race([failed, isListening(socket)]))) await sleep(100);
    return await Promise.race([failed, use(server)]);
  } finally {
    process.off("exit", abandon);
    stop();
    await exited.catch(() => undefined);
    void server.client.close().catch(() => undefined);
    await rm(directory, { recursive: true, force: true });
  }
}

export function verify(
  repository: Repository,
  onDamage: RestoreRequest["onDamage"],
  progress: Progress,
): Promise<CheckResult> {
  return withScratchMongod(async (scratch) => {
    const plan = await restore(scratch, repository, { onDamage }, progress);
    const found = { collections: 0, documents: 0 };
    for (const { db, name, type } of await collectionsOf(scratch)) {
      if (type === "view") continue;
      progress(`Validating ${db.databaseName}.${name}`, 0);
      const { valid, errors, nrecords } = await db.command({ validate: name, full: true });
      if (!valid) throw new Error(`${db.databaseName}.${name} is not valid once restored: ${errors.join(" ")}`);
      found.collections += 1;
      found.documents += nrecords;
    }
    await repository.addCheck(plan.base.id, plan.time, found);
    return { ...plan, ...found };
  });
}
