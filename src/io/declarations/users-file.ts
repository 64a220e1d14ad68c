// Reads and validates the users file (MONGO_SIDECAR_USERS_FILE). The file is YAML, and names a file or a Secret for each user's
// password.
import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { FAILSAFE_SCHEMA, YAMLException } from "js-yaml";
import * as z from "zod/mini";
import { nameOfUser, type Role, type User, type UserList } from "../../core/declared.js";
import { limit, LIMITS } from "../input/limits.js";
import { readSecretFile, readText, showPath } from "../input/text-file.js";
import { messageOf } from "../../core/values.js";
import { parseYaml } from "../input/yaml.js";

const text = (error: string): z.ZodMiniString<string> => z.string(error).check(z.trim(), z.minLength(1, error));
const database = text("a database's name").check(z.regex(/^[^/\\.\s"$]{1,63}$/, "a database's name"));
const ROLE = "a role such as readWrite, read@reports or {role: read, db: reports}";
const SECRET = "the name of a Secret";
const secretName = text(SECRET).check(z.toLowerCase(), z.regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, SECRET));
const role = z.union([text(ROLE), z.strictObject({ role: text(ROLE), db: database })], ROLE);

const entrySchema = z.strictObject(
  {
    name: text("the user's name"),
    database: z._default(database, "admin"),
    roles: z.array(role, "a list of roles, such as [readWrite]"),
    passwordFile: z.optional(text("the path of a file that holds the password")),
    passwordSecret: z.optional(secretName),
    passwordKey: z.optional(text("a key of the passwordSecret")),
    connectionSecret: z.optional(secretName),
  },
  "only the fields name, database, roles, passwordFile, passwordSecret, passwordKey and connectionSecret",
);
const fileSchema = z
  .array(z.nullish(z.strictObject({ users: z.nullable(z.array(z.unknown())) })))
  .check(z.maxLength(1));

/** After this many entries of the users file, reading yields to the event loop so that other work can run. */
const ENTRIES_PER_YIELD = 20;

/** The kubelet brings a mounted file up to date within about a minute. So a users file is taken to be at most this far behind its source. */
const MOUNT_LAG_MS = 300_000;

export interface ListedUser extends User {
  readonly passwordSecret?: string;
  /** The name of a Secret with connection strings for this user. The sidecar keeps the user's current password in those strings. */
  readonly connectionSecret?: string;
}

export interface UsersFile {
  readonly users: readonly ListedUser[];
  /**
   * The names of all the users in the users file, including those whose password cannot be read. Absent if the file has no list or has an
   * invalid entry: that entry could name any user, so no user may be dropped.
   */
  readonly list?: UserList;
  /** Each fault says what is wrong with the users file, and never quotes a value that could be a password. */
  readonly faults: readonly string[];
}

function roleOf(given: string | Role, ownDatabase: string): Role {
  if (typeof given !== "string") return given;
  const at = given.lastIndexOf("@");
  const db = given.slice(at + 1).trim();
  return at < 0 || db === "" ? { role: given, db: ownDatabase } : { role: given.slice(0, at).trim(), db };
}

/** An entry of the users file: either a user whose password is still to be read, or a message that says why the entry is invalid. */
type Entry = (Omit<ListedUser, "password"> & { subject: string; passwordFile?: string; passwordKey?: string }) | string;
type SecretPasswordReader = (secret: string, key: string) => Promise<string | undefined>;

function parseEntry(entry: unknown, index: number, path: string): Entry {
  const named = z.object({ name: text("") }).safeParse(entry).data?.name;
  const subject = `User ${named ?? `number ${index + 1}`} in ${path} is left as it is`;
  const { data, error } = entrySchema.safeParse(entry);
  if (!data) {
    const [issue] = error.issues;
    return `${subject}: expected ${issue?.message}${issue?.path[0] ? ` in ${String(issue.path[0])}` : ""}.`;
  }
  if (!data.passwordFile === !data.passwordSecret) return `${subject}: expected either passwordFile or passwordSecret.`;
  if (data.passwordKey && !data.passwordSecret) return `${subject}: passwordKey needs a passwordSecret.`;
  return { ...data, subject, roles: data.roles.map((each) => roleOf(each, data.database)) };
}

async function withPassword(
  entry: Entry,
  path: string,
  readSecretPassword?: SecretPasswordReader,
): Promise<ListedUser | string> {
  if (typeof entry === "string") return entry;
  const { subject, passwordFile = "", passwordKey = "password", ...user } = entry;
  if (user.passwordSecret) {
    const password = readSecretPassword ? await readSecretPassword(user.passwordSecret, passwordKey) : "";
    if (password !== undefined && Buffer.byteLength(password) <= LIMITS.passwordBytes)
      return { ...user, password: () => password };
    return `${subject}: its passwordSecret cannot be read, or has no ${entry.passwordKey ? "such passwordKey" : "key password"} of at most 4 KiB. The sidecar's Role needs get on that Secret.`;
  }
  try {
    const password = readSecretFile(resolve(dirname(path), passwordFile), LIMITS.passwordBytes);
    return { ...user, password: () => password };
  } catch (cause) {
    return `${subject}: its passwordFile (${showPath(passwordFile)}) cannot be read (${messageOf(cause)}).`;
  }
}

const countRoles = (entry: unknown): number => [(entry as { roles?: unknown } | null)?.roles ?? []].flat().length;

/** The entries of a users file, or a message that says why the file cannot be used. Undefined for an empty file, which may be half written. */
type Entries = unknown[] | string | undefined;

/**
 * The users file's last text and its parsed entries. They are cached because the file is read in every pass of the reconcile loop and
 * seldom changes.
 */
let lastParsed: { readonly text: string; readonly entries: Entries } | undefined;

function parseEntries(source: string): Entries {
  try {
    const { data } = fileSchema.safeParse(parseYaml(source, "it", LIMITS.usersFileBytes, FAILSAFE_SCHEMA));
    if (!data) return "expected one key, users, that holds a list";
    const entries = data[0]?.users;
    if (!entries) return undefined;
    limit("it", entries.length, LIMITS.users, "users");
    const roles = entries.reduce((sum: number, entry) => sum + countRoles(entry), 0);
    limit("it", roles, LIMITS.roles, "roles, counted for each user");
    return entries;
  } catch (error) {
    // The YAML parser's own message is not used, because it would quote the users file.
    return error instanceof YAMLException
      ? `it is not valid YAML at line ${(error.mark?.line ?? 0) + 1}`
      : messageOf(error);
  }
}

function readEntries(path: string): Entries {
  try {
    const source = readText(path, LIMITS.usersFileBytes);
    if (source !== lastParsed?.text) lastParsed = { text: source, entries: parseEntries(source) };
    return lastParsed.entries;
  } catch (error) {
    return messageOf(error);
  }
}

function currentAsOf(path: string): number {
  const now = Date.now();
  try {
    return Math.max(now - MOUNT_LAG_MS, Math.min(now, statSync(path).mtimeMs));
  } catch {
    // If the users file's modification time cannot be read, its content cannot be read either, and that failure is reported.
    return now - MOUNT_LAG_MS;
  }
}

/**
 * Reads the users file and the passwords. One invalid user does not keep the other users from getting their new passwords. Without
 * `readSecretPassword` no Secret is read, and only the result's `faults` may be used.
 */
export async function readUsersFile(path: string, readSecretPassword?: SecretPasswordReader): Promise<UsersFile> {
  const asOf = currentAsOf(path);
  const entries = readEntries(path);
  if (typeof entries === "string")
    return { users: [], faults: [`MONGO_SIDECAR_USERS_FILE (${showPath(path)}) is not used: ${entries}.`] };
  const read: (ListedUser | string)[] = [];
  const names: string[] = [];
  for (const each of entries ?? []) {
    const entry = parseEntry(each, read.length, path);
    if (typeof entry !== "string") names.push(nameOfUser(entry));
    read.push(await withPassword(entry, path, readSecretPassword));
    if (read.length % ENTRIES_PER_YIELD === 0) await setImmediate();
  }
  const list = names.length === entries?.length ? { names: new Set(names), asOf } : undefined;
  return { ...withoutDuplicates(read, path), list };
}

/** Every fault in the text of a users file. Password files are not checked, because they exist only inside the pod. */
export function faultsOfUsersFile(source: string, path: string): readonly string[] {
  const entries = parseEntries(source) ?? [];
  if (typeof entries === "string") return [`The users file ${path} is not used: ${entries}.`];
  return withoutDuplicates(
    entries.map((entry, index) => parseEntry(entry, index, path)),
    path,
  ).faults;
}

function withoutDuplicates<T extends Omit<User, "password">>(
  read: readonly (T | string)[],
  path: string,
): { users: T[]; faults: string[] } {
  const users = read.filter((each): each is T => typeof each !== "string");
  const names = users.map(nameOfUser);
  const last = new Map(names.map((name, index) => [name, index]));
  const duplicates = new Set(names.filter((name, index) => last.get(name) !== index));
  return {
    users: users.filter((user) => !duplicates.has(nameOfUser(user))),
    faults: [
      ...read.filter((each) => typeof each === "string"),
      ...[...duplicates].map((name) => `User ${name} in ${path} is left as it is: it is declared more than once.`),
    ],
  };
}
