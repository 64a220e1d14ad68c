// How declared users' passwords are read from Kubernetes Secrets.
import { expect, test } from "vitest";
import { PasswordSecrets } from "../../../src/io/declarations/password-secrets.js";
import { faultsOfUsersFile } from "../../../src/io/declarations/users-file.js";
import { onClock } from "../../support/fakes.js";

test(
  "a password from a Secret is cached, is kept during an outage of the API, and is dropped when the Secret is deleted",
  onClock(async (advance) => {
    let answer = async () => ({ data: { password: "first\n" } });
    const secrets = new PasswordSecrets(() => answer(), 60_000);
    async function after(seconds: number, next) {
      answer = next;
      await advance(1000 * seconds);
      return secrets.get("app");
    }
    const second = async () => ({ data: { password: "second" } });
    const seen = [
      await secrets.get("app"),
      await after(59, second),
      await after(1, second),
      await after(60, () => Promise.reject(new Error())),
    ];
    seen.push(await after(60, async () => undefined), await after(10, second));
    expect(seen).toEqual(["first", "first", "second", "second", undefined, "second"]);
  }),
);

test.each([
  ["is accepted with a passwordSecret that has capitals and surrounding spaces", "passwordSecret: ' App-Login '", []],
  [
    "is refused if passwordSecret is a path, and not the name of a Secret",
    "passwordSecret: ../pods/x",
    [/the name of a Secret/],
  ],
  [
    "is refused if both passwordSecret and passwordFile are given",
    "passwordSecret: a, passwordFile: b",
    [/either passwordFile or passwordSecret/],
  ],
])("a user in the users file %s", (_name, fields, faults) =>
  expect(faultsOfUsersFile(`users: [{ name: app, roles: [], ${fields} }]`, "users.yaml")).toEqual(
    faults.map((each) => expect.stringMatching(each)),
  ),
);
