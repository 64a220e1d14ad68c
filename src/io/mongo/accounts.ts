// Compares the declared users with the users that mongod has. A password is compared with the stored SCRAM key, so checking a wrong
// password causes no failed login.
import { createHash, createHmac, pbkdf2 } from "node:crypto";
import { promisify } from "node:util";
import saslprep from "@mongodb-js/saslprep";
import * as z from "zod/mini";
import {
  nameOfRole,
  nameOfUser,
  USER_MARK_FIELD,
  type Account,
  type MarkedUser,
  type Role,
  type User,
  type UserMark,
  type UserState,
} from "../../core/declared.js";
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
  readonly customData?: Readonly<Record<string, unknown>>;
}

const markSchema = z.object({ version: z.literal(1), keeper: z.string(), listedAt: z.number() });

const markOf = ({ customData }: UserDocument): UserMark | undefined =>
  markSchema.safeParse(customData?.[USER_MARK_FIELD]).data;

/**
 * The MongoDB users that have the sidecar's marker in their `customData`, apart from those in `listed` (the users file's users, as
 * `name@database`).
 */
export async function readUnlistedUsers(connection: Connection, listed: ReadonlySet<string>): Promise<MarkedUser[]> {
  // The `usersInfo` filter leaves out the users that the users file lists, so the reply is usually empty.
  const filter = {
    [`customData.${USER_MARK_FIELD}`]: { $exists: true },
    $expr: { $not: { $in: [{ $concat: ["$user", "@", "$db"] }, { $literal: [...listed] }] } },
  };
  const { users } = await connection.read<{ users: UserDocument[] }>({ usersInfo: { forAllDBs: true }, filter });
  return users.flatMap((document) => {
    const mark = markOf(document);
    return mark ? { name: document.user, database: document.db, mark } : [];
  });
}

type Login = Omit<User, "roles">;

async function passwordMatches({ name, password }: Login, { credentials = {} }: UserDocument): Promise<boolean> {
  const { "SCRAM-SHA-256": sha256Credential, "SCRAM-SHA-1": sha1Credential } = credentials;
  const credential = sha256Credential ?? sha1Credential;
  if (!credential) return false;
  const [hash, length] = sha256Credential ? (["sha256", 32] as const) : (["sha1", 20] as const);
  const secret = sha256Credential
    ? saslprep(password())
    : createHash("md5").update(`${name}:mongo:${password()}`).digest("hex");
  const salt = Buffer.from(credential.salt, "base64");
  const salted = await promisify(pbkdf2)(secret, salt, credential.iterationCount, length, hash);
  return createHmac(hash, salted).update("Server Key").digest("base64") === credential.serverKey;
}

/** The most names in one `usersInfo` or `rolesInfo` command. This keeps each reply quick to build and to parse. */
const BATCH_SIZE = 100;

async function inBatches<T, Found>(all: readonly T[], ask: (batch: T[]) => Promise<Found[]>): Promise<Found[]> {
  const found: Found[] = [];
  for (let start = 0; start < all.length; start += BATCH_SIZE)
    found.push(...(await ask(all.slice(start, start + BATCH_SIZE))));
  return found;
}

export class Accounts {
  /** Cached results of password comparisons, by password and stored SCRAM keys. By design, each comparison takes milliseconds of CPU. */
  #compared = new Map<string, boolean>();

  async find(connection: Connection, logins: readonly Login[]): Promise<(Account | undefined)[]> {
    const compared = new Map<string, boolean>();
    const accounts = await inBatches(logins, async (batch) => {
      const usersInfo = batch.map(({ name, database }) => ({ user: name, db: database }));
      const { users } = await connection.read<{ users: UserDocument[] }>({ usersInfo, showCredentials: true });
      const documents = new Map(users.map((each) => [nameOfUser({ name: each.user, database: each.db }), each]));
      const found: (Account | undefined)[] = [];
      // Passwords are compared one at a time, because a comparison takes one of Node's four pool threads, which DNS lookups need too.
      for (const login of batch) {
        const document = documents.get(nameOfUser(login));
        const key = JSON.stringify([login.password(), document?.credentials]);
        // A password with characters that SCRAM forbids matches no user. mongod explains the fault when the sidecar tries to set that
        // password.
        if (document)
          compared.set(key, this.#compared.get(key) ?? (await passwordMatches(login, document).catch(() => false)));
        found.push(
          document && {
            roles: document.roles,
            samePassword: compared.get(key) === true,
            mark: markOf(document),
            customData: () => document.customData ?? {},
          },
        );
      }
      return found;
    });
    this.#compared = compared;
    return accounts;
  }

  async compare(connection: Connection, users: readonly User[]): Promise<UserState[]> {
    const accounts = await this.find(connection, users);
    const wanted = new Map(users.flatMap(({ roles }) => roles.map((role) => [nameOfRole(role), role] as const)));
    const found = await inBatches(
      [...wanted.values()],
      async (rolesInfo) => (await connection.read<{ roles: Role[] }>({ rolesInfo })).roles,
    );
    const known = new Set(found.map(nameOfRole));
    return users.map((user, index) => ({
      user,
      account: accounts[index],
      unknownRoles: user.roles.filter((role) => !known.has(nameOfRole(role))),
    }));
  }
}
