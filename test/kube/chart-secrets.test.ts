// Tests that no way of installing or upgrading the chart replaces or deletes a key, a password, a CA or a restored claim.
import { X509Certificate } from "node:crypto";
import { dirname } from "node:path";
import { MongoClient } from "mongodb";
import { expect, test } from "vitest";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { FORMAT_1, FORMAT_2 } from "../support/release.js";
import { kubeconfigFor } from "../support/fake-api.js";
import { CHART_OPTIONS } from "../support/testbed.js";
import { objectsOf, Release, render } from "./chart-release.js";

const user = (name: string, more = {}) => ({ name, database: "shop", roles: ["readWrite"], ...more });
const VALUES = { tls: { enabled: true }, auth: { users: [user("app")] } };
const EXTERNAL = { external: { enabled: true, type: "ClusterIP", sourceRanges: ["0.0.0.0/0"] } };
const loginIn = (uri: string) => {
  const { username, password, source } = new MongoClient(uri).options.credentials;
  return { username, password, source };
};
/** The names of the objects that Argo CD would delete once the chart stops rendering them: those without the Prune=false annotation. */
const prunable = (objects) =>
  objects
    .filter(({ metadata }) => !metadata.annotations?.["argocd.argoproj.io/sync-options"]?.includes("Prune=false"))
    .map(({ metadata }) => metadata.name);

/**
 * Asserts that `openssl verify -x509_strict`, which is as strict as any client, accepts the certificate for both a server and a
 * client.
 */
async function expectTrusted({ bed }: Release, tls, host: string) {
  const files = ["-CAfile", bed.file("ca.crt", tls["ca.crt"]), bed.file("tls.crt", tls["tls.crt"])];
  for (const purpose of ["sslserver", "sslclient"])
    expect(
      await runToEnd("openssl", ["verify", "-x509_strict", "-purpose", purpose, "-verify_hostname", host, ...files]),
    ).toMatchObject({ code: 0 });
  expect(tls["tls-combined.pem"]).toBe(`${tls["tls.key"]}\n${tls["tls.crt"]}`);
}

test("rendering the chart twice gives the same bytes, and the output holds no Secret", async () => {
  const values = { ...VALUES, ...EXTERNAL, restore: { snapshots: ["monday"] } };
  expect((await render(values)) === (await render(values))).toBe(true);
  expect((await objectsOf(values)).map(({ kind }) => kind)).not.toContain("Secret");
});

test("applying the rendered chart again, with the same or other values, changes no key, password or CA", async () => {
  const release = await Release.create();
  const values = { ...VALUES, tolerations: [{ key: "database", operator: "Exists" }] };
  await release.apply(values);
  const first = await release.secrets();
  expect(Object.keys(first)).toEqual(["auth", "ca", "tls", "user-app"]);
  await expectTrusted(release, first.tls, `db-mongo-2.db-mongo.${release.api.namespace}.svc.cluster.local`);
  await release.kubectl("delete", "jobs", "--selector=app.kubernetes.io/name=mongo-secrets");
  await release.apply(values);
  await release.apply(values);
  expect(await release.secrets()).toEqual(first);

  await release.apply({ ...values, ...EXTERNAL, replicas: 2, sidecar: { image: "example.com/sidecar:2" } });
  const { auth, ca, tls, "user-app": app } = await release.secrets();
  expect([auth, ca, tls["ca.crt"], tls["tls.key"]]).toEqual([
    first.auth,
    first.ca,
    first.tls["ca.crt"],
    first.tls["tls.key"],
  ]);
  await expectTrusted(release, tls, "db-mongo-1.example.com");
  const login = `mongodb://app:${first["user-app"].password}@`;
  expect(app).toEqual({
    ...first["user-app"],
    uri: first["user-app"].uri.replace(/,db-mongo-2[^/]+/, ""),
    "external-uri": `${login}db-mongo-0.example.com:27017,db-mongo-1.example.com:27017/shop?replicaSet=rs0&connectTimeoutMS=2000&heartbeatFrequencyMS=500&tls=true`,
  });
  for (const secret of [auth.password, auth.keyfile, app.password, "PRIVATE KEY"])
    expect(release.log).not.toContain(secret);
});

