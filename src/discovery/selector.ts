// Parses, formats and matches Kubernetes label selectors.
import * as z from "zod/mini";
import type { Labels } from "../core/pod.js";
import type { Schema } from "../core/values.js";

export interface Requirement {
  readonly key: string;
  readonly negated: boolean;
  /** The label values to match. Absent when only the presence of the label's key matters. */
  readonly values?: readonly string[];
}
export type Selector = readonly Requirement[];

const KEY = String.raw`(?:[a-z\d.-]+/)?[A-Za-z\d](?:[\w.-]*[A-Za-z\d])?`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALITY = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w\s.,-]+)\)$`);

function parseRequirement(text: string): Requirement | undefined {
  const [, bang, bareKey] = PRESENCE.exec(text) ?? [];
  if (bareKey) return { key: bareKey, negated: bang === "!" };
  const [, key, operator, values] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (key === undefined || values === undefined) return undefined;
  const negated = operator === "!=" || operator === "notin";
  return { key, negated, values: values.split(",").map((value) => value.trim()) };
}

function parseSelector(text: string): (Requirement | undefined)[] {
  // A comma inside parentheses, as in "tier in (a,b)", does not end a term of the selector.
  const terms = (text.match(/(?:[^,(]+|\([^)]*\)?)+/g) ?? []).map((term) => term.trim());
  return terms.filter((term) => term !== "").map(parseRequirement);
}

export const selectorSchema: Schema<Selector> = z.pipe(
  z.pipe(z.string(), z.transform(parseSelector)),
  z.custom<Requirement[]>(
    (terms) => Array.isArray(terms) && terms.length > 0 && terms.every(Boolean),
    "a label selector such as role=mongo,environment=test",
  ),
);

export function selectorOf(labels: Labels): Selector {
  return Object.entries(labels).map(([key, value]) => ({ key, negated: false, values: [value] }));
}

export function formatSelector(selector: Selector): string {
  const format = ({ key, negated, values }: Requirement): string => {
    if (!values) return negated ? `!${key}` : key;
    if (values.length === 1) return `${key}${negated ? "!=" : "="}${values[0]}`;
    return `${key} ${negated ? "notin" : "in"} (${values.join(",")})`;
  };
  return selector.map(format).join(",");
}

export function matches(selector: Selector, labels: Labels = {}): boolean {
  return selector.every(({ key, negated, values }) => {
    const value = labels[key];
    return negated !== (value !== undefined && (values?.includes(value) ?? true));
  });
}
