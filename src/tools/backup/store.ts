// The interface of a backup store, and the store that uses a directory. An object is written once, and is visible only when complete.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

export interface Store {
  /** The keys in a folder, such as "bases/a.json" in "bases". */
  list(folder: string): Promise<string[]>;
  read(key: string): Promise<Readable>;
  /** Writes an object, or nothing if the `contents` stream fails. `mostBytes` is a generous estimate of the object's size. */
  write(key: string, contents: Readable, mostBytes?: number): Promise<void>;
  remove(key: string): Promise<void>;
}

export const CHUNK_BYTES = 1024 * 1024;
const DRAFTS_FOLDER = "unfinished";
/** A draft file that has not been modified for this long has lost its writer, and is deleted. */
const ABANDONED_MS = 3_600_000;

export class DirectoryStore implements Store {
  constructor(private readonly root: string) {}

  async list(folder: string): Promise<string[]> {
    const names = await readdir(join(this.root, folder)).catch((error: NodeJS.ErrnoException) => {
      if (error.code === "ENOENT") return [];
      throw error;
    });
    return names.map((name) => `${folder}/${name}`);
  }

  async read(key: string): Promise<Readable> {
    return createReadStream("", { fd: await open(join(this.root, key)), highWaterMark: CHUNK_BYTES });
  }

  async write(key: string, contents: Readable): Promise<void> {
    const [draft, path] = [join(this.root, DRAFTS_FOLDER, randomUUID()), join(this.root, key)];
    for (const each of [draft, path]) await mkdir(dirname(each), { recursive: true, mode: 0o770 });
    for (const other of await this.list(DRAFTS_FOLDER)) {
      const changed = await stat(join(this.root, other)).catch(() => undefined);
      if (changed && Date.now() - changed.mtimeMs > ABANDONED_MS) await this.remove(other);
    }
    try {
      await pipeline(contents, createWriteStream(draft, { flush: true, mode: 0o660, highWaterMark: CHUNK_BYTES }));
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    const directory = await open(dirname(path));
    await directory.sync().finally(() => directory.close());
  }

  remove(key: string): Promise<void> {
    return rm(join(this.root, key), { force: true });
  }
}
