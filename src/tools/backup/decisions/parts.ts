// A base backup's files are laid end to end, and cut into parts of one size. So the number of objects in the backup store depends on the
// total size, and not on the number of files.

export const PART_BYTES = 8 * 1024 * 1024;
const ZEROS = Buffer.alloc(64 * 1024);

export interface DataFile {
  /** The file's path within mongod's data directory. */
  readonly path: string;
  readonly bytes: number;
}

/** A piece of one data file, within one of the equal-sized parts in which a base backup is stored. */
export interface Piece {
  readonly path: string;
  readonly offsetInFile: number;
  readonly offsetInPart: number;
  readonly bytes: number;
}

/** For each of the equal-sized parts in which a base backup is stored, the pieces of data files that it holds, in order. */
export function partsOf(files: readonly DataFile[], partBytes: number): Piece[][] {
  const parts: Piece[][] = [];
  let total = 0;
  for (const { path, bytes: fileBytes } of files)
    for (let offsetInFile = 0; offsetInFile < fileBytes;) {
      const offsetInPart = total % partBytes;
      const bytes = Math.min(fileBytes - offsetInFile, partBytes - offsetInPart);
      (parts[Math.floor(total / partBytes)] ??= []).push({ path, offsetInFile, offsetInPart, bytes });
      [offsetInFile, total] = [offsetInFile + bytes, total + bytes];
    }
  return parts;
}

/**
 * The numbers of a base backup's parts, in an order that takes turns among `stretches` equal stretches of the base. Linux lets only one
 * thread at a time write to a file, so parts that are written at once should belong to different files.
 */
export function spreadOut(partCount: number, stretches: number): number[] {
  const stretchLength = Math.ceil(partCount / stretches);
  return Array.from({ length: partCount }, (_, index) => index).sort(
    (a, b) => (a % stretchLength) - (b % stretchLength),
  );
}

/**
 * Cuts the zeros off the end of one part of a base backup, in steps of 64 KiB. Each of WiredTiger's journal files is 100 MB long, and
 * mostly zeros.
 */
export function withoutTrailingZeros(part: Buffer): Buffer {
  let end = part.length;
  while (end >= ZEROS.length && ZEROS.equals(part.subarray(end - ZEROS.length, end))) end -= ZEROS.length;
  return part.subarray(0, end);
}
