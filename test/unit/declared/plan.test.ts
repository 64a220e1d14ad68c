// Which sidecar plans the steps for each kind of declaration, and which CA it believes that mongod has loaded.
import { expect, test } from "vitest";
import { planDeclared } from "../../../src/declared/plan.js";
import { fullName, given, SILENT, THREE } from "../../support/given.js";

const user = { name: "app", database: "admin", roles: [], password: () => "" };
const FAULT = { reason: "bad-declaration", message: "The users file is not valid YAML." };
const UNCHANGED_CERTIFICATE = { served: { fingerprint: "same" }, inFile: { fingerprint: "same" }, trust: "ca" };
const EVERY_KIND = {
  certificate: { served: { fingerprint: "old" }, inFile: { fingerprint: "new" }, trust: "ca" },
  settings: { chainingAllowed: false },
  writeConcern: { wanted: "majority" },
  users: [{ user, unknownRoles: [] }],
  featureVersion: {
    wanted: "8.0",
    held: "7.0",
    servers: new Map([0, 1, 2].map((ordinal) => [fullName(ordinal), "8.0"])),
  },
};

const observe = (declared, set = given(THREE)) =>
  set.with({ extras: { declared: { faults: [], ...declared } } }).snapshot;
const kindsOf = ({ proposals }) => proposals.map(({ step }) => step.change.kind);

test("a pass that has not read the declarations plans nothing, and keeps the digest of the loaded CA", () =>
  expect(planDeclared(given(THREE).snapshot, "ca")).toEqual({ proposals: [], problems: [], trust: "ca" }));

test("the primary's sidecar plans the certificate, the settings, the write concern, the users and the feature version, in that order", () =>
  expect(kindsOf(planDeclared(observe(EVERY_KIND)))).toEqual([
    "reload-certificate",
    "set-settings",
    "set-write-concern",
    "create-user",
    "set-feature-version",
  ]));

test.each([
  ["a secondary's sidecar", () => given(THREE).from(1)],
  ["a stand-in that has read the primary", () => given(THREE).from(1).with({ scope: "all" })],
  ["a sidecar in a set without a primary", () => given("0:secondary 1:down 2:down")],
  ["a sidecar whose mongod does not answer", () => given(THREE).mongod(0, SILENT)],
])("of all the declarations, %s plans only the reload of its own certificate", (_name, set) => {
  const plan = planDeclared(observe(EVERY_KIND, set()));
  expect([kindsOf(plan), plan.problems]).toEqual([["reload-certificate"], []]);
});

test("every step for a declaration carries the time at which the declarations were read", () => {
  const { proposals } = planDeclared(observe({ ...EVERY_KIND, readAt: 1234 }));
  expect(proposals.map(({ readAt }) => readAt)).toEqual([1234, 1234, 1234, 1234, 1234]);
});

test("faults in reading the declarations are reported before the problems that planning finds", () => {
  const users = [{ user, unknownRoles: [{ role: "typo", db: "admin" }] }];
  expect(planDeclared(observe({ faults: [FAULT], users })).problems).toEqual([
    FAULT,
    { reason: "bad-declaration", message: expect.stringContaining("no role typo@admin") },
  ]);
});

test("on the first pass, mongod is assumed to have loaded the CA that is in the file", () =>
  expect(planDeclared(observe({ certificate: UNCHANGED_CERTIFICATE }))).toEqual({
    proposals: [],
    problems: [],
    trust: "ca",
  }));

test("a changed CA is planned for reload, and the old CA still counts as loaded until the step is taken", () => {
  const plan = planDeclared(observe({ certificate: UNCHANGED_CERTIFICATE }), "old-ca");
  expect([kindsOf(plan), plan.trust]).toEqual([["reload-certificate"], "old-ca"]);
});

test.each([undefined, "ca"])(
  "a pass without a certificate plans no reload, and the digest of the loaded CA stays %s",
  (trust) => expect(planDeclared(observe({}), trust)).toEqual({ proposals: [], problems: [], trust }),
);
