// Compares the contents of two servers, collection by collection.

/** What is compared of a collection or a view, to verify a restore. Each field is text that is equal for equal contents. */
export interface Contents {
  /** The number of documents, and a hash of their bytes. */
  readonly documents: string;
  readonly indexes: string;
  readonly options: string;
}

/** Describes the first difference between two servers' contents, which are keyed by namespace. Undefined if they are the same. */
export function firstDifference(
  expected: ReadonlyMap<string, Contents>,
  found: ReadonlyMap<string, Contents>,
): string | undefined {
  for (const namespace of new Set([...expected.keys(), ...found.keys()])) {
    const [a, b] = [expected.get(namespace), found.get(namespace)];
    if (!a || !b) return `${namespace} is ${a ? "missing" : "unexpected"}`;
    const field = (["documents", "indexes", "options"] as const).find((each) => a[each] !== b[each]);
    if (field) return `the ${field} of ${namespace} differ`;
  }
  return undefined;
}
