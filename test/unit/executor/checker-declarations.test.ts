// Tests of the checker on hand-made steps that change users, settings, the default write concern and the certificate.
import { expect } from "vitest";
import { given, SILENT, table, THREE } from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

const [app, other, typo] = ["app", "other", "typo"].map((name) => ({ name, database: "admin", roles: [] }));
const DECLARED = {
  users: [
    { user: app, unknownRoles: [] },
    { user: typo, unknownRoles: [{ role: "raed", db: "admin" }] },
  ],
  settings: { electionTimeoutMillis: 2000, heartbeatIntervalMillis: 500 },
  writeConcern: { wanted: "majority" },
  certificate: { inFile: { fingerprint: "new" } },
};
const USER = { kind: "create-user", user: app };
const SETTINGS = { kind: "set-settings", settings: { electionTimeoutMillis: 2000 } };
const CONCERN = { kind: "set-write-concern", w: "majority" };
const RELOAD = { kind: "reload-certificate", fingerprint: "new" };
const UNDECLARED = ["only what is declared is changed"];
const NOT_PRIMARY = "this step is taken only on a primary";
const UNCOMMITTED = "the current configuration is committed";

const verdict = (change, set = given(THREE), declared = DECLARED) =>
  brokenInvariants(set.with({ extras: { declared: { faults: [], ...declared } } }), change);
const verdicts = (set, declared?) => [USER, SETTINGS, CONCERN, RELOAD].map((change) => verdict(change, set, declared));

table({
  "the safety checker allows the users, settings, default write concern and certificate that a person has declared to be applied on the primary":
    () => expect(verdicts(given(THREE))).toEqual([[], [], [], []]),
  "the safety checker refuses to change a user, the replica set settings, the default write concern or the certificate if a person has declared none":
    () => expect(verdicts(given(THREE), {})).toEqual(Array(4).fill(UNDECLARED)),
  "the safety checker refuses to create a user that no person has declared, or that has a role which does not exist":
    () => [other, typo].forEach((user) => expect(verdict({ ...USER, user })).toEqual(UNDECLARED)),
  "the safety checker refuses a change of the replica set's `settings` if any field or value differs from what a person has declared":
    () =>
      [
        { electionTimeoutMillis: 500 },
        { heartbeatTimeoutSecs: 500 },
        { ...SETTINGS.settings, chainingAllowed: true },
      ].forEach((settings) => expect(verdict({ ...SETTINGS, settings })).toEqual(UNDECLARED)),
  "on a mongod that is not primary, a certificate may be reloaded, but users, settings and the write concern may not change":
    () =>
      [given(THREE).from(1), given(THREE).mongod(0, SILENT)].forEach((set) =>
        expect(verdicts(set)).toEqual([[NOT_PRIMARY], [NOT_PRIMARY], [NOT_PRIMARY], []]),
      ),
  "a replica set configuration that is not yet committed holds up a change of `settings`, but not of users, the default write concern or the certificate":
    () => expect(verdicts(given(THREE).with({ committed: false }))).toEqual([[], [UNCOMMITTED], [], []]),
});
