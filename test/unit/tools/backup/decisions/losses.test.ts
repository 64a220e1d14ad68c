// What `backup find` reports: drops, renames and large deletes, each with the moment before it.
import { expect, test } from "vitest";
import { isInScope, LossFinder } from "../../../../../src/tools/backup/decisions/losses.js";
import { at, entry } from "../../../../support/backup-catalog.js";

function lossesIn(scope: string, entries: Buffer[]) {
  const finder = new LossFinder(scope, 2);
  finder.read(at(0), entries);
  return finder.losses;
}
const command = (seconds: number, o: object) => entry(seconds, { op: "c", ns: "shop.$cmd", o });
const deletion = (seconds: number, fields = {}) => entry(seconds, { op: "d", ...fields });
const viewDeletion = (_id: string) => deletion(1, { ns: "shop.system.views", o: { _id } });
const inner = (op: string, o: object, ns = "shop.orders") => ({ op, ns, o });
const TWO_DELETED = "2 documents were deleted from shop.orders";

test.each([
  ["shop.orders", "shop", true],
  ["shop.orders", "shop.orders", true],
  ["shopping.orders", "shop", false],
  ["shop.orders.old", "shop.orders", false],
])(
  "whether the collection %s is within the database or collection %s that `backup find` searches is %s",
  (namespace, scope, expected) => expect(isInScope(namespace, scope)).toBe(expected),
);

test.each([
  ["a drop", [command(1, { drop: "orders" })], ["shop.orders was dropped"]],
  ["no drop of another collection", [command(1, { drop: "carts" })], []],
  [
    "a rename",
    [command(1, { renameCollection: "shop.orders", to: "shop.old" })],
    ["shop.orders was renamed to shop.old"],
  ],
  [
    "a rename over the collection",
    [command(1, { renameCollection: "shop.new", to: "shop.orders", dropTarget: true })],
    ["shop.orders was replaced by shop.new"],
  ],
  ["no rename that replaces nothing", [command(1, { renameCollection: "shop.new", to: "shop.orders" })], []],
  [
    "no rename over another collection",
    [command(1, { renameCollection: "shop.a", to: "shop.b", dropTarget: true })],
    [],
  ],
  ["the drop of a view", [viewDeletion("shop.orders")], ["shop.orders was dropped"]],
  ["no drop of another view", [viewDeletion("shop.carts")], []],
  [
    "no drop for a deleted document whose _id is the collection's name",
    [deletion(1, { o: { _id: "shop.orders" } })],
    [],
  ],
  [
    "deletes that are a second apart as one",
    [deletion(1), deletion(2), deletion(3)],
    ["3 documents were deleted from shop.orders"],
  ],
  [
    "each of two large deletes, and no small one",
    [1, 2, 4, 6, 7, 9].map((each) => deletion(each)),
    [TWO_DELETED, TWO_DELETED],
  ],
  ["no retryable deletes of single documents", [1, 2].map((each) => deletion(each, { txnNumber: 1 })), []],
  ["no deletes from another collection", [1, 2].map((each) => deletion(each, { ns: "shop.carts" })), []],
  [
    "deletes of a time series collection's buckets",
    [1, 2].map((each) => deletion(each, { ns: "shop.system.buckets.orders" })),
    [TWO_DELETED],
  ],
  [
    "the deletes in a transaction, and not its inserts",
    [command(1, { applyOps: [inner("d", { _id: 1 }), inner("i", { drop: "orders" }), inner("d", { _id: 2 })] })],
    [TWO_DELETED],
  ],
  [
    "nothing for a user's document that looks like a command",
    [entry(1, { o: { op: "c", applyOps: [inner("c", { drop: "orders" }, "shop.$cmd")] } })],
    [],
  ],
])("`backup find shop.orders` reports %s", (_name, entries, expected) =>
  expect(lossesIn("shop.orders", entries).map(({ what }) => what)).toEqual(expected),
);

test("`backup find` lists drops, renames and large deletes oldest first, each with the oplog entry and the millisecond before it", () =>
  expect(lossesIn("shop", [deletion(1), deletion(2), entry(3), command(4, { drop: "carts" })])).toEqual([
    { before: at(0), time: 999, what: TWO_DELETED },
    { before: at(3), time: 3999, what: "shop.carts was dropped" },
  ]));

test("the time that `backup find` gives before a drop or a large delete is earlier than a later oplog entry whose wall-clock time is out of order", () =>
  expect(lossesIn("shop", [command(4, { drop: "orders" }), entry(5, { wall: new Date(3997) })])[0].time).toBe(3996));
