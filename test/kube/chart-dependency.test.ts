// Tests the chart as a dependency of an application's chart, and under a GitOps controller.
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { claimManifest } from "../support/manifests.js";
import { FORMAT_3 } from "../support/release.js";
import { find, objectsOf, parentChart, Release } from "./chart-release.js";

const APPLICATION = "k8s-examples/application";
const NO_WAIT = { waitForSet: false };
const podsIn = (objects) => objects.flatMap((each) => (each.kind === "Pod" ? each : (each.spec?.template ?? [])));
const selects = (selector, { metadata: { labels } }) =>
  Object.entries(selector).every(([key, value]) => key === "mongo-k8s-sidecar/role" || labels[key] === value);
const setsIn = async ({ api }: Release) =>
  (await api.call("GET", "statefulsets")).items.map(({ metadata, spec }) => ({
    name: metadata.name,
    uid: metadata.uid,
    selector: spec.selector,
    claims: spec.volumeClaimTemplates,
  }));

test("as a dependency, the chart follows its condition and the global registry, pull secrets and storage class", async () => {
  const parent = parentChart((await testbed()).directory, [{ alias: "mongodb", condition: "mongodb.enabled" }]);
  expect(await objectsOf({ mongodb: { enabled: false } }, parent)).toEqual([]);
  const global = { imageRegistry: " mirror.example.com/ ", imagePullSecrets: ["ours"], storageClass: "fast", other: 1 };
  const mongodb = {
    enabled: true,
    imagePullSecrets: [{ name: "ours" }, "own"],
    sidecar: { image: "team/sidecar:1" },
    backup: { enabled: true, claim: "backups" },
    initScripts: { "1.js": "" },
    metrics: { exporter: { enabled: true, image: "localhost:5000/exporter:1" } },
  };
  const objects = await objectsOf({ global, mongodb }, parent);
  expect(new Set(JSON.stringify(objects).match(/(?<="image":")[^"]+/g))).toEqual(
    new Set(["library/mongo:8.0", "team/sidecar:1", "exporter:1"].map((path) => `mirror.example.com/${path}`)),
  );
  for (const { spec } of podsIn(objects)) expect(spec.imagePullSecrets).toEqual([{ name: "ours" }, { name: "own" }]);
  const classIn = (all) =>
    all.find(({ kind }) => kind === "StatefulSet").spec.volumeClaimTemplates[0].spec.storageClassName;
  expect(classIn(objects)).toBe("fast");
  expect(classIn(await objectsOf({ global, mongodb: { storage: { className: "own" } } }, parent))).toBe("own");
});

test.each([
  ["the default names", {}, {}],
  ["a fullnameOverride each", { fullnameOverride: "first" }, { fullnameOverride: "second" }],
])(
  "two copies of the chart in one parent chart, under aliases with %s, share no Kubernetes object, and no selector of one matches a pod of the other",
  async (_name, a, b) => {
    const parent = parentChart((await testbed()).directory, [{ alias: "a" }, { alias: "b" }]);
    const alone = (alias: string) => parentChart(`${parent}-${alias}`, [{ alias }]);
    const everything = {
      hidden: { replicas: 1 },
      backup: { enabled: true, claim: "backups" },
      networkPolicy: { enabled: true },
      metrics: { podMonitor: true },
    };
    const values = { a: { ...everything, ...a }, b: { ...everything, ...b } };
    const names = (await objectsOf(values, parent)).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    expect(new Set(names).size).toBe(names.length);
    const [first, second] = [await objectsOf(values, alone("a")), await objectsOf(values, alone("b"))];
    expect(first.length + second.length).toBe(names.length);
    const selectors = first
      .flatMap(({ spec }) => spec?.selector ?? spec?.podSelector ?? [])
      .map((each) => each.matchLabels ?? each);
    expect(selectors.length).toBeGreaterThan(6);
    for (const selector of selectors) {
      expect(podsIn(first).some((pod) => selects(selector, pod))).toBe(true);
      expect(podsIn(second).filter((pod) => selects(selector, pod))).toEqual([]);
    }
  },
);

test("the example application installs with two databases, and gets the Secret and the hosts of each from the named templates", async () => {
  const release = await Release.create();
  const application = parentChart(release.bed.directory, APPLICATION);
  await release.install({ orders: NO_WAIT, sessions: NO_WAIT }, application);
  const { env } = JSON.parse(await release.kubectl("get", "deployment/db", "-o=json")).spec.template.spec.containers[0];
  const secrets = await release.secrets();
  for (const [alias, ordinals] of Object.entries({ orders: [0, 1, 2], sessions: [0] })) {
    const setting = (suffix: string) => env.find(({ name }) => name === `${alias.toUpperCase()}_${suffix}`);
    const { name, key } = setting("URI").valueFrom.secretKeyRef;
    const hosts = ordinals.map(
      (ordinal) => `db-${alias}-${ordinal}.db-${alias}.${release.api.namespace}.svc.cluster.local`,
    );
    expect(secrets[name][key]).toContain(`app:${secrets[name].password}@${hosts.join()}/${alias}?`);
    expect(setting("HOSTS").value).toBe(hosts.map((host) => `${host}:27017`).join());
  }
  expect((await setsIn(release)).map(({ name }) => name)).toEqual(["db-orders", "db-sessions"]);
  await expect(objectsOf({ user: "ap" }, application)).rejects.toThrow(
    'orders.auth.users has no user "ap". It has: app.',
  );
});

