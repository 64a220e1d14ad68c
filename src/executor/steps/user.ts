// The steps that create a declared user, or give an existing user its declared roles and password. The first user of a set is
// the configured administrator.
import type { User } from "../../core/declared.js";
import type { Outcome } from "../../core/outcome.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs, W1_WRITE_CONCERN } from "./declared.js";
import { requireState } from "./evidence.js";
import { COMMAND_MS, type StepClients, type StepKind } from "./kind.js";

export interface UserChange<Kind> {
  readonly kind: Kind;
  readonly user: User;
  /** False when only the user's roles change. */
  readonly withPassword: boolean;
}

function send({ kind, user, withPassword }: UserChange<string>, { target }: StepClients): Promise<Outcome> {
  const verb = kind === "update-user" ? "updateUser" : "createUser";
  const command = { [verb]: user.name, roles: user.roles, ...(withPassword && { pwd: user.password() }) };
  return refusedAs(
    "declaration-refused",
    target.run({ ...command, writeConcern: W1_WRITE_CONCERN }, COMMAND_MS, user.database),
  );
}

export const putUser: StepKind<UserChange<"create-user" | "update-user">> = {
  ...DECLARED_STEP,
  violations: (change, circumstances) => [
    ...onlyAsDeclared(circumstances, ({ users }) =>
      users?.some(({ user, unknownRoles }) => user === change.user && unknownRoles.length === 0),
    ),
    ...requireState("primary", circumstances),
  ],
  send,
};

export const createAdmin: StepKind<UserChange<"create-admin">> = {
  ...DECLARED_STEP,
  violations: ({ user }, circumstances) => [
    ...onlyAsDeclared(circumstances, ({ firstUser }) => firstUser === user),
    ...requireState("primary", circumstances),
  ],
  send,
};
