// Tests how logins change over the life of a Helm release. The sidecar runs beside a real mongod with the chart's Role, settings and list of users.
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfigFor } from "../support/fake-api.js";
import { INTERNAL, KEY, rolesOf } from "../support/login.js";
import { until } from "../support/wait.js";
import { Release } from "./chart-release.js";

const user = (name: string, more = {}) => ({ name, database: "shop", roles: ["readWrite"], ...more });

/** Installs the chart, and starts one pod. `upgrade` and `edit` also update the pod's mounted files, as a kubelet would. */
async function runningRelease(values, prepare = async (_release: Release) => {}) {
  const release = await Release.create();
  const { bed, api } = release;
  const mount = async () => {
    const { auth } = await release.secrets();
    const { data } = await api.call("GET", "configmaps/db-mongo-users");
    return {
      "/auth/keyfile": bed.options.keyFile,
      "/auth/username": bed.file("username", auth.username),
      "/auth/password": bed.file("password", auth.password),
      "/declared/users.yaml": bed.file("users.yaml", data["users.yaml"]),
    };
  };
  Object.assign(bed.options, { keyFile: bed.file("keyfile", KEY), client: INTERNAL });
  await prepare(release);
  await release.install(values);
  const files = await mount();
  const { initContainers } = (await api.call("GET", "statefulsets/db-mongo")).spec.template.spec;
  for (const { name, value } of initContainers.at(-1).env)
    if (value in files || name.includes("PASSWORD")) bed.env[name] = files[value] ?? value;
  const { token } = (await api.call("POST", "serviceaccounts/db-mongo/token", { spec: {} })).status;
  bed.env.KUBECONFIG = bed.file("chart", kubeconfigFor(process.env.TEST_API_SERVER, api.namespace, { token }));
  const [pod] = await bed.form(1);
  return {
    release,
    pod,
    token,
    upgrade: (next) => release.install(next).then(mount),
    edit: (name: string, stringData) => api.call("PATCH", `secrets/${name}`, { stringData }).then(mount),
    /** Connects with the login and the database in a Secret's connection string. The hosts and the options are replaced. */
    connect: async (secret: string, key = "uri") => {
      const uri = (await release.secrets())[secret][key].replace(
        /@[^/]+(.*)\?.*/,
        `@127.0.0.1:${pod.port}$1?directConnection=true`,
      );
      const client = new MongoClient(uri);
      onTestFinished(() => client.close());
      await client.db().command({ connectionStatus: 1 });
      return client;
    },
  };
}

test("once a user's password is edited in its Secret, the connection strings in that Secret log in again without an upgrade", async () => {
  const { release, pod, token, edit, connect } = await runningRelease({ auth: { users: [user("app")] } });
  await until(() => connect("user-app"));
  const { uri } = (await release.secrets())["user-app"];
  const password = "p@ss w/rd $& é";
  await edit("db-mongo-user-app", { password: `${password}\r\n`, "external-uri": uri });
  await until(() => rolesOf(pod, "app", password, "shop"));
  for (const key of ["uri", "external-uri"]) await until(() => connect("user-app", key), 20);
  const after = (await release.secrets())["user-app"];
  expect([after.password, after.uri.split("@")[1]]).toEqual([`${password}\r\n`, uri.split("@")[1]]);
  expect(JSON.stringify([release.bed.lines, await pod.sidecar.status()])).not.toMatch(/p@ss|p%40ss/);
  await expect(release.api.call("PATCH", "secrets/db-mongo-auth", {}, token)).rejects.toMatchObject({ status: 403 });
});

test("a user's existingSecret may hold the password under a key other than password, and a change there reaches the Secret that the chart makes for the user", async () => {
  const { release, pod, token, edit, connect } = await runningRelease(
    { auth: { users: [user("app", { existingSecret: "ours", passwordKey: "DB_PASS" })] } },
    async ({ api }) =>
      api.call("POST", "secrets", {
        metadata: { name: "ours" },
        stringData: { DB_PASS: "first\n", password: "another" },
      }),
  );
  expect((await release.secrets())["user-app"].password).toBe("first");
  await until(() => rolesOf(pod, "app", "first", "shop"));
  await edit("ours", { DB_PASS: "second" });
  await until(async () => (await release.secrets())["user-app"].password === "second");
  await connect("user-app");
  await expect(release.api.call("PATCH", "secrets/ours", {}, token)).rejects.toMatchObject({ status: 403 });
});

test("the administrator's password in MongoDB changes when the administrator's Secret is edited, and its roles stay as they are", async () => {
  const { release, pod, edit } = await runningRelease({});
  const { password } = (await release.secrets()).auth;
  await until(() => rolesOf(pod, "admin", password));
  await pod.run({ grantRolesToUser: "admin", roles: ["read"] });
  await edit("db-mongo-auth", { password: "the next one\n" });
  expect(await until(() => rolesOf(pod, "admin", "the next one"), 20)).toHaveLength(2);
});

test("during the runbook's password rotation the old and the new user can both log in, and the user that is removed from auth.users then loses its access", async () => {
  const { upgrade, connect } = await runningRelease({ auth: { users: [user("app")] } });
  const write = (client) => client.db().collection("orders").insertOne({});
  const before = await until(() => connect("user-app"));
  await upgrade({ auth: { users: [user("app"), user("app-2")] } });
  const after = await until(() => connect("user-app-2"));
  await write(before);
  await upgrade({ auth: { users: [user("app-2")] } });
  await until(
    () =>
      write(before).then(
        () => false,
        () => true,
      ),
    20,
  );
  await expect(connect("user-app")).rejects.toThrow("Authentication failed");
  await write(after);
});

test("the MongoDB user of the Prometheus exporter may run the commands that the exporter's collectors send, and may not read the data", async () => {
  const { connect } = await runningRelease({ metrics: { exporter: { enabled: true } } });
  const client = await until(() => connect("user-sidecar-exporter"));
  for (const command of ["getDiagnosticData", "serverStatus", "replSetGetStatus", "replSetGetConfig", "getCmdLineOpts"])
    await client.db("admin").command({ [command]: 1 });
  await client.db("local").collection("oplog.rs").findOne();
  await expect(client.db("shop").collection("orders").findOne()).rejects.toMatchObject({ code: 13 });
});
