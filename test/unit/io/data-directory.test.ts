// Tests when the sidecar takes mongod's data directory to be empty. An empty directory can delay mongod's start, and cost the member
// its vote.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { DataDirectory } from "../../../src/io/data-directory.js";
import { FRESH, CONNECTION_REFUSED, SILENT } from "../../support/given.js";

const root = mkdtempSync(join(tmpdir(), "data-directory-"));
afterAll(() => rmSync(root, { recursive: true }));

function directoryWith(...files: string[]) {
  const path = mkdtempSync(join(root, "db-"));
  for (const file of files) writeFileSync(join(path, file), "");
  return new DataDirectory(path, {});
}

test("mongod's data directory is taken to be empty unless it has the file WiredTiger, whatever else it holds", () => {
  expect([directoryWith("lost+found").empty, directoryWith("WiredTiger").empty]).toEqual([true, false]);
});

test("a data directory that cannot be read is not taken to be empty, and a warning names MONGO_SIDECAR_DATA_DIR", () => {
  const warnings = [];
  const { empty } = new DataDirectory(join(root, "missing"), { warn: (message) => warnings.push(message) });
  expect([empty, warnings]).toEqual([false, [expect.stringContaining("MONGO_SIDECAR_DATA_DIR")]]);
});

test("the sidecar reports its data directory as empty only while mongod's port refuses connections, not while mongod times out", () => {
  const directory = directoryWith();
  expect(
    [CONNECTION_REFUSED, SILENT, CONNECTION_REFUSED].map((local) => directory.isEmptyAndMongodDown(local)),
  ).toEqual([true, false, true]);
});

test("the sidecar never reports its data directory as empty again after mongod has answered, even if mongod then crashes", () => {
  const directory = directoryWith();
  directory.isEmptyAndMongodDown(FRESH);
  expect([directory.isEmptyAndMongodDown(CONNECTION_REFUSED), directory.empty]).toEqual([false, false]);
});
