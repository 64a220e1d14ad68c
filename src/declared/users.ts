// Plans the steps that create each declared user, or give an existing user the declared roles and password. No user is ever dropped.
import { nameOfRole, nameOfUser, type Declared, type Role, type UserState } from "../core/declared.js";
import type { Wait } from "../core/reasons.js";
import type { PrimaryView } from "../core/view.js";
import { onPrimary, propose, type DeclaredPlan, type Proposal } from "../executor/step.js";

const formatRoles = (roles: readonly Role[]): string => [...new Set(roles.map(nameOfRole))].sort().join(", ");

function planUser({ user, account }: UserState, view: PrimaryView): Proposal | undefined {
  const name = nameOfUser(user);
  const withPassword = !account?.samePassword;
  const roles = formatRoles(user.roles);
  const changes = [
    withPassword && "its declared password",
    (!account || formatRoles(account.roles) !== roles) && (roles ? `the roles ${roles}` : "no roles"),
  ].filter(Boolean);
  if (changes.length === 0) return undefined;
  const step = onPrimary(view, { kind: account ? "update-user" : "create-user", user, withPassword });
  const message = `${account ? `Give the user ${name}` : `Create the user ${name} with`} ${changes.join(" and ")}.`;
  return propose(step, "declared-user", message, [name]);
}

function unknownRoles({ user, unknownRoles: roles }: UserState): Wait {
  const message = `User ${nameOfUser(user)} is left as it is: the server has no role ${formatRoles(roles)}. Letter case counts, and a role such as root needs @admin.`;
  return { reason: "bad-declaration", message };
}

export function planUsers({ firstUser, users = [] }: Declared, view: PrimaryView): DeclaredPlan {
  if (firstUser) {
    const step = onPrimary(view, { kind: "create-admin", user: firstUser, withPassword: true });
    const message = "Create the configured admin user: the set has no users.";
    return { proposals: [propose(step, "first-user", message, [view.primary.name])], problems: [] };
  }
  const hasOnlyKnownRoles = (user: UserState): boolean => user.unknownRoles.length === 0;
  return {
    proposals: users.filter(hasOnlyKnownRoles).flatMap((user) => planUser(user, view) ?? []),
    problems: users.filter((user) => !hasOnlyKnownRoles(user)).map(unknownRoles),
  };
}
