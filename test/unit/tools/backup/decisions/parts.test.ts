// How a base backup's files are cut into parts.
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  PART_BYTES,
  partsOf,
  spreadOut,
  withoutTrailingZeros,
} from "../../../../../src/tools/backup/decisions/parts.js";

test("any data files can be put together again from the parts in which a base backup stores them, and every part but the last is full", () => {
  const property = fc.property(
    fc.array(fc.uint8Array({ maxLength: 40 })),
    fc.integer({ min: 1, max: 30 }),
    (files, size) => {
      const layout = partsOf(
        files.map(({ length }, index) => ({ path: String(index), bytes: length })),
        size,
      );
      const whole = Buffer.concat(files);
      const restored = files.map(({ length }) => new Uint8Array(length));
      for (const [index, pieces] of layout.entries())
        for (const { path, offsetInFile, offsetInPart, bytes } of pieces) {
          const part = whole.subarray(index * size, (index + 1) * size);
          restored[+path].set(part.subarray(offsetInPart, offsetInPart + bytes), offsetInFile);
        }
      expect(restored).toEqual(files);
      expect(layout.length).toBe(Math.ceil(whole.length / size));
      expect(layout.flat().reduce((sum, { bytes }) => sum + bytes, 0)).toBe(whole.length);
    },
  );
  fc.assert(property, { seed: 1 });
});

test("a file of 20 MiB is stored in a base backup as three parts", () =>
  expect(partsOf([{ path: "a", bytes: 20 * 2 ** 20 }], PART_BYTES)).toHaveLength(3));

test.each([
  ["of nothing but zeros is stored empty", 131_072, -1, 0],
  ["loses only whole blocks of 64 KiB of zeros", 196_608, 65_536, 131_072],
  ["that ends in data is stored whole", 131_072, 131_071, 131_072],
  ["shorter than 64 KiB is stored whole", 100, -1, 100],
])("a base backup's part %s", (_name, length, dataAt, expected) => {
  const part = Buffer.alloc(length);
  if (dataAt >= 0) part[dataAt] = 1;
  expect(withoutTrailingZeros(part).length).toBe(expected);
});

test("a restore takes every part of a base once, and takes turns among the base's stretches", () => {
  expect(spreadOut(10, 4)).toEqual([0, 3, 6, 9, 1, 4, 7, 2, 5, 8]);
  expect(spreadOut(2, 4)).toEqual([0, 1]);
  expect(spreadOut(0, 4)).toEqual([]);
});
