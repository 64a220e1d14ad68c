// How the Secrets Job parses the chart's argument, and which Secrets it reads.
import { expect, test } from "vitest";
import { InputError } from "../../../src/core/values.js";
import { parseWanted, secretsToRead } from "../../../src/tools/secrets/wanted.js";
import { APP_USER, wantedWith, WITH_TLS } from "./secrets-fixtures.js";

const ADVICE = "that the Helm chart gives this command. Check the values, and that the image is as new as the chart.";
const EVERY_FIELD = wantedWith({
  ...WITH_TLS,
  labels: { team: "shop" },
  annotations: { note: "Any text" },
  earlier: ["db-auth", "0.db-old"],
  authSecret: "db-auth",
  users: [
    APP_USER,
    { name: "Ann O'Neil", secret: "db-ann", existingSecret: "ours", address: "a", externalAddress: "b" },
  ],
});

test.each([
  ["only the required fields", wantedWith()],
  ["every field", EVERY_FIELD],
])("the Secrets Job accepts a JSON argument from the chart with %s", (_name, wanted) =>
  expect(parseWanted(JSON.stringify(wanted))).toEqual(wanted),
);

test.each([
  ["a capital at the start of a name", { release: "Db" }, "release"],
  ["a dash at the start of a name", { authSecret: "-auth" }, "authSecret"],
  ["a slash in a name", { tlsSecret: "db/tls" }, "tlsSecret"],
  ["an empty name", { earlier: ["db-auth", ""] }, "earlier.1"],
  ["no prefix for the names of the volume claims", { claimPrefix: undefined }, "claimPrefix"],
  ["a label that is a number", { labels: { tier: 1 } }, "labels.tier"],
  ["a user without an address", { users: [{ name: "app", secret: "db-app" }] }, "users.0.address"],
  ["an unknown field in a user", { users: [{ ...APP_USER, password: "hunter2" }] }, "users.0"],
  ["a certificate without host names", { certificate: { caSecret: "db-ca", commonName: "db" } }, "certificate.names"],
])("the Secrets Job refuses a JSON argument from the chart with %s, and names the field", (_name, fields, path) =>
  expect(() => parseWanted(JSON.stringify(wantedWith(fields)))).toThrow(
    new InputError(`${path} is not valid in the argument ${ADVICE}`),
  ),
);

test.each([
  ["is missing", undefined],
  ["is not JSON", "{ release: db"],
  ["is a list", "[]"],
  ["has a field from a newer chart", JSON.stringify(wantedWith({ newer: true }))],
])("the Secrets Job refuses an argument from the chart that %s, without quoting the argument", (_name, text) =>
  expect(() => parseWanted(text)).toThrow(new InputError(`The argument is not the JSON ${ADVICE}`)),
);

test("the Secrets Job reads each Secret that its argument from the chart names, once", () => {
  expect(secretsToRead(EVERY_FIELD)).toEqual(["db-auth", "0.db-old", "db-tls", "db-ca", "db-app", "db-ann", "ours"]);
});

test("the Secrets Job reads no Secret when its argument from the chart names none", () => {
  expect(secretsToRead(wantedWith())).toStrictEqual([]);
});
