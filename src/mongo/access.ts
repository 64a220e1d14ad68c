// How the sidecar logs in to a mongod, and what it trusts.
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { FAILSAFE_SCHEMA, load } from "js-yaml";
import type { MongoClientOptions } from "mongodb";
import { InputError, type Secret } from "../values.js";

export interface Tls {
  readonly ca?: Secret;
  readonly cert?: Secret;
  readonly key?: Secret;
  readonly crl?: Secret;
  readonly passphrase?: Secret;
  readonly allowInvalidCertificates: boolean;
  readonly allowInvalidHostnames: boolean;
}

export interface Access {
  readonly username?: Secret;
  readonly password?: Secret;
  readonly database?: string;
  readonly keyFile?: Secret;
  readonly mechanism?: "SCRAM-SHA-256" | "SCRAM-SHA-1" | "MONGODB-X509";
  readonly tls?: Tls;
}

export interface User {
  readonly username: string;
  readonly password: string;
  readonly database: string;
}

const INTERNAL_USER = "__system";

/** A keyfile is YAML: one key, or during a rotation a list, of which the server sends the first. It strips whitespace. */
function firstKey(text: string): string {
  try {
    const [key] = [load(text, { schema: FAILSAFE_SCHEMA })].flat();
    return (key as string).replace(/\s/g, "");
  } catch {
    // The parser's message would quote the key.
    throw new InputError("The set's key is neither a key nor a YAML list of keys.");
  }
}

export function loginOptions({ keyFile, mechanism, username, password, database }: Access): MongoClientOptions {
  if (keyFile) {
    return {
      auth: { username: INTERNAL_USER, password: firstKey(keyFile()) },
      authSource: "local",
      authMechanism: "SCRAM-SHA-256",
    };
  }
  if (mechanism === "MONGODB-X509") return { authMechanism: mechanism, authSource: "$external" };
  if (!username || !password) return {};
  const name = username();
  const internal = name === INTERNAL_USER;
  return {
    auth: { username: name, password: internal ? firstKey(password()) : password() },
    authSource: database ?? (internal ? "local" : "admin"),
    ...((mechanism || internal) && { authMechanism: mechanism ?? "SCRAM-SHA-256" }),
  };
}

export const hasLogin = ({ keyFile, mechanism, password }: Access): boolean =>
  Boolean(keyFile || password || mechanism === "MONGODB-X509");

/** What to check when a login is refused. */
export function loginHint(access: Access): string {
  if (access.keyFile) return "the key in MONGO_SIDECAR_KEYFILE is not the one in mongod's --keyFile";
  if (access.mechanism === "MONGODB-X509")
    return "the subject of MONGO_TLS_CERT is neither a cluster member's nor a user in $external";
  if (access.password)
    return "wrong password or user: check MONGODB_USERNAME, MONGODB_DATABASE and MONGODB_PASSWORD, in which spaces count";
  return "it requires authentication: set MONGO_SIDECAR_KEYFILE, or MONGODB_USERNAME and MONGODB_PASSWORD";
}

/** When the sidecar logs in by other means, the user name and password describe the first user to create. */
export function adminUser({ keyFile, mechanism, username, password, database = "admin" }: Access): User | undefined {
  if (!(keyFile || mechanism === "MONGODB-X509") || !username || !password || username() === INTERNAL_USER)
    return undefined;
  return { username: username(), password: password(), database };
}

/** We dial an IP or loopback, so the certificate is checked against `names`: any name of the pod will do. */
export function tlsOptions({ tls }: Access, names: readonly string[]): MongoClientOptions {
  if (!tls) return {};
  const verifyName = (_host: string, certificate: PeerCertificate): Error | undefined => {
    const errors = names.map((name) => checkServerIdentity(name, certificate));
    return tls.allowInvalidHostnames || errors.includes(undefined) ? undefined : errors[0];
  };
  const cert = tls.cert?.();
  return {
    tls: true,
    ca: tls.ca?.(),
    crl: tls.crl?.(),
    cert,
    key: tls.key?.() ?? cert,
    passphrase: tls.passphrase?.(),
    rejectUnauthorized: !tls.allowInvalidCertificates,
    checkServerIdentity: verifyName,
  };
}
