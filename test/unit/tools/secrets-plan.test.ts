// What the Secrets Job writes into each Secret, and that it never replaces a key, a password or the CA.
import { describe, expect, test } from "vitest";
import { InputError } from "../../../src/core/values.js";
import { planSecrets } from "../../../src/tools/secrets/plan.js";
import {
  APP_USER,
  byName,
  fakeGenerator,
  KEEP,
  LAST_APPLIED,
  stored,
  wantedWith,
  WITH_TLS,
} from "./secrets-fixtures.js";

const plan = (values, ...secrets) => planSecrets(wantedWith(values), byName(...secrets), fakeGenerator());
/** Takes the data of the Secrets that exist, and returns the data that the Job would write. Both are keyed by the Secret's name. */
function dataWritten(values, existing = {}) {
  const secrets = Object.entries(existing).map(([name, data]) => stored(name, { data }));
  return Object.fromEntries(plan(values, ...secrets).map(({ name, data }) => [name, data]));
}

const EVERYTHING = { ...WITH_TLS, authSecret: "db-auth", users: [APP_USER] };
const AUTH = { username: "root", password: "old", keyfile: "old-keyfile" };
const CA = { "tls.crt": "old-ca", "tls.key": "old-ca-key" };
const TLS = {
  "ca.crt": "old-ca",
  "tls.crt": "[db-0,db-1]",
  "tls.key": "old-key",
  "tls-combined.pem": "old-key\n[db-0,db-1]",
};
const TLS_LACKING_A_NAME = { ...TLS, "tls.crt": "[db-0]" };
const APP = { username: "app", password: "old", uri: "mongodb://app:old@db-0/shop" };

describe("everything that the Secrets Job plans to write", () => {
  test("the Secrets Job writes no Secret when the chart asks for none", () => expect(plan({})).toEqual([]));

  test("the Secrets Job first protects an earlier chart's Secrets from deletion, then writes the CA, the certificate and the users, and the admin's Secret last", () => {
    const earlier = stored("db-old", { labels: { "app.kubernetes.io/instance": "db" }, annotations: {} });
    const names = plan({ ...EVERYTHING, earlier: ["db-old"] }, earlier).map(({ name }) => name);
    expect(names).toEqual(["db-old", "db-ca", "db-tls", "db-app", "db-auth"]);
  });

  test("a second run of the Secrets Job with the same values writes nothing", () => {
    expect(dataWritten(EVERYTHING, dataWritten(EVERYTHING))).toEqual({});
  });

  test("a new Secret gets the chart's labels and annotations, which cannot turn off the annotations that keep Helm and Argo CD from deleting the Secret", () => {
    const annotations = { note: "ours", "helm.sh/resource-policy": "delete" };
    const [write] = plan({ authSecret: "db-auth", labels: { team: "shop" }, annotations });
    expect([write.labels, write.annotations]).toEqual([{ team: "shop" }, { note: "ours", ...KEEP }]);
  });

  test("the Secret with the admin's login, if an earlier chart rendered it, gets one write from the Secrets Job, with only the labels and annotations that differ", () => {
    const labels = { "app.kubernetes.io/instance": "db" };
    const values = { authSecret: "db-auth", earlier: ["db-auth"], labels: { ...labels, team: "shop" } };
    expect(plan(values, stored("db-auth", { labels, annotations: { [LAST_APPLIED]: "{}" }, data: AUTH }))).toEqual([
      { name: "db-auth", labels: { team: "shop" }, annotations: { ...KEEP, [LAST_APPLIED]: null }, data: {} },
    ]);
  });

  test("whichever keys are missing from the Secrets, the Secrets Job replaces no private key, keyfile, password or CA that exists", () => {
    const whole = { "db-auth": AUTH, "db-ca": CA, "db-tls": TLS_LACKING_A_NAME, "db-app": { password: "old" } };
    const isDerived = (name: string, key: string) => name === "db-tls" && ["tls.crt", "tls-combined.pem"].includes(key);
    const keys = Object.entries(whole).flatMap(([name, data]) => Object.keys(data).map((key) => [name, key]));
    const replaced = [];
    for (let subset = 0; subset < 2 ** keys.length; subset++) {
      const present = keys.filter((_key, index) => subset & (1 << index));
      const existing = {};
      for (const [name, key] of present) (existing[name] ??= {})[key] = whole[name][key];
      try {
        const written = dataWritten(EVERYTHING, existing);
        replaced.push(...present.filter(([name, key]) => !isDerived(name, key) && key in (written[name] ?? {})));
      } catch (error) {
        // When the Job refuses to go on, it writes nothing, so no existing value can have been replaced.
        if (!(error instanceof InputError)) throw error;
      }
    }
    expect(replaced).toEqual([]);
  });
});

