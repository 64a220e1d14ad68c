// Helpers for the backup tests: the `backup` commands as a user runs them, and a real S3 server.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { MongoClient } from "mongodb";
import { freePort } from "../../src/tools/kit/ports.js";
import { end, launch, runToEnd } from "./processes.js";
import { findTool } from "./programs.js";
import type { Testbed } from "./testbed.js";
import { until } from "./wait.js";

export const uriOf = ({ pods }: Testbed, options = "", login = "") =>
  `mongodb://${login}${pods.map(({ host }) => host).join()}/?replicaSet=rs0${options}`;

/** Adds a hidden member without a vote to a set that has formed, and returns its pod with the settings that name it to a backup. */
export async function addBackupMember(bed: Testbed) {
  const others = bed.pods.filter(({ exists }) => exists);
  const [member] = await bed.declare(1, "backup");
  member.annotations = { "mongo-k8s-sidecar/hidden": "true", "mongo-k8s-sidecar/votes": "0" };
  await member.start();
  await bed.settled([...others, member], others.length);
  return { member, env: { MONGODB_URI: uriOf(bed), ...sourceOf(member) } };
}

/** The settings that have base backups taken from this pod. Unless the pod has no vote, the command also needs --lock-voter. */
export const sourceOf = ({ host, volume }) => ({ MONGO_BACKUP_MEMBER: host, MONGO_BACKUP_DBPATH: volume });

/** Runs `use` with a client of a plain standalone mongod on a restored directory, and then deletes the directory. */
export async function onDirectory<T>(
  directory: string,
  use: (client: MongoClient) => Promise<T>,
  mongod = process.env.MONGOMS_SYSTEM_BINARY,
  flags = [],
) {
  const port = await freePort();
  const quiet = ["--nounixsocket", "--wiredTigerCacheSizeGB=0.25", "--setParameter=ttlMonitorEnabled=false"];
  const child = launch(mongod, [`--dbpath=${directory}`, `--port=${port}`, ...quiet, ...flags], { stdio: "ignore" });
  const client = new MongoClient(`mongodb://127.0.0.1:${port}`, { bsonRegExp: true, minHeartbeatFrequencyMS: 20 });
  try {
    return await use(client);
  } finally {
    await client.close();
    await end(child);
    rmSync(directory, { recursive: true });
  }
}

export class Backups {
  readonly env;
  /** The log entries of the `backup run` service. */
  readonly log = [];
  service;
  #port: number;

  constructor(
    readonly store: string,
    env = {},
  ) {
    const PATH = [dirname(findTool("mongodump")), dirname(process.env.MONGOMS_SYSTEM_BINARY), process.env.PATH].join(
      ":",
    );
    this.env = { PATH, MONGO_BACKUP_STORE: store, AWS_EC2_METADATA_DISABLED: "true", ...env };
  }

  launch(args: string[], env = {}) {
    return launch(process.execPath, ["dist/main.js", "backup", ...args], {
      env: { ...this.env, ...env },
      detached: true,
    });
  }

  command(args: string[], env = {}) {
    return runToEnd(process.execPath, ["dist/main.js", "backup", ...args], { env: { ...this.env, ...env } });
  }

  async succeed(args: string[], env = {}) {
    const { code, stdout, stderr } = await this.command(args, env);
    if (code !== 0) throw new Error(`backup ${args[0]} exited with ${code}: ${stderr}`);
    return stdout;
  }

  /** Takes a base backup, as soon as the member is ready for one. */
  takeBase(...args: string[]) {
    return until(() => this.succeed(["now", ...args]), 30);
  }

  /** Restores into a new directory, and runs `use` with a client of a mongod on that directory. */
  async restored<T>(time: string, use: (client: MongoClient) => Promise<T>, ...args: string[]) {
    const directory = mkdtempSync(join(tmpdir(), "sidecar-restored-"));
    await this.succeed(["restore", `--time=${time}`, `--to-directory=${directory}`, ...args]);
    return onDirectory(directory, use);
  }

