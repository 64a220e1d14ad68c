// Whether the sidecar can log in to mongod, and speak its TLS.
import type { V1Container } from "@kubernetes/client-node";
import { flag } from "../../core/values.js";
import type { Setting } from "../../io/settings/environment.js";
import { breaks, unchecked, variable, type Defect } from "./defect.js";
import { isHidden, makesRootUser, tlsModeOf, type MongodOptions } from "./mongod-options.js";
import { placeOf } from "./mounts.js";
import { givenAs, valueOf, type Workload } from "./workload.js";

function checkLogin(
  { values, entrypoint, scripted }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  const { keyFile, auth, transitionToAuth, clusterAuthMode } = values;
  const has = (...settings: Setting[]): boolean => settings.some((setting) => givenAs(workload, setting));
  const asMember =
    has("MONGO_SIDECAR_KEYFILE") ||
    valueOf(workload, "MONGODB_USERNAME") === "__system" ||
    /x509/i.test(valueOf(workload, "MONGO_AUTH_MECHANISM") ?? "");
  if (!(keyFile || auth || clusterAuthMode) || transitionToAuth || asMember) return [];
  const remedy = variable("MONGO_SIDECAR_KEYFILE", String(keyFile ?? "/auth/keyfile"));
  if (!has("MONGODB_USERNAME", "MONGODB_USERNAME_FILE"))
    return breaks("mongod requires a login, and the sidecar has none. Mount the keyfile in it too.", ...remedy);
  if (entrypoint && makesRootUser(mongod)) return [];
  const mayMakeUser =
    scripted ||
    mongod.lifecycle?.postStart ||
    (entrypoint && (mongod.envFrom || placeOf("/docker-entrypoint-initdb.d", mongod, workload)));
  return mayMakeUser
    ? unchecked(
        "Whether a script creates the sidecar's user on each empty volume. Without that, no new set can form.",
        ...remedy,
      )
    : breaks(
        "No new set can form: nothing creates the sidecar's user on an empty volume. A set that exists goes on. Mount the keyfile in the sidecar too.",
        ...remedy,
      );
}

function checkTls({ values }: MongodOptions, workload: Workload): Defect[] {
  const has = (...settings: Setting[]): boolean => settings.some((setting) => givenAs(workload, setting));
  const usesTls =
    flag.safeParse(valueOf(workload, "MONGO_SSL_ENABLED")).data ??
    has("MONGO_SSL_ENABLED", "MONGO_TLS_CA", "MONGO_TLS_CERT");
  const mode = tlsModeOf(values);
  if (isHidden(mode)) return unchecked("Whether mongod and the sidecar agree on TLS.");
  if (!usesTls)
    return mode === "require"
      ? breaks(
          "mongod requires TLS, and the sidecar does not use it. Mount the CA in it too.",
          ...variable("MONGO_TLS_CA", "/tls/ca.crt"),
        )
      : [];
  if (mode === "disabled")
    return breaks("The sidecar uses TLS, and mongod does not.", ...variable("MONGO_SSL_ENABLED", "false"));
  const wantsCertificate =
    (values.tlsCAFile ?? values.sslCAFile) &&
    !(values.tlsAllowConnectionsWithoutCertificates ?? values.sslAllowConnectionsWithoutCertificates);
  return wantsCertificate && !has("MONGO_TLS_CERT")
    ? breaks(
        "mongod wants a certificate from each client, and the sidecar has none.",
        ...variable("MONGO_TLS_CERT", String(values.tlsCertificateKeyFile ?? values.sslPEMKeyFile)),
      )
    : [];
}

export function checkAccess(options: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  // checkSettings says that those were not checked.
  if (workload.sidecar?.envFrom) return [];
  return [...checkLogin(options, mongod, workload), ...checkTls(options, workload)];
}
