// Tests of what the Helm chart renders: its values, its refusals, its pods, and its alerts.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import { expect, test } from "vitest";
import { expectAdmitted } from "../support/admission.js";
import { sourceOf } from "../support/backups.js";
import { backupsTo, testbed } from "../support/fixture.js";
import { runToEnd } from "../support/processes.js";
import { findPromtool } from "../support/programs.js";
import { runCommand } from "../support/sidecar-process.js";
import { CHART_DEFAULTS } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { CHART, EXAMPLES, find, objectsOf as helm, objectsOfExample } from "./chart-release.js";

const read = (path: string) => load(readFileSync(path, "utf8"));
const [DEFAULTS, SCHEMA, EVERY] = [
  `${CHART}/values.yaml`,
  `${CHART}/values.schema.json`,
  "test/kube/every-value.yaml",
].map(read);
/** The values that cannot be combined with those of every-value.yaml. */
const THE_REST = {
  storage: { ignoreOtherData: true },
  auth: { enabled: false },
  restore: { claims: ["old-0", "old-1"] },
  tls: { enabled: true, existingSecret: "our-tls" },
  external: { enabled: true, type: "NodePort", address: "db.example.com:3001{ordinal}", sourceRanges: ["0.0.0.0/0"] },
};
const sourceRanges = ["192.0.2.0/24"];
const s3 = (url: string) => ({ url, endpoint: "https://s3.example.com", region: "north", existingSecret: "s3" });
const WITH_LOGIN = {
  auth: { existingSecret: "our-auth", secretKeys: { keyfile: "k", username: "u", password: "p" }, transition: true },
  tls: { enabled: true, mode: "preferTLS" },
  backup: { enabled: true, claim: "backups" },
  restore: {
    time: "2026-03-01 14:05 UTC",
    s3: { ...s3("s3://backups/old"), caSecret: "s3-ca", bucketInHost: true },
    base: "b",
    users: false,
    startOver: true,
    encryptionSecret: "backup-key",
    extraEnv: [{ name: "A", value: "b" }],
    extraVolumeMounts: [{ name: "token", mountPath: "/token" }],
    extraVolumes: [{ name: "token", emptyDir: {} }],
  },
};
const BY_NAME = { auth: { existingSecret: "our-auth", username: "root" }, restore: { time: "latest", claim: "old" } };

/** The path of each chart value, going no deeper than values.schema.json does. */
const pathsOf = ({ $ref, properties = SCHEMA.definitions[$ref?.split("/").at(-1)]?.properties }, path = []) =>
  properties ? Object.entries(properties).flatMap(([key, each]) => pathsOf(each, [...path, key])) : [path];
const at = (values, path) => path.reduce((found, key) => found?.[key], values);
const PATHS = pathsOf(SCHEMA).filter(
  ([key, , below]) => !["global", "enabled", "featureDefaults"].includes(key) && !(key === "tls" && below === "group"),
);

test("each value of the chart changes what the chart renders", async () => {
  const render = async (values) => JSON.stringify(await helm(values));
  const sets = await Promise.all(
    [EVERY, THE_REST, WITH_LOGIN, BY_NAME].map(async (values) => ({ values, whole: await render(values) })),
  );
  for (const path of PATHS) {
    const { values, whole } =
      sets.find((each) => at(each.values, path) !== undefined) ?? expect.fail(`No test sets ${path.join(".")}`);
    const without = structuredClone(values);
    delete at(without, path.slice(0, -1))[path.at(-1)];
    expect(await render(without).catch(String), path.join(".")).not.toBe(whole);
  }
  expect(PATHS.filter((path) => path[1] !== "issuerRef" && at(DEFAULTS, path) === undefined)).toEqual([]);
});

