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
])("the Secrets Job's merge patch for a Secret or volume claim %s", (_name, current, wanted, patch) =>
  expect(changesTo(current, wanted)).toStrictEqual(patch),
);

test.each([
  ["writes to a Secret even if only a label changes", { labels: { a: "1" } }, true],
  ["writes to a Secret even if only an annotation is removed", { annotations: { a: null } }, true],
  ["writes to a Secret even if only its data changes", { data: { a: "1" } }, true],
  ["does not write to a Secret that has no label, annotation or data to change", { labels: {}, data: {} }, false],
])("the Secrets Job %s", (_name, fields, isNeeded) =>
  expect(changesAnything({ name: "db-auth", annotations: {}, ...fields })).toBe(isNeeded),
);
