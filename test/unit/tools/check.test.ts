// Tests of the `check` command, which run it on the basic example's manifests with one thing changed at a time.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkManifests } from "../../../src/tools/check/check.js";
import { manifestsOf, readDocuments } from "../../../src/tools/check/read.js";

const BASIC = ["rbac", "services", "statefulset"]
  .map((name) => readFileSync(`k8s-examples/basic/${name}.yaml`, "utf8"))
  .join("---\n");

function defectsIn(text: string) {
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
/**
 * An edit to the example manifest that replaces the sidecar's `env` and `volumeMounts`, but keeps the entries that its startup probe
 * needs.
 */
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
/** Edits to the example manifest that give mongod a keyfile, on a volume that an init container could fill. */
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
const otherDeployment = (container: string) =>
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
const withConfigFile = (file: string) => [
  mongod("command: [mongod, -f, /etc/mongo/mongod.conf]"),
  volumes("{ name: config, configMap: { name: config } }"),
  mounts(`${DATA}, { name: config, mountPath: /etc/mongo }`),
  [/$/, `---\n{ kind: ConfigMap, metadata: { name: config }, data: { mongod.conf: "${file}" } }`],
];

test("the `check` command reports that a set of one pod with a volume claim cannot form without permission to read claims, unless MONGO_SIDECAR_BOOTSTRAP is eager", () => {
  const lone = [
    ["replicas: 3", "replicas: 1"],
    [/.*persistentvolumeclaims.*\n/g, ""],
  ];
  expect(defectsIn(edited(...lone))[0]).toMatch(
    /breaks: A lone pod.*resources: \[persistentvolumeclaims\], verbs: \[get/,
  );
  expect(defectsIn(edited(...lone, env("MONGO_SIDECAR_POD_LABELS", "app=mongo")))[0]).toMatch(/breaks: A lone pod/);
  for (const edits of [lone.slice(0, 1), lone.slice(1), [...lone, env("MONGO_SIDECAR_BOOTSTRAP", " Eager")]])
    expect(defectsIn(edited(...edits)).join()).not.toContain("lone pod");
});

test.each([
  [
    "KUBERNETES_POD_LABELS does not match the pods",
    /breaks: KUBERNETES_POD_LABELS is app=mango, which misses.*value: "app=mongo"/,
    env("KUBERNETES_POD_LABELS", "app=mango"),
  ],
  [
    "the StatefulSet's selector does not match its pods",
    /breaks: The StatefulSet's selector app=db misses/,
    ["    matchLabels: { app: mongo }", "    matchLabels: { app: db }"],
  ],
  [
    "mongod runs without the image's entrypoint and without --bind_ip",
    /breaks: .*only on loopback.*- --bind_ip_all/,
    mongod("command: [mongod, --replSet, rs0]"),
  ],
  [
    "--bind_ip names only loopback addresses",
    /breaks: .*only on loopback/,
    mongod("args: [--replSet=rs0, --bind_ip, 'localhost,127.0.0.1']"),
  ],
  [
    "mongod's configuration file names no bind address",
    /breaks: .*only on loopback/,
    ...withConfigFile("{replication: {replSetName: rs0}}"),
  ],
  [
    "--bind_ip names only the pod's IP",
    /breaks: .*does not listen on 127.0.0.1/,
    mongod("args: [--replSet=rs0, --bind_ip=$(POD_IP)]"),
  ],
  ["mongod has no --replSet", /breaks: .*without --replSet.*- --replSet=rs0/, mongod("args: [mongod]")],
  [
    "--configsvr moves mongod to a port that the sidecar does not use",
    /breaks: .*port 27019.*containerPort: 27019/,
    flags("--configsvr", "--dbpath=/data/db"),
  ],
  [
    "mongod has a keyfile and the sidecar has no login",
    /breaks: .*requires a login.*MONGO_SIDECAR_KEYFILE/,
    ...withKey(),
  ],
  ["mongod requires TLS and the sidecar has no TLS setting", /breaks: .*requires TLS/, flags(...TLS)],
  [
    "the StatefulSet's Service is not headless",
    /breaks: Service mongo is not headless.*clusterIP: None/,
    ["clusterIP: None", ""],
  ],
  [
    "the StatefulSet's Service does not select the StatefulSet's pods",
    /breaks: Service mongo does not select/,
    ["selector: { app: mongo }", "selector: { app: db }"],
  ],
  [
    "the StatefulSet's Service does not publish addresses that are not ready",
    /missing: .*publishNotReadyAddresses: true/,
    ["publishNotReadyAddresses: true", ""],
  ],
  [
    "serviceName names a Service that is not in the manifests",
    /missing: Service db is not in these manifests.*kind: Service/,
    ["serviceName: mongo", "serviceName: db"],
  ],
  [
    "KUBERNETES_SERVICE_NAME differs from serviceName",
    /breaks: KUBERNETES_SERVICE_NAME is db.*value: "mongo"/,
    env("KUBERNETES_SERVICE_NAME", "db"),
  ],
  [
    "the pods use the default service account, which has no Role",
    /breaks: The account default may not list pods.*kind: RoleBinding/,
    ["serviceAccountName: mongo", ""],
  ],
  [
    "the Role does not allow listing pods",
    /breaks: The account mongo may not list pods/,
    ["[pods], verbs: [list, watch]", "[pods], verbs: [get]"],
  ],
  [
    "the manifests hold no Role",
    /not checked: No Role that could be read lets the account mongo list pods/,
    [/^[^]*?(?=apiVersion: v1\nkind: Service\n)/, ""],
  ],
  [
    "the Role has no rule for StatefulSets",
    /missing: .*resources: \[statefulsets\], verbs: \[list, watch\]/,
    ["[statefulsets]", "[deployments]"],
  ],
  [
    "the service account's token is not mounted",
    /breaks: .*no token/,
    ["serviceAccountName: mongo", "serviceAccountName: mongo\n      automountServiceAccountToken: false"],
  ],
  [
    "the sidecar's keyfile has mode 0400 and the pod has no fsGroup",
    /breaks: MONGO_SIDECAR_KEYFILE .*mode 0400.*user 999.*fsGroup: 999/,
    ...keyWithMode("0400"),
    NO_FS_GROUP,
  ],
  [
    "the sidecar's keyfile has mode 256 in decimal and the pod has no fsGroup",
    /breaks: MONGO_SIDECAR_KEYFILE .*mode 0400/,
    ...keyWithMode(256),
    NO_FS_GROUP,
  ],
  [
    "the sidecar's keyfile is on no volume",
    /breaks: MONGO_SIDECAR_KEYFILE names a file on no volume/,
    env("MONGO_SIDECAR_KEYFILE", "/key"),
  ],
  [
    "a setting in seconds is given with a unit",
    /breaks: MONGO_SIDECAR_DEAD_SECONDS is "5m"/,
    env("MONGO_SIDECAR_DEAD_SECONDS", "5m"),
  ],
  [
    "a setting's name is misspelt",
    /missing: MONGO_SIDECAR_DRYRUN is not a setting/,
    env("MONGO_SIDECAR_DRYRUN", "true"),
  ],
  ["the sidecar's command needs a shell", /breaks: The image has no shell/, inSidecar("command: [sh, -c, npm start]")],
  [
    "mongod has no preStop hook",
    /missing: There is no preStop hook.*path: \/prestop/,
    [/lifecycle:\s+preStop:\s+.*/, ""],
  ],
  [
    "the sidecar runs as the image's user and only root may read its keyfile",
    /breaks: .*mode 0400.*user 1000.*runAsUser: 0/,
    ...keyWithMode("0400"),
    [/(fsGroup|runAs).*/g, ""],
  ],
  [
    "the sidecar's args name a script that the image lacks",
    /breaks: The image has no shell/,
    inSidecar("args: [node, src/index.js]"),
  ],
  [
    "a Kubernetes probe of the sidecar needs a shell",
    /breaks: The image has no sh, which a probe/,
    [/httpGet: \{ path: \/healthz.*/, "exec: { command: [sh, -c, 'true'] }"],
  ],
  [
    "the preStop hook uses the wrong port",
    /breaks: \/prestop is asked for on port 80/,
    ["/prestop, port: 9927", "/prestop, port: 80"],
  ],
  ["mongod has --auth and a keyfile, and the sidecar has no login", /breaks: .*requires a login/, ...withKey("--auth")],
  [
    "the sidecar has a user name and no password",
    /breaks: MONGODB_USERNAME is set without a password/,
    env("MONGODB_USERNAME", "admin"),
  ],
  [
    "the sidecar uses TLS and mongod does not",
    /breaks: The sidecar uses TLS, and mongod does not/,
    env("MONGO_SSL", "true"),
  ],
  ["mongod requires TLS and MONGO_TLS is false", /breaks: .*requires TLS/, flags(...TLS), env("MONGO_TLS", "false")],
  [
    "a pod label that sets a member option, such as mongo-k8s-sidecar/hidden, is misspelt",
    /breaks: mongo-k8s-sidecar\/hiden is no member option/,
    ["labels: { app: mongo }", "labels: { app: mongo, mongo-k8s-sidecar/hiden: y }"],
  ],
  [
    "mongod's flags come from a shell variable",
    /not checked: mongod's options.*a script, a variable/,
    mongod("command: [sh, -c, exec mongod $FLAGS]"),
  ],
  [
    "mongod is started by a script file",
    /not checked: mongod's options.*a script, a variable/,
    mongod("command: [/scripts/start.sh]"),
  ],
  [
    "mongod's configuration file is not YAML",
    /not checked: mongod's options.*not YAML/,
    ...withConfigFile("replSet=rs0"),
  ],
  ["no readiness probe asks for the sidecar's /readyz", /missing: No probe asks the sidecar/, ["/readyz", "/healthz"]],
  [
    "the termination grace period is 10 s",
    /missing: 10 s of grace.*terminationGracePeriodSeconds: 60/,
    ["Seconds: 60", "Seconds: 10"],
  ],

  // Faults that stop mongod from starting. test/mongod/check-options.test.ts compares more flags with a real server.
  ["the image is mongo:3.6", /breaks: MongoDB 3.6 is too old/, image("mongo:3.6")],
  ["the image is mongo:3", /breaks: MongoDB 3.6 is too old/, image("mongo:3")],
  [
    "the image is MongoDB 4.2 from a mirror, with a digest",
    /breaks: MongoDB 4.2 is too old/,
    image("mirror.example/library/mongo:4.2.24-bionic@sha256:ab"),
  ],
  ["the image has a digest and no tag", /not checked: The server's version.*the tag/, image("mongo@sha256:ab")],
  [
    "the image is not a known MongoDB image",
    /not checked: The server's version.*not an image/,
    image("example/mongo:3.6"),
    mongod("command: [mongod, --replSet=r, --bind_ip_all]"),
  ],
  [
    "mongod has the removed flag --smallfiles",
    /breaks: mongod will not start: .* no --smallfiles/,
    flags("--smallfiles"),
  ],
  [
    "an image without a tag is given the removed flag --noprealloc",
    /breaks: mongod will not start: .* no --noprealloc/,
    flags("--noprealloc"),
    image("mongo"),
  ],
  [
    "the configuration file has the removed setting storage.journal.enabled",
    /breaks: .* no storage.journal.enabled/,
    ...withConfigFile("{net: {bindIpAll: true}, replication: {replSetName: r}, storage: {journal: {enabled: true}}}"),
  ],
  [
    "a setting in the configuration file has the wrong letter case",
    /breaks: .*no option replication.replsetname. Write replication.replSetName/,
    ...withConfigFile("{net: {bindIpAll: true}, replication: {replsetname: r}}"),
  ],
  ["mongod has an unknown flag", /not checked: Whether mongod takes --newer/, flags("--newer", "value")],
  [
    "a member has --auth and no keyfile",
    /breaks: mongod will not start: .*needs --keyFile/,
    flags("--auth"),
    PASSWORD_LOGIN,
    ROOT_USER,
  ],
  [
    "MONGO_INITDB_ROOT_USERNAME makes the image's entrypoint turn on --auth, and there is no keyfile",
    /breaks: mongod will not start: .*needs --keyFile/,
    PASSWORD_LOGIN,
    ROOT_USER,
  ],
  ["mongod has --fork", /breaks: .*--fork its container ends/, flags("--fork", "--logpath=/tmp/log")],
  [
    "mongod's keyfile is on no volume",
    /breaks: .*\/key is on no volume/,
    flags("--keyFile=/key", "--transitionToAuth"),
  ],
  [
    "fsGroup lets the group read mongod's keyfile",
    /breaks: .*users other than its owner may read it/,
    ...withKey("--transitionToAuth"),
    ["emptyDir: {}", "secret: { secretName: k, defaultMode: 256 }"],
  ],
  [
    "only root may read mongod's keyfile",
    /breaks: .*belongs to root/,
    ...withKey("--transitionToAuth"),
    ["emptyDir: {}", "secret: { secretName: k, defaultMode: 256 }"],
    NO_FS_GROUP,
  ],
  [
    "the StatefulSet has a removed apiVersion",
    /breaks: .*no longer serves apps\/v1beta1.*apiVersion: apps\/v1/,
    ["apps/v1", "apps/v1beta1"],
  ],
  [
    "the Role has a removed apiVersion",
    /breaks: .*Role mongo cannot be applied.*rbac.authorization.k8s.io\/v1$/,
    ["k8s.io/v1\n", "k8s.io/v1beta1\n"],
  ],
  [
    "mongod mounts a volume that does not exist",
    /breaks: No pod is made: mongod mounts logs/,
    mounts(`${DATA}, { name: logs, mountPath: /logs }`),
  ],

  [
    "a script mentions mongod but starts another script",
    /not checked: mongod's options/,
    script("chown mongod /data/db; /start.sh"),
  ],
  ["an unknown wrapper starts mongod", /not checked: mongod's options/, mongod("command: [/wrapper.sh, mongod]")],
  [
    "an unknown entrypoint script is mongod's command",
    /not checked: mongod's options/,
    mongod("command: [/scripts/entrypoint.sh]"),
  ],
  [
    "mongod and its flags are written as one argument",
    /breaks: .*name and flags are one argument/,
    mongod("command: [mongod --replSet r]"),
  ],
  ["a mongod flag that takes no value is given one", /breaks: .*--quiet takes no value/, flags("--quiet=true")],
  ["a mongod flag that needs a value has none", /breaks: .*--logpath needs a value/, flags("--logpath")],
  ["a numeric mongod flag is given with a unit", /breaks: .*--oplogSize takes a number/, flags("--oplogSize=1GB")],
  ["a member has --repair", /breaks: .*--repair does not go/, flags("--repair")],
  ["the storage engine is inMemory", /not checked: .*storage engine inMemory/, flags("--storageEngine=inMemory")],
  [
    "mongod's CA file is on no volume",
    /breaks: .*\/ca.crt is on no volume/,
    flags("--tlsMode=allowTLS", TLS[1], "--tlsCAFile=/ca.crt"),
  ],
  [
    "--bind_ip names only 10.0.0.0, which must not be mistaken for 0.0.0.0",
    /breaks: .*does not listen on 127.0.0.1/,
    flags("--bind_ip=10.0.0.0"),
  ],
  ["the StatefulSet has no selector", /breaks: .*has no spec.selector/, [/ {2}selector:\n {4}matchLabels.*\n/, ""]],
  [
    "a Kubernetes probe runs the old mongo shell on MongoDB 8.0",
    /breaks: .*has no program mongo/,
    ["- name: mongod", "- name: mongod\n          livenessProbe: { exec: { command: [mongo, --eval, '1'] } }"],
  ],
  [
    "mongod's root file system is read-only and /tmp is on no volume",
    /breaks: .*socket goes in \/tmp/,
    flags(),
    [/(?=capabilities.*\s+volumeMounts)/, "readOnlyRootFilesystem: true\n            "],
  ],

  // Faults that stop the sidecar from finding its pods, or from logging in.
  [
    "nothing creates the user that the sidecar logs in as",
    /breaks: No new set can form.*MONGO_SIDECAR_KEYFILE/,
    ...withKey(),
    PASSWORD_LOGIN,
  ],
  [
    "the entrypoint that would create the sidecar's user is bypassed",
    /breaks: No new set can form/,
    ...withKey(),
    PASSWORD_LOGIN,
    ROOT_USER,
    ["args: [mongod,", "command: [mongod, --bind_ip_all,"],
  ],
  [
    "only a postStart hook could create the sidecar's user",
    /not checked: Whether a script creates/,
    ...withKey(),
    PASSWORD_LOGIN,
    ["lifecycle:", "lifecycle:\n            postStart: { exec: { command: [/s] } }"],
  ],
  [
    "mongod requires client certificates and the sidecar has none",
    /breaks: mongod wants a certificate from each client/,
    flags(...TLS),
    SERVICE_ACCOUNT_CA,
  ],
  [
    "the sidecar's settings come from envFrom",
    /not checked: The sidecar's settings from envFrom/,
    ...withKey(),
    inSidecar("envFrom: [{ secretRef: { name: s } }]"),
  ],
  [
    "the set's selector also matches pods that run no mongod",
    /missing: .*also matches the pods of Deployment other. They run no mongod/,
    otherDeployment("{ name: ui, image: mongo-express }"),
  ],
  [
    "the set's selector also matches a standalone mongod",
    /breaks: .*also matches the pods of Deployment other, whose mongods/,
    otherDeployment("{ name: m, image: mongo }"),
  ],
  [
    "KUBE_NAMESPACE is not the pods' namespace",
    /breaks: KUBE_NAMESPACE is prod, and the pods are in db/,
    env("KUBE_NAMESPACE", "Prod"),
    ["{ name: mongo }\nspec:\n  serviceName", "{ name: mongo, namespace: db }\nspec:\n  serviceName"],
  ],
  [
    "the pod uses the host's network and has no POD_NAME",
    /breaks: The sidecar does not know its pod's name/,
    ["serviceAccountName: mongo", "serviceAccountName: mongo\n      hostNetwork: true"],
  ],
  ["every pod has the same POD_NAME", /breaks: The sidecar does not know its pod's name/, env("POD_NAME", "mongo-0")],
  [
    "a NetworkPolicy limits the pods' egress",
    /not checked: Whether NetworkPolicy closed/,
    added("{ kind: NetworkPolicy, metadata: { name: closed }, spec: { podSelector: {}, policyTypes: [Egress] } }"),
  ],
  [
    "a user in the users file has no roles",
    /breaks: User app in .* expected a list of roles/,
    ...usersFile("users: [{ name: app, passwordFile: p }]"),
  ],

  // Faults that put mongod's data outside the persistent volume.
  [
    "--configsvr moves the data directory off the volume claim",
    /breaks: The data goes to \/data\/configdb.*lost with the pod.*--dbpath=\/data\/db/,
    flags("--configsvr", "--port=27017"),
  ],
  [
    "--dbpath is outside the volume claim",
    /breaks: The data goes to \/var\/lib\/mongo, which is not on the claim data/,
    flags("--dbpath", "/var/lib/mongo/"),
  ],
  [
    "--dbpath is /data/db2, and the volume claim is mounted at /data/db",
    /breaks: The data goes to \/data\/db2/,
    flags("--dbpath=/data/db2"),
  ],
  [
    "the configuration file's dbPath is outside the volume claim",
    /breaks: The data goes to \/srv/,
    ...withConfigFile("{net: {bindIpAll: true}, replication: {replSetName: r}, storage: {dbPath: /srv}}"),
  ],
  [
    "the claim is mounted at /data, where the image's own volume hides /data/db",
    /breaks: The data goes to \/data\/db.*mountPath: \/data\/db/,
    mounts("{ name: data, mountPath: /data }"),
  ],
  [
    "an emptyDir is mounted at the data directory instead of the claim",
    /breaks: The data goes to \/data\/db/,
    mounts("{ name: scratch, mountPath: /data/db }"),
    volumes("{ name: scratch, emptyDir: {} }"),
  ],
  [
    "the data is on an emptyDir and there is no claim",
    /missing: The data in \/data\/db is on no claim/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, emptyDir: {} }"),
  ],
  [
    "all pods share one volume claim",
    /breaks: Every pod has its data on the one claim one/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, persistentVolumeClaim: { claimName: one } }"),
  ],
  [
    "--dbpath is a subdirectory that nothing creates",
    /not checked: Whether \/data\/db\/rs0 exists/,
    flags("--dbpath=/data/db/rs0"),
  ],
  [
    "the data is on an NFS volume",
    /not checked: Whether the volume data, which is not a claim/,
    [/ {2}volumeClaimTemplates:[^]*/, ""],
    volumes("{ name: data, nfs: { server: s, path: /d } }"),
  ],
  [
    "the data volume is mounted read-only",
    /breaks: .*read-only/,
    mounts("{ name: data, mountPath: /data/db, readOnly: true }"),
  ],
  [
    "--dbpath comes from a variable that the manifest does not define",
    /not checked: Whether \$\(DIR\) is on a volume/,
    flags("--dbpath=$(DIR)"),
  ],
])("the manifest checker `check` reports exactly one defect when %s", (_fault, words, ...edits) => {
  expect(defectsIn(edited(...edits))).toEqual([expect.stringMatching(words)]);
});

test.each([
  ["no change from the basic example"],
  ["no bind flag, since the image's entrypoint binds mongod to every address", mongod("args: [--replSet, rs0]")],
  [
    "a shell script that starts mongod",
    mongod(`command: [sh, -c, 'rm -f /x; exec mongod --replSet "rs0" --bind_ip 0.0.0.0']`),
  ],
  [
    "mongod's options in a configuration file",
    ...withConfigFile("{net: {bindIpAll: true}, replication: {replSetName: rs0}}"),
  ],
  ["a keyfile of mode 0400 for the sidecar, and an fsGroup", ...keyWithMode("0400")],
  ["a keyfile of mode 0444 for the sidecar, and no fsGroup", ...keyWithMode("0444"), NO_FS_GROUP],
  [
    "--bind_ip taken from an environment variable",
    mongod("command: [mongod, --replSet=r, --bind_ip, $(ALL)]"),
    mongodEnv("ALL", "0.0.0.0"),
  ],
  [
    "an unrelated standalone mongod",
    [/^/, "{ kind: Deployment, spec: { template: { spec: { containers: [{ name: m, image: mongo }] } } } }\n---\n"],
  ],
  [
    "the service account's CA as the sidecar's TLS CA",
    flags(...TLS, "--tlsAllowConnectionsWithoutCertificates"),
    SERVICE_ACCOUNT_CA,
  ],
  ["--keyFile and --transitionToAuth, and no login for the sidecar", ...withKey("--transitionToAuth")],
  ["a sidecar login that the image's entrypoint creates", ...withKey(), PASSWORD_LOGIN, ROOT_USER],
  ["an empty MONGO_INITDB_ROOT_USERNAME", [ROOT_USER[0], ROOT_USER[1].replace("value: a", 'value: ""')]],
  ["a binding to the ClusterRole cluster-admin", boundTo("cluster-admin")],
  ["a binding to the ClusterRole edit", boundTo("edit")],
  ["--journal on MongoDB 6.0, which still has that flag", flags("--journal"), image("mongo:6")],
  [
    "a --dbpath that a script creates",
    script("mkdir -p /data/db/a; mongod --replSet r --bind_ip_all --dbpath /data/db/a"),
  ],
  [
    "a script that starts mongod through the image's entrypoint",
    script("exec docker-entrypoint.sh mongod --replSet r"),
  ],
  [
    "a script that has the word mongod in an echo before it starts mongod",
    script("echo mongod is next; mongod --replSet r --bind_ip_all & wait"),
  ],
  [
    "a command substitution in the script that starts mongod",
    script("mongod --replSet $(hostname | cut -c 1) --bind_ip_all"),
  ],
  [
    "a quoted space in the script that starts mongod",
    script("mongod --replSet r --bind_ip_all --logpath '/tmp/a b' &>/dev/null"),
  ],
  [
    "mongod started through numactl",
    mongod("command: [numactl, --interleave=all, mongod, --replSet=r, --bind_ip_all]"),
  ],
  ["docker-entrypoint.sh as mongod's command", mongod("command: [docker-entrypoint.sh, --replSet=r]")],
  ["an emptyDir that a volumeClaimTemplate of the same name replaces", volumes("{ name: data, emptyDir: {} }")],
  ["an object whose kind is 'constructor', a property of every JavaScript object", added("{ kind: constructor }")],
  [
    "a script that starts mongod over several lines",
    mongod(
      "command:\n            - sh\n            - -c\n            - |\n              # mongod starts here\n              exec mongod --replSet rs0 \\\n                --bind_ip_all >/tmp/log",
    ),
  ],
  ["a valid users file", ...usersFile("users: [{ name: app, roles: [read], passwordFile: p }]")],
  ["npm start as the sidecar's command", inSidecar("command: [npm, start]")],
  ["wildcards in a Role", [/rules:[^]*?---/, "rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]\n---"]],
  [
    "empty fields and documents, and CRLF",
    ["          volumeMounts:", "          args:\n$&"],
    [/^/, "---\n# nothing\n---\n"],
    [/\n/g, "\r\n"],
  ],
])("the manifest checker `check` finds no defect in manifests with %s", (_name, ...edits) => {
  expect(defectsIn(edited(...edits))).toEqual([]);
});

test("the manifest checker `check` reports mongod's version and options as not checked when the image has an unknown entrypoint", () => {
  expect(defectsIn(edited(image("bitnami/mongodb:3.6"), mongod("args: []")))).toEqual([
    expect.stringMatching(/^not checked: The server's version/),
    expect.stringMatching(/^not checked: mongod's options.*the image's own entrypoint/),
  ]);
});

test("the manifest checker `check` reports only the missing write permissions for a service account that is bound to the ClusterRole view", () => {
  expect(defectsIn(edited(boundTo("view")))).toEqual([
    expect.stringMatching(/^missing: Without create on events, the sidecar writes no Events\./),
    expect.stringMatching(/^missing: Without patch on persistentvolumeclaims/),
  ]);
});

test.each([
  [
    "a Secret that is not valid YAML",
    "kind: Secret\nstringData: { password: hunter2",
    /^input is not valid YAML at line \d+\.$/,
  ],
  ["an unrendered Helm template", "metadata:\n  name: {{ .Release.Name }}-db", /helm template/],
  [
    "an apiVersion that is a list",
    "{ kind: Role, apiVersion: [v1] }",
    /an object should have text in quotes at apiVersion/,
  ],
  ["an httpGet that is a list", BASIC.replace(/httpGet: .*/, "httpGet: [null]"), /should have a map at .*httpGet/],
  [
    "a selector whose values are not a list",
    BASIC.replace("matchLabels: { app: mongo }", "matchExpressions: [{ key: a, operator: In, values: 5 }]"),
    /a list at .*values/,
  ],
  [
    "an environment variable whose value is a number",
    BASIC.replace(...inSidecar("env: [{ name: MONGO_PORT, value: 27017 }]")),
    /StatefulSet mongo should have text in quotes at .*env\.0\.value/,
  ],
])("the manifest checker `check` refuses %s, with a message that names the cause", (_name, text, words) => {
  expect(() => readDocuments(text, "input")).toThrow(words);
});

test.each([
  ["no startup probe", ["/startupz", "/healthz"]],
  ["an empty MONGO_SIDECAR_DATA_DIR", ["MONGO_SIDECAR_DATA_DIR, value: /data/db", "MONGO_SIDECAR_DATA_DIR, value: ''"]],
  [
    "a MONGO_SIDECAR_DATA_DIR on no volume",
    ["MONGO_SIDECAR_DATA_DIR, value: /data/db", "MONGO_SIDECAR_DATA_DIR, value: /db"],
  ],
])(
  "the `check` command reports that a native sidecar with %s cannot delay mongod's start on an emptied volume",
  (_name, edit) => {
    expect(defectsIn(edited(edit))).toEqual([
      expect.stringMatching(/^missing: mongod starts at once on an emptied volume/),
    ]);
  },
);
