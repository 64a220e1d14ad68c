// How the file of declared users is parsed, and how its faults are reported.
import { mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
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
    ["plain YAML", "users:\n- name: 007\n  database: shop\n  roles: [readWrite, read@reports]\n  passwordFile: pw\n"],
    [
      "YAML with a byte order mark, CRLF line ends, a comment and stray spaces",
      "\uFEFF---\r\nusers:\r\n  - name: ' 007 ' # ours\r\n    database: shop\r\n    roles:\r\n    - readWrite\r\n    - read @ reports\r\n    passwordFile: ./pw",
    ],
    [
      "JSON",
      `{"users": [{"name": "007", "database": "shop", "roles": ["readWrite", {"role": "read", "db": "reports"}], "passwordFile": "pw"}]}`,
    ],
  ])("a users file in %s is read with the user's name, database, roles and password", async (_name, text) => {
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
    [
      "holds a password in place of a passwordFile",
      "users: [{name: a, roles: [read], password: hunter2}]",
      /User a .*passwordFile/,
    ],
    [
      "names a passwordFile that cannot be read",
      "users: [{name: a, roles: [read], passwordFile: hunter2}]",
      /User a .*cannot be read/,
    ],
    [
      "gives roles that are not a list",
      "users: [{name: a, roles: read, passwordFile: pw}]",
      /User a .*a list of roles/,
    ],
    ["has a user without a name", "users: [{roles: [], passwordFile: pw}]", /User number 1 .*name/],
    [
      "has a dot in a database's name",
      "users: [{name: a, database: x.y, roles: [], passwordFile: pw}]",
      /a database's name/,
    ],
    [
      "declares the same user twice",
      "users: [{name: a, roles: [], passwordFile: pw}, {name: a, roles: [], passwordFile: pw}]",
      /more than once/,
    ],
    ["is not valid YAML", "users: [hunter2", /not valid YAML at line/],
    ["is a list without the key `users`", "- hunter2", /one key, users/],
  ])("a users file that %s is reported as invalid, without quoting any password", async (_name, text, words) => {
    const found = await usersIn(text);
    expect(found).toEqual({ users: [], faults: [expect.stringMatching(words)] });
    expect(found.faults.join()).not.toContain("hunter2");
  });
});

describe("the list of names in the users file, which decides which users are dropped", () => {
  const path = join(directory, "list.yaml");
  async function listIn(text: string, ageSeconds = 0) {
    writeFileSync(path, text);
    utimesSync(path, 0, Date.now() / 1000 - ageSeconds);
    return (await readUsersFile(path)).list;
  }

  test.each([
    ["an empty file", "", undefined],
    ["a file that ends after its first key", "users:", undefined],
    ["a file with an invalid entry", "users: [{ name: a, roles: [], passwordFile: pw }, { nmae: b }]", undefined],
    ["an empty list", "users: []", new Set()],
    [
      "a user whose password cannot be read",
      "users: [{ name: a, roles: [], passwordFile: gone }]",
      new Set(["a@admin"]),
    ],
  ])(
    "the users file gives a list of users to keep only if it is complete and valid, given %s",
    async (_name, text, names) => expect((await listIn(text))?.names).toEqual(names),
  );

  test.each([
    [60, 60],
    [3600, 300],
    [-3600, 0],
  ])(
    "a users file that was written %d s ago counts as %d s old when the sidecar decides whether it is newer than the file that listed a user",
    async (age, counted) => {
      const { asOf } = await listIn("users: []", age);
      expect((Date.now() - asOf) / 1000).toBeCloseTo(counted, -1);
    },
  );
});
