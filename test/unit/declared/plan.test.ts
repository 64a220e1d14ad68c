// Which sidecar plans the changes to declared users, settings and certificates, and which CA it believes that mongod has loaded.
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

test("when the declared users, settings and TLS files have not been read, no change is planned for them, and the sidecar still remembers which CA mongod has loaded", () =>
  expect(planDeclared(given(THREE).snapshot, "ca")).toEqual({ proposals: [], problems: [], trust: "ca" }));

test("the primary's sidecar plans the declared changes in this order: TLS certificate, replica set settings, write concern, users, feature compatibility version", () =>
  expect(kindsOf(planDeclared(observe(EVERY_KIND)))).toEqual([
    "reload-certificate",
    "set-settings",
    "set-write-concern",
    "create-user",
    "set-feature-version",
  ]));

test.each([
  ["a secondary's sidecar", () => given(THREE).from(1)],
  ["a secondary's sidecar that can act for the primary's", () => given(THREE).from(1).with({ scope: "all" })],
  ["a sidecar in a set without a primary", () => given("0:secondary 1:down 2:down")],
  ["a sidecar whose mongod does not answer", () => given(THREE).mongod(0, SILENT)],
])("%s reloads its own mongod's TLS certificate, but applies no declared user or setting", (_name, set) => {
  const plan = planDeclared(observe(EVERY_KIND, set()));
  expect([kindsOf(plan), plan.problems]).toEqual([["reload-certificate"], []]);
});

test("every planned change to a declared user, setting or certificate carries the time at which the declared values were read", () => {
  const { proposals } = planDeclared(observe({ ...EVERY_KIND, readAt: 1234 }));
  expect(proposals.map(({ readAt }) => readAt)).toEqual([1234, 1234, 1234, 1234, 1234]);
});

test("an unreadable users file is reported before a problem with a single declared user, such as an unknown role", () => {
  const users = [{ user, unknownRoles: [{ role: "typo", db: "admin" }] }];
  expect(planDeclared(observe({ faults: [FAULT], users })).problems).toEqual([
    FAULT,
    { reason: "bad-declaration", message: expect.stringContaining("no role typo@admin") },
  ]);
});

test("when the sidecar has just started, mongod is assumed to have loaded the CA that is in the file", () =>
  expect(planDeclared(observe({ certificate: UNCHANGED_CERTIFICATE }))).toEqual({
    proposals: [],
    problems: [],
    trust: "ca",
  }));

test("a changed CA file leads to a planned reload, and the sidecar remembers the old CA as the one that mongod has loaded until the reload is done", () => {
  const plan = planDeclared(observe({ certificate: UNCHANGED_CERTIFICATE }), "old-ca");
  expect([kindsOf(plan), plan.trust]).toEqual([["reload-certificate"], "old-ca"]);
});

test.each([
  ["does not know", undefined],
  ["remembers", "ca"],
])(
  "when no TLS certificate has been read, no reload is planned, and the sidecar still %s which CA mongod has loaded",
  (_name, trust) => expect(planDeclared(observe({}), trust)).toEqual({ proposals: [], problems: [], trust }),
);
