// Which steps create and update the declared users, and what their messages say.
import { describe, expect, test } from "vitest";
import { planUsers } from "../../../src/declared/users.js";
import { given, table, THREE } from "../../support/given.js";

const READ = { role: "read", db: "reports" };
const WRITE = { role: "readWrite", db: "shop" };
const userWith = (roles, name = "app") => ({ name, database: "shop", roles, password: () => "secret" });
const stateOf = (roles, account?) => ({ user: userWith(roles), account, unknownRoles: [] });
const planFor = (declared) => planUsers({ faults: [], ...declared }, given(THREE).snapshot.view);

describe("a declared user", () => {
  test.each([
    [
      "a declared user that MongoDB lacks is created with its password, and the message lists its roles once each in alphabetical order",
      stateOf([WRITE, READ, WRITE]),
      { kind: "create-user", withPassword: true },
      "Create the user app@shop with its declared password and the roles read@reports, readWrite@shop.",
    ],
    [
      "a declared user that MongoDB lacks, and that is declared without roles, is created with no roles",
      stateOf([]),
      { kind: "create-user", withPassword: true },
      "Create the user app@shop with its declared password and no roles.",
    ],
    [
      "an existing user whose password differs from the declared one is given the declared password",
      stateOf([READ], { roles: [READ], samePassword: false }),
      { kind: "update-user", withPassword: true },
      "Give the user app@shop its declared password.",
    ],
    [
      "an existing user whose roles differ from the declared ones is given the declared roles, and its password is not sent",
      stateOf([WRITE], { roles: [READ], samePassword: true }),
      { kind: "update-user", withPassword: false },
      "Give the user app@shop the roles readWrite@shop.",
    ],
    [
      "an existing user that is declared without roles loses the roles that it has",
      stateOf([], { roles: [READ], samePassword: true }),
      { kind: "update-user", withPassword: false },
      "Give the user app@shop no roles.",
    ],
    [
      "an existing user whose password and roles both differ from the declared ones gets both in one update",
      stateOf([WRITE], { roles: [READ], samePassword: false }),
      { kind: "update-user", withPassword: true },
      "Give the user app@shop its declared password and the roles readWrite@shop.",
    ],
  ])("%s", (_name, state, change, message) =>
    expect(planFor({ users: [state] })).toMatchObject({
      proposals: [
        {
          step: { target: "mongo-0", change: { ...change, user: state.user } },
          reason: "declared-user",
          message,
          subjects: ["app@shop"],
        },
      ],
      problems: [],
    }),
  );

  test("an existing user with the declared password, and the declared roles in another order, is not updated", () =>
    expect(planFor({ users: [stateOf([READ, WRITE, READ], { roles: [WRITE, READ], samePassword: true })] })).toEqual({
      proposals: [],
      problems: [],
    }));

  test("no MongoDB user is created or updated when no users are declared", () =>
    expect(planFor({})).toEqual({ proposals: [], problems: [] }));

  test("a user with a role that MongoDB does not have is reported and skipped, and the other users are still created", () => {
    const misspelt = { role: "Read", db: "shop" };
    const skipped = { user: userWith([WRITE, misspelt], "typo"), unknownRoles: [misspelt] };
    expect(planFor({ users: [skipped, stateOf([READ])] })).toMatchObject({
      proposals: [{ subjects: ["app@shop"] }],
      problems: [
        {
          reason: "bad-declaration",
          message:
            "User typo@shop is left as it is: the server has no role Read@shop. Letter case counts, and a role such as root needs @admin.",
        },
      ],
    });
  });
});

describe("the first admin user", () =>
  table({
    "in a set without users, the admin user is created with its password before any other declared user": () => {
      const firstUser = userWith([], "root");
      expect(planFor({ firstUser, users: [stateOf([READ])] })).toMatchObject({
        proposals: [
          {
            step: { target: "mongo-0", change: { kind: "create-admin", user: firstUser, withPassword: true } },
            reason: "first-user",
            message: "Create the configured admin user: the set has no users.",
            subjects: ["mongo-0"],
          },
        ],
        problems: [],
      });
    },
    "the message for creating the first admin user says that the set has no users": () =>
      given("0:primary")
        .with({ extras: { declared: { firstUser: { name: "root" }, faults: [] } } })
        .expectMessage("first-user", /admin user: the set has no users/)
        .expect("create-admin 0"),
  }));