test("helm upgrade, rollback, uninstall and a new install keep every Secret, including the Secret of a removed user", async () => {
  const release = await Release.create();
  await release.install(VALUES);
  const first = await release.secrets();
  await release.install({ auth: { users: [user("other")] }, replicas: 0 });
  await release.helm("rollback", "db");
  await release.helm("uninstall", "db");
  expect(await release.secrets()).toMatchObject(first);
  await release.install(VALUES);
  expect(await release.secrets()).toEqual({ ...first, "user-other": expect.anything() });
  expect(await release.kubectl("get", "serviceaccounts,roles", "-o=name")).not.toContain("secrets");
});

test("an earlier release whose chart rendered its Secrets keeps them all through an upgrade, a rollback and another upgrade", async () => {
  const release = await Release.create();
  await release.install(
    { ...VALUES, waitForSet: false, auth: { users: [user("app"), user("leaves")] } },
    release.chartOf(FORMAT_2),
  );
  const first = await release.secrets();
  await release.install(VALUES);
  const uri = first["user-app"].uri.replace("=rs0", `=rs0${CHART_OPTIONS}`);
  expect(await release.secrets()).toEqual({ ...first, "user-app": { ...first["user-app"], uri } });
  expect(prunable((await release.api.call("GET", "secrets?fieldSelector=type=Opaque")).items)).toEqual([]);
  // Helm 4 rolls back a changed `uri` only with --force-conflicts, and Helm 3 rolls back a kept object only at the second attempt.
  await release.helm("rollback", "db", "1").catch(({ message }) => {
    expect(message).toMatch(/no Secret with the name|conflict with "mongo-k8s-sidecar" using v1: .data.uri/);
    return release.helm("rollback", "db", "1", ...(message.includes("conflict") ? ["--force-conflicts"] : []));
  });
  expect(await release.secrets()).toEqual(first);

  await release.install({ ...VALUES, ...EXTERNAL });
  const { auth, ca, tls, "user-app": app } = await release.secrets();
  expect([auth, ca, tls["ca.crt"], app.password]).toEqual([
    first.auth,
    first.ca,
    first.tls["ca.crt"],
    first["user-app"].password,
  ]);
  await expectTrusted(release, tls, "db-mongo-0.example.com");
});

test("an earlier release that did not keep its CA's key keeps its certificate, and an upgrade that needs new DNS names fails and changes no Secret", async () => {
  const release = await Release.create();
  await release.install({ tls: { enabled: true } }, release.chartOf(FORMAT_1));
  const first = await release.secrets();
  await expect(release.install({ ...VALUES, ...EXTERNAL })).rejects.toThrow();
  expect(release.log).toContain("db-mongo-ca does not hold the key of its CA");
  expect(await release.secrets()).toEqual(first);

  await release.install(VALUES);
  const after = await release.secrets();
  expect(after).toMatchObject({ ...first, "user-app": { "ca.crt": first.tls["ca.crt"] } });
  expect(Object.keys(after)).toEqual(["auth", "tls", "user-app"]);

  await release.install({ ...VALUES, ...EXTERNAL, replicas: 0 });
  await release.api.remove("secrets", "db-mongo-tls");
  await release.install({ ...VALUES, ...EXTERNAL });
  const { auth, tls, "user-app": app } = await release.secrets();
  expect([auth, app["ca.crt"]]).toEqual([first.auth, tls["ca.crt"]]);
  await expectTrusted(release, tls, "db-mongo-0.example.com");
});

test("a Secret that an earlier chart generated is kept by an upgrade that names it as tls.existingSecret", async () => {
  const release = await Release.create();
  await release.install({ tls: { enabled: true } }, release.chartOf(FORMAT_1));
  const first = await release.secrets();
  await release.install({ tls: { enabled: true, existingSecret: "db-mongo-tls" } });
  expect(await release.secrets()).toEqual(first);
});

