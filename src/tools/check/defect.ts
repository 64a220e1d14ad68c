import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { Workload } from "./workload.js";

export interface Defect {
  /** Without what is "missing" the set works, but less well, or it may be in another file. */
  readonly severity: "breaks" | "missing" | "not checked";
  readonly message: string;
  /** Where to add what. */
  readonly remedy: readonly string[];
}

export const breaks = (message: string, ...remedy: string[]): Defect[] => [{ severity: "breaks", message, remedy }];
export const missing = (message: string, ...remedy: string[]): Defect[] => [{ severity: "missing", message, remedy }];

/** The message says what the manifests do not show. */
export const unchecked = (message: string, ...remedy: string[]): Defect[] => [
  { severity: "not checked", message, remedy },
];

/** An object without a namespace goes wherever it is applied. */
export const isBeside = ({ namespace }: Workload, other?: Pick<V1ObjectMeta, "namespace">): boolean =>
  !namespace || !other?.namespace || other.namespace === namespace;

export const variable = (name: string, value: string): string[] => [
  "In the sidecar's env:",
  `  - { name: ${name}, value: ${JSON.stringify(value)} }`,
];
