// Checks that the sidecar can log in to mongod, and that the sidecar's TLS settings agree with mongod's.
import type { V1Container } from "@kubernetes/client-node";
import { flag } from "../../core/values.js";
import type { Setting } from "../../io/settings/environment.js";
import { breakingDefect, unchecked, envRemedy, type Defect } from "./defect.js";
import { isUnresolved, makesRootUser, tlsModeOf, type MongodOptions } from "./mongod-options.js";
import { mountedPathOf } from "./mounts.js";
import { envNameOf, valueOf, type Workload } from "./workload.js";

function checkLogin(
  { values, usesOfficialEntrypoint, startedByScript }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  const { keyFile, auth, transitionToAuth, clusterAuthMode } = values;
  const has = (...settings: Setting[]): boolean => settings.some((setting) => envNameOf(workload, setting));
  const logsInAsMember =
    has("MONGO_SIDECAR_KEYFILE") ||
    valueOf(workload, "MONGODB_USERNAME") === "__system" ||
    /x509/i.test(valueOf(workload, "MONGO_AUTH_MECHANISM") ?? "");
  if (!(keyFile || auth || clusterAuthMode) || transitionToAuth || logsInAsMember) return [];
  const remedy = envRemedy("MONGO_SIDECAR_KEYFILE", String(keyFile ?? "/auth/keyfile"));
  if (!has("MONGODB_USERNAME", "MONGODB_USERNAME_FILE"))
    return breakingDefect(
      "mongod requires a login, and the sidecar has none. Mount the keyfile in the sidecar too.",
      ...remedy,
    );
  if (usesOfficialEntrypoint && makesRootUser(mongod)) return [];
  const mayMakeUser =
    startedByScript ||
    mongod.lifecycle?.postStart ||
    (usesOfficialEntrypoint && (mongod.envFrom || mountedPathOf("/docker-entrypoint-initdb.d", mongod, workload)));
  return mayMakeUser
    ? unchecked(
        "Whether a script creates the sidecar's user on each empty volume. Without that, no new set can form.",
        ...remedy,
      )
    : breakingDefect(
        "No new set can form: nothing creates the sidecar's user on an empty volume. An existing set keeps working. Mount the keyfile in the sidecar too.",
        ...remedy,
      );
}

function checkTls({ values }: MongodOptions, workload: Workload): Defect[] {
  const has = (...settings: Setting[]): boolean => settings.some((setting) => envNameOf(workload, setting));
  const usesTls =
    flag.safeParse(valueOf(workload, "MONGO_SSL_ENABLED")).data ??
    has("MONGO_SSL_ENABLED", "MONGO_TLS_CA", "MONGO_TLS_CERT");
  const mode = tlsModeOf(values);
  if (isUnresolved(mode)) return unchecked("Whether mongod and the sidecar agree on TLS.");
  if (!usesTls)
    return mode === "require"
      ? breakingDefect(
          "mongod requires TLS, and the sidecar does not use it. Mount the CA in the sidecar too.",
          ...envRemedy("MONGO_TLS_CA", "/tls/ca.crt"),
        )
      : [];
  if (mode === "disabled")
    return breakingDefect("The sidecar uses TLS, and mongod does not.", ...envRemedy("MONGO_SSL_ENABLED", "false"));
  const wantsCertificate =
    (values.tlsCAFile ?? values.sslCAFile) &&
    !(values.tlsAllowConnectionsWithoutCertificates ?? values.sslAllowConnectionsWithoutCertificates);
  return wantsCertificate && !has("MONGO_TLS_CERT")
    ? breakingDefect(
        "mongod wants a certificate from each client, and the sidecar has none.",
        ...envRemedy("MONGO_TLS_CERT", String(values.tlsCertificateKeyFile ?? values.sslPEMKeyFile)),
      )
    : [];
}

export function checkAccess(options: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  // If the sidecar's container uses `envFrom`, its login and TLS settings cannot be seen in the manifest, so they are skipped here.
  // `checkSettings` reports them as not checked.
  if (workload.sidecar?.envFrom) return [];
  return [...checkLogin(options, mongod, workload), ...checkTls(options, workload)];
}
