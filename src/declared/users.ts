// A declared user is created, or given its declared roles and password. No user is ever dropped.
import { nameOfRole, nameOfUser, type BadDeclaration, type Role, type UserState } from "../core/declared.js";
import { propose, type Proposal } from "../core/step.js";
import type { PrimaryView } from "../identity/view.js";
import { onPrimary } from "../membership/proposals.js";

const listOf = (roles: readonly Role[]): string => [...new Set(roles.map(nameOfRole))].sort().join(", ");

function planUser(
  { user, account, unknownRoles }: UserState,
  view: PrimaryView,
): Proposal | BadDeclaration | undefined {
  const name = nameOfUser(user);
  if (unknownRoles.length > 0) {
    const message = `User ${name} is left as it is: the server has no role ${listOf(unknownRoles)}. Letter case counts, and a role such as root needs @admin.`;
    return { reason: "bad-declaration", message };
  }
  const withPassword = !account?.samePassword;
  const roles = listOf(user.roles);
  const changes = [
    withPassword && "its declared password",
    (!account || listOf(account.roles) !== roles) && (roles ? `the roles ${roles}` : "no roles"),
  ].filter(Boolean);
  if (changes.length === 0) return undefined;
  const step = onPrimary(view, { kind: account ? "update-user" : "create-user", user, withPassword });
  const message = `${account ? `Give the user ${name}` : `Create the user ${name} with`} ${changes.join(" and ")}.`;
  return propose(step, "declared-user", message, [name]);
}

export const planUsers = (users: readonly UserState[], view: PrimaryView): (Proposal | BadDeclaration)[] =>
  users.flatMap((user) => planUser(user, view) ?? []);
