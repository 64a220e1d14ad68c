// A defect is one finding of the `check` command. This file has the type, and the helpers that every check shares.
import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { Workload } from "./workload.js";

export interface Defect {
  /** The severity "missing" means that the set works, but less well, or that the missing object may be in a file that was not given. */
  readonly severity: "breaks" | "missing" | "not checked";
  readonly message: string;
  /** Lines of advice that say what to add to the manifests, and where. */
  readonly remedy: readonly string[];
}

export const breakingDefect = (message: string, ...remedy: string[]): Defect[] => [
  { severity: "breaks", message, remedy },
];
export const missing = (message: string, ...remedy: string[]): Defect[] => [{ severity: "missing", message, remedy }];

/** A finding of the `check` command for something that it could not check. The message names what the manifests do not show. */
export const unchecked = (message: string, ...remedy: string[]): Defect[] => [
  { severity: "not checked", message, remedy },
];

/** Whether an object may be in the workload's namespace. An object without a namespace goes into whichever namespace it is applied to. */
export const sharesNamespace = ({ namespace }: Workload, other?: Pick<V1ObjectMeta, "namespace">): boolean =>
  !namespace || !other?.namespace || other.namespace === namespace;

export const envRemedy = (name: string, value: string): string[] => [
  "In the sidecar's env:",
  `  - { name: ${name}, value: ${JSON.stringify(value)} }`,
];
