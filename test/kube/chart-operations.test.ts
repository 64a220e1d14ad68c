// Tests of changes to a running Helm release: what the chart refuses or leaves alone, and what the sidecars and the kubectl
// plugin then do.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { Application } from "../../src/tools/kit/application.js";
import { authority } from "../support/certificates.js";
import { kubeconfigFor } from "../support/fake-api.js";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { INTERNAL, KEY, rolesOf } from "../support/login.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { until } from "../support/wait.js";
import { uriOf } from "../support/backups.js";
import { find, objectsOf, Release } from "./chart-release.js";

const user = (name: string) => ({ name, database: "shop", roles: ["readWrite"] });
const podOf = async (values) => find(await objectsOf(values), "StatefulSet", "db-mongo").spec.template;
const STAGES = [
  { auth: { enabled: false } },
  { auth: { transition: true } },
  {},
  ...["allowTLS", "preferTLS", "requireTLS"].map((mode) => ({ tls: { enabled: true, mode } })),
];

/**
 * Plays the controller and the kubelet: replaces the pods with Ready pods of the current template, each with a service mesh's
 * proxy container.
 */
async function runPods({ api }: Release, ordinals = [0, 1, 2]) {
  const { metadata, spec } = (await api.call("GET", "statefulsets/db-mongo")).spec.template;
  const volumes = [...spec.volumes, { name: "data", emptyDir: {} }];
  for (const name of ordinals.map((ordinal) => `db-mongo-${ordinal}`)) {
    await api.remove("pods", name).catch(() => {});
    const status = { conditions: [{ type: "Ready", status: "True" }] };
    await api.put("pods", {
      metadata: { ...metadata, name },
      spec: { ...spec, volumes, containers: [{ name: "proxy", image: "mesh:1.2" }, ...spec.containers] },
      status,
    });
  }
}

test("the chart refuses an upgrade that skips a stage of turning on login or TLS, or skips a MongoDB release, and names the next step", async () => {
  const release = await Release.create();
  await release.install(STAGES[0]);
  await runPods(release);
  await expect(release.install({})).rejects.toThrow("Set auth.enabled=true,auth.transition=true first");
  await expect(release.install({ ...STAGES[0], ...STAGES[4] })).rejects.toThrow("tls.mode=allowTLS first");
  await release.install({ ...STAGES[1], ...STAGES[3] });
  await runPods(release, [1, 2]);
  await expect(release.install(STAGES[3])).rejects.toThrow(/db-mongo-0 and the restarted pods/);
  await runPods(release, [0]);
  await expect(release.install(STAGES[5])).rejects.toThrow("tls.mode=preferTLS first");
  await release.install({ ...STAGES[4], mongod: { image: "example.com:5000/mongo:6.0.16" } });
  await runPods(release);
  await expect(release.install({ ...STAGES[3], ...STAGES[0] })).rejects.toThrow("auth.transition=true first");
  await expect(release.install(STAGES[4])).rejects.toThrow(/runs MongoDB 6.*mongod.image to 7.0/);
  await expect(release.install({ ...STAGES[4], mongod: { image: "mongo:7.3" } })).rejects.toThrow("to 7.0");
  await release.install({ ...STAGES[0], replicas: 0 });
});

