// Deleting expired backups, and merging oplog slices, in a real directory.
import fc from "fast-check";
import { expect, test } from "vitest";
import { keepUp } from "../../../../../src/tools/backup/take/upkeep.js";
import { entriesOf, temporaryStore } from "../../../../support/backup-store.js";

/** The start of an hour, in seconds. Oplog slices are listed by name, so their times need ten digits as real times have. */
const T = 1_699_999_200;
const slicesBetween = (cuts: number[]) =>
  cuts
    .slice(1)
    .map((to, n) => `${T + cuts[n]}-${T + to}`)
    .join(" ");
const TEN_SECONDS_IN_DAYS = 10 / 86_400;
const failOnDamage = (error) => Promise.reject(error);
const [OLD, NEW] = ["20231114T220000000Z_00", "20231114T220020000Z_00"];

test("merging oplog slices changes no entry that a restore reads, and leaves one object for the finished hour", async () => {
  const cuts = fc.uniqueArray(fc.integer({ min: -19, max: -1 }), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(
    cuts,
    cuts,
    fc.integer({ min: -20, max: 4 }),
    fc.nat(24),
    async (first, second, after, length) => {
      const { repository, addSlices, read, keys } = temporaryStore();
      // Two backup processes have cut the same oplog into oplog slices at different entries.
      for (const each of [first, second])
        await addSlices(slicesBetween([-20, ...each.toSorted((a, b) => a - b), 0, 2, 4]));
      const until = Math.min(4, after + length);
      for (let run = 0; run < 2; run++) {
        await keepUp(repository, 7, failOnDamage);
        expect(await read(T + after, T + until)).toEqual(entriesOf(T + after, T + until));
      }
      expect(keys("slices")).toHaveLength(3);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

async function withExpiredBase() {
  const fixture = temporaryStore();
  await fixture.addBase(OLD, T);
  await fixture.addBase(NEW, T + 20);
  await fixture.repository.addCheck({ base: OLD, to: 1, at: 1, passed: false }, {});
  await fixture.addSlices(slicesBetween([0, 20, 40]));
  return fixture;
}

test("the backup store's upkeep deletes an expired base backup with its parts, checks and oplog slices, and nothing that a later time needs", async () => {
  const { repository, keys, read } = await withExpiredBase();
  expect(await keepUp(repository, TEN_SECONDS_IN_DAYS, failOnDamage)).toBe(4);
  expect(["bases", "parts", "checks"].flatMap(keys)).toEqual([`bases/${NEW}.json`, `parts/${NEW}.00000000`]);
  expect(await read(T + 20, T + 40)).toEqual(entriesOf(T + 20, T + 40));
});

test("the backup store's upkeep leaves the parts of a base backup that is still being taken, and unrelated files", async () => {
  const { repository, store, keys } = await withExpiredBase();
  for (const key of ["parts/20231115T000000000Z_00.00000000", "parts/.keep"]) await store.write(key, Buffer.of());
  await keepUp(repository, TEN_SECONDS_IN_DAYS, failOnDamage);
  expect(keys("parts")).toHaveLength(3);
});

test("the backup store's upkeep deletes no part or oplog slice of a base backup whose manifest the store refuses to delete", async () => {
  const { repository, store, keys } = await withExpiredBase();
  const remove = store.remove.bind(store);
  store.remove = (key) => (key.startsWith("bases/") ? Promise.reject(new Error("Access denied")) : remove(key));
  await expect(keepUp(repository, TEN_SECONDS_IN_DAYS, failOnDamage)).rejects.toThrow("Access denied");
  expect([keys("parts").length, keys("slices").length]).toEqual([2, 2]);
});

test("the backup store's upkeep reports a damaged oplog slice, and writes no merged slice that would hide the damage", async () => {
  const { repository, store, addSlices, keys } = temporaryStore();
  await addSlices(slicesBetween([-9, -5, 0, 2]));
  const [before, reported] = [keys("slices"), []];
  await store.write(before[1], Buffer.from("other bytes"));
  await keepUp(repository, 7, async ({ key }) => void reported.push(key));
  expect([reported, keys("slices")]).toEqual([[before[1]], before]);
});

test("the backup store's upkeep keeps the oplog slices that a merged slice was made of if the merged slice is damaged", async () => {
  const { repository, store, addSlices, keys, read } = temporaryStore();
  await addSlices(slicesBetween([-9, -5, 0, 2]));
  const before = keys("slices");
  await keepUp(repository, 7, failOnDamage);
  const [merged, reported] = [keys("slices").find((key) => !before.includes(key)), []];
  await store.write(merged, Buffer.from("other bytes"));
  await keepUp(repository, 7, async ({ key }) => void reported.push(key));
  expect([await read(T - 9, T + 2), reported]).toEqual([entriesOf(T - 9, T + 2), [merged]]);
});
