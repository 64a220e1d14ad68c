// Limits on the size of the files and manifests that people supply. docs/settings.md lists the same limits.
import { InputError } from "../../core/values.js";

const KIB = 1024;
const MIB = KIB * KIB;

export const LIMITS = {
  /** The most bytes that a Kubernetes Secret or ConfigMap can hold. */
  fileBytes: MIB,
  keyBytes: 16 * KIB,
  keys: 10,
  usersFileBytes: 512 * KIB,
  users: 1000,
  roles: 10_000,
  passwordBytes: 4 * KIB,
  manifestBytes: 32 * MIB,
  objects: 50_000,
  workloads: 500,
  /** The longest single command-line argument that Linux allows. */
  commandBytes: 128 * KIB,
  mongodConfigBytes: 64 * KIB,
  yamlLevels: 100,
  yamlMergedKeys: 100_000,
} as const;

export class LimitError extends InputError {}

/** The error for input that exceeds a limit. `unit` is "bytes", or a plural noun such as "users". */
export function overLimit(subject: string, maximum: number, unit: string): LimitError {
  const size = maximum < MIB ? `${maximum / KIB} KiB` : `${maximum / MIB} MiB`;
  const limit = unit === "bytes" ? size : `${maximum.toLocaleString("en-US")} ${unit}`;
  return new LimitError(`${subject} is over the limit of ${limit}`);
}

/** Returns a function that adds up the amounts passed to it, and throws a LimitError once their sum exceeds `maximum`. */
export function limitCounter(subject: string, maximum: number, unit: string): (amount: number) => void {
  let sum = 0;
  return (amount) => {
    sum += amount;
    if (sum > maximum) throw overLimit(subject, maximum, unit);
  };
}

/** Throws a LimitError if `amount` exceeds `maximum`. */
export const limit = (subject: string, amount: number, maximum: number, unit: string): void =>
  limitCounter(subject, maximum, unit)(amount);
