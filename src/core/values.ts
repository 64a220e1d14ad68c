// Schemas that parse the values which people type into settings and annotations.
// Each schema's error text completes the sentence "expected …".
import * as z from "zod/mini";

export type Schema<T> = z.ZodMiniType<T>;

/** A mistake in a person's input. The message is shown as it is, without a stack trace. */
export class InputError extends Error {}

export const flag: Schema<boolean> = z.stringbool({
  truthy: ["true", "yes", "y", "1"],
  falsy: ["false", "no", "n", "0"],
  error: "true or false (also yes/no, y/n, 1/0)",
});

export function matching(pattern: RegExp, error: string): Schema<string> {
  return z.string().check(z.toLowerCase(), z.regex(pattern, error));
}

function ranged(pattern: RegExp, min: number, max: number, error: string): Schema<number> {
  const number = z.pipe(matching(pattern, error), z.transform(Number));
  return z.pipe(number, z.number(error).check(z.gte(min, error), z.lte(max, error)));
}

export function decimal(min: number, max: number, noun: string): Schema<number> {
  return ranged(/^(\d+\.?\d*|\.\d+)$/, min, max, `${noun} from ${min} to ${max}`);
}

export function integer(min: number, max: number, noun: string): Schema<number> {
  return ranged(/^\d+$/, min, max, `${noun} from ${min} to ${max}`);
}

export function oneOf<const T extends string>(...choices: T[]): Schema<T> {
  const spelled = (text: string): string =>
    choices.find((choice) => choice.toLowerCase() === text.toLowerCase()) ?? text;
  return z.pipe(z.string().check(z.overwrite(spelled)), z.literal(choices, `one of ${choices.join(", ")}`));
}

export function parseValue<T>(name: string, text: string, schema: Schema<T>): T {
  const result = schema.safeParse(text.trim());
  if (result.success) return result.data;
  throw new InputError(`${name} is ${JSON.stringify(text)}: expected ${result.error.issues[0]?.message}.`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A password or key is held as a function: each call gives the current value, so a rotated file is noticed, and the value is never
 * serialised.
 */
export type Secret = () => string;
