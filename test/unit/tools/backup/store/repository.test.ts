// The catalog of a backup store, and the checksums of its objects.
import { expect, test } from "vitest";
import { Repository } from "../../../../../src/tools/backup/store/repository.js";
import { DamageError } from "../../../../../src/tools/backup/store/store.js";
import { idsOf, rangesIn } from "../../../../support/backup-catalog.js";
import { manifestAt, temporaryStore } from "../../../../support/backup-store.js";

const OWNER = { setId: "aa", hosts: ["h0"], volumes: [], sequence: 1, branch: 0 };
const GARBAGE = Buffer.from("other bytes");

test("a second backup process lists the store's owner, base backups, oplog slices and restore checks that the first process has written", async () => {
  const { repository, store, addBase, addSlices } = temporaryStore();
  await repository.addOwner(OWNER);
  await addBase("b1", 10);
  await addSlices("10-20 20-30 40-50");
  await repository.addCheck({ base: "b1", to: 1, at: 2, passed: true }, {});
  for (const { owner, bases, ranges, checks } of [repository.catalog, await new Repository(store).refresh()])
    expect([owner, idsOf(bases), rangesIn(ranges), checks]).toMatchObject([
      OWNER,
      "b1",
      "10-30 40-50",
      [{ base: "b1", passed: true }],
    ]);
});

test("a base backup is not listed if its manifest is missing, unreadable or deleted, or if it is an earlier release's mongodump backup whose archive is missing", async () => {
  const { repository, store, addBase } = temporaryStore();
  await repository.addPart("b1", 0, GARBAGE);
  await store.write("bases/b2.json", GARBAGE);
  await addBase("b3", 10);
  await store.remove("bases/b3.json");
  for (const id of ["d4", "d5"])
    await repository.writeRecord(`bases/${id}.json`, { ...manifestAt(1), files: undefined, sha256: "" });
  await store.write("bases/d5.archive.gz", GARBAGE);
  expect((await repository.refresh()).bases).toMatchObject([{ id: "d5", kind: "dump" }]);
});

test("a manifest in a later release's format stops the listing of the backup store, so that retention cannot take its base backup for damaged", async () => {
  const { repository } = temporaryStore();
  await repository.writeRecord("bases/b1.json", { version: 5 });
  await expect(repository.refresh()).rejects.toThrow("needs a newer mongo-k8s-sidecar");
});

test("a part of a base backup is read only if it is there and its checksum is right", async () => {
  const { repository, store, addBase } = temporaryStore();
  await addBase("b1", 10);
  const read = async () => repository.readPart("b1", await repository.readManifest("b1"), 0, Buffer.alloc(64, 1));
  expect(String(await read())).toBe("data");
  await store.write("parts/b1.00000000", GARBAGE);
  await expect(read()).rejects.toThrow("parts/b1.00000000 is damaged.");
  await store.remove("parts/b1.00000000");
  await expect(read()).rejects.toThrow("parts/b1.00000000 is missing.");
});

test("a base backup with a part that is marked as damaged is no longer listed", async () => {
  const { repository, addBase } = temporaryStore();
  for (const id of ["b1", "b2"]) await addBase(id, 10);
  await repository.markDamaged(new DamageError("parts/b1.00000000"));
  expect(idsOf(repository.catalog.bases)).toBe("b2");
});

test("an oplog slice that is marked as damaged leaves a gap in the restorable times until it is written again", async () => {
  const { repository, addSlices, keys } = temporaryStore();
  await addSlices("10-20 20-30 30-40");
  await repository.markDamaged(new DamageError(keys("slices")[1]));
  expect(rangesIn(repository.catalog.ranges)).toBe("10-20 30-40");
  await addSlices("20-30");
  expect(rangesIn((await repository.refresh()).ranges)).toBe("10-40");
});

test("an oplog slice that is written while the backup store is being listed stays in the catalog", async () => {
  const { repository, store, addSlices } = temporaryStore();
  const list = store.list.bind(store);
  store.list = async function* (folder) {
    yield* list(folder);
    if (folder === "slices") await addSlices("10-20");
  };
  expect(rangesIn((await repository.refresh()).ranges)).toBe("10-20");
});

test("a set that claims a backup store learns of another set's later claim", async () => {
  const { repository } = temporaryStore();
  await repository.addOwner({ ...OWNER, setId: "bb", sequence: 2 });
  expect((await repository.addOwner(OWNER)).setId).toBe("bb");
});

test("the backups can still be listed when the record of which set owns the backup store is damaged, but the owner cannot be read", async () => {
  const { repository, store, addBase } = temporaryStore();
  await addBase("b1", 10);
  await store.write("owner/00000001-aa.json", GARBAGE);
  expect(idsOf((await repository.refresh()).bases)).toBe("b1");
  await expect(repository.readOwner()).rejects.toThrow("owner/00000001-aa.json is damaged.");
});
