// Lists the name and aliases of every setting, and reads one setting from the environment under any of its names.
import { isDeepStrictEqual } from "node:util";
import { readSecretFile, showPath, withoutLineEnd } from "../input/text-file.js";
import { InputError, messageOf, parseValue, type Schema, type Secret } from "../../core/values.js";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Every setting, with the aliases that it has in the morphy2k and solidatus forks of this sidecar. */
export const ALIASES = {
  POD_NAME: [],
  MONGO_SIDECAR_POD_LABELS: ["KUBERNETES_POD_LABELS"],
  KUBE_NAMESPACE: ["KUBERNETES_NAMESPACE"],
  KUBERNETES_MONGO_SERVICE_NAME: ["KUBERNETES_SERVICE_NAME", "KUBE_MONGO_SERVICE_NAME"],
  KUBERNETES_CLUSTER_DOMAIN: ["KUBE_CLUSTER_DOMAIN"],
  KUBE_CLUSTER_SKIP_TLS_VERIFY: [],
  MONGO_PORT: ["MONGODB_PORT"],
  CONFIG_SVR: ["MONGO_CONFIG_SVR", "MONGODB_CONFIG_SVR"],
  MONGO_SIDECAR_SLEEP_SECONDS: ["SIDECAR_SLEEP_SECONDS", "MONGODB_LOOP_SLEEP_SECONDS"],
  MONGO_SIDECAR_UNHEALTHY_SECONDS: ["SIDECAR_UNHEALTHY_SECONDS", "MONGODB_UNHEALTHY_SECONDS"],
  MONGO_SIDECAR_DEAD_SECONDS: [],
  MONGO_SIDECAR_STABLE_SECONDS: [],
  MONGO_SIDECAR_REQUIRE_READY: [],
  MONGO_SIDECAR_BOOTSTRAP: [],
  MONGO_SIDECAR_RECOVERY: [],
  MONGO_SIDECAR_FAST_FAILOVER: [],
  MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: [],
  MONGO_SIDECAR_ONE_COPY_WRITES: [],
  MONGO_SIDECAR_DATA_DIR: [],
  MONGO_SIDECAR_DRY_RUN: [],
  MONGO_SIDECAR_HTTP_PORT: [],
  MONGO_SIDECAR_LOG_LEVEL: [],
  MONGO_SIDECAR_SHORT_TIMERS: [],
  MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: [],
  MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS: [],
  MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: [],
  MONGO_SIDECAR_CHAINING: [],
  MONGO_SIDECAR_DEFAULT_WRITE_CONCERN: [],
  MONGO_SIDECAR_FEATURE_VERSION: [],
  MONGO_SIDECAR_FEATURE_VERSION_FILE: [],
  MONGO_SIDECAR_USERS_FILE: [],
  MONGO_SIDECAR_SYNC_ADMIN_PASSWORD: [],
  MONGO_SIDECAR_SERVER_CERT: [],
  MONGO_SIDECAR_KEYFILE: [],
  MONGODB_USERNAME: ["MONGO_USERNAME"],
  MONGODB_USERNAME_FILE: ["MONGO_USERNAME_FILE"],
  MONGODB_PASSWORD: ["MONGO_PASSWORD"],
  MONGODB_PASSWORD_FILE: ["MONGO_PASSWORD_FILE"],
  MONGODB_DATABASE: ["MONGO_AUTH_SOURCE", "MONGODB_AUTHDB"],
  MONGO_AUTH_MECHANISM: [],
  MONGO_SSL_ENABLED: ["MONGO_SSL", "MONGO_TLS", "MONGODB_TLS"],
  MONGO_SSL_ALLOW_INVALID_CERTIFICATES: ["MONGODB_TLS_ALLOW_INVALID_CERTIFICATES"],
  MONGO_SSL_ALLOW_INVALID_HOSTNAMES: [
    "MONGO_SSL_IDENTITY_CHECK",
    "MONGO_TLS_IDENTITY_CHECK",
    "MONGODB_TLS_ALLOW_INVALID_HOSTNAMES",
  ],
  MONGO_TLS_CA: ["MONGO_SSL_CA"],
  MONGO_TLS_CERT: ["MONGO_SSL_CERT"],
  MONGO_TLS_KEY: ["MONGO_SSL_KEY"],
  MONGO_TLS_CRL: ["MONGO_SSL_CRL"],
  MONGO_TLS_PASS: ["MONGO_SSL_PASS"],
  MONGO_TLS_PASS_FILE: [],
} as const satisfies Record<string, readonly string[]>;