test.each(
  Object.entries({
    defaults: {},
    "the values of every-value.yaml": EVERY,
    "the values that every-value.yaml cannot hold": THE_REST,
    TLS: { tls: { enabled: true } },
    "backups and a restore": WITH_LOGIN,
  }),
)(
  "with %s, the API server admits the chart's objects of built-in kinds, and the `check` command finds no problem",
  (_name, values) =>
    expectAdmitted(async (bed) => {
      const builtIn = (await helm(values)).filter(({ apiVersion }) => !/coreos|cert-manager/.test(apiVersion));
      const file = bed.file("chart.yaml", builtIn.map((each) => dump(each)).join("---\n"));
      expect(await runCommand(["check", file])).toMatchObject({
        code: 0,
        stdout: expect.not.stringMatching(/BREAKS|MISSING/),
      });
      return ["-f", file];
    }, "restricted"),
);

test("the chart puts each value in the right place, and text with YAML's special characters stays text", async () => {
  const objects = await helm(EVERY);
  const { metadata, spec } = find(objects, "StatefulSet", "store").spec.template;
  expect(metadata).toMatchObject({
    labels: { tier: "1", backup: "true" },
    annotations: { owner: "a: b # c", note: 'say "hi"' },
  });
  expect(Object.keys(spec.securityContext)).toEqual([
    "fsGroupChangePolicy",
    "runAsNonRoot",
    "seccompProfile",
    "supplementalGroups",
  ]);
  expect(spec.initContainers.at(-1).env).toContainEqual({ name: "MONGO_SIDECAR_DEAD_SECONDS", value: "1000000" });
  expect(
    find(objects, "StatefulSet", "store-hidden").spec.template.metadata.annotations["mongo-k8s-sidecar/delay-seconds"],
  ).toBe("3600");
  expect(load(find(objects, "ConfigMap", "store-users").data["users.yaml"]).users[0].name).toBe("Ann O'Neil: #1");
  expect(find(objects, "Certificate", "store").spec.dnsNames).toContain("store-arbiter-0.db.example.com");
  expect(find(objects, "PersistentVolumeClaim", "datadir-store-0").spec.dataSource).toMatchObject({
    kind: "VolumeSnapshot",
    name: "monday",
  });
});

test.each([
  [{ replica: 3 }, /replica/],
  [{ external: { enabled: true } }, /need tls.enabled/],
  [{ replicas: 2, arbiter: { enabled: true } }, /Set arbiter.oneCopyWrites/],
  [{ ...THE_REST, arbiter: { enabled: true } }, /must differ for each pod/],
  [{ auth: { users: ["app", "App"].map((name) => ({ name, roles: [] })) } }, /would share a Secret/],
  [{ ...THE_REST, external: { enabled: true, type: "NodePort" } }, /its own port/],
  [{ ...THE_REST, external: { enabled: true, address: "10.0.0.1:3001{ordinal}" } }, /must be a DNS name/],
  [{ ...THE_REST, external: { ...THE_REST.external, sourceRanges } }, /Nothing would enforce/],
  [
    { ...THE_REST, external: { ...THE_REST.external, sourceRanges }, networkPolicy: { enabled: true } },
    /Nothing would enforce/,
  ],
  [{ ...THE_REST, external: { enabled: true, type: "ClusterIP", sourceRanges } }, /Nothing would enforce/],
  [{ replicas: 1, restore: { snapshots: ["a", "b"] } }, /would start from an old copy/],
  [{ mongod: { extraArgs: ["--dbpath=/data/db2"] } }, /is on no volume/],
  [{ mongod: { config: { storage: { dbPath: "/var/lib/mongo" } } } }, /is on no volume/],
  [{ mongod: { resources: { requests: { memory: "2GB" } } } }, /not an amount of memory/],
  [{ backup: null }, /--reset-then-reuse-values/],
  [{ backup: { enabled: true } }, /either backup.claim or backup.s3.url/],
  [{ restore: { claim: "old" } }, /Give restore.time/],
  [{ ...BY_NAME, backup: { enabled: true, claim: "old" } }, /another claim or path/],
  [{ auth: { username: "root" } }, /describe auth.existingSecret/],
  [{ enabled: false }, /condition: mongo.enabled/],
  [{ initScripts: { "setup.sh": "" } }, /setup.sh/],
])("the chart refuses the values %j, and gives the cause", (values, words) =>
  expect(helm(values)).rejects.toThrow(words),
);

