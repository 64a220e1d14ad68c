// Reads the sidecar's settings from environment variables, validates them, and fills in the defaults.
import { hostname } from "node:os";
import * as z from "zod/mini";
import { DEFAULT_HTTP_PORT } from "../../core/addresses.js";
import { MONGODB_TIMERS, SHORT_TIMERS } from "../../core/declared.js";
import type { Policy } from "../../core/snapshot.js";
import { selectorSchema } from "../../discovery/selector.js";
import type { DiscoverySettings } from "../../discovery/types.js";
import type { Access, Tls } from "../mongo/access.js";
import { decimal, flag, InputError, integer, matching, oneOf, type Schema } from "../../core/values.js";
import { readDeclarations, type Declarations } from "./declarations.js";
import { givenNames, readFileSetting, readSecret, readSetting, type Environment, type Setting } from "./environment.js";

export interface Settings {
  readonly discovery: DiscoverySettings;
  readonly policy: Policy;
  readonly access: Access;
  readonly declarations: Declarations;
  /** The path at which mongod's data directory is mounted in the sidecar's container. */
  readonly dataDirectory?: string;
  readonly dryRun: boolean;
  readonly httpPort: number;
  readonly logLevel: string;
}

/**
 * How long a primary whose node has stopped answering must have sent no `hello` reply before an election is called. A primary replies
 * every 0.4 s, and a TCP handshake with its node is tried every 0.2 s, so a network link that is back after 3 s is noticed within this
 * time.
 */
const SILENT_MS = 3700;

export const dnsLabel: Schema<string> = matching(
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  "a name of letters, digits and hyphens",
);
const dnsName = z.pipe(
  matching(/^\.?[a-z0-9-]+(\.[a-z0-9-]+)*\.?$/, "a DNS name such as cluster.local"),
  z.transform((name: string) => name.replace(/^\.|\.$/g, "")),
);

/** Reads all the settings. Throws an InputError that names the first invalid environment variable. */
export function readSettings(env: Environment): Settings {
  const milliseconds = (setting: Setting, fallback: number, minimum = 0): number =>
    1000 * (readSetting(env, setting, decimal(minimum, 1_000_000, "a number of seconds")) ?? fallback);
  const declarations = readDeclarations(env);
  const declaresTimers =
    declarations.fault !== undefined || Object.keys(declarations.settings ?? {}).some((name) => name in SHORT_TIMERS);
  const shortTimers = readSetting(env, "MONGO_SIDECAR_SHORT_TIMERS", flag) === true && !declaresTimers;
  const initial = shortTimers ? { ...SHORT_TIMERS, ...declarations.settings } : declarations.settings;
  const { heartbeatIntervalMillis, electionTimeoutMillis } = { ...MONGODB_TIMERS, ...initial };
  return {
    discovery: {
      podName: readSetting(env, "POD_NAME", dnsName) ?? hostname().replace(/\..*/, ""),
      namespace: readSetting(env, "KUBE_NAMESPACE", dnsLabel),
      selector: readSetting(env, "MONGO_SIDECAR_POD_LABELS", selectorSchema),
      service: readSetting(env, "KUBERNETES_MONGO_SERVICE_NAME", dnsLabel),
      domain: readSetting(env, "KUBERNETES_CLUSTER_DOMAIN", dnsName) ?? "cluster.local",
      port: readSetting(env, "MONGO_PORT", integer(1, 65_535, "a port")),
      skipTlsVerify: readSetting(env, "KUBE_CLUSTER_SKIP_TLS_VERIFY", flag),
      requireReady: readSetting(env, "MONGO_SIDECAR_REQUIRE_READY", flag) ?? true,
    },
    policy: {
      sleepMs: milliseconds("MONGO_SIDECAR_SLEEP_SECONDS", 5, 0.01),
      unhealthyMs: milliseconds("MONGO_SIDECAR_UNHEALTHY_SECONDS", 15),
      deadMs: milliseconds("MONGO_SIDECAR_DEAD_SECONDS", 300),
      stableMs: milliseconds("MONGO_SIDECAR_STABLE_SECONDS", 10),
      silentMs: SILENT_MS,
      bootstrap: readSetting(env, "MONGO_SIDECAR_BOOTSTRAP", oneOf("auto", "eager", "never")) ?? "auto",
      recovery: readSetting(env, "MONGO_SIDECAR_RECOVERY", oneOf("safe", "manual", "restore", "available")) ?? "safe",
      fastFailover: readSetting(env, "MONGO_SIDECAR_FAST_FAILOVER", flag) ?? true,
      failoverWithW1: readSetting(env, "MONGO_SIDECAR_FAST_FAILOVER_WITH_W1", flag),
      oneCopyWrites: readSetting(env, "MONGO_SIDECAR_ONE_COPY_WRITES", flag),
      shortTimers,
      settingsOfNewSet: heartbeatIntervalMillis < electionTimeoutMillis ? initial : undefined,
      configServer: readSetting(env, "CONFIG_SVR", flag),
    },
    access: readAccess(env),
    declarations,
    dataDirectory: readSetting(env, "MONGO_SIDECAR_DATA_DIR", z.string()),
    dryRun: readSetting(env, "MONGO_SIDECAR_DRY_RUN", flag) ?? false,
    httpPort: readSetting(env, "MONGO_SIDECAR_HTTP_PORT", integer(0, 65_535, "a port")) ?? DEFAULT_HTTP_PORT,
    logLevel: readSetting(env, "MONGO_SIDECAR_LOG_LEVEL", oneOf("debug", "info", "warn", "error", "silent")) ?? "info",
  };
}

