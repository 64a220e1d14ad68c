// mongod's command line and configuration file, against what the sidecar needs of them.
import { basename } from "node:path";
import { parseArgs } from "node:util";
import type { V1Container } from "@kubernetes/client-node";
import { DEFAULT_MONGO_PORT } from "../core/addresses.js";
import { LimitError, meter, MOST } from "../plumbing/limits.js";
import { flag } from "../plumbing/values.js";
import { parseYaml } from "../plumbing/yaml.js";
import type { Setting } from "../settings/environment.js";
import { breaks, isBeside, missing, variable, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import { givenAs, valueOf, type Workload } from "./workload.js";

type Options = Readonly<Record<string, string | number | boolean | undefined>>;
interface ConfigFile {
  readonly net?: {
    bindIp?: string;
    bindIpAll?: boolean;
    port?: number;
    tls?: { mode?: string };
    ssl?: { mode?: string };
  };
  readonly replication?: { replSetName?: string };
  readonly security?: { keyFile?: string; authorization?: string };
  readonly sharding?: { clusterRole?: string };
}

const WITH_VALUES = ["replSet", "bind_ip", "port", "keyFile", "tlsMode", "sslMode"];
const ROLE_PORTS = { configsvr: 27_019, shardsvr: 27_018 };

/** Undefined when they come from a script or a variable that the manifest does not show. */
function flagsOf({ command = [], args = [], env = [] }: V1Container, workload: Workload): Options | undefined {
  const options = Object.fromEntries(WITH_VALUES.map((name) => [name, { type: "string" } as const]));
  const values = new Map(env.map(({ name, value }) => [name, value]));
  const count = meter(`mongod's command in ${workload.name}, with its variables,`, MOST.commandBytes, "bytes");
  const expand = (text: string, name: string): string => {
    count(values.get(name)?.length ?? 0);
    return values.get(name) ?? text;
  };
  const line = [...command, ...args].join(" ");
  count(line.length);
  // Those of a shell script count too.
  const words = line
    .replaceAll(/\$[({]?(\w+)[)}]?/g, expand)
    .replaceAll(/["';]/g, "")
    .split(/\s+/);
  const start = words.findIndex((word) => basename(word) === "mongod");
  const isScript = start < 0 && command.length > 0 && !args[0]?.startsWith("--");
  const isHidden = (word: string, index: number): boolean =>
    index > start && word.startsWith("$") && !WITH_VALUES.includes(words[index - 1]?.slice(2) ?? "");
  if (isScript || words.some(isHidden)) return undefined;
  return parseArgs({
    args: words.slice(start + 1),
    strict: false,
    options: { ...options, config: { type: "string", short: "f" } },
  }).values;
}

/** Undefined when the file is not among the manifests, or is not YAML. */
function fileOf(path: string, workload: Workload, { configMaps }: Manifests): Options | undefined {
  const mounted = new Set(workload.pod.volumes?.map(({ configMap }) => configMap?.name));
  const maps = configMaps.filter(({ metadata }) => mounted.has(metadata?.name) && isBeside(workload, metadata));
  const key = basename(path);
  const text = maps.map(({ data }) => data?.[key]).find(Boolean) ?? "";
  try {
    const [file] = parseYaml(text, `mongod's ${key} in ${workload.name}`, MOST.mongodConfigBytes);
    if (typeof file !== "object") return undefined;
    const { net, replication, security, sharding } = file as ConfigFile;
    return {
      bind_ip: net?.bindIp,
      bind_ip_all: net?.bindIpAll,
      port: net?.port,
      tlsMode: net?.tls?.mode ?? net?.ssl?.mode,
      replSet: replication?.replSetName,
      keyFile: security?.keyFile,
      auth: security?.authorization === "enabled",
      [sharding?.clusterRole ?? ""]: true,
    };
  } catch (error) {
    if (error instanceof LimitError) throw error;
    return undefined;
  }
}

function checkBinding({ bind_ip: given, bind_ip_all: all }: Options, { name, command }: V1Container): Defect[] {
  const addresses = given === undefined ? [] : String(given).split(",");
  const isLoopback = (address: string): boolean => /^(127\.|localhost$|::1$)/.test(address.trim());
  const remedy = [`In the args of ${name}${given ? ", in place of its own addresses" : ""}:`, "  - --bind_ip_all"];
  // Given no address, the official image's entrypoint binds them all.
  if (all || (!given && (!command || command.join().includes("entrypoint"))) || /0\.0\.0\.0|\*/.test(addresses.join()))
    return [];
  if (addresses.every(isLoopback))
    return breaks("mongod listens only on loopback, so no other member can reach it.", ...remedy);
  return addresses.some(isLoopback)
    ? []
    : breaks("mongod does not listen on 127.0.0.1, where its sidecar looks for it.", ...remedy);
}

function checkPort(options: Options, workload: Workload, { name }: V1Container): Defect[] {
  const [, ofRole] = Object.entries(ROLE_PORTS).find(([role]) => options[role]) ?? [];
  const port = Number(options.port ?? ofRole ?? DEFAULT_MONGO_PORT);
  const named = workload.pod.containers
    .flatMap(({ ports }) => ports ?? [])
    .find((each) => /^mongo(db)?$/.test(each.name ?? ""));
  const setting = givenAs(workload, "MONGO_PORT");
  const expected = Number(setting ? valueOf(workload, "MONGO_PORT") : (named?.containerPort ?? DEFAULT_MONGO_PORT));
  if (Number.isNaN(port + expected) || port === expected) return [];
  const remedy = setting
    ? variable(setting, String(port))
    : [`In the ports of ${name}:`, `  - { name: mongodb, containerPort: ${port} }`];
  return breaks(`mongod listens on port ${port}, and the sidecar would use ${expected}.`, ...remedy);
}

function checkAccess({ keyFile, auth, tlsMode, sslMode }: Options, workload: Workload): Defect[] {
  if (workload.sidecar?.envFrom) return [];
  const has = (...settings: Setting[]): boolean => settings.some((setting) => givenAs(workload, setting));
  const hasLogin = has("MONGO_SIDECAR_KEYFILE", "MONGODB_USERNAME", "MONGODB_USERNAME_FILE", "MONGO_AUTH_MECHANISM");
  const usesTls =
    flag.safeParse(valueOf(workload, "MONGO_SSL_ENABLED")).data ??
    has("MONGO_SSL_ENABLED", "MONGO_TLS_CA", "MONGO_TLS_CERT");
  const mode = String(tlsMode ?? sslMode ?? "disabled");
  const login = breaks(
    "mongod requires a login, and the sidecar has none. Mount the keyfile in it too.",
    ...variable("MONGO_SIDECAR_KEYFILE", String(keyFile ?? "/auth/keyfile")),
  );
  const tls = breaks(
    "mongod requires TLS, and the sidecar does not use it. Mount the CA in it too.",
    ...variable("MONGO_TLS_CA", "/tls/ca.crt"),
  );
  return [
    ...((keyFile || auth) && !hasLogin ? login : []),
    ...(mode.startsWith("require") && !usesTls ? tls : []),
    ...(mode === "disabled" && usesTls
      ? breaks("The sidecar uses TLS, and mongod does not.", ...variable("MONGO_SSL_ENABLED", "false"))
      : []),
  ];
}

export function checkMongod(workload: Workload, mongod: V1Container, manifests: Manifests): Defect[] {
  const flags = flagsOf(mongod, workload);
  if (!flags) return missing("mongod's options were not checked: they come from a script or a variable.");
  const file = flags.config ? fileOf(String(flags.config), workload, manifests) : {};
  if (!file)
    return missing(`mongod's options were not checked: ${flags.config} is not YAML in a ConfigMap that was given.`);
  const options = { ...file, ...flags };
  const unreplicated = breaks(
    "mongod runs without --replSet, so it cannot be a member.",
    `In the args of ${mongod.name}:`,
    "  - --replSet=rs0",
  );
  return [
    ...(options.replSet ? [] : unreplicated),
    ...checkBinding(options, mongod),
    ...checkPort(options, workload, mongod),
    ...checkAccess(options, workload),
  ];
}
