// Tests changes to a running Helm release on a real cluster, while an application writes through MongoDB's Node.js driver.
import { expect, test } from "vitest";
import { until } from "../support/wait.js";
import { CHART, Namespace } from "./namespace.js";

const user = (name: string) => ({ name, database: "app", roles: ["readWrite"] });
const podsOf = (namespace: Namespace) =>
  namespace.kubectl(
    "get",
    "pods",
    "-l",
    "app.kubernetes.io/name=mongo",
    "-o=jsonpath={.items[*].metadata.uid} {..restartCount}",
  );
const report = async (phase: string, application) =>
  console.log(
    `${phase}: longest pause ${await application.check()} ms; ${application.count()} acknowledged writes, none lost`,
  );
const claimSpec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "8Gi" } } };

test("a Helm upgrade adds a user, and a Secret changes a password, without restarting mongod", async () => {
  const namespace = await Namespace.create("baseline");
  const values = { tls: { enabled: true }, auth: { users: [user("app")] } };
  await namespace.install(values);
  await namespace.useSecrets();
  const application = await namespace.startRequests(
    await namespace.secret("mongo-user-app", "uri"),
    namespace.options.ca,
  );
  const pods = await podsOf(namespace);
  await namespace.install({
    ...values,
    auth: { users: [user("app"), user("other")] },
  });
  const admin = namespace.options;
  const logsIn = async (username: string, password: string) => {
    namespace.options = { ...admin, auth: { username, password }, authSource: "app" };
    await until(() => namespace.command({ listCollections: 1 }, "app"), 180, 3000).finally(
      () => (namespace.options = admin),
    );
  };
  const password = await namespace.secret("mongo-user-other", "password");
  await logsIn("other", password);
  // A client that still has a user's old password fails at its next new connection, so the application's own password is not changed.
  await namespace.kubectl("patch", "secret", "mongo-user-other", "-p", '{"stringData":{"password":"a new one"}}');
  await logsIn("other", "a new one");
  expect(await podsOf(namespace)).toBe(pods);
  await report("a user and a password", application);
});

test("authentication and then TLS are turned on in a running Helm release, in stages, while an application keeps writing and loses no write", async () => {
  const namespace = await Namespace.create("baseline");
  const auth = { users: [user("app")] };
  await namespace.install({ auth: { enabled: false } });
  const hosts = [0, 1, 2].map((ordinal) => `mongo-${ordinal}.mongo.${namespace.name}.svc.cluster.local`);
  let application = await namespace.startRequests(
    `mongodb://${hosts.join()}/?replicaSet=rs0&connectTimeoutMS=2000&heartbeatFrequencyMS=500`,
  );
  const stage = async (values) => {
    await namespace.install(values);
    await namespace.settled(3);
    await report(JSON.stringify(values), application);
  };
  const moveClient = async () => {
    const next = await namespace.startRequests(await namespace.secret("mongo-user-app", "uri"), namespace.options.ca);
    await application.check();
    await application.stop();
    application = next;
  };
  await expect(namespace.install({ auth })).rejects.toThrow("auth.transition=true first");
  await stage({ auth: { ...auth, transition: true } });
  namespace.options = { auth: { username: "admin", password: await namespace.secret("mongo-auth", "password") } };
  await moveClient();
  await stage({ auth });
  await stage({ auth, tls: { enabled: true, mode: "allowTLS" } });
  await stage({ auth, tls: { enabled: true, mode: "preferTLS" } });
  await namespace.useSecrets();
  await moveClient();
  await stage({ auth, tls: { enabled: true } });
  expect(await namespace.plugin("status")).toContain("HEALTHY");
}, 1_800_000);

