// Reads mongod's options from its container's command line, and from a configuration file in a ConfigMap.
import { basename } from "node:path";
import { parseArgs } from "node:util";
import type { V1Container } from "@kubernetes/client-node";
import { LimitError, limitCounter, LIMITS } from "../../io/input/limits.js";
import { parseYaml } from "../../io/input/yaml.js";
import { readImage } from "./image.js";
import { FLAG_BY_CONFIG_KEY, SWITCHES, WITH_VALUES } from "./mongod-table.js";
import { configMapFile } from "./mounts.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

export type Options = Readonly<Record<string, string | number | boolean | undefined>>;

export interface MongodOptions {
  /** The options' values, keyed by flag name. A flag on the command line overrides the same option in the configuration file. */
  readonly values: Options;
  /** Each of mongod's options as the manifest spells it, for use in messages. An option that mongod is not known to take has no `name`. */
  readonly given: readonly {
    readonly written: string;
    readonly name?: string;
    readonly value?: string;
    readonly inFile?: boolean;
  }[];
  /** Command-line arguments that are neither a flag nor a flag's value. */
  readonly strayArguments: readonly string[];
  /** Whether a shell script starts mongod. Such a script may create files and directories first. */
  readonly startedByScript: boolean;
  /** Whether the official entrypoint runs. That entrypoint binds every address, and adds --auth if it is told to create a root user. */
  readonly usesOfficialEntrypoint: boolean;
}

const KNOWN_OPTIONS = new Set([...SWITCHES, ...WITH_VALUES]);
const PARSE_ARGS_OPTIONS = {
  ...Object.fromEntries(WITH_VALUES.map((name) => [name, { type: "string" } as const])),
  config: { type: "string", short: "f" },
  verbose: { type: "boolean", short: "v" },
} as const;
/** Whether a value refers to a variable or a command substitution, so that the manifest does not show the real value. */
export const isUnresolved = (value: unknown): boolean => String(value).includes("$");

const ENTRYPOINT = /docker-entrypoint\.(sh|py)$/;
/**
 * Launchers, such as `exec` or `numactl`, that may precede mongod in a container's command without changing mongod's flags. With any
 * other program the flags count as unknown, since it may add flags, or merely mention mongod.
 */
const LAUNCHER = /^(exec|then|else|do|env|nice|numactl|tini|dumb-init|python3|gosu|mongodb)$/;

function argumentsAfterMongod(words: readonly string[]): string[] | undefined {
  const start = words.findIndex(
    (word) => !/^(-|\w+=)/.test(word) && !LAUNCHER.test(basename(word)) && !ENTRYPOINT.test(word),
  );
  return basename(words[start] ?? "") === "mongod" ? words.slice(start + 1) : undefined;
}

/** Returns the arguments that follow `mongod` in the container's command. Undefined when the manifest does not show all of them. */
function mongodArgumentsOf(
  { command, args = [], env = [], image }: V1Container,
  workload: Workload,
): { words: string[]; startedByScript: boolean } | undefined {
  const values = new Map(env.map(({ name, value }) => [name, value]));
  const count = limitCounter(`mongod's command in ${workload.name}, with its variables,`, LIMITS.commandBytes, "bytes");
  const expand = (text: string, name: string): string => {
    count(values.get(name)?.length ?? 0);
    return values.get(name) ?? text;
  };
  const all = [...(command ?? []), ...args];
  count(all.join(" ").length);
  const expanded = all.map((word) => word.replaceAll(/\$\((\w+)\)/g, expand));
  // The entrypoint of an unknown image may add flags or a configuration file of its own, so mongod's options cannot be known from the
  // manifest.
  if ((!command || /entrypoint/.test(command[0] ?? "")) && !readImage(image).known) return undefined;
  const direct = argumentsAfterMongod(expanded);
  if (direct) return { words: direct, startedByScript: false };
  const afterEntrypoint = expanded.slice(expanded.findIndex((word) => ENTRYPOINT.test(word)) + 1);
  const launchers = expanded.slice(0, expanded.length - afterEntrypoint.length);
  if (
    (!command || launchers.length > 0) &&
    argumentsAfterMongod([...launchers, "mongod"]) &&
    (afterEntrypoint[0] ?? "-").startsWith("-")
  )
    return { words: afterEntrypoint, startedByScript: false };

  // A shell script is understood only if exactly one of its commands starts mongod.
  const script = expanded.find((_word, index) => /^-[a-z]*c[a-z]*$/.test(expanded[index - 1] ?? "")) ?? "";
  const mongodCommands = script
    .replaceAll(/\\\r?\n/g, " ")
    .replaceAll(/(^|\s)#.*/g, "$1")
    .replaceAll(/\$\{?(\w+)\}?/g, expand)
    .replaceAll(/\$\([^()]*\)|`[^`]*`/g, () => "$…")
    .split(/[\n;|&]/)
    .map((line) => line.replace(/\s\d?>.*/s, "").match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [])
    .map((line) => argumentsAfterMongod(line.map((word) => word.replaceAll(/["']/g, ""))))
    .filter((words) => words !== undefined);
  const [words = []] = mongodCommands;
  return mongodCommands.length === 1 && !/[()]/.test(words.join()) ? { words, startedByScript: true } : undefined;
}

const leavesOf = (value: unknown, path: string): [string, unknown][] =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, path ? `${path}.${key}` : key))
    : [[path, value]];

/** Reads mongod's configuration file. Undefined when the file is in no ConfigMap among the manifests, or is not YAML. */
function configFileOptionsOf(
  path: string,
  workload: Workload,
  manifests: Manifests,
): Pick<MongodOptions, "values" | "given"> | undefined {
  const text = configMapFile(path, workload.mongod as V1Container, workload, manifests) ?? "";
  try {
    const [file] = parseYaml(text, `mongod's ${basename(path)} in ${workload.name}`, LIMITS.mongodConfigBytes);
    if (!file || typeof file !== "object") return undefined;
    const leaves = leavesOf(file, "").filter(([key]) => !/^(setParameter|systemLog\.component)\b/.test(key));
    const nameOf = (key: string): string | undefined =>
      Object.hasOwn(FLAG_BY_CONFIG_KEY, key) ? FLAG_BY_CONFIG_KEY[key] : undefined;
    const values = Object.fromEntries(leaves.map(([key, value]) => [nameOf(key) ?? "", value])) as Options;
    return {
      values: {
        ...values,
        auth: values.auth === "enabled",
        nojournal: values.journal === false,
        [String(values.clusterRole)]: true,
        setParameter: JSON.stringify((file as { setParameter?: unknown }).setParameter ?? ""),
      },
      given: leaves.map(([key]) => ({ written: key, name: nameOf(key), inFile: true })),
    };
  } catch (error) {
    if (error instanceof LimitError) throw error;
    return undefined;
  }
}

