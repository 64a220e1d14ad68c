// Finds the servers and tools that tests run, and installs missing ones from conda-forge when it can.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { MongoBinary } from "mongodb-memory-server";

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "mongo-k8s-sidecar");
const DOWNLOAD_VERSION = "8.0.23";

function onPath(program: string) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((directory) => join(directory, program))
    .find((path) => existsSync(path));
}

/**
 * Installs the packages into a cached conda environment, and returns the program's path. Undefined if that needs micromamba, and
 * there is none.
 */
function fromConda(environment: string, packages: string[], program: string) {
  const prefix = join(CACHE, environment);
  const complete = join(prefix, ".complete");
  if (!existsSync(complete)) {
    if (!onPath("micromamba")) return undefined;
    console.log(`Installing ${packages.join(", ")} from conda-forge into ${prefix}`);
    execFileSync(
      "micromamba",
      ["create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages],
      { stdio: "inherit" },
    );
    writeFileSync(complete, "");
  }
  return join(prefix, "bin", program);
}

function required(path: string | undefined, program: string) {
  if (path) return path;
  throw new Error(
    `These tests need ${program}. Put it on PATH, or install micromamba so that it can come from conda-forge.`,
  );
}

export function mongodOfVersion(version: string) {
  return required(fromConda(`mongodb-${version}`, [`mongodb=${version}`], "mongod"), `mongod ${version}`);
}

export async function findMongod() {
  const given = process.env.MONGOMS_SYSTEM_BINARY;
  if (given && !existsSync(given)) throw new Error(`MONGOMS_SYSTEM_BINARY is ${given}, which does not exist.`);
  const found = given || onPath("mongod") || fromConda("mongodb-8.0", ["mongodb=8.0"], "mongod");
  return (
    found ??
    MongoBinary.getPath({ version: DOWNLOAD_VERSION }).catch((cause) => {
      throw new Error("No mongod: put one on PATH, set MONGOMS_SYSTEM_BINARY, or install micromamba.", { cause });
    })
  );
}

export function versionOf(mongod: string) {
  return /db version v(\S+)/.exec(spawnSync(mongod, ["--version"], { encoding: "utf8" }).stdout)[1];
}

const KUBERNETES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd=3.4"];
const TOOLS = {
  "kube-apiserver": ["kubernetes-1.34", KUBERNETES],
  etcd: ["kubernetes-1.34", KUBERNETES],
  kubectl: ["kubernetes-1.34", KUBERNETES],
  helm: ["helm", ["kubernetes-helm"]],
  actionlint: ["actionlint", ["actionlint"]],
  mongodump: ["mongo-tools", ["mongo-tools"]],
  minio: ["minio", ["minio-server"]],
  garage: ["garage", ["garage"]],
} as const;

export function findTool(program: keyof typeof TOOLS) {
  const [environment, packages] = TOOLS[program];
  return required(onPath(program) ?? fromConda(environment, [...packages], program), program);
}

export function mongosBeside(mongod: string) {
  const path = join(dirname(mongod), "mongos");
  return required(existsSync(path) ? path : undefined, `mongos beside ${mongod}`);
}

/**
 * conda-forge's Prometheus package lacks promtool, so promtool is unpacked from Debian's package. That needs no root, and
 * installs nothing.
 */
export function findPromtool() {
  const cwd = join(CACHE, "promtool");
  const path = onPath("promtool") ?? join(cwd, "usr/bin/promtool");
  if (existsSync(path)) return path;
  if (!onPath("apt-get")) throw new Error("These tests need promtool. Put it on PATH.");
  mkdirSync(join(cwd, "lists/partial"), { recursive: true });
  const apt = `apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"`;
  const script = `${apt} update; ${apt} download '?name("^prometheus$")|?name("^promtool$")'; for each in *.deb; do dpkg-deb -x "$each" .; done`;
  execFileSync("sh", ["-ec", script], { cwd, stdio: "inherit" });
  return path;
}

/** Compiles one of the C files in this folder into a cached shared library, and returns the library's path. */
export function preloadLibrary(name: "slow-disk" | "fast-clock") {
  const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
  const path = join(CACHE, `${name}-${createHash("sha256").update(readFileSync(source)).digest("hex").slice(0, 8)}.so`);
  if (existsSync(path)) return path;
  if (!onPath("cc")) throw new Error("These tests need a C compiler. Put cc on PATH.");
  mkdirSync(CACHE, { recursive: true });
  execFileSync("cc", ["-shared", "-fPIC", "-o", `${path}.${process.pid}`, source, "-ldl"]);
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

/** conda-forge has no mongosh, so mongosh is installed from MongoDB's own npm package. */
export function findMongosh() {
  const prefix = join(CACHE, "mongosh");
  const path = onPath("mongosh") ?? join(prefix, "node_modules/.bin/mongosh");
  if (!existsSync(path))
    execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "mongosh@2"], {
      stdio: "inherit",
    });
  return path;
}