test("external.sourceRanges reaches the LoadBalancer Service, or the NetworkPolicy when the Service is a ClusterIP", async () => {
  const withType = (type) =>
    helm({ tls: { enabled: true }, external: { enabled: true, type, sourceRanges }, networkPolicy: { enabled: true } });
  const service = find(await withType("LoadBalancer"), "Service", "db-mongo-0-external");
  expect(service.spec.loadBalancerSourceRanges).toEqual(sourceRanges);
  const policy = find(await withType("ClusterIP"), "NetworkPolicy", "db-mongo");
  expect(policy.spec.ingress.at(-1).from).toEqual([{ ipBlock: { cidr: sourceRanges[0] } }]);
});

const podOf = async (values, name = "db-mongo") => find(await helm(values), "StatefulSet", name).spec.template.spec;
const cacheSizesOf = ({ containers }) => containers[0].args.filter((arg) => arg.startsWith("--wiredTigerCacheSizeGB"));

test.each([
  [{}, 0.5],
  [{ resources: { requests: { memory: "256Mi" } } }, 0.25],
  [{ resources: { requests: { memory: "9Gi" } } }, 4],
  [{ resources: { requests: { memory: "2Gi" }, limits: { memory: "4.5Gi" } } }, 1.75],
  [{ resources: { requests: { memory: "8G" } } }, 3.225],
  [{ resources: { requests: { memory: 3 * 2 ** 30 } } }, 1],
  [{ extraArgs: ["--wiredTigerCacheSizeGB=7"] }, 7],
  [{ config: { storage: { wiredTiger: { engineConfig: { cacheSizeGB: 7 } } } } }, undefined],
])("the chart sizes WiredTiger's cache from mongod's memory: the mongod values %j give %s GB", async (mongod, size) => {
  expect(cacheSizesOf(await podOf({ mongod }))).toEqual(size ? [`--wiredTigerCacheSizeGB=${size}`] : []);
});

test("an arbiter's WiredTiger cache is sized from the arbiter's own memory, and every example sets its cache size", async () => {
  const values = { arbiter: { enabled: true }, mongod: { resources: { limits: { memory: "32Gi" } } } };
  const examples = await Promise.all(["basic", "secured", "hidden-member", "backups", "sharded"].map(objectsOfExample));
  const pods = examples.flat().flatMap(({ kind, spec }) => (kind === "StatefulSet" ? spec.template.spec : []));
  expect([await podOf(values, "db-mongo-arbiter"), ...pods].map(cacheSizesOf)).toEqual(
    Array(10).fill(["--wiredTigerCacheSizeGB=0.25"]),
  );
});

test("resource limits below the chart's default requests lower the requests, so that the pod stays valid", async () => {
  const limits = { cpu: "200m", memory: "1Gi" };
  const { containers } = await podOf({ mongod: { resources: { limits } } });
  expect(containers[0].resources).toEqual({ limits, requests: limits });
});

test.each([
  ["a new, empty volume", {}, [], undefined],
  ["only the storage system's own snapshot directories", {}, [".snapshot/hourly", "lost+found"], undefined],
  ["data at the top of the volume, and a copy in a subdirectory", {}, [".", "copy"], undefined],
  ["data in the directory that subPath names", { storage: { subPath: "data/db" } }, ["data/db"], undefined],
  [
    "data in the directory that --dbpath names",
    { mongod: { extraArgs: ["--dbpath", "/data/db/x"] } },
    ["x"],
    undefined,
  ],
  ["data in a subdirectory, and no subPath", {}, ["data/db"], "data/db"],
  ["data in a hidden directory with a space in its name", {}, [".my data"], ".my data"],
  ["data at the top of the volume, and a subPath", { storage: { subPath: "db" } }, ["."], ""],
  ["data in a directory other than subPath", { storage: { subPath: "db" } }, ["mongodb"], "mongodb"],
])(
  "the chart's init container lets mongod start only if mongod would find the volume's data, given %s",
  async (_name, values, directories, advice) => {
    const { directory: volume } = await testbed();
    for (const each of directories) {
      mkdirSync(join(volume, each), { recursive: true });
      writeFileSync(join(volume, each, "WiredTiger"), "");
    }
    const { initContainers } = await podOf(values);
    const guard = initContainers.find(({ volumeMounts }) => volumeMounts.some(({ name }) => name === "data"));
    const [command, ...args] = [...guard.command, ...guard.args];
    const inVolume = args.map((arg) => (arg === guard.volumeMounts[0].mountPath ? volume : arg));
    expect(await runToEnd(command, inVolume)).toMatchObject(
      advice === undefined
        ? { code: 0, stdout: "" }
        : { code: 1, stdout: expect.stringContaining(`storage.subPath to "${advice}"`) },
    );
  },
);

