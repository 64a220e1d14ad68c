// How the Secrets Job works out the merge patch for a Secret or claim.
import { expect, test } from "vitest";
import { changesAnything, changesTo } from "../../../src/tools/secrets/write.js";

test.each([
  ["adds a key that is missing", {}, { a: "1" }, { a: "1" }],
  ["holds every key of an object that does not exist yet", undefined, { a: "1" }, { a: "1" }],
  ["sets a key whose value differs", { a: "0" }, { a: "1" }, { a: "1" }],
  ["omits a key that already has the wanted value", { a: "1" }, { a: "1" }, {}],
  ["omits a stored key that the Job does not manage", { theirs: "1" }, {}, {}],
  ["omits a key whose wanted value is undefined", { a: "1" }, { a: undefined, b: undefined }, {}],
  ["removes a stored key whose wanted value is null", { a: "1" }, { a: null }, { a: null }],
  ["removes an empty key whose wanted value is null", { a: "" }, { a: null }, { a: null }],
  ["does not remove a key that is already absent", {}, { a: null }, {}],
])("a merge patch %s", (_name, current, wanted, patch) => expect(changesTo(current, wanted)).toStrictEqual(patch));

test.each([
  ["that changes only a label is needed", { labels: { a: "1" } }, true],
  ["that only removes an annotation is needed", { annotations: { a: null } }, true],
  ["that changes only data is needed", { data: { a: "1" } }, true],
  ["with no label, annotation or data to change is not needed", { labels: {}, data: {} }, false],
])("a write to a Secret %s", (_name, fields, isNeeded) =>
  expect(changesAnything({ name: "db-auth", annotations: {}, ...fields })).toBe(isNeeded),
);
