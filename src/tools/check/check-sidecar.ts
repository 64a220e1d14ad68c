// Checks the sidecar's container: its settings, the files that the settings name, and the pod's probes, lifecycle hooks and grace period.
import { posix } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { DEFAULT_HTTP_PORT } from "../../core/addresses.js";
import { faultsOfUsersFile } from "../../io/declarations/users-file.js";
import { messageOf } from "../../core/values.js";
import { unknownSettings, type Setting } from "../../io/settings/environment.js";
import { readSettings } from "../../io/settings/settings.js";
import { breakingDefect, missing, unchecked, type Defect } from "./defect.js";
import { configMapFile, modeOf, SERVICE_ACCOUNT_PATH, mountedPathOf } from "./mounts.js";
import type { Manifests } from "./read.js";
import { envNameOf, valueOf, type Workload } from "./workload.js";

const IMAGE_USER = 1000;
/** The termination grace period must cover the preStop hook, and then mongod's 15 s of quiesce at shutdown. */
const MIN_GRACE_SECONDS = 45;
const FILE_SETTINGS: readonly Setting[] = [
  "MONGO_SIDECAR_KEYFILE",
  "MONGODB_USERNAME_FILE",
  "MONGODB_PASSWORD_FILE",
  "MONGO_TLS_CA",
  "MONGO_TLS_CERT",
  "MONGO_TLS_KEY",
  "MONGO_TLS_CRL",
  "MONGO_TLS_PASS_FILE",
  "MONGO_SIDECAR_USERS_FILE",
  "MONGO_SIDECAR_SERVER_CERT",
];
/** Login and TLS settings, whose values are not validated here: they name files, or depend on Secrets, that only the running pod has. */
const LOGIN_SETTINGS = /KEYFILE|USERNAME|PASS|MECHANISM|_(TLS|SSL)_(CA|CERT|KEY|CRL)$/;

const START_COMMAND = /^(\S*(mongo-k8s-sidecar|npm)|(\S*node )?\S*dist\/main\.js)( npm)?(( run)? start)?$/;

function checkCommands({ name, command = ["mongo-k8s-sidecar"], args = [], ...container }: V1Container): Defect[] {
  const { livenessProbe, readinessProbe, startupProbe, lifecycle } = container;
  const programs = [livenessProbe, readinessProbe, startupProbe, lifecycle?.preStop, lifecycle?.postStart].flatMap(
    (each) => each?.exec?.command?.[0] ?? [],
  );
  const missingPrograms = programs.filter((program) => !/(^|\/)(node|mongo-k8s-sidecar)$/.test(program));
  return [
    ...(START_COMMAND.test([...command, ...args].join(" "))
      ? []
      : breakingDefect(`The image has no shell and no other scripts to run. Remove the command and args of ${name}.`)),
    ...missingPrograms.flatMap((program) =>
      breakingDefect(
        `The image has no ${program}, which a probe or hook of ${name} runs. Probe /healthz or /readyz by httpGet.`,
      ),
    ),
  ];
}

export function checkSettings(workload: Workload, sidecar: V1Container): Defect[] {
  const { env } = workload;
  const [user, password] = (["MONGODB_USERNAME", "MONGODB_PASSWORD"] as const).map(
    (each) => envNameOf(workload, each) ?? envNameOf(workload, `${each}_FILE`),
  );
  const halfLogin = !user !== !password && !sidecar.envFrom && !envNameOf(workload, "MONGO_AUTH_MECHANISM");
  const defects = [
    ...unknownSettings(env).flatMap((each) => missing(`${each} is not a setting, and is ignored.`)),
    ...(halfLogin ? breakingDefect(`${user ?? password} is set without a ${user ? "password" : "user name"}.`) : []),
    ...(sidecar.envFrom ? unchecked("The sidecar's settings from envFrom, and so its login and TLS.") : []),
    ...checkCommands(sidecar),
  ];
  try {
    const { fault } = readSettings(
      Object.fromEntries(Object.entries(env).filter(([each]) => !LOGIN_SETTINGS.test(each))),
    ).declarations;
    return fault ? [...defects, ...breakingDefect(fault)] : defects;
  } catch (error) {
    return [...defects, ...breakingDefect(messageOf(error))];
  }
}