describe("the auth Secret", () => {
  test("the Secrets Job gives a new auth Secret the user admin, a password of 32 characters and a keyfile of 756 characters", () => {
    expect(dataWritten({ authSecret: "db-auth" })).toEqual({
      "db-auth": { username: "admin", password: "text1-of-32", keyfile: "text2-of-756" },
    });
  });

  test.each([
    ["username", "admin"],
    ["password", "text1-of-32"],
    ["keyfile", "text1-of-756"],
  ])(
    "the Secrets Job fills in an empty %s in the Secret with the admin's login, and keeps that Secret's other values",
    (key, value) =>
      expect(dataWritten({ authSecret: "db-auth" }, { "db-auth": { ...AUTH, [key]: "" } })).toEqual({
        "db-auth": { [key]: value },
      }),
  );
});

describe("the certificate and its CA", () => {
  const issued = (key: string, ca = "old-ca with old-ca-key") => {
    const certificate = `db [db-0,db-1] for ${key}, signed by ${ca}`;
    return { "tls.crt": certificate, "tls-combined.pem": `${key}\n${certificate}` };
  };

  test("a first install gets a new CA, and a certificate from that CA for every host name that the chart asks for", () => {
    expect(dataWritten(WITH_TLS)).toEqual({
      "db-ca": { "tls.crt": "ca(key1)", "tls.key": "key1" },
      "db-tls": { "ca.crt": "ca(key1)", "tls.key": "key2", ...issued("key2", "ca(key1) with key1") },
    });
  });

  test.each([
    ["the TLS Secret is supplied by someone else", { tlsSecret: "db-tls" }],
    ["the chart names no TLS Secret", { certificate: WITH_TLS.certificate }],
  ])("the Secrets Job writes no CA or certificate when %s", (_name, values) => expect(dataWritten(values)).toEqual({}));

  test("the Secrets Job keeps a certificate that has every host name that the chart asks for, in any letter case, even without the CA's key", () => {
    const values = { ...WITH_TLS, certificate: { ...WITH_TLS.certificate, names: ["DB-0", "db-1"] } };
    const tls = { "ca.crt": "old-ca", "tls.crt": "[db-0,DB-1,db-2]", "tls.key": "old-key" };
    expect(dataWritten(values, { "db-tls": tls })).toEqual({
      "db-tls": { "tls-combined.pem": "old-key\n[db-0,DB-1,db-2]" },
    });
  });

  test.each([
    [
      "for the same private key if the old certificate lacks a host name that the chart asks for",
      TLS_LACKING_A_NAME,
      issued("old-key"),
    ],
    ["for the existing private key if the certificate is missing", { ...TLS, "tls.crt": "" }, issued("old-key")],
    [
      "for a new private key if the TLS Secret has lost its key",
      { ...TLS, "tls.key": "" },
      { "tls.key": "key1", ...issued("key1") },
    ],
    [
      "for the same private key if the TLS Secret has lost its ca.crt",
      { ...TLS, "ca.crt": "" },
      { "ca.crt": "old-ca", ...issued("old-key") },
    ],
  ])("the Secrets Job has the existing CA issue a certificate %s", (_name, tls, expected) =>
    expect(dataWritten(WITH_TLS, { "db-ca": CA, "db-tls": tls })).toEqual({ "db-tls": expected }),
  );

  test("a Secrets Job that finds only the CA, as after an interrupted first run, signs the new certificate with that CA", () => {
    expect(dataWritten(WITH_TLS, { "db-ca": CA })).toEqual({
      "db-tls": { "ca.crt": "old-ca", "tls.key": "key1", ...issued("key1") },
    });
  });

  test("a ca.crt that bundles the chart's CA with other CAs is kept when the certificate is issued again", () => {
    const existing = {
      "db-ca": { ...CA, "tls.crt": "old-ca\n" },
      "db-tls": { ...TLS_LACKING_A_NAME, "ca.crt": "their-ca\nold-ca" },
    };
    expect(dataWritten(WITH_TLS, existing)).toEqual({ "db-tls": issued("old-key", "old-ca\n with old-ca-key") });
  });

  test.each([
    ["the CA's Secret is missing", { "db-tls": TLS_LACKING_A_NAME }],
    ["only the TLS Secret's ca.crt is left", { "db-tls": { "ca.crt": "old-ca" } }],
    ["only the old certificate is left", { "db-tls": { "tls.crt": "[db-0]" } }],
    ["the CA's Secret has no key", { "db-ca": { "tls.crt": "old-ca" } }],
    ["the CA's Secret has no certificate", { "db-ca": { "tls.key": "old-ca-key" } }],
    ["the members trust another CA", { "db-ca": CA, "db-tls": { ...TLS_LACKING_A_NAME, "ca.crt": "their-ca" } }],
  ])("the Secrets Job refuses to issue a certificate, and makes no new CA, when %s", (_name, existing) =>
    expect(() => dataWritten(WITH_TLS, existing)).toThrow(
      new InputError(
        "The Secret db-tls needs a certificate for db-0, db-1, and db-ca does not hold the key of its CA. " +
          "Nothing was changed. For a new CA, upgrade with replicas=0, delete those Secrets, and upgrade again.",
      ),
    ),
  );
});

