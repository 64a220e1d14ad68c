// mongod's options, as its container's command line and configuration file give them.
import { basename } from "node:path";
import { parseArgs } from "node:util";
import type { V1Container } from "@kubernetes/client-node";
import { LimitError, meter, LIMITS } from "../../io/input/limits.js";
import { parseYaml } from "../../io/input/yaml.js";
import { readImage } from "./image.js";
import { FILE_KEYS, SWITCHES, WITH_VALUES } from "./mongod-table.js";
import { configMapFile } from "./mounts.js";
import type { Manifests } from "./read.js";
import type { Workload } from "./workload.js";

export type Options = Readonly<Record<string, string | number | boolean | undefined>>;

export interface MongodOptions {
  /** By the names of the flags. The file's lie beneath those of the command line. */
  readonly values: Options;
  /** Each as it was written, for messages. One that mongod is not known to take has no `name`. */
  readonly given: readonly {
    readonly written: string;
    readonly name?: string;
    readonly value?: string;
    readonly inFile?: boolean;
  }[];
  /** Words that belong to no flag. */
  readonly strays: readonly string[];
  /** A script runs first, and may make files. */
  readonly scripted: boolean;
  /** The official entrypoint runs, which binds every address, and asks for a login if it has made a user. */
  readonly entrypoint: boolean;
}

const KNOWN = new Set([...SWITCHES, ...WITH_VALUES]);
const PARSED = {
  ...Object.fromEntries(WITH_VALUES.map((name) => [name, { type: "string" } as const])),
  config: { type: "string", short: "f" },
  verbose: { type: "boolean", short: "v" },
} as const;
/** A value that the manifest does not show. */
export const isHidden = (value: unknown): boolean => String(value).includes("$");

const ENTRYPOINT = /docker-entrypoint\.(sh|py)$/;
/** These pass mongod's flags on as they are. Any other program may add its own, or only mention mongod. */
const LAUNCHER = /^(exec|then|else|do|env|nice|numactl|tini|dumb-init|python3|gosu|mongodb)$/;

function afterMongod(words: readonly string[]): string[] | undefined {
  const start = words.findIndex(
    (word) => !/^(-|\w+=)/.test(word) && !LAUNCHER.test(basename(word)) && !ENTRYPOINT.test(word),
  );
  return basename(words[start] ?? "") === "mongod" ? words.slice(start + 1) : undefined;
}