test("every image in the chart and the examples has a registry in its name", async () => {
  const examples = readdirSync(EXAMPLES).filter((name) => !/chart|application|\./.test(name));
  const objects = await Promise.all([helm({}), ...examples.map(objectsOfExample)]);
  expect(new Set(JSON.stringify(objects).match(/(?<="image":")[^"]+/g))).toEqual(
    new Set(["docker.io/library/mongo:8.0", "docker.io/library/mongo-k8s-sidecar:dev"]),
  );
});

test("the pods of the chart's Helm hooks get no service mesh proxy, which would never exit, and do not carry the members' name label", async () => {
  const hooks = (await helm({ commonLabels: { "sidecar.istio.io/inject": true } })).filter(
    ({ kind }) => kind === "Job" || kind === "Pod",
  );
  expect(hooks.map((hook) => (hook.spec.template ?? hook).metadata)).toMatchObject(
    ["mongo-status", "mongo-secrets", "mongo-status"].map((name) => ({
      labels: { "sidecar.istio.io/inject": "false", "app.kubernetes.io/name": name },
      annotations: { "linkerd.io/inject": "disabled" },
    })),
  );
});

test("the chart's alerts pass their promtool tests, and the PrometheusRule that narrows them to one release is valid", async () => {
  const bed = await testbed();
  const narrowed = find(await helm({ metrics: { prometheusRule: true } }), "PrometheusRule", "db-mongo").spec;
  const promtool = (...args) => runToEnd(findPromtool(), args);
  expect(await promtool("check", "rules", bed.file("narrowed.yaml", dump(narrowed)))).toMatchObject({ code: 0 });
  expect(await promtool("test", "rules", "test/kube/alerts-test.yaml")).toMatchObject({ code: 0, stderr: "" });
});

test("every metric that an alert or the dashboard uses is served by the sidecar or the backup service", async () => {
  const bed = await testbed();
  const [pod] = await bed.declare(1);
  await pod.publish();
  pod.startSidecar();
  const backups = backupsTo(bed.directory, { MONGODB_URI: `mongodb://127.0.0.1:${pod.port}`, ...sourceOf(pod) });
  await backups.start();
  const served =
    (await until(async () => (await pod.sidecar.get("/metrics")).text())) + (await until(() => backups.metrics()));
  const named = new Set(JSON.stringify(await helm(EVERY)).match(/mongo_sidecar_[a-z_]+/g));
  expect(named.size).toBeGreaterThan(10);
  expect([...named].filter((name) => !served.includes(`# TYPE ${name.replace(/_sum$/, "")} `))).toEqual([]);
});

test("the chart sets the mongod parameters for a fast failover, except those that the user's values already set", async () => {
  const podOf = async (values) => find(await helm(values), "StatefulSet", "db-mongo").spec.template.spec;
  const { containers, initContainers } = await podOf({});
  expect(containers[0].args).toEqual(
    expect.arrayContaining([...CHART_DEFAULTS.mongodArgs, "--setParameter=watchdogPeriodSeconds=60"]),
  );
  expect(initContainers.at(-1).env).toContainEqual({ name: "MONGO_SIDECAR_SHORT_TIMERS", value: "true" });
  const own = {
    extraArgs: ["--setParameter=watchdogPeriodSeconds=-1"],
    config: { setParameter: { oplogNetworkTimeoutBufferSeconds: 3 } },
  };
  const { args } = (await podOf({ mongod: own })).containers[0];
  expect(args.filter((each) => each.startsWith("--setParameter"))).toEqual([
    "--setParameter=maxSyncSourceLagSecs=1",
    "--setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0",
    own.extraArgs[0],
  ]);
});
