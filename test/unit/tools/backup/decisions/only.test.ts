// The plan for restoring one collection or database into a live set.
import { expect, test } from "vitest";
import { parseScope, planOnly, scopeAs, splitNamespace } from "../../../../../src/tools/backup/decisions/only.js";

const listed = (namespace: string, type = "collection") => ({ namespace, type });
const planFor = (kind: string, restored: string, live?: string) =>
  planOnly(
    "a.b",
    { kind, name: "a.b" },
    [listed("a.b", restored)],
    [listed("a.other"), ...(live ? [listed("a.b", live)] : [])],
  );

test.each([
  "shop",
  "shop.orders",
  "shop.orders.2026",
  "administration",
  "myadmin.a",
  "shop.a.system.b",
  `a.${"b".repeat(253)}`,
])("`backup restore --only` accepts %s, without the spaces around it", (scope) =>
  expect(parseScope("--only", ` ${scope}\n`)).toBe(scope),
);

test.each(["", "shop.", ".orders", "my shop", "shop.$cmd", "a/b", "a".repeat(64), `a.${"é".repeat(127)}`])(
  "`backup restore --only` refuses the name %j",
  (scope) => expect(() => parseScope("--only", scope)).toThrow(`--only is "${scope}": expected a database`),
);

test("the refusal of a long name for `backup restore --only` quotes only 300 characters", () =>
  expect(() => parseScope("--only", "a".repeat(999))).toThrow(/"a{300}"/));

test.each(["admin", "Config.x", "local", "shop.system.views"])(
  "`backup restore --only` refuses MongoDB's own %s",
  (scope) => expect(() => parseScope("--only", scope)).toThrow("MongoDB's own data"),
);

test("a name such as shop.orders is split into its database and collection at its first dot", () =>
  expect(splitNamespace("a.b.c")).toEqual(["a", "b.c"]));

test.each([
  ["shop.orders", " old ", "shop.old"],
  ["shop.orders", "other.old", "other.old"],
  ["shop", "other", "other"],
])("`backup restore --only` %s --as %j restores to %s", (scope, name, expected) =>
  expect(scopeAs(scope, name)).toBe(expected),
);

test("`backup restore --as` refuses a collection's name as the target for a whole database, and MongoDB's own databases", () => {
  expect(() => scopeAs("shop", "other.old")).toThrow("so --as must too");
  expect(() => scopeAs("shop", "admin")).toThrow("--as is admin");
});

test.each([
  ["new", "collection", undefined, "create"],
  ["merge", "timeseries", undefined, "create"],
  ["merge", "collection", "collection", "merge"],
  ["replace", "capped", "collection", "replace"],
  ["replace", "view", "view", "leave"],
])(
  "in the mode %s of `backup restore --only`, a restored %s whose live namesake is %s gets the action %s",
  (kind, restored, live, action) =>
    expect(planFor(kind, restored, live)).toEqual([{ source: listed("a.b", restored), target: "a.b", action }]),
);

test.each([
  ["new", "collection", "collection", "a.b exists"],
  ["as", "view", "view", "a.b exists"],
  ["merge", "capped", "collection", '"capped", for which MongoDB cannot do a --merge'],
  ["replace", "collection", "view", '"view", for which MongoDB cannot do a --replace'],
  ["replace", "view", "collection", '"view"'],
  ["replace", "timeseries", "timeseries", '"timeseries"'],
])(
  "in the mode %s of `backup restore --only`, a restored %s whose live namesake is a %s is refused",
  (kind, restored, live, words) => expect(() => planFor(kind, restored, live)).toThrow(words),
);

test("a database that is restored under another name keeps its collections' names, and brings no other database", () => {
  const restored = ["shop.a", "shopping.b", "shop.c"].map((each) => listed(each));
  expect(planOnly("shop", { kind: "as", name: "old" }, restored, restored).map(({ target }) => target)).toEqual([
    "old.a",
    "old.c",
  ]);
});

test.each([
  ["shop.Orders", "Letter case counts, and there was Shop.orders."],
  ["shop.carts", "`backup find shop.carts` gives the time"],
])("`backup restore --only` %s, which the backup lacks, is refused with a hint", (scope, hint) =>
  expect(() => planOnly(scope, { kind: "new" }, [listed("Shop.orders")], [])).toThrow(
    `${scope} did not exist at that time. ${hint}`,
  ),
);
