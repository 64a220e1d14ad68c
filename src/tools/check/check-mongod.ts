// Checks mongod's options against what the replica set and the sidecar need: --replSet, the bind addresses and the port.
import type { V1Container } from "@kubernetes/client-node";
import { DEFAULT_MONGO_PORT } from "../../core/addresses.js";
import { checkData } from "./check-data.js";
import { checkAccess } from "./check-login.js";
import { checkStart, checkVersion } from "./check-start.js";
import { breakingDefect, unchecked, envRemedy, type Defect } from "./defect.js";
import { readImage } from "./image.js";
import { isUnresolved, type MongodOptions, type Options } from "./mongod-options.js";
import { envNameOf, valueOf, type Workload } from "./workload.js";

const ROLE_PORTS = { configsvr: 27_019, shardsvr: 27_018 };

function checkBinding(
  { values: { bind_ip: given, bind_ip_all: all }, usesOfficialEntrypoint }: MongodOptions,
  { name }: V1Container,
): Defect[] {
  const addresses = given === undefined ? [] : String(given).split(",");
  const isLoopback = (address: string): boolean => /^(127\.|localhost$|::1$)/.test(address.trim());
  const remedy = [`In the args of ${name}${given ? ", in place of --bind_ip" : ""}:`, "  - --bind_ip_all"];
  // When no address is given, the official image's entrypoint makes mongod listen on every address.
  if (all || (!given && usesOfficialEntrypoint) || addresses.some((each) => /^(0\.0\.0\.0|\*)$/.test(each.trim())))
    return [];
  if (addresses.some((address) => isUnresolved(address) && !/POD_?IP/i.test(address)))
    return unchecked(`Whether ${given} includes 127.0.0.1 and the pod's IP.`);
  if (addresses.every(isLoopback))
    return breakingDefect("mongod listens only on loopback, so no other member can reach it.", ...remedy);
  return addresses.some(isLoopback)
    ? []
    : breakingDefect("mongod does not listen on 127.0.0.1, where its sidecar looks for it.", ...remedy);
}

function checkPort(options: Options, workload: Workload, { name }: V1Container): Defect[] {
  const [, portOfRole] = Object.entries(ROLE_PORTS).find(([role]) => options[role]) ?? [];
  const port = Number(options.port ?? portOfRole ?? DEFAULT_MONGO_PORT);
  const namedPort = workload.pod.containers
    .flatMap(({ ports }) => ports ?? [])
    .find((each) => /^mongo(db)?$/.test(each.name ?? ""));
  const setting = envNameOf(workload, "MONGO_PORT");
  const expected = Number(setting ? valueOf(workload, "MONGO_PORT") : (namedPort?.containerPort ?? DEFAULT_MONGO_PORT));
  if (isUnresolved(options.port) || Number.isNaN(expected)) return unchecked("Whether the sidecar has mongod's port.");
  if (Number.isNaN(port) || port === expected) return [];
  const remedy = setting
    ? envRemedy(setting, String(port))
    : [`In the ports of ${name}:`, `  - { name: mongodb, containerPort: ${port} }`];
  return breakingDefect(`mongod listens on port ${port}, and the sidecar would use ${expected}.`, ...remedy);
}

export function checkMongod(workload: Workload, mongod: V1Container, options: MongodOptions | string): Defect[] {
  const [program = ""] = mongod.command ?? mongod.args ?? [];
  if (/^(\S*\/)?mongod\s/.test(program) && (mongod.command || readImage(mongod.image).known))
    return breakingDefect("mongod will not start: its name and flags are one argument. Give each an item of its own.");
  if (typeof options === "string")
    return [...checkVersion(mongod), ...unchecked(`mongod's options, and where its data goes: ${options}.`)];
  const noReplSetDefect = breakingDefect(
    "mongod runs without --replSet, so it cannot be a member.",
    `In the args of ${mongod.name}:`,
    "  - --replSet=rs0",
  );
  const isMisspelt = options.given.some(({ written, name }) => !name && /replset/i.test(written));
  return [
    ...checkVersion(mongod),
    ...checkStart(options, mongod, workload),
    ...(options.values.replSet || isMisspelt ? [] : noReplSetDefect),
    ...checkBinding(options, mongod),
    ...checkPort(options.values, workload, mongod),
    ...checkAccess(options, mongod, workload),
    ...checkData(options, mongod, workload),
  ];
}