fullRunTest(
  "login and then TLS are turned on in staged rollouts, and the previous stage's clients keep writing through each rollout",
  async () => {
    const bed = await testbed({ api: new KubeApi(), dns: true });
    const pods = await bed.declare(3);
    const issuer = authority(bed.directory, "ours");
    const files = {
      "/private/keyfile": bed.file("keyfile", KEY),
      "/auth/keyfile": bed.file("keyfile", KEY),
      "/auth/username": bed.file("username", "admin"),
      "/auth/password": bed.file("password", "secret"),
      "/tls/ca.crt": issuer.ca,
      "/private/tls.pem": issuer.issue("members", `DNS:*.${pods[0].fullName.replace("mongo-0.", "")}`).pem,
      "/declared/users.yaml": bed.file("users.yaml", "users: []"),
    };
    const here = (text: string) => text.replace(/\/.*/, (path) => files[path]);
    const tls = `&tls=true&tlsCAFile=${issuer.ca}`;
    // The connection string of the client that writes during the rollout to each stage.
    const clients = [uriOf(bed), ...["", "", "", tls].map((options) => uriOf(bed, options, "admin:secret@"))];
    await bed.form(3);
    for (const [index, values] of STAGES.slice(1).entries()) {
      const application = new Application(clients[index], 100);
      try {
        await until(() => application.hasWrittenSince(0));
        const { containers, initContainers } = (await podOf(values)).spec;
        const settings = initContainers.at(-1).env.filter(({ value }) => value in files);
        for (const pod of pods.toReversed()) {
          await pod.delete();
          pod.binary = process.env.MONGOMS_SYSTEM_BINARY;
          pod.mongodArgs = containers[0].args.filter((arg) => /^--(keyFile|transition|tls)/.test(arg)).map(here);
          pod.env = Object.fromEntries(settings.map(({ name, value }) => [name, here(value)]));
          await pod.start();
        }
        const from = performance.now();
        await until(() => application.hasWrittenSince(from));
        bed.options.client = {
          ...INTERNAL,
          ...(index > 2 && { tls: true, tlsCAFile: issuer.ca, tlsAllowInvalidHostnames: true }),
        };
        for (const pod of pods) pod.reconnect();
        await bed.settled(pods);
        for (const { sidecar } of pods) await until(async () => (await sidecar.status()).health === "healthy");
        expect({
          errors: application.errors,
          lost: await application.missingFrom((await bed.primary()).client),
        }).toEqual({ errors: 0, lost: [] });
      } finally {
        application.stop();
      }
    }
    expect((await bed.config()).version).toBeLessThan(10_000);
  },
);

test("adding a user, backups or a feature compatibility version to the chart changes no pod, and a user's password follows its Secret", async () => {
  const first = { auth: { users: [user("app")] } };
  const more = {
    auth: { users: [user("app"), user("other")] },
    backup: { enabled: true, claim: "backups" },
    mongod: { featureCompatibilityVersion: 8 },
  };
  for (const values of [first, more]) expect(await podOf(values)).toEqual(await podOf({}));

  const release = await Release.create();
  const { bed, api } = release;
  const upgrade = async (values) => {
    await release.install(values);
    bed.env.MONGO_SIDECAR_USERS_FILE = bed.file(
      "users.yaml",
      (await api.call("GET", "configmaps/db-mongo-users")).data["users.yaml"],
    );
  };
  await upgrade({});
  const { token } = (await api.call("POST", "serviceaccounts/db-mongo/token", { spec: {} })).status;
  bed.env.KUBECONFIG = bed.file("chart", kubeconfigFor(process.env.TEST_API_SERVER, api.namespace, { token }));
  const [pod] = await bed.form(1);
  await upgrade(more);
  const secrets = await release.secrets();
  expect(await until(() => rolesOf(pod, "other", secrets["user-other"].password, "shop"))).toEqual([
    { role: "readWrite", db: "shop" },
  ]);
  await api.call("PATCH", "secrets/db-mongo-user-app", { stringData: { password: "a new one\r\n" } });
  await until(() => rolesOf(pod, "app", "a new one", "shop"));
  await expect(api.call("GET", "secrets/db-mongo-auth", undefined, token)).rejects.toMatchObject({ status: 403 });

  await api.call("DELETE", "secrets/db-mongo-user-app");
  await until(async () =>
    (await pod.sidecar.status()).findings.some(({ message }) =>
      /User app .*passwordSecret cannot be read/.test(message),
    ),
  );
  await rolesOf(pod, "app", "a new one", "shop");
  expect(bed.lines.join()).not.toContain("a new one");
});

