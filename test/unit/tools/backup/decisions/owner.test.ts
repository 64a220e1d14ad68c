// Which replica set may write to a backup store, and to which branch.
import { expect, test } from "vitest";
import { NotYetError } from "../../../../../src/tools/backup/decisions/guards.js";
import { ownerAfterClaim, takenOverBy } from "../../../../../src/tools/backup/decisions/owner.js";
import { base, catalogOf } from "../../../../support/backup-catalog.js";

const SET = { setId: "aa", hosts: ["h0", "h1"], volumes: ["v0", "v1"] };
const OWNER = { ...SET, sequence: 5, branch: 2 };
const claim = (changes = {}, catalog = catalogOf("", { owner: OWNER })) =>
  ownerAfterClaim(catalog, { ...SET, continuesBranch: true, ...changes });

test.each(["", "d10"])("the first set to claim a store of %j without an owner writes to branch 0", (text) =>
  expect(claim({}, catalogOf(text))).toEqual({ ...SET, sequence: 1, branch: 0 }),
);

test("a store without an owner refuses a set that lacks its last oplog entry, or that did not take all of its bases", () => {
  expect(() => claim({ continuesBranch: false }, catalogOf("d10"))).toThrow("another replica set, or");
  expect(() => claim({}, catalogOf("", { bases: [base("d1"), base("d2", { setId: "bb" })] }))).toThrow(
    "backup take-over",
  );
});

test.each([
  ["nothing has changed", {}],
  ["a member is down", { volumes: ["v1"] }],
  ["no member's stamp can be read", { volumes: [] }],
])("the owner's record is not written again when %s", (_name, changes) => expect(claim(changes)).toBe(OWNER));

test.each([
  ["another set on the same hosts and volumes", { setId: "bb" }],
  ["a clone with the same host names on other volumes", { volumes: ["v8"] }],
  ["a clone without stamps on other hosts", { volumes: [], hosts: ["h8"] }],
])("an owned store refuses %s", (_name, changes) =>
  expect(() => claim(changes)).toThrow("another replica set (h0, h1)"),
);

test.each([
  ["a new host", { hosts: ["h0", "h8"] }, { hosts: ["h0", "h8"] }],
  ["a new volume", { volumes: ["v1", "v8"] }, { volumes: ["v1", "v8", "v0"] }],
])("the owner's record gains %s, and keeps its branch", (_name, changes, expected) =>
  expect(claim(changes)).toEqual({ ...OWNER, ...expected, sequence: 6 }),
);

test("an owner that was recorded without stamps is recognised by its hosts once it has stamps", () =>
  expect(claim({}, catalogOf("", { owner: { ...OWNER, volumes: [] } }))).toEqual({ ...OWNER, sequence: 6 }));

test("the owner's record keeps the 100 newest volume ids", () => {
  const volumes = Array.from({ length: 100 }, (_, n) => `v${n}`);
  expect(claim({ volumes: ["new", "v0"] }, catalogOf("", { owner: { ...OWNER, volumes } })).volumes).toEqual([
    "new",
    ...volumes.slice(0, 99),
  ]);
});

test("an owner whose oplog has forked begins a new branch, and records no new volume", () =>
  expect(claim({ continuesBranch: false, volumes: ["v0", "v8"] })).toEqual({ ...SET, sequence: 6, branch: 3 }));

test("a claim waits until the set has committed a write as new as the store's last", () => {
  expect(() => claim({ continuesBranch: undefined })).toThrow(NotYetError);
  expect(() => claim({ continuesBranch: undefined }, catalogOf("d10"))).toThrow("not yet committed");
});

test("a set that takes a store over writes to a new branch", () => {
  const other = { setId: "bb", hosts: ["h8"], volumes: [] };
  expect(takenOverBy(catalogOf("", { owner: OWNER }), other)).toEqual({ ...other, sequence: 6, branch: 3 });
  expect(takenOverBy(catalogOf("d10"), other)).toEqual({ ...other, sequence: 1, branch: 1 });
});