test("the chart, with from-bitnami.yaml, takes over the volumes of a stopped set that is laid out like Bitnami's chart, and keeps its data and connection string", async () => {
  const namespace = await Namespace.create("baseline");
  namespace.set = { name: "mongodb", service: "mongodb-headless" };
  const labels = { "app.kubernetes.io/name": "mongodb" };
  // Bitnami's scripts form the set from inside the pods. --transitionToAuth lets this test form the set from outside, with no login.
  const script =
    "umask 077; cat /secret/mongodb-replica-set-key >/dev/shm/key; mkdir -p /bitnami/mongodb/data/db; " +
    "exec mongod --dbpath=/bitnami/mongodb/data/db --replSet=rs0 --bind_ip_all --nounixsocket --keyFile=/dev/shm/key --transitionToAuth";
  const mounts = [
    { name: "datadir", mountPath: "/bitnami/mongodb" },
    { name: "secret", mountPath: "/secret" },
  ];
  const spec = {
    securityContext: { runAsUser: 1001, fsGroup: 1001 },
    containers: [{ name: "mongodb", image: "mongo:8.0", command: ["sh", "-ec", script], volumeMounts: mounts }],
    volumes: [{ name: "secret", secret: { secretName: "mongodb" } }],
  };
  await namespace.apply(
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "mongodb" },
      stringData: { "mongodb-root-password": "r00t", "mongodb-replica-set-key": "aTenCharKy" },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "mongodb-headless" },
      spec: { clusterIP: "None", publishNotReadyAddresses: true, selector: labels },
    },
    {
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata: { name: "mongodb" },
      spec: {
        serviceName: "mongodb-headless",
        replicas: 3,
        podManagementPolicy: "Parallel",
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec },
        volumeClaimTemplates: [{ metadata: { name: "datadir" }, spec: claimSpec }],
      },
    },
  );
  await namespace.kubectl("rollout", "status", "statefulset/mongodb");
  const hosts = [0, 1, 2].map(
    (ordinal) => `mongodb-${ordinal}.mongodb-headless.${namespace.name}.svc.cluster.local:27017`,
  );
  const members = hosts.map((host, _id) => ({ _id, host, priority: _id === 0 ? 5 : 1 }));
  await until(
    () =>
      namespace.command(
        { replSetInitiate: { _id: "rs0", members } },
        "admin",
        `mongodb://${hosts[0]}/?directConnection=true`,
      ),
    120,
    2000,
  );
  await namespace.settled(3);
  await namespace.command({ createUser: "root", pwd: "r00t", roles: ["root"] });
  await namespace.command({ createUser: "app", pwd: "app", roles: ["readWrite"] }, "app");
  namespace.options = { auth: { username: "root", password: "r00t" } };
  const application = await namespace.startRequests(`mongodb://app:app@${hosts.join()}/app?replicaSet=rs0`);

  await namespace.kubectl("delete", "statefulset/mongodb", "service/mongodb-headless", "--cascade=foreground");
  await namespace.helm("install", "mongodb", CHART, "--wait", "--timeout=10m", "-f", "k8s-examples/from-bitnami.yaml");
  await namespace.settled(3);
  await report("the takeover", application);
  expect((await namespace.config()).members.map(({ host }) => host)).toEqual(hosts);
  expect(await namespace.plugin("status")).toContain("HEALTHY");
});

test("with authentication and TLS, Helm upgrades MongoDB from 8.0 to 8.3, and the `resync` command then gives a member a new volume, with no write lost", async () => {
  const namespace = await Namespace.create("baseline");
  await namespace.install({ tls: { enabled: true }, auth: { users: [user("app")] } });
  await namespace.useSecrets();
  const application = await namespace.startRequests(
    await namespace.secret("mongo-user-app", "uri"),
    namespace.options.ca,
  );
  const upgrade = (value: string) =>
    namespace.helm(
      "upgrade",
      "mongo",
      CHART,
      "--wait",
      "--timeout=10m",
      "--reset-then-reuse-values",
      "--set-string",
      value,
    );
  await upgrade("mongod.image=docker.io/library/mongo:8.3");
  await namespace.settled(3);
  await until(async () => /FCV 8.0[^]*feature-version-behind/.test(await namespace.plugin("status")), 60, 2000);
  const pods = await podsOf(namespace);
  await upgrade("mongod.featureCompatibilityVersion=8.3");
  await until(async () => (await namespace.plugin("status")).includes("FCV 8.3"), 180, 3000);
  expect(await podsOf(namespace)).toBe(pods);
  await report("the upgrade", application);

  const pod = (await namespace.command({ hello: 1 })).primary.startsWith("mongo-1") ? "mongo-2" : "mongo-1";
  const volume = () => namespace.kubectl("get", "pvc", `data-${pod}`, "-o=jsonpath={.spec.volumeName}");
  const old = await volume();
  expect(await namespace.plugin("resync", pod)).toContain("is a healthy member again");
  expect(await volume()).not.toBe(old);
  await namespace.settled(3);
  await report("the resync", application);
});
