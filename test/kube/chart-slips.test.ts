// Tests that the chart refuses common mistakes in a values file and suggests the correction, and that it accepts correct values.
import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { request } from "../support/kube-api.js";
import { Release, render } from "./chart-release.js";

const BACKUP = "backup: { enabled: true, claim: backups";
const OUTSIDE = "tls: { enabled: true }, external: { enabled: true";
const renderYaml = (text: string) => render(load(`{ ${text} }`));

test.each([
  // Chart values that would have no effect, because the feature that they configure is not enabled.
  ["backup: { s3: { url: s3://backups/db } }", "backup.s3.url would have no effect. Set backup.enabled=true"],
  ["backup: { keepDays: 30 }", "backup.keepDays would have no effect"],
  ["tls: { existingSecret: ours }", "Set tls.enabled=true"],
  ["tls: { mode: preferTLS }", "Set tls.enabled=true"],
  ["arbiter: { storageSize: 2Gi }", "Set arbiter.enabled=true"],
  ["hidden: { delaySeconds: 3600 }", "Give hidden.replicas"],
  ["external: { sourceRanges: [192.0.2.0/24] }", "Set external.enabled=true"],
  ["networkPolicy: { clients: [] }", "Set networkPolicy.enabled=true"],
  ["restore: { startOver: true }", "Give restore.time"],
  ["metrics: { labels: { release: prometheus } }", "Set metrics.podMonitor"],
  ["metrics: { exporter: { extraArgs: [--collect-all] } }", "Set metrics.exporter.enabled=true"],
  ["auth: { users: [{ name: app, roles: [], passwordKey: pw }] }", "Give that user's existingSecret"],
  // Chart values with a misspelt or misplaced Kubernetes field, or a value that the field does not allow.
  [
    "mongod: { resources: { limit: { memory: 4Gi } } }",
    "mongod.resources.limit is not a field that Kubernetes has there. Did you mean limits?",
  ],
  ["sidecar: { resources: { memory: 1Gi } }", "Use one of: claims, limits, requests."],
  ["mongod: { resources: { limits: { Memory: 4Gi } } }", "Did you mean memory?"],
  ["podSecurityContext: { fsgroup: 1001 }", "Did you mean fsGroup?"],
  ["containerSecurityContext: { fsGroup: 1001 }", "containerSecurityContext.fsGroup is not a field"],
  ["tolerations: [{ key: db, operator: exists }]", "tolerations[0].operator cannot be exists. Did you mean Exists?"],
  [
    "affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerm: [] } } }",
    "Did you mean nodeSelectorTerms?",
  ],
  [
    "networkPolicy: { enabled: true, clients: [{ podSelector: { app: shop } }] }",
    "Use one of: matchExpressions, matchLabels.",
  ],
  ["mongod: { extraEnv: [{ name: TZ, Value: UTC }] }", "Did you mean value?"],
  ["extraVolumes: [{ name: a, configmap: { name: a } }]", "Did you mean configMap?"],
  ["extraContainers: [{ name: a, image: a, port: [] }]", "Did you mean ports?"],
  // Chart values with a wrong unit (512m of memory for 512Mi), an invalid cron schedule or time, a malformed address or flag, or a misspelt
  // role.
  ["mongod: { resources: { requests: { memory: 512m } } }", "Did you mean 512Mi?"],
  ["mongod: { resources: { limits: { memory: 4 } } }", "Did you mean 4Gi?"],
  ["mongod: { resources: { requests: { cpu: 500 } } }", "Did you mean 500m?"],
  ["sidecar: { resources: { limits: { memory: 256MB } } }", "Did you mean 256Mi?"],
  ["storage: { size: 20Mi }", "Did you mean 20Gi?"],
  [`${BACKUP}, schedule: 0 25 * * * }`, "its hour is not from 0 to 23"],
  [`${BACKUP}, checkSchedule: 0 4 * * sunday }`, "its day of the week is not from 0 to 7"],
  [`${BACKUP}, schedule: 0 0 30 2 * }`, "that month has no such day"],
  [`${BACKUP}, schedule: "@nightly" }`, "Use one of: @hourly, @daily"],
  ["backup: { enabled: true, s3: { url: s3://b/db, endpoint: minio:9000 } }", "Did you mean https://minio:9000?"],
  ["backup: { enabled: true, s3: { url: s3://minio:9000/db } }", "A server's address goes in backup.s3.endpoint"],
  ["restore: { time: 2026-03-01 14:05, claim: old }", "needs a time of day and a zone"],
  [`${OUTSIDE}, sourceRanges: [192.0.2.7] }`, "Write it as 192.0.2.7/32"],
  ["global: { imageRegistry: https://mirror.example.com }", "Did you mean mirror.example.com?"],
  ["mongod: { extraArgs: [--slowms 200] }", "Write --slowms=VALUE"],
  ["auth: { users: [{ name: app, database: shop, roles: [readwrite] }] }", "Did you mean readWrite@shop?"],
  ["auth: { users: [{ name: app, database: shop, roles: [clusterMonitor] }] }", "Did you mean clusterMonitor@admin?"],
  // Chart values that contradict each other, or that work only together with another value that is missing.
  [`${OUTSIDE} }`, "To let in every address, give [0.0.0.0/0]"],
  [
    'mongod: { featureCompatibilityVersion: "8.3" }',
    'above the 8.0 of mongod.image, so it would never be set. Give "8.0"',
  ],
  ["mongod: { config: { replication: { replSetName: orders } } }", "Give only replicaSetName"],
  ["mongod: { extraArgs: [--port=27018] }", "use 27017"],
  ["mongod: { config: { replication: { oplogSizeMB: 10240 } } }", "Raise storage.size"],
  [
    "mongod: { extraArgs: [--wiredTigerCacheSizeGB=4], resources: { limits: { memory: 2Gi } } }",
    "the cache alone would exceed",
  ],
  ["podSecurityContext: { runAsUser: 0 }", "runAsNonRoot=false"],
  ["mongod: { extraVolumeMounts: [{ name: logs, mountPath: /logs }] }", "Add it to extraVolumes"],
  [`${BACKUP}, s3: { region: north } }`, "backup.s3 would have no effect beside backup.claim"],
  ["arbiter: { enabled: true, defaultWriteConcern: 4 }", "only 3 members hold data"],
  ["tls: { enabled: true, issuerRef: { kind: Issuer } }", "Give tls.issuerRef.name"],
  // Values that belong to Bitnami's MongoDB chart, and that this chart names differently or does not have.
  ["podSecurityContext: { enabled: true }", "podSecurityContext.enabled is a value of Bitnami's chart. Remove it."],
  ["replicaCount: 3", "Use replicas."],
  ["persistence: { size: 8Gi }", "Use storage.size"],
])("the chart refuses %s", (values, advice) => expect(renderYaml(values)).rejects.toThrow(advice));

