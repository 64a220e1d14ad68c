// How a restore check describes the first difference between two servers.
import { expect, test } from "vitest";
import { firstDifference } from "../../../../../src/tools/backup/decisions/contents.js";

const SAME = { documents: "1 aa", indexes: "_id_", options: "{}" };

test.each([
  ["nothing if the contents are equal", { "a.b": SAME }, undefined],
  ["a missing collection", {}, "a.b is missing"],
  ["an extra collection", { "a.b": SAME, "a.c": SAME }, "a.c is unexpected"],
  ["other documents", { "a.b": { ...SAME, documents: "1 bb" } }, "the documents of a.b differ"],
  ["other indexes", { "a.b": { ...SAME, indexes: "" } }, "the indexes of a.b differ"],
  ["other options", { "a.b": { ...SAME, options: "" } }, "the options of a.b differ"],
])("the comparison of restored data between two servers reports %s", (_name, found, expected) =>
  expect(firstDifference(new Map([["a.b", SAME]]), new Map(Object.entries(found)))).toBe(expected),
);
