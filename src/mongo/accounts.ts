// The server's users. A password is compared with the stored SCRAM key, so a wrong one makes no failed login.
import { createHash, createHmac, pbkdf2 } from "node:crypto";
import { promisify } from "node:util";
import saslprep from "@mongodb-js/saslprep";
import { nameOfRole, type Account, type Role, type User, type UserState } from "../model/declared.js";
import type { Connection } from "./connection.js";

interface Credential {
  readonly iterationCount: number;
  readonly salt: string;
  readonly serverKey: string;
}

interface UserDocument {
  readonly user: string;
  readonly db: string;
  readonly roles: readonly Role[];
  readonly credentials?: Partial<Record<"SCRAM-SHA-256" | "SCRAM-SHA-1", Credential>>;
}

type Login = Omit<User, "roles">;

async function fits({ name, password }: Login, { credentials = {} }: UserDocument): Promise<boolean> {
  const { "SCRAM-SHA-256": modern, "SCRAM-SHA-1": legacy } = credentials;
  const credential = modern ?? legacy;
  if (!credential) return false;
  const [hash, length] = modern ? (["sha256", 32] as const) : (["sha1", 20] as const);
  const secret = modern ? saslprep(password()) : createHash("md5").update(`${name}:mongo:${password()}`).digest("hex");
  const salt = Buffer.from(credential.salt, "base64");
  const salted = await promisify(pbkdf2)(secret, salt, credential.iterationCount, length, hash);
  return createHmac(hash, salted).update("Server Key").digest("base64") === credential.serverKey;
}

export class Accounts {
  /** By password and stored keys, since each comparison takes milliseconds of CPU on purpose. */
  #compared = new Map<string, Promise<boolean>>();

  async find(connection: Connection, logins: readonly Login[]): Promise<(Account | undefined)[]> {
    const usersInfo = logins.map(({ name, database }) => ({ user: name, db: database }));
    const { users } = await connection.read<{ users: UserDocument[] }>({ usersInfo, showCredentials: true });
    const previous = this.#compared;
    this.#compared = new Map();
    const accountOf = async (login: Login): Promise<Account | undefined> => {
      const document = users.find(({ user, db }) => user === login.name && db === login.database);
      if (!document) return undefined;
      const key = JSON.stringify([login.password(), document.credentials]);
      // A password that SCRAM does not allow is nobody's. The server says why when it is set.
      const comparison = previous.get(key) ?? fits(login, document).catch(() => false);
      this.#compared.set(key, comparison);
      return { roles: document.roles, samePassword: await comparison };
    };
    return Promise.all(logins.map(accountOf));
  }

  async compare(connection: Connection, users: readonly User[]): Promise<UserState[]> {
    if (users.length === 0) return [];
    const accounts = await this.find(connection, users);
    const rolesInfo = users.flatMap(({ roles }) => roles);
    const reply = rolesInfo.length > 0 ? await connection.read<{ roles: Role[] }>({ rolesInfo }) : undefined;
    const known = reply?.roles.map(nameOfRole) ?? [];
    return users.map((user, index) => ({
      user,
      account: accounts[index],
      unknownRoles: user.roles.filter((role) => !known.includes(nameOfRole(role))),
    }));
  }
}