test.each([
  `${BACKUP}, schedule: " */15 1-5,23 L JAN-mar Mon#2 ", checkSchedule: 30 0 4 * * 7 }`,
  'backup: { enabled: true, schedule: "@Daily", s3: { url: " S3://b ", endpoint: " HTTP://[::1]:9000/ " } }',
  "restore: { time: 1 March 2026 15:05 +01:00, claim: old }, backup: { serviceAccountName: reader }",
  'restore: { time: "2026-03-01T14:05:00Z", claim: old }',
  'restore: { time: " Latest ", claim: old }',
  `${OUTSIDE}, sourceRanges: [0.0.0.0/0, "2001:db8::/32"] }`,
  'mongod: { image: "registry:5000/mongo:8", featureCompatibilityVersion: "8.3" }',
  'mongod: { image: "registry:5000/ours:1.2", featureCompatibilityVersion: 8 }',
  "mongod: { resources: { requests: { cpu: null, memory: 3000000000 }, limits: { example.com/gpu: 1 } } }",
  "podSecurityContext: { runAsUser: 0 }, containerSecurityContext: { runAsNonRoot: false }",
  "auth: { users: [{ name: a, database: shop, roles: [root@admin, ours, { role: read, db: b }] }, { name: b, roles: [root] }] }",
  "hidden: { replicas: 0, delaySeconds: 60 }, auth: { enabled: false, transition: true }",
])("the chart accepts %s", async (values) => expect(await renderYaml(values)).toContain("kind: StatefulSet"));

test("the chart accepts the values of a feature that is turned off with an explicit enabled=false, and Helm's notes say that those values have no effect", async () => {
  const release = await Release.create();
  const notes = await release.install({ backup: { enabled: false, claim: "backups" } });
  expect(notes).toContain("backup.claim has no effect, since backup.enabled turns that feature off.");
});

test("each value of Bitnami's chart for which this chart has advice is refused with that advice, and not with a bare error from values.schema.json", async () => {
  const keys = load(readFileSync("k8s-examples/chart/files/bitnami-keys.yaml", "utf8"));
  const refusal = await render(Object.fromEntries(Object.keys(keys).map((path) => [path, false]))).catch(String);
  for (const [path, advice] of Object.entries(keys))
    expect(refusal).toContain(`${path} is a value of Bitnami's chart. ${String(advice)}`);
});

test("the table by which the chart finds misspelt Kubernetes fields has the same fields as the API server's schema", async () => {
  const { types } = load(readFileSync("k8s-examples/chart/files/kubernetes-fields.yaml", "utf8"));
  const groups = await Promise.all(
    ["api/v1", "apis/networking.k8s.io/v1"].map((group) => request("GET", `/openapi/v3/${group}`)),
  );
  const schemas = groups.flatMap(({ components }) => Object.entries(components.schemas));
  for (const [type, fields] of Object.entries(types)) {
    const [, { properties }] = schemas.find(([name]) => name.endsWith(`.${type}`));
    expect(
      fields
        .split(" ")
        .map((field) => field.split(/[:=]/)[0])
        .sort(),
      type,
    ).toEqual(Object.keys(properties).sort());
  }
});
