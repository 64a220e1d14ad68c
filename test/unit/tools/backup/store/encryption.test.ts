// The encryption of a backup store's base backups and oplog slices.
import { expect, test } from "vitest";
import { Cipher, withEncryption } from "../../../../../src/tools/backup/store/encryption.js";
import { DamageError } from "../../../../../src/tools/backup/store/store.js";
import { temporaryStore } from "../../../../support/backup-store.js";

const [KEY, SECRET] = ["parts/a.encrypted", Buffer.from("a customer's address")];

/** A backup store with one object that key 1 has encrypted. `using` opens the store with other keys. */
async function encrypted() {
  const { store } = temporaryStore();
  const using = (...keys: number[]) => withEncryption(store, new Cipher(keys.map((each) => Buffer.alloc(32, each))));
  await using(1, 3).write(KEY, SECRET);
  return { store, using };
}

test("an encrypted object in the backup store hides its contents, and can be read for as long as its encryption key is among the given keys", async () => {
  const { store, using } = await encrypted();
  expect((await store.read(KEY)).includes(SECRET)).toBe(false);
  expect([await using(2, 1).read(KEY), await using(1).read("parts/b.encrypted")]).toEqual([SECRET, undefined]);
});

test("a wrong or missing encryption key for the backups is reported as such, and not as damage", async () => {
  const { store, using } = await encrypted();
  await expect(using(3).read(KEY)).rejects.toThrow("a key that MONGO_BACKUP_KEY_FILE does not have");
  await expect(withEncryption(store, undefined).read(KEY)).rejects.toThrow("Set MONGO_BACKUP_KEY_FILE");
});

test("an encrypted object in the backup store that is changed or cut short is reported as damaged", async () => {
  const { store, using } = await encrypted();
  const stored = await store.read(KEY);
  const changed = Buffer.from(stored);
  changed[changed.length - 20] ^= 1;
  for (const bytes of [changed, stored.subarray(0, -1)]) {
    await store.write(KEY, bytes);
    await expect(using(1).read(KEY)).rejects.toThrow(DamageError);
  }
});

test("a base backup's manifest is not encrypted, so backups can be listed without the encryption key", async () => {
  const { store, using } = await encrypted();
  await using(1).write("bases/a.json", SECRET);
  expect(await store.read("bases/a.json")).toEqual(SECRET);
});
