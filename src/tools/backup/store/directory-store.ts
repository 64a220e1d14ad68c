// A backup store in a directory.
import { randomUUID } from "node:crypto";
import { mkdir, open, opendir, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ByteRange, Store } from "./store.js";

const DRAFTS_FOLDER = "unfinished";
/** A temporary file in the backup store that has not been modified for this long has lost its writer, and is deleted. */
const ABANDONED_MS = 3_600_000;
/** Bounds the memory of a listing. A store with fewer objects in a folder is listed in one reading of the directory. */
const NAMES_PER_PAGE = 100_000;

const unlessMissing = <T>(result: Promise<T>): Promise<T | undefined> =>
  result.catch((error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? undefined : Promise.reject(error)));

/** Flushes a file, or a directory's list of files, to disk. */
export async function flushToDisk(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

export class DirectoryStore implements Store {
  #draftsClearedAt = 0;

  constructor(
    private readonly root: string,
    private readonly namesPerPage = NAMES_PER_PAGE,
  ) {}

  async *list(folder: string): AsyncGenerator<string> {
    for (let after: string | undefined = ""; after !== undefined;) {
      const names = await this.#firstNamesAfter(folder, after);
      for (const name of names) yield `${folder}/${name}`;
      after = names[this.namesPerPage - 1];
    }
  }

  /** A directory gives its names in no order, so each page of a sorted listing reads the whole directory. */
  async #firstNamesAfter(folder: string, after: string): Promise<string[]> {
    const names: string[] = [];
    let lastOnPage: string | undefined;
    const keepFirstPage = (): void => {
      names.sort().splice(this.namesPerPage);
      lastOnPage = names[this.namesPerPage - 1];
    };
    const directory = await unlessMissing(opendir(join(this.root, folder), { bufferSize: 1024 }));
    for await (const { name } of directory ?? []) {
      if (name > after && (lastOnPage === undefined || name < lastOnPage)) names.push(name);
      if (names.length > 1.25 * this.namesPerPage) keepFirstPage();
    }
    keepFirstPage();
    return names;
  }

  async read(key: string, range?: ByteRange, spare?: Buffer): Promise<Buffer | undefined> {
    const file = await unlessMissing(open(join(this.root, key)));
    if (!file) return undefined;
    try {
      const { start, end } = range ?? { start: 0, end: Infinity };
      const length = Math.max(0, Math.min(end, (await file.stat()).size) - start);
      const buffer = spare && spare.length >= length ? spare : Buffer.allocUnsafe(length);
      const { bytesRead } = await file.read(buffer, 0, length, start);
      return buffer.subarray(0, bytesRead);
    } finally {
      await file.close();
    }
  }

  async write(key: string, contents: Buffer): Promise<void> {
    const [draft, path] = [join(this.root, DRAFTS_FOLDER, randomUUID()), join(this.root, key)];
    for (const each of [draft, path]) await mkdir(dirname(each), { recursive: true, mode: 0o770 });
    if (Date.now() - this.#draftsClearedAt > ABANDONED_MS) await this.#clearAbandonedDrafts();
    try {
      await writeFile(draft, contents, { flush: true, mode: 0o660 });
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    await flushToDisk(dirname(path));
  }

  remove(key: string): Promise<void> {
    return rm(join(this.root, key), { force: true });
  }

  async #clearAbandonedDrafts(): Promise<void> {
    this.#draftsClearedAt = Date.now();
    for await (const draft of this.list(DRAFTS_FOLDER)) {
      const changed = await unlessMissing(stat(join(this.root, draft)));
      if (changed && Date.now() - changed.mtimeMs > ABANDONED_MS) await this.remove(draft);
    }
  }
}
