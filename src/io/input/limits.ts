// The most that is read of what people supply. docs/settings.md has the same table.
import { InputError } from "../../core/values.js";

const KIB = 1024;
const MIB = KIB * KIB;

export const LIMITS = {
  /** All that a Secret or ConfigMap can hold. */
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
  /** Linux allows one argument no more. */
  commandBytes: 128 * KIB,
  mongodConfigBytes: 64 * KIB,
  yamlLevels: 100,
  yamlMergedKeys: 100_000,
} as const;

export class LimitError extends InputError {}

/** `unit` is "bytes", or the plural of what is counted. */
export function overLimit(subject: string, most: number, unit: string): LimitError {
  const size = most < MIB ? `${most / KIB} KiB` : `${most / MIB} MiB`;
  const limit = unit === "bytes" ? size : `${most.toLocaleString("en-US")} ${unit}`;
  return new LimitError(`${subject} is over the limit of ${limit}`);
}

/** Gives a function that adds up amounts, and throws once their sum is over the limit. */
export function meter(subject: string, most: number, unit: string): (amount: number) => void {
  let sum = 0;
  return (amount) => {
    sum += amount;
    if (sum > most) throw overLimit(subject, most, unit);
  };
}

export const limit = (subject: string, amount: number, most: number, unit: string): void =>
  meter(subject, most, unit)(amount);