export function readAccess(env: Environment): Access {
  const user = givenNames(env, "MONGODB_USERNAME", "MONGODB_USERNAME_FILE");
  const password = givenNames(env, "MONGODB_PASSWORD", "MONGODB_PASSWORD_FILE");
  const access: Access = {
    username: readSecret(env, "MONGODB_USERNAME"),
    password: readSecret(env, "MONGODB_PASSWORD"),
    database: readSetting(env, "MONGODB_DATABASE", z.string()),
    keyFile: readFileSetting(env, "MONGO_SIDECAR_KEYFILE"),
    mechanism: readSetting(env, "MONGO_AUTH_MECHANISM", oneOf("SCRAM-SHA-256", "SCRAM-SHA-1", "MONGODB-X509")),
    tls: readTls(env),
    variables: [...user, ...password, ...givenNames(env, "MONGODB_DATABASE")],
  };
  const x509 = access.mechanism === "MONGODB-X509";
  if (x509 && !access.tls?.cert) {
    throw new InputError("MONGO_AUTH_MECHANISM is MONGODB-X509: expected TLS with a certificate in MONGO_TLS_CERT.");
  }
  if (access.password && !access.username) throw new InputError(`${password[0]} is set without MONGODB_USERNAME.`);
  if (access.username && !access.password && !x509) {
    throw new InputError(`${user[0]} is set without MONGODB_PASSWORD.`);
  }
  return access;
}

function readTls(env: Environment): Tls | undefined {
  const enabled = readSetting(env, "MONGO_SSL_ENABLED", flag);
  const leniency = {
    allowInvalidCertificates: readSetting(env, "MONGO_SSL_ALLOW_INVALID_CERTIFICATES", flag) ?? false,
    allowInvalidHostnames: readSetting(env, "MONGO_SSL_ALLOW_INVALID_HOSTNAMES", flag) ?? false,
  };
  if (enabled === false) return undefined;
  const tls: Tls = {
    ...leniency,
    ca: readFileSetting(env, "MONGO_TLS_CA"),
    cert: readFileSetting(env, "MONGO_TLS_CERT"),
    key: readFileSetting(env, "MONGO_TLS_KEY"),
    crl: readFileSetting(env, "MONGO_TLS_CRL"),
    passphrase: readSecret(env, "MONGO_TLS_PASS"),
  };
  if (tls.key && !tls.cert) throw new InputError("MONGO_TLS_KEY is set without MONGO_TLS_CERT.");
  return enabled || tls.ca || tls.cert ? tls : undefined;
}
