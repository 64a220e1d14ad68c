// The Kubernetes API requests that the Secrets Job plans, and the lines that it logs about them.
import { expect, test } from "vitest";
import { missingPasswordNotices, planRequests, storedOf } from "../../../src/tools/secrets/requests.js";
import { APP_USER, byName, fakeGenerator, KEEP, LAST_APPLIED, stored, wantedWith } from "./secrets-fixtures.js";

const base64 = (text: string) => Buffer.from(text).toString("base64");
const requests = (values, secrets = [], claims = []) =>
  planRequests(wantedWith(values), byName(...secrets), claims, fakeGenerator());
const restoredClaim = (name: string, resourceVersion: string) =>
  stored(name, { resourceVersion, annotations: { ...KEEP, [LAST_APPLIED]: "{}" } });

test("the Secrets Job reads a Secret with its resourceVersion, and with its data decoded as UTF-8", () => {
  const metadata = { name: "db-auth", resourceVersion: "7", labels: { a: "1" }, annotations: { b: "2" } };
  expect(storedOf({ metadata, data: { password: base64("pé"), empty: "" } })).toEqual({
    ...metadata,
    data: { password: "pé", empty: "" },
  });
});

test("the Secrets Job reads a Kubernetes object that has no metadata or data as empty", () => {
  expect(storedOf({})).toEqual({ name: "", labels: {}, annotations: {}, data: {} });
});

test("a missing Secret is created with POST, which fails if another Job has created the Secret first", () => {
  expect(requests({ authSecret: "db-auth", labels: { team: "shop" } })).toEqual([
    {
      method: "POST",
      path: "secrets",
      body: {
        metadata: { name: "db-auth", labels: { team: "shop" }, annotations: KEEP },
        data: { username: base64("admin"), password: base64("text1-of-32"), keyfile: base64("text2-of-756") },
      },
      subject: "secrets/db-auth",
      logLine: "secrets/db-auth: created with username, password, keyfile",
    },
  ]);
});

test("a patch of a Secret sends the resourceVersion that was read, changed values in base64, and null for a removed key", () => {
  const data = { password: "old", uri: "mongodb://%C3%A9:old@db-0/shop", "ca.crt": "old-ca" };
  expect(requests({ users: [{ ...APP_USER, name: "é" }] }, [stored("db-app", { resourceVersion: "7", data })])).toEqual(
    [
      {
        method: "PATCH",
        path: "secrets/db-app",
        body: {
          metadata: { name: "db-app", resourceVersion: "7", labels: {}, annotations: {} },
          data: { username: base64("é"), "ca.crt": null },
        },
        subject: "secrets/db-app",
        logLine: "secrets/db-app: set username, ca.crt",
      },
    ],
  );
});

test("the Secrets Job's patch of a volume claim from a restore sends the resourceVersion that was read, and only annotations", () => {
  expect(requests({}, [], [restoredClaim("data-db-0", "3")])).toEqual([
    {
      method: "PATCH",
      path: "persistentvolumeclaims/data-db-0",
      body: { metadata: { name: "data-db-0", resourceVersion: "3", annotations: { [LAST_APPLIED]: null } } },
      subject: "persistentvolumeclaims/data-db-0",
      logLine: "persistentvolumeclaims/data-db-0: set its annotations",
    },
  ]);
});

test("the Secrets Job patches volume claims before Secrets, and each patch sends the resourceVersion of its own object", () => {
  const secrets = [stored("db-auth", { resourceVersion: "4" }), stored("db-app", { resourceVersion: "3" })];
  const claims = [restoredClaim("data-db-0", "1"), restoredClaim("data-db-1", "2")];
  const planned = requests({ authSecret: "db-auth", users: [APP_USER] }, secrets, claims);
  expect(planned.map(({ path, body }) => `${path} ${body.metadata.resourceVersion}`)).toEqual([
    "persistentvolumeclaims/data-db-0 1",
    "persistentvolumeclaims/data-db-1 2",
    "secrets/db-app 3",
    "secrets/db-auth 4",
  ]);
});

const NOTICE = "secrets/ours has no key password yet. Once it has, the sidecar copies the password into db-app.";

test.each([
  ["logs a notice about a missing password for a user whose existingSecret is missing", "ours", [], [NOTICE]],
  [
    "logs a notice about a missing password for a user whose existingSecret has no password",
    "ours",
    [stored("ours")],
    [NOTICE],
  ],
  [
    "logs no notice about a missing password for a user whose existingSecret has a password",
    "ours",
    [stored("ours", { data: { password: "p" } })],
    [],
  ],
  ["logs no notice about a missing password for a user whose password is generated", undefined, [], []],
])("the Secrets Job %s", (_name, existingSecret, secrets, notices) =>
  expect(missingPasswordNotices(wantedWith({ users: [{ ...APP_USER, existingSecret }] }), byName(...secrets))).toEqual(
    notices,
  ),
);