export function checkFiles(workload: Workload, sidecar: V1Container): Defect[] {
  const [containerContext, podContext] = [sidecar.securityContext, workload.pod.securityContext];
  const user = containerContext?.runAsUser ?? podContext?.runAsUser ?? IMAGE_USER;
  // A pod that sets `fsGroupChangePolicy` without `fsGroup` leaves the platform to assign the group, as OpenShift does.
  const hasGroup = (podContext?.fsGroup ?? podContext?.fsGroupChangePolicy) !== undefined;
  // Files from a Secret or ConfigMap belong to root. With `fsGroup`, the kubelet also lets that group read them.
  const readable = (mode: number): boolean =>
    user === 0 ||
    hasGroup ||
    (mode & ((containerContext?.runAsGroup ?? podContext?.runAsGroup) === 0 ? 0o044 : 0o004)) !== 0;
  return FILE_SETTINGS.flatMap((setting) => {
    const [path, name] = [valueOf(workload, setting), envNameOf(workload, setting)];
    if (!path || SERVICE_ACCOUNT_PATH.test(path)) return [];
    const mounted = mountedPathOf(posix.resolve("/app", path), sidecar, workload);
    if (!mounted)
      return breakingDefect(
        `${name} names a file on no volume that the sidecar mounts. Add the volume to its volumeMounts.`,
      );
    const mode = modeOf(mounted);
    if (mode === undefined || readable(mode)) return [];
    const message = `${name} names a file with mode 0${mode.toString(8)} that belongs to root, and the sidecar runs as user ${user}.`;
    return (containerContext?.runAsNonRoot ?? podContext?.runAsNonRoot)
      ? breakingDefect(message, "In the pod's securityContext:", `  fsGroup: ${user}`)
      : breakingDefect(
          message,
          "In the sidecar's container, which leaves mongod's files as they are:",
          "  securityContext: { runAsUser: 0 }",
        );
  });
}

export const defectsOfUsers = (text: string, path: string): Defect[] =>
  faultsOfUsersFile(text, path).flatMap((fault) => breakingDefect(fault));

/**
 * Checks the file of MongoDB users that the sidecar manages, if that file is in a ConfigMap among the manifests. A users file in a
 * Secret must be given to `check FILE` directly.
 */
export function checkUsersFile(workload: Workload, sidecar: V1Container, manifests: Manifests): Defect[] {
  const path = valueOf(workload, "MONGO_SIDECAR_USERS_FILE");
  if (!path) return [];
  const text = configMapFile(posix.resolve("/app", path), sidecar, workload, manifests);
  return text === undefined
    ? unchecked(`The users file ${path}, which is in no ConfigMap here. Give the file itself to check.`)
    : defectsOfUsers(text, path);
}

export function checkLifecycle(workload: Workload, mongod: V1Container, sidecar: V1Container): Defect[] {
  const { terminationGracePeriodSeconds: grace = 30 } = workload.pod;
  const port = Number(valueOf(workload, "MONGO_SIDECAR_HTTP_PORT")) || DEFAULT_HTTP_PORT;
  const noHookDefect = missing(
    "There is no preStop hook, so mongod stops before the set can do without it.",
    `In the container ${mongod.name}:`,
    `  lifecycle: { preStop: { httpGet: { path: /prestop, port: ${port} } } }`,
  );
  const noProbeDefect = missing(
    "No probe asks the sidecar, so a rollout does not wait for each member.",
    `In the container ${sidecar.name}:`,
    `  readinessProbe: { httpGet: { path: /readyz, port: ${port} }, periodSeconds: 2, timeoutSeconds: 5 }`,
  );
  const shortGraceDefect = missing(
    `${grace} s of grace is too little for the primary's step-down and mongod's 15 s of quiesce at shutdown.`,
    "In the pod's spec:",
    "  terminationGracePeriodSeconds: 60",
  );
  const noStartupHoldDefect = missing(
    "mongod starts at once on an emptied volume, and its vote can then elect a member that lacks writes.",
    `In the container ${sidecar.name}, mount mongod's volume read-only, set MONGO_SIDECAR_DATA_DIR to its data directory, and add:`,
    `  startupProbe: { httpGet: { path: /startupz, port: ${port} }, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 300 }`,
  );
  // Only a native sidecar (an init container) starts before mongod, so only a native sidecar's startup probe can delay mongod's start
  // on an emptied volume.
  const canHoldMongod = workload.pod.initContainers?.includes(sidecar) === true;
  const directory = valueOf(workload, "MONGO_SIDECAR_DATA_DIR");
  const holdsMongod =
    sidecar.startupProbe?.httpGet?.path === "/startupz" &&
    directory &&
    mountedPathOf(posix.resolve("/app", directory), sidecar, workload);
  const httpRequests = [
    mongod.lifecycle?.preStop,
    sidecar.startupProbe,
    sidecar.readinessProbe,
    sidecar.livenessProbe,
  ].flatMap((each) => each?.httpGet ?? []);
  const onWrongPort = httpRequests.filter((each) => typeof each.port === "number" && each.port !== port);
  return [
    ...onWrongPort.flatMap((each) =>
      breakingDefect(`${each.path} is asked for on port ${each.port}, and the sidecar serves it on ${port}.`),
    ),
    ...(JSON.stringify(mongod.lifecycle?.preStop ?? {}).includes("/prestop") ? [] : noHookDefect),
    ...(JSON.stringify([sidecar.readinessProbe, mongod.readinessProbe]).includes("/readyz") ? [] : noProbeDefect),
    ...(holdsMongod || !canHoldMongod ? [] : noStartupHoldDefect),
    ...(grace >= MIN_GRACE_SECONDS ? [] : shortGraceDefect),
  ];
}
