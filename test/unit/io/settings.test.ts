// Tests how the sidecar's settings are read from environment variables: defaults, aliases, invalid values, secrets and keyfiles.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { formatSelector } from "../../../src/discovery/selector.js";
import { loginOptions } from "../../../src/io/mongo/access.js";
import { unknownSettings } from "../../../src/io/settings/environment.js";
import { readSettings } from "../../../src/io/settings/settings.js";

const directory = mkdtempSync(join(tmpdir(), "sidecar-config-"));
afterAll(() => rmSync(directory, { recursive: true }));
const file = (content: string) => (writeFileSync(join(directory, "secret"), content), join(directory, "secret"));
const comparable = (env) =>
  JSON.stringify(readSettings(env), (key, value) =>
    key === "variables" ? undefined : typeof value === "function" ? value() : value,
  );

test("settings that are unset or blank get their documented defaults", () => {
  expect(readSettings({ MONGO_PORT: "", KUBE_NAMESPACE: " " })).toMatchObject({
    discovery: { domain: "cluster.local", requireReady: true, port: undefined, namespace: undefined },
    policy: {
      sleepMs: 5000,
      unhealthyMs: 15_000,
      deadMs: 300_000,
      stableMs: 10_000,
      bootstrap: "auto",
      recovery: "safe",
    },
    access: { tls: undefined },
    httpPort: 9927,
  });
});

test.each([
  ["a=b", "MONGO_SIDECAR_POD_LABELS", "KUBERNETES_POD_LABELS"],
  ["db", "KUBE_NAMESPACE", "KUBERNETES_NAMESPACE"],
  ["svc", "KUBERNETES_MONGO_SERVICE_NAME", "KUBERNETES_SERVICE_NAME", "KUBE_MONGO_SERVICE_NAME"],
  ["k8s.test", "KUBERNETES_CLUSTER_DOMAIN", "KUBE_CLUSTER_DOMAIN"],
  ["27018", "MONGO_PORT", "MONGODB_PORT"],
  ["0.5", "MONGO_SIDECAR_SLEEP_SECONDS", "SIDECAR_SLEEP_SECONDS", "MONGODB_LOOP_SLEEP_SECONDS"],
  ["30", "MONGO_SIDECAR_UNHEALTHY_SECONDS", "SIDECAR_UNHEALTHY_SECONDS", "MONGODB_UNHEALTHY_SECONDS"],
  ["true", "CONFIG_SVR", "MONGO_CONFIG_SVR", "MONGODB_CONFIG_SVR"],
  ["app", "MONGODB_DATABASE", "MONGO_AUTH_SOURCE", "MONGODB_AUTHDB"],
  ["true", "MONGO_SSL_ENABLED", "MONGO_TLS", "MONGODB_TLS"],
])(
  "the setting value %j is read the same from %s and from each alias of that variable, even with spaces around the value",
  (value, name, ...aliases) => {
    expect(comparable({ [name]: value })).not.toBe(comparable({}));
    for (const alias of aliases)
      expect(comparable({ [alias]: ` ${value}\n`, [name]: "" })).toBe(comparable({ [name]: value }));
  },
);

test("the login and TLS variables of the original sidecar's forks are accepted, and MONGO_TLS_IDENTITY_CHECK=false allows invalid host names", () => {
  const original = {
    MONGODB_USERNAME: "u",
    MONGODB_PASSWORD: "p",
    MONGO_SSL_ENABLED: "1",
    MONGO_SSL_ALLOW_INVALID_CERTIFICATES: "y",
    MONGO_SSL_ALLOW_INVALID_HOSTNAMES: "Yes",
  };
  const fork = {
    MONGO_USERNAME: "u",
    MONGO_PASSWORD: "p",
    MONGO_TLS: "TRUE",
    MONGODB_TLS_ALLOW_INVALID_CERTIFICATES: "true",
    MONGO_DATABASE: "ignored",
  };
  expect(comparable({ ...fork, MONGO_TLS_IDENTITY_CHECK: "false" })).toBe(comparable(original));
  expect(comparable({ ...fork, MONGODB_TLS_ALLOW_INVALID_HOSTNAMES: "true", MONGO_TLS_IDENTITY_CHECK: "no" })).toBe(
    comparable(original),
  );
});

test("a service link variable that Kubernetes injects is neither read as a setting nor reported as unknown", () => {
  const links = {
    MONGO_PORT: "tcp://10.96.0.5:27017",
    MONGO_SIDECAR_PORT: "tcp://10.96.0.6:9927",
    MONGO_SIDECAR_SERVICE_HOST: "10.96.0.6",
  };
  expect(readSettings(links).discovery.port).toBeUndefined();
  expect(unknownSettings({ ...links, MONGO_SIDECAR_SLEEP: "1", MONGO_SIDECAR_DRY_RUN: "1" })).toEqual([
    "MONGO_SIDECAR_SLEEP",
  ]);
});

test("MONGO_SIDECAR_POD_LABELS accepts spaces, and every form of Kubernetes label selector", () => {
  const { selector } = readSettings({
    MONGO_SIDECAR_POD_LABELS: " role = mongo, tier in (a, b),!canary,env!=test,",
  }).discovery;
  expect(formatSelector(selector)).toBe("role=mongo,tier in (a,b),!canary,env!=test");
});