/** Returns mongod's options, or else a phrase that says why the options cannot be known. The `check` command prints that phrase. */
export function optionsOf(mongod: V1Container, workload: Workload, manifests: Manifests): MongodOptions | string {
  const line = mongodArgumentsOf(mongod, workload);
  const whyUnknown = "they come from a script, a variable or the image's own entrypoint";
  if (!line) return whyUnknown;
  const { values: flags, tokens } = parseArgs({
    args: line.words,
    strict: false,
    tokens: true,
    options: PARSE_ARGS_OPTIONS,
  });
  const given = tokens.flatMap((token) =>
    token.kind === "option"
      ? { written: token.rawName, value: token.value, name: KNOWN_OPTIONS.has(token.name) ? token.name : undefined }
      : [],
  );
  // An argument that follows an unknown flag may be that flag's value, so it is not reported as an argument that belongs to no flag.
  const strayArguments = tokens.flatMap((token, index) => {
    const before = tokens[index - 1];
    const mayBeValue = before?.kind === "option" && (!KNOWN_OPTIONS.has(before.name) || before.name === "verbose");
    return token.kind === "positional" && !mayBeValue && token.value !== "run" ? token.value : [];
  });
  if ([...strayArguments, ...given.map(({ written }) => written)].some(isUnresolved)) return whyUnknown;
  const file = flags.config ? configFileOptionsOf(String(flags.config), workload, manifests) : undefined;
  if (flags.config && !file) return `${flags.config} is not YAML in a ConfigMap that was given`;

  const setParameter = `${file?.values.setParameter ?? ""} ${line.words.join(" ")}`;
  const usesOfficialEntrypoint =
    readImage(mongod.image).known &&
    (!mongod.command || [...mongod.command, ...(mongod.args ?? [])].some((word) => word.includes("entrypoint")));
  const values: Options = { ...file?.values, ...flags, setParameter };
  return {
    values: usesOfficialEntrypoint && makesRootUser(mongod) ? { ...values, auth: true } : values,
    given: [...given, ...(file?.given ?? [])],
    strayArguments,
    startedByScript: line.startedByScript,
    usesOfficialEntrypoint,
  };
}

export const makesRootUser = ({ env = [] }: V1Container): boolean =>
  env.some(({ name, value, valueFrom }) => name.startsWith("MONGO_INITDB_ROOT_USERNAME") && (value || valueFrom));

/** The TLS mode, from --tlsMode or the older --sslMode: "disabled", "allow", "prefer" or "require". */
export const tlsModeOf = ({ tlsMode, sslMode, tlsOnNormalPorts, sslOnNormalPorts }: Options): string =>
  String(tlsMode ?? sslMode ?? (tlsOnNormalPorts || sslOnNormalPorts ? "require" : "disabled")).replace(/TLS|SSL/, "");