test("Secrets Jobs that run at the same time agree on one CA and one password, and may not read any Secret but the chart's own", async () => {
  const release = await Release.create();
  await release.kubectl("create", "secret", "generic", "theirs", "--from-literal=password=x");
  await release.kubectl(
    "apply",
    "-f",
    release.bed.file("render.yaml", await render(VALUES, undefined, release.api.namespace)),
  );
  const { token, run } = await release.containerOf((await release.jobs())[0]);
  const raced = await Promise.all([run(), run(), run()]);
  const first = await release.secrets();
  expect(
    raced
      .map(({ stdout }) => stdout)
      .join("")
      .match(/db-mongo-ca: /g),
  ).toHaveLength(1);
  expect(await run()).toMatchObject({ code: 0 });
  const secrets = await release.secrets();
  expect(secrets).toMatchObject(first);
  expect(new X509Certificate(secrets.tls["tls.crt"]).verify(new X509Certificate(secrets.ca["tls.crt"]).publicKey)).toBe(
    true,
  );
  for (const [method, path] of [
    ["GET", "secrets"],
    ["GET", "secrets/theirs"],
    ["DELETE", "secrets/db-mongo-auth"],
  ])
    await expect(release.api.call(method, path, undefined, token)).rejects.toMatchObject({ status: 403 });

  // The Job must fail when it cannot read a Secret, and must not treat that Secret as missing.
  const rules = [{ apiGroups: [""], resources: ["secrets"], verbs: ["create", "patch"] }];
  await release.api.call("PATCH", "roles/db-mongo-secrets", { rules });
  await expect
    .poll(run, { timeout: 20_000 })
    .toMatchObject({ code: 1, stderr: expect.stringContaining("Could not read") });
  expect(await release.secrets()).toEqual(secrets);
});

test("the commands in the chart's notes print connection strings with the right login, whatever characters the name and password have", async () => {
  const release = await Release.create();
  const [name, password] = ["Ann O'Neil: #1 $$ $(HOME) é", "p@ss w+rd/é%0A:"];
  const given = [
    `--from-literal=password=${password}\n`,
    "--from-literal=username=root\n",
    "--from-literal=keyfile=secret",
  ];
  await release.kubectl("create", "secret", "generic", "ours", ...given);
  const users = [user(name), user("ops", { existingSecret: "ours" })];
  const notes = await release.install({ auth: { existingSecret: "ours", users } });
  const { bed, api } = release;
  const KUBECONFIG = bed.file(
    "notes",
    kubeconfigFor(process.env.TEST_API_SERVER, "default", { token: process.env.TEST_API_TOKEN }),
  );
  const env = { KUBECONFIG, HOME: bed.directory, PATH: `${dirname(findTool("kubectl"))}:${process.env.PATH}` };
  const { stdout } = await runToEnd("sh", ["-ec", notes.match(/kubectl .* get secret .*/g).join("\n")], { env });
  const uris = stdout.trim().split("\n");
  expect(uris.map(loginIn)).toEqual([
    { username: "root", password, source: "admin" },
    { username: name, password: (await release.secrets())["user-ann-o-neil-1-home"].password, source: "shop" },
    { username: "ops", password, source: "shop" },
  ]);
  expect(uris[0]).toContain(`@db-mongo-0.db-mongo.${api.namespace}.svc.cluster.local,`);
});

test("volume claims made from snapshots are protected from Argo CD's and Helm's pruning, and a pod that is added later starts on an empty volume", async () => {
  const release = await Release.create();
  const restore = { snapshots: ["monday"] };
  await release.apply({ restore });
  const restored = await release.claims();
  expect(restored[0].spec.dataSource.name).toBe("monday");
  expect(prunable(restored)).toEqual([]);
  await release.apply({ restore, replicas: 5 });
  expect((await release.claims()).length).toBe(restored.length);
});

test("the claims that an earlier release restored are protected from pruning by Argo CD and by kubectl apply --prune", async () => {
  const release = await Release.create();
  const values = { restore: { claims: ["old"] } };
  await release.apply(values, { chart: release.chartOf(FORMAT_2) });
  await release.api.claim("data-db-mongo-other-0", {}, { "helm.sh/resource-policy": "keep" });
  const { auth } = await release.secrets();
  await release.apply({});
  await release.apply({}, { flags: ["--prune", "--selector=app.kubernetes.io/instance=db"] });
  const claims = await release.claims();
  expect(claims.map(({ metadata }) => metadata.deletionTimestamp)).toEqual(Array(4).fill(undefined));
  expect(prunable(claims)).toEqual(["data-db-mongo-other-0"]);
  expect(await release.secrets()).toEqual({ auth });
});