test.each([
  ["on its own", undefined, {}],
  ["under an alias", "orders", {}],
  ["under an alias and a name of its own", "orders", { fullnameOverride: "store" }],
])(
  "a Helm release of the previous chart %s, when upgraded, keeps its name, selector, storage class and Secrets",
  async (_name, alias, own) => {
    const release = await Release.create();
    const { directory } = release.bed;
    const previous = release.chartOf(FORMAT_3);
    const values = { ...NO_WAIT, ...own, auth: { users: [{ name: "app", roles: ["read"] }] } };
    const all = { global: { storageClass: "fast" }, ...(alias ? { [alias]: values } : values) };
    await release.install(all, alias ? parentChart(directory, [{ alias }], previous) : previous);
    const before = [await setsIn(release), await release.secrets()];
    await release.install(all, alias && parentChart(directory, [{ alias }]));
    expect([await setsIn(release), await release.secrets()]).toEqual(before);
  },
);

test("when a parent chart has two aliases of the chart, and an earlier set could belong to either, the upgrade changes nothing until nameOverride says which", async () => {
  const release = await Release.create();
  const { directory } = release.bed;
  await release.install({ orders: NO_WAIT }, parentChart(directory, [{ alias: "orders" }], release.chartOf(FORMAT_3)));
  const [set] = await setsIn(release);
  const claim = claimManifest("data-db-mongo-0");
  await release.api.call("POST", "persistentvolumeclaims", {
    ...claim,
    metadata: { ...claim.metadata, labels: set.selector.matchLabels },
  });
  const both = parentChart(directory, [{ alias: "orders" }, { alias: "sessions" }]);
  await expect(release.install({ orders: NO_WAIT, sessions: NO_WAIT }, both)).rejects.toThrow(
    "would both be called db-mongo",
  );
  const named = { orders: { ...NO_WAIT, nameOverride: "mongo" }, sessions: { ...NO_WAIT, nameOverride: "sessions" } };
  await release.install(named, both);
  expect(await setsIn(release)).toMatchObject([set, { name: "db-sessions" }]);

  // Without its StatefulSet, the release renders as it does under Argo CD, which looks nothing up.
  await release.helm("uninstall", "db");
  await expect(release.install({ orders: NO_WAIT }, parentChart(directory, [{ alias: "orders" }]))).rejects.toThrow();
  expect(release.log).toContain("set that dependency's nameOverride to mongo");
  expect(await setsIn(release)).toEqual([]);
});

test("Argo CD is given no sync hook that waits for the set's health, and every Job that Helm waits for has a deadline", async () => {
  const jobsOf = async (values) => (await objectsOf(values)).filter(({ kind }) => kind === "Job");
  // Argo CD takes an object's hook type from its own hook annotation if there is one, and otherwise from helm.sh/hook.
  const hooks = (await jobsOf({})).map(
    ({ metadata: { annotations } }) => annotations["argocd.argoproj.io/hook"] ?? annotations["helm.sh/hook"],
  );
  expect(hooks).toEqual(["pre-install,pre-upgrade,pre-rollback", "Skip"]);
  const deadlinesOf = async (values) => (await jobsOf(values)).map(({ spec }) => spec.activeDeadlineSeconds);
  expect(await deadlinesOf({ initScripts: { "1.js": "" } })).toEqual([900, 900, 900]);
  expect(await deadlinesOf({ hookDeadlineSeconds: 2_000_000 })).toEqual([2_000_000, 2_000_000]);
  expect(await deadlinesOf({ restore: { snapshots: ["monday"] } })).toEqual([86_400, 86_400]);
});

test("metrics.exporter.enabled adds the exporter to each pod that holds data, with its own login, and lets Prometheus scrape it", async () => {
  const objects = await objectsOf({
    metrics: { podMonitor: true, exporter: { enabled: true } },
    arbiter: { enabled: true },
    networkPolicy: { enabled: true },
  });
  const exporterOf = (set: string) =>
    find(objects, "StatefulSet", set).spec.template.spec.containers.find(({ name }) => name === "exporter");
  expect(exporterOf("db-mongo-arbiter")).toBeUndefined();
  const { env, ports } = exporterOf("db-mongo");
  expect(env).toContainEqual({
    name: "MONGODB_PASSWORD",
    valueFrom: { secretKeyRef: { name: "db-mongo-user-sidecar-exporter", key: "password" } },
  });
  expect(ports).toEqual([{ name: "exporter", containerPort: 9216 }]);
  expect(find(objects, "PodMonitor", "db-mongo").spec.podMetricsEndpoints).toContainEqual({ port: "exporter" });
  expect(find(objects, "Service", "db-mongo-exporter").metadata.annotations).toEqual({
    "prometheus.io/scrape": "true",
  });
  expect(find(objects, "NetworkPolicy", "db-mongo").spec.ingress.at(-1).ports).toContainEqual({ port: 9216 });
});