test("the `resync` command replaces a secondary's volume, but refuses the primary, a member that the majority needs, and the only copy of a write", async () => {
  const bed = await testbed({ api: new KubeApi(), claims: true });
  const pods = await bed.form(3);
  await bed.startWriter();
  const plugin = (...args: string[]) =>
    runToEnd(process.execPath, ["dist/plugin.js", "resync", ...args, "-n", bed.api.namespace], {
      env: {
        PATH: `${dirname(findTool("kubectl"))}:${process.env.PATH}`,
        HOME: bed.directory,
        KUBECONFIG: bed.file("admin", bed.api.adminKubeconfig),
      },
    });
  const isDeleted = async ({ name }) =>
    Boolean((await bed.api.call("GET", `persistentvolumeclaims/data-${name}`)).metadata.deletionTimestamp);
  const refusal = (words: RegExp) => ({ code: 1, stdout: expect.stringMatching(words) });
  const former = await bed.primary();
  expect(await plugin(former.name)).toMatchObject(refusal(/is the primary/));
  expect(await plugin("mongo-7")).toMatchObject(refusal(/no pod mongo-7/));

  await former.stopMongod();
  const primary = await bed.primary();
  const other = pods.find((pod) => pod !== primary && pod !== former);
  await until(async () => (await primary.sidecar.status()).lastIncident?.kind === "failover");
  expect(await plugin(other.name, "--discard")).toMatchObject(refusal(/no majority/));
  expect(await plugin(former.name)).toMatchObject(refusal(/only copy/));
  expect(await Promise.all(pods.map(isDeleted))).toEqual([false, false, false]);

  const resynced = plugin(` Pod/${former.name}`, "--discard");
  await until(() => isDeleted(former));
  await until(() =>
    former
      .destroy()
      .catch(({ status }) => status === 404)
      .then((gone) => gone ?? true),
  );
  former.wipe();
  await bed.api.removeClaim(`data-${former.name}`).catch(() => {});
  await former.start();
  expect(await resynced).toMatchObject({ code: 0, stdout: expect.stringContaining("is a healthy member again") });
  await bed.settled(pods);
  await bed.assertSafe();
  await until(async () => (await bed.writer.missingFrom(former.client)).length === 0);
});

const BITNAMI = load(readFileSync("k8s-examples/from-bitnami.yaml", "utf8"));

test("the values in from-bitnami.yaml keep a Bitnami release's names, and the init container reports data files that another uid owns", async () => {
  const objects = await objectsOf(BITNAMI);
  const { spec } = find(objects, "StatefulSet", "mongodb");
  expect([spec.serviceName, spec.volumeClaimTemplates[0].metadata.name]).toEqual(["mongodb-headless", "datadir"]);
  expect(find(objects, "Service", "mongodb-headless").spec.clusterIP).toBe("None");
  const [findData, secrets, sidecar] = spec.template.spec.initContainers;
  expect(secrets.command[2]).toContain("/auth/mongodb-replica-set-key");
  expect(Object.fromEntries(sidecar.env.map(({ name, value }) => [name, value]))).toMatchObject({
    MONGODB_USERNAME: "root",
    MONGODB_PASSWORD_FILE: "/auth/mongodb-root-password",
    MONGO_SIDECAR_KEYFILE: "/auth/mongodb-replica-set-key",
  });

  const bed = await testbed();
  mkdirSync(`${bed.directory}/volume/data/db`, { recursive: true });
  for (const name of ["WiredTiger", "WiredTiger.wt"]) bed.file(`volume/data/db/${name}`, "");
  const owner = execFileSync("id", ["-u"], { encoding: "utf8" }).trim();
  const start = (uid: string) => {
    bed.file("id", `#!/bin/sh\necho ${uid}`, 0o700);
    const env = { PATH: `${bed.directory}:${process.env.PATH}` };
    return runToEnd("sh", [...findData.command.slice(1), `${bed.directory}/volume`, findData.args[1]], { env });
  };
  expect(await start(owner)).toMatchObject({ code: 0 });
  expect(await start("4242")).toMatchObject({ code: 1, stdout: expect.stringContaining(`runAsUser to ${owner}`) });
});
