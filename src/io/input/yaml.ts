// YAML that people supply. A few lines of aliases can stand for gigabytes, so it is measured before anything else walks it.
import { loadAll, YAMLException, type Schema } from "js-yaml";
import { limit, meter, LIMITS, overLimit } from "./limits.js";

declare module "js-yaml" {
  interface LoadOptions {
    maxDepth?: number;
    maxTotalMergeKeys?: number;
  }
}

const tooDeep = (subject: string): Error => overLimit(subject, LIMITS.yamlLevels, "levels of nesting");

/** Several texts may share one meter. */
export const aliasMeter = (subject: string, mostBytes: number): ((bytes: number) => void) =>
  meter(`${subject}, with its YAML aliases written out,`, mostBytes, "bytes");

function load(text: string, subject: string, schema?: Schema): unknown[] {
  try {
    return loadAll(text, undefined, { schema, maxDepth: LIMITS.yamlLevels, maxTotalMergeKeys: LIMITS.yamlMergedKeys });
  } catch (error) {
    const reason = error instanceof YAMLException ? error.reason : "";
    if (reason.startsWith("nesting exceeded")) throw tooDeep(subject);
    if (reason.startsWith("merge keys exceeded"))
      throw overLimit(subject, LIMITS.yamlMergedKeys, "keys merged with <<");
    throw error;
  }
}

/** Throws a LimitError, or a YAMLException, whose message quotes the text and must not be shown. */
export function parseYaml(
  text: string,
  subject: string,
  mostBytes: number,
  schema?: Schema,
  count = aliasMeter(subject, mostBytes),
): unknown[] {
  limit(subject, Buffer.byteLength(text), mostBytes, "bytes");
  const measure = (value: unknown, level: number): void => {
    // Aliases can nest deeper than the text does, and without end.
    if (level > LIMITS.yamlLevels) throw tooDeep(subject);
    count(typeof value === "string" ? value.length + 1 : 1);
    if (Array.isArray(value)) for (const item of value) measure(item, level + 1);
    else if (value && typeof value === "object")
      for (const [key, item] of Object.entries(value)) {
        count(key.length);
        measure(item, level + 1);
      }
  };
  const documents = load(text, subject, schema);
  for (const document of documents) measure(document, 1);
  return documents;
}
