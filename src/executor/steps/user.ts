// The steps that create a declared user, give it its declared roles and password, write that password into its connection strings,
// and drop it once it is no longer declared. The first user of a set is the configured administrator.
import { nameOfUser, type SecretUpdate, type User, type UserName } from "../../core/declared.js";
import type { Outcome } from "../../core/outcome.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs, W1_WRITE_CONCERN } from "./declared.js";
import { requireState, violatedAmong } from "./evidence.js";
import { COMMAND_MS, type StepClients, type StepKind } from "./kind.js";

export interface UserChange<Kind> {
  readonly kind: Kind;
  readonly user: User;
  /** False when `updateUser` must leave the user's password as it is. */
  readonly withPassword: boolean;
  /** The user's new `customData`, if the update must add the marker by which the sidecar recognises the users that it manages. */
  readonly customData?: () => object;
}

const run = (command: object, { database }: UserName, { target }: StepClients): Promise<Outcome> =>
  refusedAs("declaration-refused", target.run({ ...command, writeConcern: W1_WRITE_CONCERN }, COMMAND_MS, database));

function send({ kind, user, withPassword, customData }: UserChange<string>, recipients: StepClients): Promise<Outcome> {
  const verb = kind === "update-user" ? "updateUser" : "createUser";
  const command = { [verb]: user.name, roles: user.roles, ...(withPassword && { pwd: user.password() }) };
  return run({ ...command, ...(customData && { customData: customData() }) }, user, recipients);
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

export const updateAdmin: StepKind<{ readonly kind: "update-admin"; readonly user: User }> = {
  ...DECLARED_STEP,
  violations: ({ user }, inputs) => [
    ...onlyAsDeclared(inputs, ({ outdatedAdmin }) => outdatedAdmin === user),
    ...requireState("primary", inputs),
  ],
  send: ({ user }, recipients) => run({ updateUser: user.name, pwd: user.password() }, user, recipients),
};

export const dropUser: StepKind<{ readonly kind: "drop-user"; readonly user: UserName }> = {
  ...DECLARED_STEP,
  violations: ({ user }, inputs) => {
    const { declared } = inputs.snapshot;
    const { userList, unlistedUsers } = declared.kind === "known" ? declared.value : {};
    const mark = unlistedUsers?.find((each) => nameOfUser(each) === nameOfUser(user))?.mark;
    return [
      ...violatedAmong({
        "a user is dropped only if the whole users file was read, and does not list it":
          userList?.names.has(nameOfUser(user)) === false,
        "a user is dropped only if an earlier users file listed it":
          (mark?.listedAt ?? Infinity) < (userList?.asOf ?? Infinity),
      }),
      ...requireState("primary", inputs),
    ];
  },
  send: ({ user }, recipients) => run({ dropUser: user.name }, user, recipients),
};

export const updateSecret: StepKind<{ readonly kind: "update-secret"; readonly update: SecretUpdate }> = {
  ...DECLARED_STEP,
  violations: ({ update }, inputs) => [
    // A new password is written into the connection strings in a user's Secret only once MongoDB has that password.
    ...onlyAsDeclared(inputs, ({ users }) =>
      users?.some(({ account, secretUpdate }) => secretUpdate === update && account?.samePassword),
    ),
    ...requireState("primary", inputs),
  ],
  send: async ({ update }, { secrets }) => (await secrets.updateSecret?.(update)) ?? { result: "unneeded" },
};
