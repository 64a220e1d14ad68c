// One run of the Secrets Job against a fake Kubernetes API: what it sends and logs, and where it stops after an error.
import { expect, test } from "vitest";
import { ApiError } from "../../../src/io/kube/error.js";
import { runJob } from "../../../src/tools/secrets/job.js";
import { APP_USER, fakeGenerator, wantedWith, WITH_TLS } from "./secrets-fixtures.js";

const RESTORED_CLAIM = {
  metadata: { name: "data-db-0", resourceVersion: "3", annotations: { "helm.sh/resource-policy": "keep" } },
};

/** `replies` is keyed by method and path, and an Error in it is thrown. Any other Secret is missing, and any other write succeeds. */
async function run(values, replies = {}) {
  const [writes, log] = [[], []];
  const allReplies = { "GET persistentvolumeclaims": { items: [] }, ...replies };
  async function call(path: string, { method = "GET", body } = {}) {
    if (method !== "GET") writes.push([method, path, body.metadata.resourceVersion]);
    const reply = allReplies[`${method} ${path}`] ?? (method === "GET" ? new ApiError(404, "404 not found") : {});
    if (reply instanceof Error) throw reply;
    return reply;
  }
  const failure = await runJob({ call }, wantedWith(values), fakeGenerator(), (line) => log.push(line)).catch(
    ({ message }) => message,
  );
  return { writes, log, failure };
}

test("the chart's Secrets Job patches each existing object at the resourceVersion that it read, creates the missing Secrets, and logs each write", async () => {
  const values = { authSecret: "db-auth", users: [{ ...APP_USER, existingSecret: "ours" }] };
  const replies = {
    "GET secrets/db-auth": { metadata: { name: "db-auth", resourceVersion: "7" }, data: { password: "b2xk" } },
    "GET persistentvolumeclaims": { items: [RESTORED_CLAIM] },
  };
  expect(await run(values, replies)).toEqual({
    writes: [
      ["PATCH", "persistentvolumeclaims/data-db-0", "3"],
      ["POST", "secrets", undefined],
      ["PATCH", "secrets/db-auth", "7"],
    ],
    log: [
      "persistentvolumeclaims/data-db-0: set its annotations",
      "secrets/db-app: created with username, uri",
      "secrets/db-auth: set username, keyfile",
      "secrets/ours has no key password yet. Once it has, the sidecar copies the password into db-app.",
      "The Secrets are up to date.",
    ],
  });
});

test.each([
  ["403 forbidden", new ApiError(403, "403 forbidden")],
  ["socket hang up", new Error("socket hang up")],
])("the Secrets Job writes nothing when reading a Secret fails with %s", async (cause, error) =>
  expect(await run({ authSecret: "db-auth" }, { "GET secrets/db-auth": error })).toEqual({
    writes: [],
    log: [],
    failure: `Could not read secrets/db-auth: ${cause}`,
  }),
);

test.each([
  ["409 Conflict", new ApiError(409, '409 a webhook quotes {"tls.key":"a2V5MQ=="}')],
  ["socket hang up", new Error("socket hang up")],
])(
  "the Secrets Job stops at a write that fails with %s, and its error quotes no data from the Secret",
  async (cause, error) =>
    expect(await run(WITH_TLS, { "POST secrets": error })).toEqual({
      writes: [["POST", "secrets", undefined]],
      log: [],
      failure: `Could not write secrets/db-ca: ${cause}`,
    }),
);

test("a Secrets Job that refuses to issue a certificate writes nothing, not even a volume claim's annotations", async () => {
  const replies = {
    "GET secrets/db-tls": { metadata: { name: "db-tls" }, data: { "ca.crt": "b2xk" } },
    "GET persistentvolumeclaims": { items: [RESTORED_CLAIM] },
  };
  expect(await run(WITH_TLS, replies)).toEqual({
    writes: [],
    log: [],
    failure: expect.stringContaining("Nothing was changed."),
  });
});
