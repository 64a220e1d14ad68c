// Reads how the primary's users, and the users' Secrets, differ from the users file and from the configured administrator.
import { loginInUri, urisWithLogin } from "../../core/connection-strings.js";
import {
  nameOfUser,
  type Declared,
  type SecretUpdate,
  type User,
  type UserList,
  type UserState,
} from "../../core/declared.js";
import type { StoredSecret } from "../kube/secrets.js";
import { adminUser, type Access } from "../mongo/access.js";
import { Accounts, readUnlistedUsers } from "../mongo/accounts.js";
import type { Connection } from "../mongo/connection.js";
import type { PasswordSecrets } from "./password-secrets.js";
import type { ListedUser, UsersFile } from "./users-file.js";

type UserReading = Pick<Declared, "users" | "userList" | "unlistedUsers"> & { readonly faults: readonly string[] };

function secretUpdateFor(
  user: ListedUser,
  name: string,
  { data, resourceVersion }: StoredSecret,
): SecretUpdate | undefined {
  const wanted = {
    ...urisWithLogin(data, loginInUri(user.name, user.password())),
    // If the user's password comes from this same Secret, a person edits that password, so the sidecar writes only the connection strings.
    ...(name !== user.passwordSecret && { password: user.password() }),
  };
  const changed = Object.entries(wanted).filter(([key, value]) => data[key] !== value);
  return changed.length > 0 ? { name, resourceVersion, data: () => Object.fromEntries(changed) } : undefined;
}

export class UserReader {
  readonly #accounts = new Accounts();
  readonly #adminAccounts = new Accounts();

  constructor(
    private readonly access: Access,
    private readonly secrets: PasswordSecrets,
  ) {}

  async read(connection: Connection, file: UsersFile): Promise<UserReading> {
    const users: UserState[] = [];
    const faults: string[] = [];
    for (const state of await this.#accounts.compare(connection, file.users)) {
      const user: ListedUser = state.user;
      const name = user.connectionSecret;
      const secret = name && (await this.secrets.secret(name));
      if (name && !secret)
        faults.push(
          `The connectionSecret of the user ${nameOfUser(user)} cannot be read. The sidecar's Role needs get and patch on that Secret.`,
        );
      const secretUpdate = name && secret ? secretUpdateFor(user, name, secret) : undefined;
      // The Secret is about to be patched, and its cached copy would not show that. So have it read from the Kubernetes API next time.
      if (secretUpdate) this.secrets.expire(secretUpdate.name);
      users.push({ ...state, secretUpdate });
    }
    const userList = file.list && this.#withOwnLogin(file.list);
    const unlistedUsers = userList && (await readUnlistedUsers(connection, userList.names));
    return { users, userList, unlistedUsers, faults };
  }

  /**
   * The administrator account from the sidecar's settings, if MongoDB has that account with another password. Undefined if the users file
   * lists the same account, or may list it, since the file's password then applies.
   */
  async outdatedAdmin(connection: Connection, file?: UsersFile): Promise<User | undefined> {
    const admin = adminUser(this.access);
    const mayBeListed = admin && file && (file.list?.names.has(nameOfUser(admin)) ?? file.faults.length > 0);
    if (!admin || mayBeListed) return undefined;
    const [account] = await this.#adminAccounts.find(connection, [admin]);
    return account?.samePassword === false ? admin : undefined;
  }

  #withOwnLogin({ names, asOf }: UserList): UserList {
    const { username, database = "admin" } = this.access;
    return { names: username ? new Set([...names, nameOfUser({ name: username(), database })]) : names, asOf };
  }
}