test.each([
  ["MONGO_PORT is above 65535", { MONGO_PORT: "70000" }, 'MONGO_PORT is "70000": expected a port from 1 to 65535.'],
  [
    "MONGO_SIDECAR_SLEEP_SECONDS is given with a unit",
    { MONGO_SIDECAR_SLEEP_SECONDS: "5s" },
    'MONGO_SIDECAR_SLEEP_SECONDS is "5s": expected a number of seconds',
  ],
  ["MONGO_SIDECAR_SLEEP_SECONDS is 0", { MONGO_SIDECAR_SLEEP_SECONDS: "0" }, "from 0.01"],
  ["MONGO_TLS is neither true nor false", { MONGO_TLS: "maybe" }, 'MONGO_TLS is "maybe": expected true or false'],
  [
    "MONGO_SIDECAR_BOOTSTRAP names an unknown mode",
    { MONGO_SIDECAR_BOOTSTRAP: "always" },
    "expected one of auto, eager, never",
  ],
  [
    "MONGO_SIDECAR_POD_LABELS is written as YAML, and not as a label selector",
    { MONGO_SIDECAR_POD_LABELS: "role: mongo" },
    "expected a label selector",
  ],
  ["MONGO_SIDECAR_POD_LABELS is only a comma", { MONGO_SIDECAR_POD_LABELS: "," }, "expected a label selector"],
  [
    "KUBE_NAMESPACE and its alias KUBERNETES_NAMESPACE disagree",
    { KUBE_NAMESPACE: "a", KUBERNETES_NAMESPACE: "b" },
    /KUBE_NAMESPACE and KUBERNETES_NAMESPACE .* disagree/,
  ],
  ["MONGODB_USERNAME is set without a password", { MONGODB_USERNAME: "u" }, "without MONGODB_PASSWORD"],
  [
    "MONGO_TLS_CA names a file that does not exist",
    { MONGO_TLS_CA: "/no/such/file" },
    'MONGO_TLS_CA is "/no/such/file": expected a readable file (ENOENT)',
  ],
  [
    "MONGO_SIDECAR_KEYFILE names no readable file",
    { MONGO_SIDECAR_KEYFILE: "keyfile" },
    "is not shown, in case it is the secret itself: expected a readable file",
  ],
  ["X.509 login is chosen without MONGO_TLS_CERT", { MONGO_AUTH_MECHANISM: "mongodb-x509" }, "MONGO_TLS_CERT"],
])("the sidecar's settings are refused, with a message that explains the fault, if %s", (_name, env, message) => {
  expect(() => readSettings(env)).toThrow(message);
});

test("an error about a setting never quotes a password or a key", () => {
  for (const env of [
    { MONGODB_PASSWORD: "hunter2", MONGO_PASSWORD: "hunter3" },
    { MONGODB_PASSWORD_FILE: "hunter2" },
    { MONGO_SIDECAR_KEYFILE: "/hunter2+abc" },
  ]) {
    expect(() => readSettings(env)).toThrow(/^(?!.*hunter)/);
  }
});

test("a password from a file keeps its spaces, loses its line end, and is read again for each login", () => {
  const { access } = readSettings({ MONGODB_USERNAME: " admin\n", MONGODB_PASSWORD_FILE: file("\uFEFF p@ss:/% \r\n") });
  expect(loginOptions(access)).toEqual([{ auth: { username: "admin", password: " p@ss:/% " }, authSource: "admin" }]);
  file("next\n  \n");
  expect(loginOptions(access)[0].auth.password).toBe("next");
});

test.each([
  ["one key with spaces and line ends in it", "abc def\r\nghi\n"],
  ["a YAML list whose first key is quoted", '- "abcdefghi"\n- newerkey\n'],
  ["a YAML list with a comment and a key over two lines", "# rotation\n- abcdef\n  ghi\n- newerkey\n"],
  ["a YAML list in brackets", "[abcdefghi, newerkey]"],
  ["a YAML document with a comment after its only key", "---\n- 'abcdefghi' # old\n"],
])("from a keyfile that is %s, the sidecar logs in with the same first key that mongod would use", (_name, text) => {
  expect(loginOptions(readSettings({ MONGO_SIDECAR_KEYFILE: file(text) }).access)[0]).toMatchObject({
    auth: { username: "__system", password: "abcdefghi" },
    authSource: "local",
  });
});

test("a keyfile that is not valid YAML gives an error that does not quote the key", () => {
  expect(() => loginOptions(readSettings({ MONGO_SIDECAR_KEYFILE: file("[hunter2") }).access)).toThrow(
    /^(?!.*hunter).*YAML list/,
  );
});

test("MONGO_SSL, MONGO_SSL_CA and MONGO_SSL_IDENTITY_CHECK, as forks of the original sidecar name them, turn on and configure TLS", () => {
  const { tls } = readSettings({
    MONGO_SSL: "true",
    MONGO_SSL_CA: file("our CA"),
    MONGO_SSL_IDENTITY_CHECK: "false",
  }).access;
  expect([tls.ca(), tls.allowInvalidHostnames]).toEqual(["our CA", true]);
});
