// `check`, on the basic example with one thing wrong at a time.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkManifests } from "../../../src/tools/check/check.js";
import { manifestsOf, readDocuments } from "../../../src/tools/check/read.js";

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
/** Replaces the sidecar's variables and mounts, and keeps those of its start-up hold. */
function inSidecar(lines: string) {
  const [variable, mount] = [
    "{ name: MONGO_SIDECAR_DATA_DIR, value: /data/db }",
    "{ name: data, mountPath: /data/db }",
  ];
  const added = [
    ["env", variable],
    ["volumeMounts", mount],
  ];
  const kept = added.reduce(
    (text, [key, item]) =>
      text.includes(`${key}: [`)
        ? text.replace(new RegExp(`(${key}: \\[.*)\\]`), `$1, ${item}]`)
        : `${text}\n          ${key}: [${item}]`,
    lines,
  );
  return [/env:\s+# With the two[^]*?readOnly: true }/, kept];
}
const env = (name, value) => inSidecar(`env: [{ name: ${name}, value: "${value}" }]`);
const mongodEnv = (name, value) => [
  /- \{ name: GLIBC_TUNABLES.*/,
  `$&\n            - { name: ${name}, value: ${value} }`,
];
const mongod = (line: string) => [/args:(\s+- (mongod|--.*))+/, line];
const flags = (...more: string[]) => mongod(`args: [mongod, --replSet=rs0, ${more.join()}]`);
const script = (text: string) => mongod(`command: [sh, -c, ${JSON.stringify(text)}]`);
const image = (name: string) => ["docker.io/library/mongo:8.0", name];
const mounts = (list: string) => [
  /volumeMounts:\s+- \{ name: data, mountPath: \/data\/db \}/,
  `volumeMounts: [${list}]`,
];
const DATA = "{ name: data, mountPath: /data/db }";
const added = (object: string) => [/$/, `---\n${object}\n`];
const volumes = (list: string) => ["      initContainers:", `      volumes: [${list}]\n      initContainers:`];
const keyWithMode = (mode) => [
  inSidecar(
    "env: [{ name: MONGO_SIDECAR_KEYFILE, value: /auth/key }]\n          volumeMounts: [{ name: auth, mountPath: /auth/ }]",
  ),
  volumes(`{ name: auth, secret: { secretName: auth, defaultMode: ${mode} } }`),
];
/** mongod's key, on a volume that an init container could fill. */
const withKey = (...more: string[]) => [
  flags("--keyFile=/private/key", ...more),
  volumes("{ name: private, emptyDir: {} }"),
  mounts(`${DATA}, { name: private, mountPath: /private }`),
];
const TLS = ["--tlsMode=requireTLS", "--tlsCertificateKeyFile=/data/db/t.pem", "--tlsCAFile=/data/db/ca.crt"];
const SERVICE_ACCOUNT_CA = env("MONGO_TLS_CA", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt");
const PASSWORD_LOGIN = inSidecar("env: [{ name: MONGODB_USERNAME, value: a }, { name: MONGODB_PASSWORD, value: b }]");
const ROOT_USER = mongodEnv("MONGO_INITDB_ROOT_USERNAME", "a");
const boundTo = (role: string) => [/kind: Role, name: mongo/, `kind: ClusterRole, name: ${role}`];
const beside = (container: string) =>
  added(
    `{ kind: Deployment, metadata: { name: other }, spec: { template: { metadata: { labels: { app: mongo } }, spec: { containers: [${container}] } } } }`,
  );
const usersFile = (text: string) => [
  inSidecar(
    "env: [{ name: MONGO_SIDECAR_USERS_FILE, value: /u/users.yaml }]\n          volumeMounts: [{ name: u, mountPath: /u }]",
  ),
  volumes("{ name: u, configMap: { name: u } }"),
  added(`{ kind: ConfigMap, metadata: { name: u }, data: { users.yaml: "${text}" } }`),
];
const NO_FS_GROUP = [/fsGroup.*/g, ""];
const configured = (file: string) => [
  mongod("command: [mongod, -f, /etc/mongo/mongod.conf]"),
  volumes("{ name: config, configMap: { name: config } }"),
  mounts(`${DATA}, { name: config, mountPath: /etc/mongo }`),
  [/$/, `---\n{ kind: ConfigMap, metadata: { name: config }, data: { mongod.conf: "${file}" } }`],
];

test("one pod on a claim is told the line that its first start needs, unless a person vouches for it", () => {
  const lone = [
    ["replicas: 3", "replicas: 1"],
    [/.*persistentvolumeclaims.*\n/g, ""],
  ];
  expect(found(edited(...lone))[0]).toMatch(/breaks: A lone pod.*resources: \[persistentvolumeclaims\], verbs: \[get/);
  expect(found(edited(...lone, env("MONGO_SIDECAR_POD_LABELS", "app=mongo")))[0]).toMatch(/breaks: A lone pod/);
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
  [/breaks: .*port 27019.*containerPort: 27019/, flags("--configsvr", "--dbpath=/data/db")],
  [/breaks: .*requires a login.*MONGO_SIDECAR_KEYFILE/, ...withKey()],
  [/breaks: .*requires TLS/, flags(...TLS)],
  [/breaks: Service mongo is not headless.*clusterIP: None/, ["clusterIP: None", ""]],
  [/breaks: Service mongo does not select/, ["selector: { app: mongo }", "selector: { app: db }"]],
  [/missing: .*publishNotReadyAddresses: true/, ["publishNotReadyAddresses: true", ""]],
  [/missing: Service db is not in these manifests.*kind: Service/, ["serviceName: mongo", "serviceName: db"]],
  [/breaks: KUBERNETES_SERVICE_NAME is db.*value: "mongo"/, env("KUBERNETES_SERVICE_NAME", "db")],
  [/breaks: The account default may not list pods.*kind: RoleBinding/, ["serviceAccountName: mongo", ""]],
  [/breaks: The account mongo may not list pods/, ["[pods], verbs: [list, watch]", "[pods], verbs: [get]"]],
  [
    /not checked: Nothing that could be read lets the account mongo list pods/,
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
  [/breaks: .*requires a login/, ...withKey("--auth")],
  [/breaks: MONGODB_USERNAME is set without a password/, env("MONGODB_USERNAME", "admin")],
  [/breaks: The sidecar uses TLS, and mongod does not/, env("MONGO_SSL", "true")],
  [/breaks: .*requires TLS/, flags(...TLS), env("MONGO_TLS", "false")],
  [
    /breaks: mongo-k8s-sidecar\/hiden is no member option/,
    ["labels: { app: mongo }", "labels: { app: mongo, mongo-k8s-sidecar/hiden: y }"],
  ],
  [/not checked: mongod's options.*a script, a variable/, mongod("command: [sh, -c, exec mongod $FLAGS]")],
  [/not checked: mongod's options.*a script, a variable/, mongod("command: [/scripts/start.sh]")],
  [/not checked: mongod's options.*not YAML/, ...configured("replSet=rs0")],
  [/missing: No probe asks the sidecar/, ["/readyz", "/healthz"]],
  [/missing: 10 s of grace.*terminationGracePeriodSeconds: 60/, ["Seconds: 60", "Seconds: 10"]],

  // What stops mongod from starting. test/mongod/check-options.test.ts has the flags, beside the real server.
  [/breaks: MongoDB 3.6 is too old/, image("mongo:3.6")],
  [/breaks: MongoDB 3.6 is too old/, image("mongo:3")],
  [/breaks: MongoDB 4.2 is too old/, image("mirror.example/library/mongo:4.2.24-bionic@sha256:ab")],
  [/not checked: The server's version.*the tag/, image("mongo@sha256:ab")],
  [
    /not checked: The server's version.*not an image/,
    image("example/mongo:3.6"),
    mongod("command: [mongod, --replSet=r, --bind_ip_all]"),
  ],
  [/breaks: mongod will not start: .* no --smallfiles/, flags("--smallfiles")],
  [/breaks: mongod will not start: .* no --noprealloc/, flags("--noprealloc"), image("mongo")],
  [
    /breaks: .* no storage.journal.enabled/,
    ...configured("{net: {bindIpAll: true}, replication: {replSetName: r}, storage: {journal: {enabled: true}}}"),
  ],
  [
    /breaks: .*no option replication.replsetname. Write replication.replSetName/,
    ...configured("{net: {bindIpAll: true}, replication: {replsetname: r}}"),
  ],
  [/not checked: Whether mongod takes --newer/, flags("--newer", "value")],
  [/breaks: mongod will not start: .*needs --keyFile/, flags("--auth"), PASSWORD_LOGIN, ROOT_USER],
  [/breaks: mongod will not start: .*needs --keyFile/, PASSWORD_LOGIN, ROOT_USER],
  [/breaks: .*--fork its container ends/, flags("--fork", "--logpath=/tmp/log")],
  [/breaks: .*\/key is on no volume/, flags("--keyFile=/key", "--transitionToAuth")],
  [
    /breaks: .*others than its owner may read it/,
    ...withKey("--transitionToAuth"),
    ["emptyDir: {}", "secret: { secretName: k, defaultMode: 256 }"],
  ],
  [
    /breaks: .*belongs to root/,
    ...withKey("--transitionToAuth"),
    ["emptyDir: {}", "secret: { secretName: k, defaultMode: 256 }"],
    NO_FS_GROUP,
  ],
  [/breaks: .*no longer serves apps\/v1beta1.*apiVersion: apps\/v1/, ["apps/v1", "apps/v1beta1"]],
  [/breaks: .*Role mongo cannot be applied.*rbac.authorization.k8s.io\/v1$/, ["k8s.io/v1\n", "k8s.io/v1beta1\n"]],
  [/breaks: No pod is made: mongod mounts logs/, mounts(`${DATA}, { name: logs, mountPath: /logs }`)],

  [/not checked: mongod's options/, script("chown mongod /data/db; /start.sh")],
  [/not checked: mongod's options/, mongod("command: [/wrapper.sh, mongod]")],
  [/not checked: mongod's options/, mongod("command: [/scripts/entrypoint.sh]")],
  [/breaks: .*name and flags are one argument/, mongod("command: [mongod --replSet r]")],
  [/breaks: .*--quiet takes no value/, flags("--quiet=true")],
  [/breaks: .*--logpath needs a value/, flags("--logpath")],
  [/breaks: .*--oplogSize takes a number/, flags("--oplogSize=1GB")],
  [/breaks: .*--repair does not go/, flags("--repair")],
  [/not checked: .*storage engine inMemory/, flags("--storageEngine=inMemory")],
  [/breaks: .*\/ca.crt is on no volume/, flags("--tlsMode=allowTLS", TLS[1], "--tlsCAFile=/ca.crt")],
  [/breaks: .*does not listen on 127.0.0.1/, flags("--bind_ip=10.0.0.0")],
  [/breaks: .*has no spec.selector/, [/ {2}selector:\n {4}matchLabels.*\n/, ""]],
  [
    /breaks: .*has no program mongo/,
    ["- name: mongod", "- name: mongod\n          livenessProbe: { exec: { command: [mongo, --eval, '1'] } }"],
  ],
  [
    /breaks: .*socket goes in \/tmp/,
    flags(),
    [/(?=capabilities.*\s+volumeMounts)/, "readOnlyRootFilesystem: true\n            "],
  ],

  // What stops the sidecar from finding its pods, or logging in.
  [/breaks: No new set can form.*MONGO_SIDECAR_KEYFILE/, ...withKey(), PASSWORD_LOGIN],
  [
    /breaks: No new set can form/,
    ...withKey(),
    PASSWORD_LOGIN,
    ROOT_USER,
    ["args: [mongod,", "command: [mongod, --bind_ip_all,"],
  ],
  [
    /not checked: Whether a script creates/,
    ...withKey(),
    PASSWORD_LOGIN,
    ["lifecycle:", "lifecycle:\n            postStart: { exec: { command: [/s] } }"],
  ],
  [/breaks: mongod wants a certificate from each client/, flags(...TLS), SERVICE_ACCOUNT_CA],
  [
    /not checked: The sidecar's settings from envFrom/,
    ...withKey(),
    inSidecar("envFrom: [{ secretRef: { name: s } }]"),
  ],
  [
    /missing: .*also matches the pods of Deployment other. They run no mongod/,
    beside("{ name: ui, image: mongo-express }"),
  ],
  [/breaks: .*also matches the pods of Deployment other, whose mongods/, beside("{ name: m, image: mongo }")],
  [
    /breaks: KUBE_NAMESPACE is prod, and the pods are in db/,
    env("KUBE_NAMESPACE", "Prod"),
    ["{ name: mongo }\nspec:\n  serviceName", "{ name: mongo, namespace: db }\nspec:\n  serviceName"],
  ],
  [
    /breaks: The sidecar does not know its pod's name/,
    ["serviceAccountName: mongo", "serviceAccountName: mongo\n      hostNetwork: true"],
  ],
  [/breaks: The sidecar does not know its pod's name/, env("POD_NAME", "mongo-0")],
  [
    /not checked: Whether NetworkPolicy closed/,
    added("{ kind: NetworkPolicy, metadata: { name: closed }, spec: { podSelector: {}, policyTypes: [Egress] } }"),
  ],
  [/breaks: User app in .* expected a list of roles/, ...usersFile("users: [{ name: app, passwordFile: p }]")],

  // What puts data outside the volume.
  [
    /breaks: The data goes to \/data\/configdb.*lost with the pod.*--dbpath=\/data\/db/,
    flags("--configsvr", "--port=27017"),
  ],
  [/breaks: The data goes to \/var\/lib\/mongo, which is not on the claim data/, flags("--dbpath", "/var/lib/mongo/")],
  [/breaks: The data goes to \/data\/db2/, flags("--dbpath=/data/db2")],
  [
    /breaks: The data goes to \/srv/,
    ...configured("{net: {bindIpAll: true}, replication: {replSetName: r}, storage: {dbPath: /srv}}"),
  ],
  [/breaks: The data goes to \/data\/db.*mountPath: \/data\/db/, mounts("{ name: data, mountPath: /data }")],
  [
    /breaks: The data goes to \/data\/db/,
    mounts("{ name: scratch, mountPath: /data/db }"),
    volumes("{ name: scratch, emptyDir: {} }"),
  ],
  [
    /missing: The data in \/data\/db is on no claim/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, emptyDir: {} }"),
  ],
  [
    /breaks: Every pod has its data on the one claim one/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, persistentVolumeClaim: { claimName: one } }"),
  ],
  [/not checked: Whether \/data\/db\/rs0 exists/, flags("--dbpath=/data/db/rs0")],
  [
    /not checked: Whether the volume data, which is no claim/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, nfs: { server: s, path: /d } }"),
  ],
  [/breaks: .*read-only/, mounts("{ name: data, mountPath: /data/db, readOnly: true }")],
  [/not checked: Whether \$\(DIR\) is on a volume/, flags("--dbpath=$(DIR)")],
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
  ["a variable", mongod("command: [mongod, --replSet=r, --bind_ip, $(ALL)]"), mongodEnv("ALL", "0.0.0.0")],
  [
    "an unrelated standalone",
    [/^/, "{ kind: Deployment, spec: { template: { spec: { containers: [{ name: m, image: mongo }] } } } }\n---\n"],
  ],
  ["the service account's CA", flags(...TLS, "--tlsAllowConnectionsWithoutCertificates"), SERVICE_ACCOUNT_CA],
  ["a key during the transition to a login", ...withKey("--transitionToAuth")],
  ["a user that the entrypoint makes", ...withKey(), PASSWORD_LOGIN, ROOT_USER],
  ["a root user that is left empty", [ROOT_USER[0], ROOT_USER[1].replace("value: a", 'value: ""')]],
  ["a binding to cluster-admin", boundTo("cluster-admin")],
  ["a binding to edit", boundTo("edit")],
  ["a flag that this server still has", flags("--journal"), image("mongo:6")],
  [
    "a directory that a script makes",
    script("mkdir -p /data/db/a; mongod --replSet r --bind_ip_all --dbpath /data/db/a"),
  ],
  ["a script that runs the entrypoint", script("exec docker-entrypoint.sh mongod --replSet r")],
  ["a script that also mentions mongod", script("echo mongod is next; mongod --replSet r --bind_ip_all & wait")],
  ["a script with a substitution", script("mongod --replSet $(hostname | cut -c 1) --bind_ip_all")],
  ["a script with a quoted space", script("mongod --replSet r --bind_ip_all --logpath '/tmp/a b' &>/dev/null")],
  ["a launcher", mongod("command: [numactl, --interleave=all, mongod, --replSet=r, --bind_ip_all]")],
  ["the entrypoint by name", mongod("command: [docker-entrypoint.sh, --replSet=r]")],
  ["a volume that the claim template replaces", volumes("{ name: data, emptyDir: {} }")],
  ["a kind named as a property of every object", added("{ kind: constructor }")],
  [
    "a script over several lines",
    mongod(
      "command:\n            - sh\n            - -c\n            - |\n              # mongod starts here\n              exec mongod --replSet rs0 \\\n                --bind_ip_all >/tmp/log",
    ),
  ],
  ["a users file", ...usersFile("users: [{ name: app, roles: [read], passwordFile: p }]")],
  ["npm start", inSidecar("command: [npm, start]")],
  ["wildcards in a Role", [/rules:[^]*?---/, "rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]\n---"]],
  [
    "empty fields and documents, and CRLF",
    ["          volumeMounts:", "          args:\n$&"],
    [/^/, "---\n# nothing\n---\n"],
    [/\n/g, "\r\n"],
  ],
])("finds nothing in %s", (_name, ...edits) => {
  expect(found(edited(...edits))).toEqual([]);
});

test("the flags of an image with an entrypoint of its own are not judged", () => {
  expect(found(edited(image("bitnami/mongodb:3.6"), mongod("args: []")))).toEqual([
    expect.stringMatching(/^not checked: The server's version/),
    expect.stringMatching(/^not checked: mongod's options.*the image's own entrypoint/),
  ]);
});

test("a binding to view lacks only what writes", () => {
  expect(found(edited(boundTo("view")))).toEqual([
    expect.stringMatching(/^missing: Without create on events, the sidecar writes no Events\./),
    expect.stringMatching(/^missing: Without patch on persistentvolumeclaims/),
  ]);
});

test.each([
  ["kind: Secret\nstringData: { password: hunter2", /^input is not valid YAML at line \d+\.$/],
  ["metadata:\n  name: {{ .Release.Name }}-db", /helm template/],
  ["{ kind: Role, apiVersion: [v1] }", /an object should have text in quotes at apiVersion/],
  [BASIC.replace(/httpGet: .*/, "httpGet: [null]"), /should have a map at .*httpGet/],
  [
    BASIC.replace("matchLabels: { app: mongo }", "matchExpressions: [{ key: a, operator: In, values: 5 }]"),
    /a list at .*values/,
  ],
  [
    BASIC.replace(...inSidecar("env: [{ name: MONGO_PORT, value: 27017 }]")),
    /StatefulSet mongo should have text in quotes at .*env\.0\.value/,
  ],
])("bad input gets a message that names the cause (%#)", (text, words) => {
  expect(() => readDocuments(text, "input")).toThrow(words);
});

test.each([
  ["no startup probe", ["/startupz", "/healthz"]],
  ["no data directory", ["MONGO_SIDECAR_DATA_DIR, value: /data/db", "MONGO_SIDECAR_DATA_DIR, value: ''"]],
  ["a data directory on no volume", ["MONGO_SIDECAR_DATA_DIR, value: /data/db", "MONGO_SIDECAR_DATA_DIR, value: /db"]],
])("a native sidecar with %s lacks the start-up hold", (_name, edit) => {
  expect(found(edited(edit))).toEqual([expect.stringMatching(/^missing: mongod starts at once on an emptied volume/)]);
});
