// A backup store in a temporary directory, which is deleted when the test ends.
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { DirectoryStore } from "../../src/tools/backup/store/directory-store.js";
import { batchesOf } from "../../src/tools/backup/store/entries.js";
import { Repository } from "../../src/tools/backup/store/repository.js";
import { at, entry } from "./backup-catalog.js";

/** The oplog entries after `from` seconds, up to `to` seconds. There is one for each second. */
export const entriesOf = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => entry(from + n + 1));

export const manifestAt = (seconds: number, parts: string[] = []) => ({
  setId: "aa",
  server: "8.0.4",
  featureVersion: "8.0",
  end: at(seconds),
  bytes: 4,
  branch: 0,
  encrypted: false,
  partBytes: 4,
  files: [{ path: "a.wt", bytes: 4 }],
  parts,
});

export function temporaryStore() {
  const root = mkdtempSync(join(tmpdir(), "sidecar-store-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const store = new DirectoryStore(root);
  const repository = new Repository(store);
  return {
    root,
    store,
    repository,
    keys: (folder: string) =>
      existsSync(join(root, folder))
        ? readdirSync(join(root, folder))
            .sort()
            .map((name) => `${folder}/${name}`)
        : [],
    /** Adds oplog slices such as "10-20 20-30". */
    addSlices: async (text: string, branch = 0) => {
      for (const [from, to] of text.split(" ").map((word) => word.split("-").map(Number)))
        await repository.addSlice({ branch, from: at(from), to: at(to) }, entriesOf(from, to));
    },
    addBase: async (id: string, seconds: number) =>
      repository.addBase(id, manifestAt(seconds, [await repository.addPart(id, 0, Buffer.from("data"))])),
    /** The oplog entries that a restore reads. */
    read: async (after: number, until: number, fields = {}) => {
      const entries: Buffer[] = [];
      for await (const batch of batchesOf(repository, { branch: 0, after: at(after, fields), until: at(until) }))
        entries.push(...batch.entries);
      return entries;
    },
  };
}
