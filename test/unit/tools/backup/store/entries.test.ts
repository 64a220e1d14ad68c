// Reading a stretch of the oplog out of oplog slices.
import { expect, test } from "vitest";
import { entriesOf, temporaryStore } from "../../../../support/backup-store.js";

test.each([
  ["from the middle of one oplog slice to the middle of another", "10-20 20-30 30-40", 15, 32],
  ["that ends where two oplog slices meet", "10-20 20-30", 10, 20],
  ["in overlapping oplog slices", "10-20 15-25 10-12 25-30", 10, 30],
  ["that is empty", "10-20", 15, 15],
])("a restore reads each oplog entry exactly once, in a range of the oplog %s", async (_name, slices, after, until) => {
  const { addSlices, read } = temporaryStore();
  await addSlices(slices);
  expect(await read(after, until)).toEqual(entriesOf(after, until));
});

test.each(["10-20 21-30", "10-20"])(
  "a restore to 30 s fails on the oplog slices %s, although another branch of the oplog's history has the missing entries",
  async (slices) => {
    const { addSlices, read } = temporaryStore();
    await addSlices(slices);
    await addSlices("20-30", 1);
    await expect(read(10, 30)).rejects.toThrow("The oplog slice after 1970-01-01T00:00:20.000Z has left the store.");
  },
);

test.each([10, 15])(
  "a base backup at %s s from another election term is not continued by an oplog slice with the same timestamps",
  async (after) => {
    const { addSlices, read } = temporaryStore();
    await addSlices("10-20");
    await expect(read(after, 20, { term: 2 })).rejects.toThrow("does not follow on");
  },
);

test("a restore reads around a damaged oplog slice if other slices hold its entries, and names the damaged slice if none does", async () => {
  const { addSlices, read, store, keys } = temporaryStore();
  await addSlices("10-20 20-40");
  const [, key] = keys("slices");
  await store.write(key, Buffer.from("other bytes"));
  await expect(read(10, 40)).rejects.toThrow(`${key} is damaged.`);
  await addSlices("20-30 30-40");
  expect(await read(10, 40)).toEqual(entriesOf(10, 40));
});
