// Plans the steps that create each declared user, or give an existing user the declared roles and password. They also keep the
// password in each user's connection strings, and the administrator's password, up to date.
import {
  nameOfRole,
  nameOfUser,
  USER_MARK_FIELD,
  type Declared,
  type Role,
  type User,
  type UserMark,
  type UserState,
} from "../core/declared.js";
import type { Wait } from "../core/reasons.js";
import type { PrimaryView } from "../core/view.js";
import { onPrimary, propose, type DeclaredPlan, type Proposal } from "../executor/step.js";
import { keeperOf } from "./user-removal.js";

const formatRoles = (roles: readonly Role[]): string => [...new Set(roles.map(nameOfRole))].sort().join(", ");

function planUser({ user, account }: UserState, view: PrimaryView, mark?: UserMark): Proposal | undefined {
  const name = nameOfUser(user);
  const withPassword = !account?.samePassword;
  const roles = formatRoles(user.roles);
  const changes = [
    withPassword && "its declared password",
    (!account || formatRoles(account.roles) !== roles) && (roles ? `the roles ${roles}` : "no roles"),
  ].filter(Boolean);
  const needsMark = mark && account?.mark?.keeper !== mark.keeper;
  if (changes.length === 0 && !needsMark) return undefined;
  const customData = needsMark ? (): object => ({ ...account?.customData?.(), [USER_MARK_FIELD]: mark }) : undefined;
  const step = onPrimary(view, { kind: account ? "update-user" : "create-user", user, withPassword, customData });
  const what =
    changes.join(" and ") ||
    "the sidecar's marker in its customData, so that it is dropped once it is no longer declared";
  return propose(
    step,
    "declared-user",
    `${account ? `Give the user ${name}` : `Create the user ${name} with`} ${what}.`,
    [name],
  );
}

function planSecretUpdate({ user, account, secretUpdate: update }: UserState, view: PrimaryView): Proposal | undefined {
  if (!update || !account?.samePassword) return undefined;
  const message = `Write the password of the user ${nameOfUser(user)} into the Secret ${update.name}.`;
  return propose(onPrimary(view, { kind: "update-secret", update }), "declared-user", message, [nameOfUser(user)]);
}

function planAdminPassword(user: User, view: PrimaryView): Proposal {
  const message = `Give the administrator ${nameOfUser(user)} its configured password.`;
  return propose(onPrimary(view, { kind: "update-admin", user }), "declared-user", message, [nameOfUser(user)]);
}

function unknownRoles({ user, unknownRoles: roles }: UserState): Wait {
  const message = `User ${nameOfUser(user)} is left as it is: the server has no role ${formatRoles(roles)}. Letter case counts, and a role such as root needs @admin.`;
  return { reason: "bad-declaration", message };
}

export function planUsers(
  { firstUser, outdatedAdmin, users = [], userList }: Declared,
  view: PrimaryView,
): DeclaredPlan {
  if (firstUser) {
    const step = onPrimary(view, { kind: "create-admin", user: firstUser, withPassword: true });
    const message = "Create the configured admin user: the set has no users.";
    return { proposals: [propose(step, "first-user", message, [view.primary.name])], problems: [] };
  }
  const hasOnlyKnownRoles = (user: UserState): boolean => user.unknownRoles.length === 0;
  const mark = userList && ({ version: 1, keeper: keeperOf(view), listedAt: userList.asOf } as const);
  return {
    proposals: [
      ...(outdatedAdmin ? [planAdminPassword(outdatedAdmin, view)] : []),
      ...users.filter(hasOnlyKnownRoles).flatMap((user) => planUser(user, view, mark) ?? []),
      ...users.flatMap((user) => planSecretUpdate(user, view) ?? []),
    ],
    problems: users.filter((user) => !hasOnlyKnownRoles(user)).map(unknownRoles),
  };
}