/** The words after mongod's name. Undefined when the manifest does not show them all. */
function wordsOf(
  { command, args = [], env = [], image }: V1Container,
  workload: Workload,
): { words: string[]; scripted: boolean } | undefined {
  const values = new Map(env.map(({ name, value }) => [name, value]));
  const count = meter(`mongod's command in ${workload.name}, with its variables,`, LIMITS.commandBytes, "bytes");
  const expand = (text: string, name: string): string => {
    count(values.get(name)?.length ?? 0);
    return values.get(name) ?? text;
  };
  const all = [...(command ?? []), ...args];
  count(all.join(" ").length);
  const expanded = all.map((word) => word.replaceAll(/\$\((\w+)\)/g, expand));
  // Another maker's entrypoint may add flags or a file of its own.
  if ((!command || /entrypoint/.test(command[0] ?? "")) && !readImage(image).known) return undefined;
  const direct = afterMongod(expanded);
  if (direct) return { words: direct, scripted: false };
  const own = expanded.slice(expanded.findIndex((word) => ENTRYPOINT.test(word)) + 1);
  const launchers = expanded.slice(0, expanded.length - own.length);
  if ((!command || launchers.length > 0) && afterMongod([...launchers, "mongod"]) && (own[0] ?? "-").startsWith("-"))
    return { words: own, scripted: false };

  // In a script, only a single line that starts mongod is understood.
  const script = expanded.find((_word, index) => /^-[a-z]*c[a-z]*$/.test(expanded[index - 1] ?? "")) ?? "";
  const starts = script
    .replaceAll(/\\\r?\n/g, " ")
    .replaceAll(/(^|\s)#.*/g, "$1")
    .replaceAll(/\$\{?(\w+)\}?/g, expand)
    .replaceAll(/\$\([^()]*\)|`[^`]*`/g, () => "$…")
    .split(/[\n;|&]/)
    .map((line) => line.replace(/\s\d?>.*/s, "").match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [])
    .map((line) => afterMongod(line.map((word) => word.replaceAll(/["']/g, ""))))
    .filter((words) => words !== undefined);
  const [words = []] = starts;
  return starts.length === 1 && !/[()]/.test(words.join()) ? { words, scripted: true } : undefined;
}

const leavesOf = (value: unknown, path: string): [string, unknown][] =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, path ? `${path}.${key}` : key))
    : [[path, value]];

/** Undefined when the file is not among the manifests, or is not YAML. */
function fileOf(
  path: string,
  workload: Workload,
  manifests: Manifests,
): Pick<MongodOptions, "values" | "given"> | undefined {
  const text = configMapFile(path, workload.mongod as V1Container, workload, manifests) ?? "";
  try {
    const [file] = parseYaml(text, `mongod's ${basename(path)} in ${workload.name}`, LIMITS.mongodConfigBytes);
    if (!file || typeof file !== "object") return undefined;
    const leaves = leavesOf(file, "").filter(([key]) => !/^(setParameter|systemLog\.component)\b/.test(key));
    const nameOf = (key: string): string | undefined => (Object.hasOwn(FILE_KEYS, key) ? FILE_KEYS[key] : undefined);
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

/** Or else why they cannot be known, which completes "mongod's options: …". */
export function optionsOf(mongod: V1Container, workload: Workload, manifests: Manifests): MongodOptions | string {
  const line = wordsOf(mongod, workload);
  const unseen = "they come from a script, a variable or the image's own entrypoint";
  if (!line) return unseen;
  const { values: flags, tokens } = parseArgs({ args: line.words, strict: false, tokens: true, options: PARSED });
  const given = tokens.flatMap((token) =>
    token.kind === "option"
      ? { written: token.rawName, value: token.value, name: KNOWN.has(token.name) ? token.name : undefined }
      : [],
  );
  // A word after a flag that is not known may be its value.
  const strays = tokens.flatMap((token, index) => {
    const before = tokens[index - 1];
    const mayBeValue = before?.kind === "option" && (!KNOWN.has(before.name) || before.name === "verbose");
    return token.kind === "positional" && !mayBeValue && token.value !== "run" ? token.value : [];
  });
  if ([...strays, ...given.map(({ written }) => written)].some(isHidden)) return unseen;
  const file = flags.config ? fileOf(String(flags.config), workload, manifests) : undefined;
  if (flags.config && !file) return `${flags.config} is not YAML in a ConfigMap that was given`;

  const setParameter = `${file?.values.setParameter ?? ""} ${line.words.join(" ")}`;
  const entrypoint =
    readImage(mongod.image).known &&
    (!mongod.command || [...mongod.command, ...(mongod.args ?? [])].some((word) => word.includes("entrypoint")));
  const values: Options = { ...file?.values, ...flags, setParameter };
  return {
    values: entrypoint && makesRootUser(mongod) ? { ...values, auth: true } : values,
    given: [...given, ...(file?.given ?? [])],
    strays,
    scripted: line.scripted,
    entrypoint,
  };
}

export const makesRootUser = ({ env = [] }: V1Container): boolean =>
  env.some(({ name, value, valueFrom }) => name.startsWith("MONGO_INITDB_ROOT_USERNAME") && (value || valueFrom));

/** Under either of its names: "disabled", "allow", "prefer" or "require". */
export const tlsModeOf = ({ tlsMode, sslMode, tlsOnNormalPorts, sslOnNormalPorts }: Options): string =>
  String(tlsMode ?? sslMode ?? (tlsOnNormalPorts || sslOnNormalPorts ? "require" : "disabled")).replace(/TLS|SSL/, "");
