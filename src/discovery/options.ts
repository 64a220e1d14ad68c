// Parses the member options (priority, votes, hidden and so on) that a pod declares in its labels or annotations.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import { PREFIX, splitOrdinal } from "../core/names.js";
import { canBePrimary, type DeclaredOptions, type Labels } from "../core/pod.js";
import { decimal, flag, InputError, integer, parseValue, type Schema } from "../core/values.js";

export const OPTION_NAMES = [
  "priority",
  "hidden",
  "delay-seconds",
  "votes",
  "arbiter",
  "tags",
  "horizons",
  "discard-data",
] as const;
const OWN_NAMES = new Set<string>([...OPTION_NAMES, "role", "term"]);

function pairs(key: RegExp, value: RegExp, error: string): Schema<Labels> {
  const split = (text: string): string[][] =>
    text
      .split(/[,\n]/)
      .filter((pair) => pair.trim() !== "")
      .map((pair) => pair.split("=").map((part) => part.trim()));
  const pair = z.tuple(
    [z.string(error).check(z.regex(key, error)), z.string(error).check(z.regex(value, error))],
    error,
  );
  const distinct = z.refine<[string, string][]>((all) => new Map(all).size === all.length, "each name only once");
  return z.pipe(
    z.pipe(
      z.pipe(z.string(), z.transform(split)),
      z.array(pair).check(distinct) as z.ZodMiniType<[string, string][], string[][]>,
    ),
    z.transform((all: [string, string][]) => Object.fromEntries(all)),
  );
}

const tags = pairs(/^(?!sidecar[A-Z])[\p{L}\d][^$]*$/u, /./, "pairs such as use=reports,disk=ssd, none named sidecar…");
const horizons = pairs(
  /^[A-Za-z\d][\w-]*$/,
  /^(?![\d.]+:)[\w.-]+:\d{1,5}$/,
  "pairs of a name and a DNS name with a port, such as outside={pod}.example.com:27017",
);

const priority = decimal(0, 1000, "a number");
const delay = integer(0, 31_622_400, "a whole number of seconds");

interface Metadata {
  readonly name?: string;
  readonly labels?: Labels;
  readonly annotations?: Labels;
}

function parseOptions({ name = "", labels = {}, annotations = {} }: Metadata): DeclaredOptions {
  const keys = [...Object.keys(labels), ...Object.keys(annotations)].filter((key) => key.startsWith(PREFIX));
  if (keys.length === 0) return {};
  const unknown = keys.find((key) => !OWN_NAMES.has(key.slice(PREFIX.length)));
  if (unknown) throw new InputError(`${unknown} is no member option: expected one of ${OPTION_NAMES.join(", ")}.`);

  const expand = (text: string): string =>
    text.replaceAll("{pod}", name).replaceAll("{ordinal}", String(splitOrdinal(name)?.ordinal ?? 0));
  const read = <T>(option: (typeof OPTION_NAMES)[number], schema: Schema<T>): T | undefined => {
    const key = PREFIX + option;
    const texts = [annotations[key] ?? "", labels[key] ?? ""].filter((text) => text.trim() !== "");
    const [value, other = value] = texts.map((text) => parseValue(key, expand(text), schema));
    if (!isDeepStrictEqual(value, other)) throw new InputError(`The label and the annotation ${key} disagree.`);
    return value;
  };
  const options: DeclaredOptions = {
    priority: read("priority", priority),
    hidden: read("hidden", flag),
    delay: read("delay-seconds", delay),
    voting: read("votes", flag),
    arbiter: read("arbiter", flag),
    tags: read("tags", tags),
    horizons: read(
      "horizons",
      z.pipe(
        z.string().check(z.overwrite((text) => text.replace(/^none$/i, ""))),
        horizons as z.ZodMiniType<Labels, string>,
      ),
    ),
    discardData: read("discard-data", flag),
  };
  if (options.priority && !canBePrimary(options)) {
    throw new InputError(`${PREFIX}priority must be 0 on a hidden, delayed or non-voting member, and on an arbiter.`);
  }
  if (options.arbiter && (options.hidden || options.delay || options.voting === false || options.tags)) {
    throw new InputError(`${PREFIX}arbiter does not go with hidden, delay-seconds, tags or votes 0.`);
  }
  return options;
}

/** Reads a pod's member options. One invalid option voids them all, since applying half of them may be worse than applying none. */
export function readOptions(metadata: Metadata = {}): { options: DeclaredOptions; optionsError?: string } {
  try {
    return { options: parseOptions(metadata) };
  } catch (error) {
    if (error instanceof InputError) return { options: {}, optionsError: error.message };
    throw error;
  }
}
