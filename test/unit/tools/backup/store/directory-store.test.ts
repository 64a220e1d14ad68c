// A backup store in a directory.
import { mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DirectoryStore } from "../../../../../src/tools/backup/store/directory-store.js";
import { keysIn } from "../../../../../src/tools/backup/store/store.js";
import { temporaryStore } from "../../../../support/backup-store.js";

test("a backup store in a directory lists its objects' keys in order, and forgets an object that is removed", async () => {
  const { store } = temporaryStore();
  for (const key of ["a/3", "a/1", "b/1", "a/2"]) await store.write(key, Buffer.from(key));
  for (const key of ["a/2", "a/2"]) await store.remove(key);
  expect([await keysIn(store, "a"), await keysIn(store, "none"), await store.read("a/2")]).toEqual([
    ["a/1", "a/3"],
    [],
    undefined,
  ]);
});

test.each([
  [undefined, "012345"],
  [{ start: 1, end: 3 }, "12"],
  [{ start: 4, end: 2 ** 60 }, "45"],
  [{ start: 8, end: 9 }, ""],
])(
  "a backup store in a directory reads the byte range %j of an object that holds 012345 as %j",
  async (range, expected) => {
    const { store } = temporaryStore();
    await store.write("a/1", Buffer.from("012345"));
    expect(String(await store.read("a/1", range))).toBe(expected);
  },
);

test("other Unix users cannot read the objects of a backup store in a directory", async () => {
  const { store, root } = temporaryStore();
  await store.write("a/1", Buffer.of());
  expect(statSync(join(root, "a/1")).mode & 0o007).toBe(0);
});

test("a write to a backup store in a directory deletes the temporary files that were abandoned over an hour ago, and leaves another writer's temporary file", async () => {
  const { store, root, keys } = temporaryStore();
  mkdirSync(join(root, "unfinished"));
  for (const name of ["old", "new"]) writeFileSync(join(root, "unfinished", name), "");
  utimesSync(join(root, "unfinished/old"), 0, 0);
  await store.write("a/1", Buffer.of());
  expect(keys("unfinished")).toEqual(["unfinished/new"]);
});

test("a failed write to a backup store in a directory leaves no temporary file", async () => {
  const { store, root, keys } = temporaryStore();
  mkdirSync(join(root, "a/1"), { recursive: true });
  await expect(store.write("a/1", Buffer.of())).rejects.toThrow("EISDIR");
  expect(keys("unfinished")).toEqual([]);
});

test.each([1, 2, 7, 20, 21])(
  "a directory store lists 20 objects in order, each once, with %i names to a page",
  async (namesPerPage) => {
    const { root, store } = temporaryStore();
    for (const letter of "qwertsiopadfghjklcbn") await store.write(`slices/${letter}`, Buffer.of());
    const keys = await keysIn(new DirectoryStore(root, namesPerPage), "slices");
    expect(keys.map((key) => key.at(-1)).join("")).toBe("abcdefghijklnopqrstw");
  },
);

test("a directory store reads a whole object, whether the spare buffer is longer or shorter than the object", async () => {
  const { store } = temporaryStore();
  await store.write("parts/a", Buffer.from("data"));
  for (const bytes of [2, 4, 9])
    expect(String(await store.read("parts/a", undefined, Buffer.alloc(bytes, "x")))).toBe("data");
});
