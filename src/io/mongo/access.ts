// How the sidecar logs in to a mongod, and what it trusts.
import { X509Certificate } from "node:crypto";
import {
  checkServerIdentity,
  createSecureContext,
  type ConnectionOptions,
  type PeerCertificate,
  type SecureContextOptions,
} from "node:tls";
import { FAILSAFE_SCHEMA } from "js-yaml";
import type { MongoClientOptions } from "mongodb";
import { lostUsages, type User } from "../../core/declared.js";
import { limit, LimitError, LIMITS } from "../input/limits.js";
import { InputError, messageOf, type Secret } from "../../core/values.js";
import { parseYaml } from "../input/yaml.js";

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
  /** The variables that gave the user, the password and the database, for messages. */
  readonly variables?: readonly string[];
}

const INTERNAL_USER = "__system";

/** A keyfile is YAML: one key, or while the key is being changed, a list. The server strips whitespace. */
function parseKeys(text: string): string[] {
  try {
    const [document, ...others] = parseYaml(text, "The set's key", LIMITS.keyBytes, FAILSAFE_SCHEMA);
    const keys = [document].flat().map((key) => (key as string).replace(/\s/g, ""));
    limit("The set's key", keys.length, LIMITS.keys, "keys in a list");
    if (keys.length > 0 && others.length === 0) return keys;
  } catch (error) {
    if (error instanceof LimitError) throw error;
    // The parser's message would quote the key.
  }
  throw new InputError("The set's key is neither a key nor a YAML list of keys.");
}

/** The ways to log in. There are several only while the key is being changed, when a mongod may know just one of them. */
export function loginOptions({ keyFile, mechanism, username, password, database }: Access): MongoClientOptions[] {
  const asMember = (text: string, options?: MongoClientOptions): MongoClientOptions[] =>
    parseKeys(text).map((key) => ({
      auth: { username: INTERNAL_USER, password: key },
      authSource: options?.authSource ?? "local",
      authMechanism: options?.authMechanism ?? "SCRAM-SHA-256",
    }));
  if (keyFile) return asMember(keyFile());
  if (mechanism === "MONGODB-X509") return [{ authMechanism: mechanism, authSource: "$external" }];
  if (!username || !password) return [{}];
  if (username() === INTERNAL_USER) return asMember(password(), { authSource: database, authMechanism: mechanism });
  const auth = { username: username(), password: password() };
  return [{ auth, authSource: database ?? "admin", ...(mechanism && { authMechanism: mechanism }) }];
}

export const hasLogin = ({ keyFile, mechanism, password }: Access): boolean =>
  Boolean(keyFile || password || mechanism === "MONGODB-X509");

/** What to check when a login is refused. */
export function loginHint(access: Access): string {
  if (access.keyFile) return "the key in MONGO_SIDECAR_KEYFILE is not the one in mongod's --keyFile";
  if (access.mechanism === "MONGODB-X509")
    return "the subject of MONGO_TLS_CERT is neither a cluster member's nor a user in $external";
  if (access.password)
    return `wrong password or user: check ${access.variables?.join(", ")}, and the user's database (${access.database ?? "admin"}). Spaces count in a password. If its Secret was changed, the server still has the old password: put that back, or set MONGO_SIDECAR_KEYFILE and declare the user`;
  return "it requires authentication: set MONGO_SIDECAR_KEYFILE, or MONGODB_USERNAME and MONGODB_PASSWORD";
}

/** When the sidecar logs in by other means, the user name and password describe the first user to create. */
export function adminUser({ keyFile, mechanism, username, password, database = "admin" }: Access): User | undefined {
  if (!(keyFile || mechanism === "MONGODB-X509") || !username || !password || username() === INTERNAL_USER)
    return undefined;
  return { name: username(), database, roles: [{ role: "root", db: "admin" }], password };
}

type TlsFiles = Pick<SecureContextOptions, "ca" | "crl" | "cert" | "key" | "passphrase">;

/** Throws when they are of no use together. */
export function readTlsFiles(tls: Tls): TlsFiles {
  const [ca, cert] = [tls.ca?.(), tls.cert?.()];
  const files = { ca, crl: tls.crl?.(), cert, key: tls.key?.() ?? cert, passphrase: tls.passphrase?.() };
  try {
    createSecureContext(files);
    if (ca) new X509Certificate(ca);
    return files;
  } catch (error) {
    throw new InputError(`MONGO_TLS_CERT, its key, MONGO_TLS_CA or MONGO_TLS_CRL is damaged (${messageOf(error)}).`);
  }
}

/** Like mongod, the sidecar goes on with the files that it had when a renewal brings broken ones. */
const lastUsable = new WeakMap<object, TlsFiles>();

/** Whether the certificate in `files` lacks the usage clientAuth, which the one in use has. mongod would refuse it. */
export function losesClientAuth(tls: Tls, { cert }: TlsFiles): boolean {
  const inUse = lastUsable.get(tls.cert ?? tls)?.cert;
  if (typeof inUse !== "string" || typeof cert !== "string" || cert === inUse) return false;
  return lostUsages(new X509Certificate(inUse).keyUsage, new X509Certificate(cert).keyUsage).includes("clientAuth");
}

function usableFiles(tls: Tls): TlsFiles {
  const source = tls.cert ?? tls;
  try {
    const files = readTlsFiles(tls);
    if (!losesClientAuth(tls, files)) lastUsable.set(source, files);
  } catch (error) {
    if (!tls.cert || !lastUsable.has(source)) throw error;
  }
  return lastUsable.get(source) ?? {};
}

/** We dial an IP or loopback, so the certificate is checked against `names`: any name of the pod will do. */
export function tlsOptions({ tls }: Access, names: readonly string[]): ConnectionOptions & { tls?: true } {
  if (!tls) return {};
  const verifyName = (_host: string, certificate: PeerCertificate): Error | undefined => {
    const errors = names.map((name) => checkServerIdentity(name, certificate));
    return tls.allowInvalidHostnames || errors.includes(undefined) ? undefined : errors[0];
  };
  return {
    tls: true,
    ...usableFiles(tls),
    rejectUnauthorized: !tls.allowInvalidCertificates,
    checkServerIdentity: verifyName,
  };
}
