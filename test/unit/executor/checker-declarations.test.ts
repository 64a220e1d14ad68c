// Tests of the checker on hand-made steps that change users, settings, the default write concern and the certificate.
import { expect } from "vitest";
import { given, SILENT, table, THREE } from "../../support/given.js";
import { verdictOn } from "../../support/verdict.js";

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
  verdictOn(set.with({ extras: { declared: { faults: [], ...declared } } }), change);
const verdicts = (set, declared?) => [USER, SETTINGS, CONCERN, RELOAD].map((change) => verdict(change, set, declared));

table({
  "what is declared passes on the primary": () => expect(verdicts(given(THREE))).toEqual([[], [], [], []]),
  "nothing passes when its part is not declared": () =>
    expect(verdicts(given(THREE), {})).toEqual(Array(4).fill(UNDECLARED)),
  "not another user, or one with an unknown role": () =>
    [other, typo].forEach((user) => expect(verdict({ ...USER, user })).toEqual(UNDECLARED)),
  "not another value, another setting, or one more setting": () =>
    [
      { electionTimeoutMillis: 500 },
      { heartbeatTimeoutSecs: 500 },
      { ...SETTINGS.settings, chainingAllowed: true },
    ].forEach((settings) => expect(verdict({ ...SETTINGS, settings })).toEqual(UNDECLARED)),
  "only a certificate is kept up on a mongod that is not primary": () =>
    [given(THREE).from(1), given(THREE).mongod(0, SILENT)].forEach((set) =>
      expect(verdicts(set)).toEqual([[NOT_PRIMARY], [NOT_PRIMARY], [NOT_PRIMARY], []]),
    ),
  "only settings wait for the commit": () =>
    expect(verdicts(given(THREE).with({ committed: false }))).toEqual([[], [UNCOMMITTED], [], []]),
});
