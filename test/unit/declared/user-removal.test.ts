// Which MongoDB users get the sidecar's marker in their `customData`, and which are dropped once they are removed from the users file.
import { expect, test } from "vitest";
import { planUserRemovals } from "../../../src/declared/user-removal.js";
import { planUsers } from "../../../src/declared/users.js";
import { brokenInvariants } from "../../support/broken-invariants.js";
import { given, THREE } from "../../support/given.js";

const { view } = given(THREE).snapshot;
const MARK = { version: 1, keeper: `${view.cluster.naming.namespace}/mongo`, listedAt: 1000 };
const app = { name: "app", database: "shop", roles: [], password: () => "secret" };
const listOf = (asOf: number, ...names: string[]) => ({ names: new Set(names), asOf });
const left = (mark = MARK) => [{ name: "app", database: "shop", mark }];
const REMOVED = { userList: listOf(1001, "app@other"), unlistedUsers: left() };
const declaring = (declared) => given(THREE).with({ extras: { declared: { faults: [], ...declared } } });

test("a user whose customData has the marker of this set's sidecars is dropped when a later users file does not list the user", () =>
  expect(planUserRemovals(REMOVED, view)).toMatchObject({
    proposals: [
      {
        step: { target: "mongo-0", change: { kind: "drop-user", user: { name: "app", database: "shop" } } },
        reason: "user-removed",
        message: "Drop the user app@shop, which is no longer declared.",
        subjects: ["app@shop"],
      },
    ],
    problems: [],
  }));

test.each([
  ["the users file cannot be read", { unlistedUsers: left() }],
  ["the server's users cannot be read", { userList: listOf(1001) }],
  ["the users file is no later than the one that listed the user", { ...REMOVED, userList: listOf(1000) }],
  [
    "the user came with a restore from another set",
    { ...REMOVED, unlistedUsers: left({ ...MARK, keeper: "old/mongo" }) },
  ],
])("the sidecar drops no MongoDB user if %s", (_name, declared) =>
  expect(planUserRemovals(declared, view)).toEqual({ proposals: [], problems: [] }),
);

test("only the primary's sidecar drops a user, and not while the sidecars are paused", () => {
  declaring(REMOVED).expect("drop-user app@shop");
  declaring(REMOVED).from(1).expect("wait");
  declaring(REMOVED).replicas(3, { "mongo-k8s-sidecar/paused": "true" }).expect("wait");
});

const UNLISTED = "a user is dropped only if the whole users file was read, and does not list it";
const MARKED = "a user is dropped only if an earlier users file listed it";

test.each([
  ["has left the users file", REMOVED, []],
  ["is still listed", { ...REMOVED, userList: listOf(1001, "app@shop") }, [UNLISTED]],
  ["may be in a users file that cannot be read", { unlistedUsers: left() }, [UNLISTED]],
  [
    "lacks the sidecar's marker in its customData",
    { ...REMOVED, unlistedUsers: [{ name: "other", database: "shop", mark: MARK }] },
    [MARKED],
  ],
  ["was added after this pod's users file was written", { ...REMOVED, userList: listOf(1000) }, [MARKED]],
])(
  "the safety checker allows dropping a user only once it has been removed from the users file: a user that %s",
  (_name, declared, broken) =>
    expect(brokenInvariants(declaring(declared), { kind: "drop-user", user: app })).toEqual(broken),
);

const planFor = (account, more = {}) =>
  planUsers({ users: [{ user: app, account, unknownRoles: [], ...more }], userList: listOf(1000, "app@shop") }, view)
    .proposals;
const UNCHANGED = { roles: [], samePassword: true, customData: () => ({ team: "shop" }) };

test("a new declared user is created with the sidecar's marker in its customData, so that it can be dropped once it is no longer declared", () =>
  expect(planFor(undefined)[0].step.change.customData()).toEqual({ mongoK8sSidecar: MARK }));

test.each([
  ["no marker", undefined],
  ["the marker of another set", { ...MARK, keeper: "old/mongo" }],
])(
  "a declared user whose customData has %s gets the marker of this set's sidecars, and keeps the rest of its customData",
  (_name, mark) => {
    const [{ step, message }] = planFor({ ...UNCHANGED, mark });
    expect([step.change.withPassword, step.change.customData(), message]).toEqual([
      false,
      { team: "shop", mongoK8sSidecar: MARK },
      "Give the user app@shop the sidecar's marker in its customData, so that it is dropped once it is no longer declared.",
    ]);
  },
);

test("the customData of a user that already has the sidecar's marker there is not rewritten, even when the user's password changes", () => {
  expect(planFor({ ...UNCHANGED, mark: MARK })).toEqual([]);
  expect(planFor({ ...UNCHANGED, mark: MARK, samePassword: false })[0].step.change.customData).toBeUndefined();
});

test("a new password is written into the Secret with a user's connection strings only once MongoDB has that password", () => {
  const secretUpdate = { name: "app-login" };
  const messages = (account) =>
    planFor(account, { secretUpdate }).map(({ reason, message }) => `${reason}: ${message}`);
  expect(messages({ ...UNCHANGED, mark: MARK })).toEqual([
    "declared-user: Write the password of the user app@shop into the Secret app-login.",
  ]);
  expect(messages({ ...UNCHANGED, mark: MARK, samePassword: false })).toEqual([
    "declared-user: Give the user app@shop its declared password.",
  ]);
  expect(messages(undefined)).toHaveLength(1);
  const early = declaring({
    users: [{ user: app, account: { roles: [], samePassword: false }, unknownRoles: [], secretUpdate }],
  });
  expect(brokenInvariants(early, { kind: "update-secret", update: secretUpdate })).toEqual([
    "only what is declared is changed",
  ]);
});

test("the message about changing the administrator's password names the administrator", () =>
  expect(planUsers({ outdatedAdmin: app }, view).proposals).toMatchObject([
    { reason: "declared-user", message: "Give the administrator app@shop its configured password." },
  ]));

test("the safety checker refuses to change an administrator or a Secret other than the one that the sidecar found to have an outdated password", () => {
  const users = [
    { user: app, account: { roles: [], samePassword: true }, unknownRoles: [], secretUpdate: { name: "app" } },
  ];
  const set = () => declaring({ outdatedAdmin: app, users });
  for (const change of [
    { kind: "update-admin", user: { ...app } },
    { kind: "update-secret", update: { name: "other" } },
  ])
    expect(brokenInvariants(set(), change)).toEqual(["only what is declared is changed"]);
});