export type Setting = keyof typeof ALIASES;

function readUnderAnyName<T>(
  env: Environment,
  setting: Setting,
  parse: (name: string, text: string) => T,
): T | undefined {
  const [first, ...others] = [setting, ...ALIASES[setting]].flatMap((name) => {
    const text = env[name] ?? "";
    const serviceLink = name.endsWith("_PORT") && text.trim().startsWith("tcp://");
    return text.trim() === "" || serviceLink ? [] : [{ name, value: parse(name, text) }];
  });
  const conflicting = others.find((other) => !isDeepStrictEqual(other.value, first?.value));
  if (conflicting)
    throw new InputError(`${first?.name} and ${conflicting.name} name one setting but disagree: keep one of them.`);
  return first?.value;
}

/** Those names and aliases of the given settings that are set in the environment, and are not blank. */
export const givenNames = (env: Environment, ...settings: Setting[]): string[] =>
  settings.flatMap((setting) => [setting, ...ALIASES[setting]]).filter((name) => env[name]?.trim());

export function readSetting<T>(env: Environment, setting: Setting, schema: Schema<T>): T | undefined {
  return readUnderAnyName(env, setting, (name, text) => {
    const value = parseValue(name, text, schema);
    return name.endsWith("_IDENTITY_CHECK") ? (!value as T) : value;
  });
}

/** Returns a function that reads the file named by a setting. Also reads the file once now, so that a wrong path stops the start. */
export function readFileSetting(env: Environment, setting: Setting): Secret | undefined {
  const given = readUnderAnyName(env, setting, (_name, text) => text.trim());
  if (given === undefined) return undefined;
  const read: Secret = () => {
    try {
      return readSecretFile(given);
    } catch (error) {
      throw new InputError(`${setting} is ${showPath(given)}: expected a readable file (${messageOf(error)}).`);
    }
  };
  read();
  return read;
}

export function readSecret(
  env: Environment,
  setting: "MONGODB_USERNAME" | "MONGODB_PASSWORD" | "MONGO_TLS_PASS",
): Secret | undefined {
  const clean = (text: string): string => (setting === "MONGODB_USERNAME" ? text.trim() : withoutLineEnd(text));
  const value = readUnderAnyName(env, setting, (_name, text) => clean(text));
  const file = readFileSetting(env, `${setting}_FILE`);
  if (file && value !== undefined) throw new InputError(`${setting} and ${setting}_FILE are both set: keep one.`);
  if (file) return () => clean(file());
  return value === undefined ? undefined : () => value;
}

/** Settings that the forks of this sidecar have, and that have no effect here. */
const WITHOUT_EFFECT = [
  "KUBE_NORMALIZE_MEMBER_HOSTS",
  "MONGODB_FORCE_RECONFIG_GRACE_SECONDS",
  "MONGODB_STARTUP_GRACE_SECONDS",
  "LOG_DEBUG",
];

/**
 * The environment variables that look like settings but have no effect: settings that only forks of the original sidecar support, and
 * unknown MONGO_SIDECAR_ names. Leaves out the service link variables that Kubernetes injects for a Service named mongo-sidecar.
 */
export function unknownSettings(env: Environment): string[] {
  const isServiceLink = (name: string): boolean =>
    /_SERVICE_(HOST|PORT)|_PORT_\d+_/.test(name) || env[name]?.startsWith("tcp://") === true;
  return Object.keys(env).filter(
    (name) =>
      WITHOUT_EFFECT.includes(name) ||
      (name.startsWith("MONGO_SIDECAR_") && !(name in ALIASES) && !isServiceLink(name)),
  );
}