  /** Waits until the backups cover the present. Writes no-ops meanwhile, because an idle set adds to its oplog only every ten seconds. */
  async coversIdle(primary) {
    const notes = setInterval(() => primary.run({ appendOplogNote: 1, data: {} }).catch(() => {}), 100);
    await this.covers().finally(() => clearInterval(notes));
  }

  async list() {
    return JSON.parse(await this.succeed(["list", "--json"]));
  }

  async start(...args: string[]) {
    this.#port = await freePort();
    this.service = this.launch(["run", `--port=${this.#port}`, ...args]);
    for (const input of [this.service.stdout, this.service.stderr])
      createInterface({ input }).on("line", (line) =>
        this.log.push(line.startsWith("{") ? JSON.parse(line) : { msg: line }),
      );
  }

  /** Kills a backup process together with the tools that it has started, as the end of its pod would. */
  async kill(child = this.service) {
    if (child?.exitCode !== null || child.signalCode !== null) return;
    const ended = end(child);
    process.kill(-child.pid, "SIGKILL");
    await ended;
  }

  async metrics() {
    return (await fetch(`http://127.0.0.1:${this.#port}/metrics`)).text();
  }

  async metric(name: string) {
    const text = await this.metrics();
    const line = text.split("\n").find((each) => each.startsWith(`mongo_sidecar_backup_${name} `));
    return Number(line.split(" ")[1].replace("+Inf", "Infinity"));
  }

  /** Waits until the backups can restore `time`. With `age` set to "checked", waits until a restore check has reached `time`. */
  async covers(age = "slice", time = Date.now()) {
    await until(async () => Date.now() - 1000 * (await this.metric(`${age}_age_seconds`)) > time + 100, 60).catch(
      (error) => {
        throw new Error(`The backups never reached ${new Date(time).toISOString()}`, { cause: error });
      },
    );
  }
}

/** Starts Garage, an S3 server, with the bucket `backups`. */
export async function startS3(bed: Testbed) {
  const [garage, rpc, port] = [findTool("garage"), await freePort(), await freePort()];
  const directory = join(bed.directory, "s3");
  mkdirSync(directory);
  const config = bed.file(
    "garage.toml",
    `metadata_dir = "${directory}/meta"
data_dir = "${directory}/data"
db_engine = "sqlite"
replication_factor = 1
compression_level = "none"
rpc_bind_addr = "127.0.0.1:${rpc}"
rpc_public_addr = "127.0.0.1:${rpc}"
rpc_secret = "${randomBytes(32).toString("hex")}"
[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:${port}"`,
  );
  const run = (...args: string[]) => execFileSync(garage, ["-c", config, ...args], { encoding: "utf8", stdio: "pipe" });
  const [key, secret] = [`GK${randomBytes(12).toString("hex")}`, randomBytes(32).toString("hex")];
  let server;
  const start = () => {
    server = launch(garage, ["-c", config, "server"], { stdio: "ignore" });
    return until(() => run("status"));
  };
  await start();
  run("layout", "assign", "--zone=a", "--capacity=10G", run("node", "id", "--quiet").slice(0, 16));
  run("layout", "apply", "--version=1");
  await until(() => run("bucket", "create", "backups"));
  run("key", "import", "--yes", key, secret);
  run("bucket", "allow", "--read", "--write", "backups", "--key", key);
  // The credentials end in a newline, as they do in a Secret that was made with `echo`.
  const env = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    AWS_ACCESS_KEY_ID: `${key}\n`,
    AWS_SECRET_ACCESS_KEY: `${secret}\n`,
  };
  return { env, start, stop: () => end(server) };
}

/** A database's contents, for comparison: the `dbHash` of each collection, with its options and indexes. */
export async function contentsOf(client, name: string) {
  const db = client.db(name);
  const collections = (await db.listCollections({}, { bsonRegExp: true }).toArray()).sort((a, b) =>
    a.name.localeCompare(b.name),
  );
  const indexesOf = async ({ name, type }) =>
    type === "view" ? [] : (await db.collection(name).indexes()).sort((a, b) => a.name.localeCompare(b.name));
  return {
    hashes: (await db.command({ dbHash: 1 })).collections,
    collections: await Promise.all(
      collections.map(async (each) => ({ name: each.name, options: each.options, indexes: await indexesOf(each) })),
    ),
  };
}
