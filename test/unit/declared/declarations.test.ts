import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { readUsersFile } from "../../../src/io/declarations/users-file.js";
import { check } from "../../../src/executor/checker.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given, table, THREE } from "../../support/given.js";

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
  ])("%j gives the same user", async (text) => {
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
  ])("%j is named, and not quoted", async (text, words) => {
    const found = await usersIn(text);
    expect(found).toEqual({ users: [], faults: [expect.stringMatching(words)] });
    expect(found.faults.join()).not.toContain("hunter2");
  });
});

test.each([
  { MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: "1.5" },
  { MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "0" },
  { MONGO_SIDECAR_DEFAULT_WRITE_CONCERN: "0" },
])("%j voids the other settings, and does not stop the start", (env) => {
  const { declarations } = readSettings({ MONGO_SIDECAR_CHAINING: "false", ...env });
  const { fault, settings, writeConcern } = declarations;
  expect({ fault, settings, writeConcern }).toEqual({ fault: expect.stringContaining(Object.keys(env)[0]) });
});

const user = { name: "app", database: "admin", roles: [], password: () => "" };
const [served, inFile] = [{ fingerprint: "old" }, { fingerprint: "new" }];
const STEPS = {
  "create-user app@admin": { users: [{ user, unknownRoles: [] }] },
  "update-user app@admin": { users: [{ user, unknownRoles: [], account: { roles: [], samePassword: false } }] },
  "set-settings 0": { settings: { chainingAllowed: false } },
  "set-write-concern 0": { writeConcern: { wanted: "majority" } },
  "reload-certificate 0": { certificate: { served, inFile, trust: "" } },
};
const declaring = (declared, notation = THREE) =>
  given(notation).with({ extras: { declared: { faults: [], ...declared } } });

describe.each(Object.entries(STEPS))("%s", (step, declared) =>
  table({
    "is taken, and after a refusal again in 5 s": () =>
      declaring(declared)
        .expect(step, undefined, { result: "refused", reason: "step-refused", detail: "" })
        .after("5s")
        .expect(step),
    "waits while the set is paused": () =>
      declaring(declared).replicas(3, { "mongo-k8s-sidecar/paused": "true" }).expect("wait"),
    "waits while the API is down": () => declaring(declared).with({ apiDown: true }).expect("wait"),
    "comes after membership": () => declaring(declared, `${THREE} 3:fresh`).expect("add 3"),
    "is refused by the checker unless it is declared, and on the sidecar's own mongod": () => {
      const set = declaring(declared);
      const planned = set.plan.proposal.step;
      const { rules } = set.settings;
      expect(check(planned, given(THREE).snapshot, rules)).toEqual(["only what is declared is changed"]);
      expect(check({ ...planned, target: "mongo-1" }, set.snapshot, rules)).toContain(
        "a sidecar takes this step only on its local mongod",
      );
    },
  }),
);

table({
  "a secondary's sidecar changes no user": () => declaring(STEPS["create-user app@admin"]).from(1).expect("wait"),
  "a heartbeat interval must be shorter than the election timeout": () => {
    const { proposal, problems } = declaring({
      settings: { heartbeatIntervalMillis: 2000, electionTimeoutMillis: 2000 },
    }).plan;
    expect([proposal, problems]).toMatchObject([undefined, [{ reason: "bad-declaration" }]]);
  },
});
