// A fact says whether it is known. A planner that needs one that has not been read asks for it, and the pass plans again.
export type Fact<T> =
  | { readonly kind: "known"; readonly value: T }
  /** It could not be read, which is evidence of nothing. */
  | { readonly kind: "unknown"; readonly detail: string }
  | { readonly kind: "not-read" };

export const NOT_READ = { kind: "not-read" } as const;

export const known = <T>(value: T): Fact<T> => ({ kind: "known", value });

export const ifKnown = <T>(fact: Fact<T>): T | undefined => (fact.kind === "known" ? fact.value : undefined);
