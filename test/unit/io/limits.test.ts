// Tests the size limits that docs/settings.md gives for the sidecar's own files, with input at each limit and input over it.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readUsersFile } from "../../../src/io/declarations/users-file.js";
import { loginOptions } from "../../../src/io/mongo/access.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { manyUsers, nestedAliases, times } from "../../support/bulk.js";

const directory = mkdtempSync(join(tmpdir(), "limits-"));
afterAll(() => rmSync(directory, { recursive: true }));
const file = (name: string, text: string) => (writeFileSync(join(directory, name), text), join(directory, name));
const usersIn = (text: string) => readUsersFile(file("users.yaml", `users:\n${text}`));
file("app-password", "x".repeat(4096));
file("long", "x".repeat(4097));
const TEN_ROLES = `[${times(10, (index) => `read@db${index}, `)}]`;

test("a users file may have a thousand users who share ten roles through a YAML anchor", async () => {
  const first = `  - { name: first, roles: &roles ${TEN_ROLES}, passwordFile: app-password }\n`;
  const { users, faults } = await usersIn(first + manyUsers(999, "*roles"));
  expect([users.length, users[999].roles[9], faults]).toEqual([1000, { role: "read", db: "db9" }, []]);
});

test.each([
  ["more than 1,000 users", "1,000 users", manyUsers(1001)],
  [
    "more than 10,000 roles",
    "10,000 roles",
    manyUsers(999, TEN_ROLES) + manyUsers(1, TEN_ROLES.replace("[", "[read, ")),
  ],
  ["more than 512 KiB of text", "512 KiB", `#${" ".repeat(512 * 1024)}`],
  ["YAML aliases that expand to more than 512 KiB", "512 KiB", nestedAliases()],
  ["more than 100 levels of nesting", "100 levels of nesting", `  ${"[".repeat(101)}${"]".repeat(101)}`],
  ["a passwordFile of more than 4 KiB", "4 KiB", manyUsers(1, "[]", "long")],
])("a users file with %s is reported as over the limit, and declares no users", async (_name, limit, text) => {
  expect(await usersIn(text)).toMatchObject({
    users: [],
    faults: [expect.stringContaining(`over the limit of ${limit}`)],
  });
});

test.each(["MONGO_SIDECAR_KEYFILE", "MONGO_TLS_CA", "MONGODB_PASSWORD_FILE"])(
  "a file of more than 1 MiB in %s is refused",
  (setting) => {
    const env = { MONGODB_USERNAME: "admin", [setting]: file("large", "x".repeat(1024 * 1024 + 1)) };
    expect(() => readSettings(env)).toThrow(new RegExp(`${setting}.*over the limit of 1 MiB`));
  },
);

test("a password file of exactly 1 MiB is read, and loses only its final line end", () => {
  const text = `${"\n".repeat(1024 * 1024 - 5)}x `;
  const { access } = readSettings({ MONGODB_USERNAME: "admin", MONGODB_PASSWORD_FILE: file("full", `${text}\r\n `) });
  expect(access.password() === text).toBe(true);
});

test.each([
  ["more than 16 KiB of text", "16 KiB", "x".repeat(16 * 1024 + 1)],
  ["YAML aliases that expand to more than 16 KiB", "16 KiB", nestedAliases()],
  ["more than 10 keys", "10 keys", "- key\n".repeat(11)],
])("a keyfile with %s is refused as over the limit", (_name, limit, text) => {
  expect(() => loginOptions({ keyFile: () => text })).toThrow(`over the limit of ${limit}`);
});
