// Parses YAML that people supply. A few lines of YAML aliases can expand to gigabytes, so each document's expanded size is checked
// before any other code walks through the document.
import { loadAll, YAMLException, type Schema } from "js-yaml";
import { limit, limitCounter, LIMITS, overLimit } from "./limits.js";

declare module "js-yaml" {
  interface LoadOptions {
    maxDepth?: number;
    maxTotalMergeKeys?: number;
  }
}

const tooDeep = (subject: string): Error => overLimit(subject, LIMITS.yamlLevels, "levels of nesting");

/** Counts the size of YAML with its aliases expanded, and throws over the limit. Several YAML texts may share one such counter. */
export const aliasMeter = (subject: string, maxBytes: number): ((bytes: number) => void) =>
  limitCounter(`${subject}, with its YAML aliases written out,`, maxBytes, "bytes");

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

/**
 * Parses YAML within the size limits. Throws a LimitError or a YAMLException. Never show a YAMLException's message, which quotes the
 * input.
 */
export function parseYaml(
  text: string,
  subject: string,
  maxBytes: number,
  schema?: Schema,
  count = aliasMeter(subject, maxBytes),
): unknown[] {
  limit(subject, Buffer.byteLength(text), maxBytes, "bytes");
  const measure = (value: unknown, level: number): void => {
    // The depth is checked here too, since YAML aliases can nest deeper than the text itself does, and can form a cycle.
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
