// The check: restores the newest time into a mongod of its own, and has that validate every collection.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:net";
import { formatWall, type Plan } from "./catalog.js";
import { collectionsOf } from "./collections.js";
import type { Progress } from "./progress.js";
import type { Repository } from "./repository.js";
import { type Request, restore } from "./restore.js";
import { missing, Server } from "./server.js";

export interface Verified extends Plan {
  readonly collections: number;
  readonly documents: number;
}

export const describeVerified = ({ time, collections, documents }: Verified): string =>
  `Restored ${formatWall(time)}: ${documents} documents in ${collections} collections are valid.`;

const [PREFIX, SOCKET] = ["mongo-check-", "mongod.sock"];
const STARTS_WITHIN_MS = 60_000;

function listens(socket: string): Promise<boolean> {
  const probe = connect(socket);
  return once(probe, "connect").then(
    () => probe.destroy().destroyed,
    () => false,
  );
}

/** A check that is killed leaves a copy of the whole database. Another user's cannot be removed, and stays. */
async function removeAbandoned(): Promise<void> {
  for (const name of (await readdir(tmpdir())).filter((each) => each.startsWith(PREFIX))) {
    const directory = join(tmpdir(), name);
    const { mtimeMs } = await stat(directory).catch(() => ({ mtimeMs: Infinity }));
    if (Date.now() - mtimeMs > STARTS_WITHIN_MS && !(await listens(join(directory, SOCKET))))
      await rm(directory, { recursive: true }).catch(() => undefined);
  }
}

/** It has no login, so it listens only on a socket in a directory that nobody else may enter. */
async function withScratch<T>(use: (server: Server) => Promise<T>): Promise<T> {
  await removeAbandoned();
  const directory = await mkdtemp(join(tmpdir(), PREFIX));
  const [socket, log] = [join(directory, SOCKET), join(directory, "mongod.log")];
  const places = [`--dbpath=${directory}`, `--logpath=${log}`, `--bind_ip=${socket}`, "--nounixsocket"];
  const mongod = spawn(
    "mongod",
    [...places, "--quiet", "--wiredTigerCacheSizeGB=0.25", "--setParameter=ttlMonitorEnabled=false"],
    { stdio: "ignore" },
  );
  const stop = (): boolean => mongod.kill("SIGKILL");
  const abandon = (): void => {
    stop();
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once("exit", abandon);
  const exited = once(mongod, "exit").catch(() => Promise.reject(missing("mongod")));
  const failed = exited.then(async ([code]) => {
    const fatal = (await readFile(log, "utf8").catch(() => "")).split("\n").find((line) => /"s":"[EF]"/.test(line));
    throw new Error(`The scratch mongod ended with exit code ${code}. ${fatal ?? ""}`);
  });
  const server = Server.at(`mongodb://${encodeURIComponent(socket)}/?directConnection=true`);
  try {
    while (!(await Promise.race([failed, listens(socket)]))) await sleep(100);
    return await Promise.race([failed, use(server)]);
  } finally {
    process.off("exit", abandon);
    stop();
    await exited.catch(() => undefined);
    void server.client.close().catch(() => undefined);
    await rm(directory, { recursive: true, force: true });
  }
}

export function verify(repository: Repository, onDamage: Request["onDamage"], progress: Progress): Promise<Verified> {
  return withScratch(async (scratch) => {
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