describe("a user's Secret", () => {
  const userData = (user, existing = {}, values = {}) =>
    dataWritten({ users: [{ ...APP_USER, ...user }], ...values }, existing)["db-app"];

  test("a new database user's Secret gets the user name, a new password and a connection string", () => {
    expect(userData({})).toEqual({
      username: "app",
      password: "text1-of-32",
      uri: "mongodb://app:text1-of-32@db-0/shop",
    });
  });

  test("the connection strings in a user's Secret are updated when the set's addresses change, and keep the password", () => {
    expect(userData({ address: "db-1/shop", externalAddress: "example.com/shop" }, { "db-app": APP })).toEqual({
      uri: "mongodb://app:old@db-1/shop",
      "external-uri": "mongodb://app:old@example.com/shop",
    });
  });

  test("a user's Secret loses external-uri and ca.crt when external access and TLS are turned off", () => {
    const existing = { "db-app": { ...APP, "external-uri": "mongodb://example.com", "ca.crt": "old-ca" } };
    expect(userData({}, existing)).toEqual({ "external-uri": null, "ca.crt": null });
  });

  test("a connection string escapes the user's name and password, and omits the line end of a stored password", () => {
    expect(userData({ name: "Ann O'Neil" }, { "db-app": { password: "p@:/é!(*)\n" } })).toEqual({
      username: "Ann O'Neil",
      uri: "mongodb://Ann%20O%27Neil:p%40%3A%2F%C3%A9%21%28%2A%29@db-0/shop",
    });
  });

  test("the password in a user's existingSecret is copied to the user's Secret, without its line end", () => {
    expect(userData({ existingSecret: "ours" }, { "db-app": APP, ours: { password: "given\r\n" } })).toEqual({
      password: "given",
      uri: "mongodb://app:given@db-0/shop",
    });
  });

  test("a user whose existingSecret does not exist yet gets no generated password, and a connection string without a login", () => {
    expect(userData({ existingSecret: "ours" })).toEqual({ username: "app", uri: "mongodb://db-0/shop" });
  });

  test("a user whose existingSecret has been deleted keeps the password that the Secrets Job had copied from that Secret", () => {
    expect(userData({ existingSecret: "ours" }, { "db-app": APP })).toBeUndefined();
  });

  test.each([
    ["the CA that the Secrets Job makes in the same run", WITH_TLS, {}, "ca(key1)"],
    ["the CA of mongod's existing certificate", WITH_TLS, { "db-tls": TLS }, "old-ca"],
    [
      "the CA of a TLS Secret that someone else supplies",
      { tlsSecret: "ours" },
      { ours: { "ca.crt": "their-ca" } },
      "their-ca",
    ],
  ])("a user's Secret gets %s as ca.crt", (_name, values, existing, ca) =>
    expect(userData({}, { "db-app": APP, ...existing }, values)).toEqual({ "ca.crt": ca }),
  );

  test("a user's Secret keeps its ca.crt while a TLS Secret that someone else supplies is missing", () => {
    expect(userData({}, { "db-app": { ...APP, "ca.crt": "their-ca" } }, { tlsSecret: "ours" })).toBeUndefined();
  });
});
