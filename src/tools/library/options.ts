// Checks the options of `startSidecar` and `startReplicaSet` at run time, since a caller in JavaScript has no type checker.
import * as z from "zod/mini";
import { InputError, type Schema } from "../../core/values.js";
import { ALIASES } from "../../io/settings/environment.js";

/** The name and the aliases of every setting of the sidecar. */
export const SETTING_NAMES: readonly string[] = Object.entries(ALIASES).flat(2);

export const aFunction = <T>(): Schema<T> => z.custom<T>((value) => typeof value === "function", "expected a function");

/**
 * A schema for an options object that accepts no option but those in `shape`. `advice` says what to write in place of some well-known wrong
 * names.
 */
export function optionsObject<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
  advice: Readonly<Record<string, string>> = {},
): z.ZodMiniObject<Shape, z.core.$strict> {
  const adviceFor = (name: string): string =>
    SETTING_NAMES.includes(name)
      ? "Put it in settings."
      : (advice[name] ?? `The options are ${Object.keys(shape).join(", ")}.`);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((name) => `${name} is not an option. ${adviceFor(name)}`).join("\n")
        : "expected an object of options",
  });
}

/**
 * Validates a caller's options, and throws an InputError with a line for each mistake. The lines quote no value, because a value may be a
 * password.
 */
export function parseOptions<T>(functionName: string, schema: Schema<T>, options: unknown): T {
  const { data, error } = schema.safeParse(options, {
    error: (issue) => (issue.code === "invalid_type" ? `expected a ${issue.expected}` : undefined),
  });
  if (!error) return data;
  const lines = error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  throw new InputError(`${functionName}: ${lines.join("\n")}`);
}
