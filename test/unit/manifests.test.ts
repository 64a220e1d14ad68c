// `check`, on the basic example with one thing wrong at a time.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkManifests } from "../../src/manifests/check.js";
import { manifestsOf, readDocuments } from "../../src/manifests/read.js";

const BASIC = ["rbac", "services", "statefulset"]
  .map((name) => readFileSync(`k8s-examples/basic/${name}.yaml`, "utf8"))
  .join("---\n");

function found(text: string) {
  const [{ defects }] = checkManifests(manifestsOf(readDocuments(text, "input"), "files"));
  return defects.map(({ severity, message, remedy }) => [`${severity}:`, message, ...remedy].join(" "));
}

function edited(...edits) {
  let text = BASIC;
  for (const [old, replacement] of edits) {
    expect(text).toMatch(old);
    text = text.replace(old, replacement);
  }
  return text;
}
const inSidecar = (lines: string) => ["restartPolicy: Always", `restartPolicy: Always\n          ${lines}`];
const env = (name, value) => inSidecar(`env: [{ name: ${name}, value: "${value}" }]`);
const mongod = (line: string) => [/args: \[mongod.*/, line];
const volumes = (list: string) => ["      initContainers:", `      volumes: [${list}]\n      initContainers:`];
const keyWithMode = (mode) => [
  inSidecar(
    "env: [{ name: MONGO_SIDECAR_KEYFILE, value: /auth/key }]\n          volumeMounts: [{ name: auth, mountPath: /auth/ }]",
  ),
  volumes(`{ name: auth, secret: { secretName: auth, defaultMode: ${mode} } }`),
];
const NO_FS_GROUP = [/fsGroup.*/g, ""];
const configured = (file: string) => [
  mongod("command: [mongod, -f, /etc/mongo/mongod.conf]"),
  volumes("{ name: config, configMap: { name: config } }"),
  [/$/, `---\n{ kind: ConfigMap, metadata: { name: config }, data: { mongod.conf: "${file}" } }`],
];

test("one pod on a claim is told the line that its first start needs, unless a person vouches for it", () => {
  const lone = [
    ["replicas: 3", "replicas: 1"],
    [/.*persistentvolumeclaims.*\n/g, ""],
  ];
  expect(found(edited(...lone))[0]).toMatch(/breaks: A lone pod.*resources: \[persistentvolumeclaims\], verbs: \[get/);
  for (const edits of [lone.slice(0, 1), lone.slice(1), [...lone, env("MONGO_SIDECAR_BOOTSTRAP", " Eager")]])
    expect(found(edited(...edits)).join()).not.toContain("lone pod");
});

test.each([
  [
    /breaks: KUBERNETES_POD_LABELS is app=mango, which misses.*value: "app=mongo"/,
    env("KUBERNETES_POD_LABELS", "app=mango"),
  ],
  [
    /breaks: The StatefulSet's selector app=db misses/,
    ["    matchLabels: { app: mongo }", "    matchLabels: { app: db }"],
  ],
  [/breaks: .*only on loopback.*- --bind_ip_all/, mongod("command: [mongod, --replSet, rs0]")],
  [/breaks: .*only on loopback/, mongod("args: [--replSet=rs0, --bind_ip, 'localhost,127.0.0.1']")],
  [/breaks: .*only on loopback/, ...configured("{replication: {replSetName: rs0}}")],
  [/breaks: .*does not listen on 127.0.0.1/, mongod("args: [--replSet=rs0, --bind_ip=$(POD_IP)]")],
  [/breaks: .*without --replSet.*- --replSet=rs0/, mongod("args: [mongod]")],
  [/breaks: .*port 27019.*containerPort: 27019/, mongod("args: [mongod, --replSet=c, --configsvr]")],
  [/breaks: .*requires a login.*MONGO_SIDECAR_KEYFILE/, mongod("args: [mongod, --replSet=c, --keyFile, /key]")],
  [/breaks: .*requires TLS/, mongod("args: [mongod, --replSet=c, --tlsMode=requireTLS]")],
  [/breaks: Service mongo is not headless.*clusterIP: None/, ["clusterIP: None", ""]],
  [/breaks: Service mongo does not select/, ["selector: { app: mongo }", "selector: { app: db }"]],
  [/missing: .*publishNotReadyAddresses: true/, ["publishNotReadyAddresses: true", ""]],
  [/missing: Service db is not in these manifests.*kind: Service/, ["serviceName: mongo", "serviceName: db"]],
  [/breaks: KUBERNETES_SERVICE_NAME is db.*value: "mongo"/, env("KUBERNETES_SERVICE_NAME", "db")],
  [/breaks: The account default may not list pods.*kind: RoleBinding/, ["serviceAccountName: mongo", ""]],
  [/breaks: The account mongo may not list pods/, ["[pods], verbs: [list, watch]", "[pods], verbs: [get]"]],
  [
    /missing: Nothing that could be read lets the account mongo list pods/,
    [/^[^]*?(?=apiVersion: v1\nkind: Service\n)/, ""],
  ],
  [/missing: .*resources: \[statefulsets\], verbs: \[list, watch\]/, ["[statefulsets]", "[deployments]"]],
  [
    /breaks: .*no token/,
    ["serviceAccountName: mongo", "serviceAccountName: mongo\n      automountServiceAccountToken: false"],
  ],
  [/breaks: MONGO_SIDECAR_KEYFILE .*mode 0400.*user 999.*fsGroup: 999/, ...keyWithMode("0400"), NO_FS_GROUP],
  [/breaks: MONGO_SIDECAR_KEYFILE .*mode 0400/, ...keyWithMode(256), NO_FS_GROUP],
  [/breaks: MONGO_SIDECAR_KEYFILE names a file on no volume/, env("MONGO_SIDECAR_KEYFILE", "/key")],
  [/breaks: MONGO_SIDECAR_DEAD_SECONDS is "5m"/, env("MONGO_SIDECAR_DEAD_SECONDS", "5m")],
  [/missing: MONGO_SIDECAR_DRYRUN is not a setting/, env("MONGO_SIDECAR_DRYRUN", "true")],
  [/breaks: The image has no shell/, inSidecar("command: [sh, -c, npm start]")],
  [/missing: There is no preStop hook.*path: \/prestop/, [/lifecycle:\s+preStop:\s+.*/, ""]],
  [/breaks: .*mode 0400.*user 1000.*runAsUser: 0/, ...keyWithMode("0400"), [/(fsGroup|runAs).*/g, ""]],
  [/breaks: The image has no shell/, inSidecar("args: [node, src/index.js]")],
  [
    /breaks: The image has no sh, which a probe/,
    [/httpGet: \{ path: \/healthz.*/, "exec: { command: [sh, -c, 'true'] }"],
  ],
  [/breaks: \/prestop is asked for on port 80/, ["/prestop, port: 9927", "/prestop, port: 80"]],
  [/breaks: .*requires a login/, mongod("args: [mongod, --replSet=c, --auth]")],
  [/breaks: MONGODB_USERNAME is set without a password/, env("MONGODB_USERNAME", "admin")],
  [/breaks: The sidecar uses TLS, and mongod does not/, env("MONGO_SSL", "true")],
  [/breaks: .*requires TLS/, mongod("args: [mongod, --replSet=c, --tlsMode=requireTLS]"), env("MONGO_TLS", "false")],
  [
    /breaks: mongo-k8s-sidecar\/hiden is no member option/,
    ["labels: { app: mongo }", "labels: { app: mongo, mongo-k8s-sidecar/hiden: y }"],
  ],
  [/missing: .*not checked.*script or a variable/, mongod("command: [sh, -c, exec mongod $FLAGS]")],
  [/missing: .*not checked.*script or a variable/, mongod("command: [/scripts/start.sh]")],
  [/missing: .*not checked.*not YAML/, ...configured("replSet=rs0")],
  [/missing: No probe asks the sidecar/, ["/readyz", "/healthz"]],
  [/missing: 10 s of grace.*terminationGracePeriodSeconds: 60/, ["Seconds: 60", "Seconds: 10"]],
])("finds %s, and nothing else", (words, ...edits) => {
  expect(found(edited(...edits))).toEqual([expect.stringMatching(words)]);
});

test.each([
  ["the example as it is"],
  ["an entrypoint that binds every address", mongod("args: [--replSet, rs0]")],
  ["a shell script", mongod(`command: [sh, -c, 'rm -f /x; exec mongod --replSet "rs0" --bind_ip 0.0.0.0']`)],
  ["a configuration file", ...configured("{net: {bindIpAll: true}, replication: {replSetName: rs0}}")],
  ["a Secret for root, with an fsGroup", ...keyWithMode("0400")],
  ["a Secret for everyone", ...keyWithMode("0444"), NO_FS_GROUP],
  [
    "a variable",
    mongod("command: [mongod, --replSet=r, --bind_ip, $(ALL)]\n          env: [{ name: ALL, value: 0.0.0.0 }]"),
  ],
  [
    "an unrelated standalone",
    [/^/, "{ kind: Deployment, spec: { template: { spec: { containers: [{ name: m, image: mongo }] } } } }\n---\n"],
  ],
  ["npm start", inSidecar("command: [npm, start]")],
  ["wildcards in a Role", [/rules:[^]*?---/, "rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]\n---"]],
  ["empty fields and documents, and CRLF", inSidecar("env:"), [/^/, "---\n# nothing\n---\n"], [/\n/g, "\r\n"]],
])("finds nothing in %s", (_name, ...edits) => {
  expect(found(edited(...edits))).toEqual([]);
});

test.each([
  ["kind: Secret\nstringData: { password: hunter2", /^input is not valid YAML at line \d+\.$/],
  ["metadata:\n  name: {{ .Release.Name }}-db", /helm template/],
  [
    BASIC.replace(...inSidecar("env: [{ name: MONGO_PORT, value: 27017 }]")),
    /StatefulSet mongo should have text in quotes at .*env\.0\.value/,
  ],
])("bad input gets a message that names the cause (%#)", (text, words) => {
  expect(() => readDocuments(text, "input")).toThrow(words);
});
