// Which replica set may write to a backup store, and to which branch (one unbroken line of the oplog's history).
import { expect, test } from "vitest";
import { NotYetError } from "../../../../../src/tools/backup/decisions/guards.js";
import { ownerAfterClaim, takenOverBy } from "../../../../../src/tools/backup/decisions/owner.js";
import { base, catalogOf } from "../../../../support/backup-catalog.js";

const SET = { setId: "aa", hosts: ["h0", "h1"], volumes: ["v0", "v1"] };
const OWNER = { ...SET, sequence: 5, branch: 2 };
const claim = (changes = {}, catalog = catalogOf("", { owner: OWNER })) =>
  ownerAfterClaim(catalog, { ...SET, continuesBranch: true, ...changes });

test.each(["", "d10"])(
  "the first set to claim a backup store of %j that no set owns writes to the first branch (0) of its oplog history",
  (text) => expect(claim({}, catalogOf(text))).toEqual({ ...SET, sequence: 1, branch: 0 }),
);

test("a backup store that no set owns refuses a set that lacks its last oplog entry, or that did not take all of its base backups", () => {
  expect(() => claim({ continuesBranch: false }, catalogOf("d10"))).toThrow("another replica set, or");
  expect(() => claim({}, catalogOf("", { bases: [base("d1"), base("d2", { setId: "bb" })] }))).toThrow(
    "backup take-over",
  );
});

test.each([
  ["nothing has changed", {}],
  ["a member is down", { volumes: ["v1"] }],
  ["no member's identity stamp can be read", { volumes: [] }],
])("the record of which set owns a backup store is not written again when %s", (_name, changes) =>
  expect(claim(changes)).toBe(OWNER),
);

test.each([
  ["another set on the same hosts and volumes", { setId: "bb" }],
  ["a clone with the same host names on other volumes", { volumes: ["v8"] }],
  ["a clone without identity stamps on other hosts", { volumes: [], hosts: ["h8"] }],
])("a backup store that one replica set owns refuses writes from %s", (_name, changes) =>
  expect(() => claim(changes)).toThrow("another replica set (h0, h1)"),
);

test.each([
  ["a new host", { hosts: ["h0", "h8"] }, { hosts: ["h0", "h8"] }],
  ["a new volume", { volumes: ["v1", "v8"] }, { volumes: ["v1", "v8", "v0"] }],
])(
  "the record of which set owns a backup store gains %s, and the set stays on the same branch of oplog history",
  (_name, changes, expected) => expect(claim(changes)).toEqual({ ...OWNER, ...expected, sequence: 6 }),
);

test("a set that was recorded as a backup store's owner before its volumes had identity stamps is still recognised, by its hosts, once they have stamps", () =>
  expect(claim({}, catalogOf("", { owner: { ...OWNER, volumes: [] } }))).toEqual({ ...OWNER, sequence: 6 }));

test("the record of which set owns a backup store keeps the 100 newest volume ids", () => {
  const volumes = Array.from({ length: 100 }, (_, n) => `v${n}`);
  expect(claim({ volumes: ["new", "v0"] }, catalogOf("", { owner: { ...OWNER, volumes } })).volumes).toEqual([
    "new",
    ...volumes.slice(0, 99),
  ]);
});

test("a backup store's owner whose oplog does not go on from the store's last entry begins a new branch of oplog history, and records no new volume id", () =>
  expect(claim({ continuesBranch: false, volumes: ["v0", "v8"] })).toEqual({ ...SET, sequence: 6, branch: 3 }));

test("a set may claim a backup store only once it has committed a write as new as the store's last", () => {
  expect(() => claim({ continuesBranch: undefined })).toThrow(NotYetError);
  expect(() => claim({ continuesBranch: undefined }, catalogOf("d10"))).toThrow("not yet committed");
});

test("a set that takes a backup store over writes to a new branch of oplog history, apart from the old backups", () => {
  const other = { setId: "bb", hosts: ["h8"], volumes: [] };
  expect(takenOverBy(catalogOf("", { owner: OWNER }), other)).toEqual({ ...other, sequence: 6, branch: 3 });
  expect(takenOverBy(catalogOf("d10"), other)).toEqual({ ...other, sequence: 1, branch: 1 });
});
