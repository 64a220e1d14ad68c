// Builds the login and TLS options with which the sidecar connects to a mongod.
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
  /** The names of the environment variables that gave the user, the password and the database. Error messages quote these names. */
  readonly variables?: readonly string[];
}

const INTERNAL_USER = "__system";

/** A keyfile is YAML: one key, or a list of keys during a key rotation. mongod strips whitespace from each key, so this does too. */
function parseKeys(text: string): string[] {
  try {
    const [document, ...others] = parseYaml(text, "The set's key", LIMITS.keyBytes, FAILSAFE_SCHEMA);
    const keys = [document].flat().map((key) => (key as string).replace(/\s/g, ""));
    limit("The set's key", keys.length, LIMITS.keys, "keys in a list");
    if (keys.length > 0 && others.length === 0) return keys;
  } catch (error) {
    if (error instanceof LimitError) throw error;
    // The YAML parser's own message is not used, because it would quote the key.
  }
  throw new InputError("The set's key is neither a key nor a YAML list of keys.");
}

/**
 * The driver options for each login to try. There are several only during a key rotation, when a mongod may know only one of the keys.
 */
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

/** Tells a person which settings to check when a mongod refuses the sidecar's login. */
export function loginHint(access: Access): string {
  if (access.keyFile) return "the key in MONGO_SIDECAR_KEYFILE is not the one in mongod's --keyFile";
  if (access.mechanism === "MONGODB-X509")
    return "the subject of MONGO_TLS_CERT is neither a cluster member's nor a user in $external";
  if (access.password)
    return `wrong password or user: check ${access.variables?.join(", ")}, and the user's database (${access.database ?? "admin"}). Spaces count in a password. If its Secret was changed, the server still has the old password: put that back, or set MONGO_SIDECAR_KEYFILE and declare the user`;
  return "it requires authentication: set MONGO_SIDECAR_KEYFILE, or MONGODB_USERNAME and MONGODB_PASSWORD";
}

/**
 * The administrator to create as the set's first user. When the sidecar itself logs in with a keyfile or X.509, MONGODB_USERNAME and
 * MONGODB_PASSWORD describe that administrator. Otherwise they are the sidecar's own login.
 */
export function adminUser({ keyFile, mechanism, username, password, database = "admin" }: Access): User | undefined {
  if (!(keyFile || mechanism === "MONGODB-X509") || !username || !password || username() === INTERNAL_USER)
    return undefined;
  return { name: username(), database, roles: [{ role: "root", db: "admin" }], password };
}

type TlsFiles = Pick<SecureContextOptions, "ca" | "crl" | "cert" | "key" | "passphrase">;

/** Reads the TLS files. Throws if a file is damaged, or if the files do not fit together. */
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

/** The last TLS files that were usable. Like mongod, the sidecar keeps using them when a renewal brings broken files. */
const lastUsable = new WeakMap<object, TlsFiles>();

/**
 * Whether a renewed certificate lacks the extended key usage clientAuth, which the certificate in use has. mongod would refuse such a
 * client certificate.
 */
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

/**
 * The TLS options for a connection. The sidecar connects to an IP address or to loopback, so mongod's certificate is checked against
 * `names` instead. A match with any one of the pod's names is enough.
 */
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
