// Helpers for the backup tests: the `backup` commands as a user runs them, and a real S3 server.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { freePort } from "../../src/tools/kit/ports.js";
import { end, launch, runToEnd } from "./processes.js";
import { findTool } from "./programs.js";
import type { Testbed } from "./testbed.js";
import { until } from "./wait.js";

export const uriOf = ({ pods }: Testbed, options = "", login = "") =>
  `mongodb://${login}${pods.map(({ host }) => host).join()}/?replicaSet=rs0${options}`;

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
  const collections = (await db.listCollections().toArray()).sort((a, b) => a.name.localeCompare(b.name));
  const indexesOf = async ({ name, type }) =>
    type === "view" ? [] : (await db.collection(name).indexes()).sort((a, b) => a.name.localeCompare(b.name));
  return {
    hashes: (await db.command({ dbHash: 1 })).collections,
    collections: await Promise.all(
      collections.map(async (each) => ({ name: each.name, options: each.options, indexes: await indexesOf(each) })),
    ),
  };
}
