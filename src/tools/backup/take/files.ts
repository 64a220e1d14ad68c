// Copies a locked member's data files into the backup store, in parts.
import { open, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import { InputError } from "../../../core/values.js";
import { isDataFile } from "../decisions/guards.js";
import { type DataFile, PART_BYTES, partsOf, type Piece, withoutTrailingZeros } from "../decisions/parts.js";
import type { Progress } from "../progress.js";
import type { FilesManifest } from "../store/layout.js";
import type { Repository } from "../store/repository.js";

const PARTS_AT_ONCE = 4;

/** WiredTiger keeps the file WiredTiger.backup for as long as one `fsyncLock` lasts. Returns what tells that file from a later one. */
export async function readLockMark(dbPath: string): Promise<string | undefined> {
  const found = await stat(join(dbPath, "WiredTiger.backup"), { bigint: true }).catch(() => undefined);
  return found && `${found.ino} ${found.ctimeNs}`;
}

/** Follows symbolic links, since the journal or the indexes may be on another volume. */
async function listDataFiles(dbPath: string, folder = ""): Promise<DataFile[]> {
  const files: DataFile[] = [];
  for (const name of await readdir(join(dbPath, folder))) {
    const path = folder + name;
    // The copy skips these folders of the file system itself, which may not be readable or may hold its snapshots.
    if (name === "lost+found" || name.startsWith(".")) continue;
    // mongod renames and deletes its other files, such as its diagnostic data, while it is locked.
    const found = await stat(join(dbPath, path)).catch((error: unknown) =>
      isDataFile(path) ? Promise.reject(error) : undefined,
    );
    if (found?.isDirectory()) files.push(...(await listDataFiles(dbPath, `${path}/`)));
    else if (found && isDataFile(path)) files.push({ path, bytes: found.size });
  }
  return files;
}

async function readPart(dbPath: string, pieces: readonly Piece[], buffer: Buffer): Promise<Buffer> {
  let length = 0;
  for (const { path, offsetInFile, offsetInPart, bytes } of pieces) {
    const file = await open(join(dbPath, path));
    const { bytesRead } = await file.read(buffer, offsetInPart, bytes, offsetInFile).finally(() => file.close());
    if (bytesRead < bytes) throw new Error(`${path} has shrunk while the member was locked.`);
    length += bytes;
  }
  return withoutTrailingZeros(buffer.subarray(0, length));
}

export async function copyFiles(
  dbPath: string,
  repository: Repository,
  id: string,
  progress: Progress,
): Promise<Pick<FilesManifest, "files" | "parts" | "partBytes" | "bytes">> {
  const lockMark = await readLockMark(dbPath);
  if (!lockMark)
    throw new InputError(
      `${dbPath} is not the member's data directory, or cannot be read: locking the member left no WiredTiger.backup there.`,
    );
  const files = await listDataFiles(dbPath);
  const [layout, spareBuffers] = [partsOf(files, PART_BYTES), [] as Buffer[]];
  let [done, bytes] = [0, 0];
  const copyPart = async (pieces: readonly Piece[], index: number): Promise<string> => {
    const buffer = spareBuffers.pop() ?? Buffer.allocUnsafe(PART_BYTES);
    const part = await readPart(dbPath, pieces, buffer);
    const checksum = await repository.addPart(id, index, part);
    spareBuffers.push(buffer);
    bytes += part.length;
    progress("Copying the member's files", ++done / layout.length);
    return checksum;
  };
  const parts = await pMap(layout, copyPart, { concurrency: PARTS_AT_ONCE });
  if ((await readLockMark(dbPath)) !== lockMark)
    throw new Error("The member was unlocked or restarted while its files were copied.");
  return { files, parts, partBytes: PART_BYTES, bytes };
}
