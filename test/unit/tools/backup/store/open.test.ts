// How a backup store's name and the encryption key file are read.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openRepository } from "../../../../../src/tools/backup/store/open.js";
import { temporaryStore } from "../../../../support/backup-store.js";

function openWithKeys(root: string, text: string) {
  writeFileSync(join(root, "key"), text);
  return openRepository(` ${root}\n`, { MONGO_BACKUP_KEY_FILE: join(root, "key") });
}

test.each(["", "gs://bucket", "s3:/bucket", "s3://key:hunter2@bucket"])(
  "the backup store %j is refused without being quoted",
  (text) =>
    expect(() => openRepository(text, {})).toThrow(/^The store must be a directory, or s3:..BUCKET.PATH\. [^@]*$/),
);

test("an S3 endpoint without a scheme is refused", () =>
  expect(() => openRepository("s3://bucket", { AWS_ENDPOINT_URL: "127.0.0.1:1" })).toThrow("must begin with https://"));

test("a backup store is not encrypted if the key file's setting is blank", () =>
  expect(openRepository(temporaryStore().root, { MONGO_BACKUP_KEY_FILE: " " }).encrypts).toBe(false));

test("backups that were encrypted with a key in base64 can be read with the same key in hex, listed below a newer key in the key file", async () => {
  const { root, keys } = temporaryStore();
  const [old, newer] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
  await openWithKeys(root, `${old.toString("base64")}\n`).addPart("b", 0, Buffer.from("data"));
  const { store } = openWithKeys(root, `${newer.toString("base64")}\r\n${old.toString("hex")}\r\n`);
  expect([keys("parts"), String(await store.read(keys("parts")[0]))]).toEqual([["parts/b.00000000.encrypted"], "data"]);
});

test.each(["hunter2", "\n"])("a file of backup encryption keys that holds %j is refused without being quoted", (text) =>
  expect(() => openWithKeys(temporaryStore().root, text)).toThrow(/^MONGO_BACKUP_KEY_FILE (?!.*hunter2)/),
);

test("a backup encryption key that is given in place of its file's path is not shown in the error", () =>
  expect(() => openRepository(temporaryStore().root, { MONGO_BACKUP_KEY_FILE: "hunter2=" })).toThrow(
    /^(?!.*hunter2).*cannot be read/,
  ));
