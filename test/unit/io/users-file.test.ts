// How the file of declared users is parsed, and how its faults are reported.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { readUsersFile } from "../../../src/io/declarations/users-file.js";

const directory = mkdtempSync(join(tmpdir(), "users-"));
afterAll(() => rmSync(directory, { recursive: true }));
writeFileSync(join(directory, "pw"), " hunter2 \r\n");
async function usersIn(text: string) {
  writeFileSync(join(directory, "users.yaml"), text);
  const { users, faults } = await readUsersFile(join(directory, "users.yaml"));
  return { users: users.map((user) => ({ ...user, password: user.password() })), faults };
}

describe("the users file", () => {
  test.each([
    "users:\n- name: 007\n  database: shop\n  roles: [readWrite, read@reports]\n  passwordFile: pw\n",
    "\uFEFF---\r\nusers:\r\n  - name: ' 007 ' # ours\r\n    database: shop\r\n    roles:\r\n    - readWrite\r\n    - read @ reports\r\n    passwordFile: ./pw",
    `{"users": [{"name": "007", "database": "shop", "roles": ["readWrite", {"role": "read", "db": "reports"}], "passwordFile": "pw"}]}`,
  ])("the users file %j declares the user 007 with two roles and a password", async (text) => {
    const roles = [
      { role: "readWrite", db: "shop" },
      { role: "read", db: "reports" },
    ];
    expect(await usersIn(text)).toEqual({
      users: [{ name: "007", database: "shop", roles, password: " hunter2 " }],
      faults: [],
    });
  });

  test.each([
    ["users: [{name: a, roles: [read], password: hunter2}]", /User a .*passwordFile/],
    ["users: [{name: a, roles: [read], passwordFile: hunter2}]", /User a .*cannot be read/],
    ["users: [{name: a, roles: read, passwordFile: pw}]", /User a .*a list of roles/],
    ["users: [{roles: [], passwordFile: pw}]", /User number 1 .*name/],
    ["users: [{name: a, database: x.y, roles: [], passwordFile: pw}]", /a database's name/],
    ["users: [{name: a, roles: [], passwordFile: pw}, {name: a, roles: [], passwordFile: pw}]", /more than once/],
    ["users: [hunter2", /not valid YAML at line/],
    ["- hunter2", /one key, users/],
  ])("the invalid users file %j is reported without quoting any password", async (text, words) => {
    const found = await usersIn(text);
    expect(found).toEqual({ users: [], faults: [expect.stringMatching(words)] });
    expect(found.faults.join()).not.toContain("hunter2");
  });
});
