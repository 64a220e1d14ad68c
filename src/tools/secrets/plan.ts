// Decides what the Secrets Job writes into each Secret. A key, password or CA that exists is never replaced.
// Values that are derived from those, such as certificates and connection strings, are kept up to date.
import { withoutLineEnd } from "../../io/input/text-file.js";
import { loginInUri } from "../../core/connection-strings.js";
import { InputError } from "../../core/values.js";
import { keepEarlierSecrets } from "./migration.js";
import type { WantedSecrets, WantedUser } from "./wanted.js";
import {
  changesAnything,
  changesTo,
  KEEP_ANNOTATIONS,
  type Contents,
  type SecretsByName,
  type Write,
} from "./write.js";

export interface CertificateAndKey {
  readonly certificate: string;
  readonly key: string;
}
/** Makes the values that need randomness or X.509. Keys and certificates are PEM text. */
export interface Generator {
  text(length: number): string;
  key(): string;
  authority(key: string): string;
  certificate(commonName: string, names: readonly string[], key: string, authority: CertificateAndKey): string;
  namesIn(certificate: string): string[];
}

const PASSWORD_LENGTH = 32;
const KEYFILE_LENGTH = 756;

function tlsContents(
  { tlsSecret, certificate }: WantedSecrets,
  found: SecretsByName,
  generator: Generator,
): [string, Contents][] {
  if (!tlsSecret || !certificate) return [];
  const { caSecret, commonName, names } = certificate;
  const tls = found.get(tlsSecret)?.data ?? {};
  const ca = found.get(caSecret)?.data ?? {};
  const combined = (key: string, signed: string): Contents => ({ "tls-combined.pem": `${key}\n${signed}` });

  const certifiedNames = tls["tls.crt"] ? generator.namesIn(tls["tls.crt"]).map((name) => name.toLowerCase()) : [];
  const missingNames = names.filter((name) => !certifiedNames.includes(name.toLowerCase()));
  if (tls["tls.crt"] && tls["tls.key"] && tls["ca.crt"] && missingNames.length === 0)
    return [[tlsSecret, combined(tls["tls.key"], tls["tls.crt"])]];

  const needsNewCa = !(tls["ca.crt"] || tls["tls.crt"] || ca["tls.crt"] || ca["tls.key"]);
  const caKey = needsNewCa ? generator.key() : ca["tls.key"];
  const caCertificate = needsNewCa && caKey ? generator.authority(caKey) : ca["tls.crt"];
  if (!caKey || !caCertificate || (tls["ca.crt"] && !tls["ca.crt"].includes(caCertificate.trim())))
    throw new InputError(
      `The Secret ${tlsSecret} needs a certificate for ${names.join(", ")}, and ${caSecret} does not hold the key of its CA. ` +
        "Nothing was changed. For a new CA, upgrade with replicas=0, delete those Secrets, and upgrade again.",
    );
  const key = tls["tls.key"] || generator.key();
  const signed = generator.certificate(commonName, names, key, { certificate: caCertificate, key: caKey });
  return [
    [caSecret, { "tls.crt": caCertificate, "tls.key": caKey }],
    [
      tlsSecret,
      { "ca.crt": tls["ca.crt"] || caCertificate, "tls.crt": signed, "tls.key": key, ...combined(key, signed) },
    ],
  ];
}

/** The password in the user's `existingSecret`. Empty if there is none. */
export const givenPasswordOf = (
  { existingSecret = "", passwordKey = "password" }: WantedUser,
  found: SecretsByName,
): string => withoutLineEnd(found.get(existingSecret)?.data[passwordKey] ?? "");

function userContents(user: WantedUser, ca: Contents[string], found: SecretsByName, generator: Generator): Contents {
  const givenPassword = givenPasswordOf(user, found);
  const storedPassword = found.get(user.secret)?.data.password;
  const password =
    givenPassword || storedPassword || (user.existingSecret ? undefined : generator.text(PASSWORD_LENGTH));
  // A user's `existingSecret` may be created after this Job has run. The sidecar then adds the login to the connection strings.
  const login = password ? loginInUri(user.name, withoutLineEnd(password)) : "";
  return {
    username: user.name,
    password,
    uri: `mongodb://${login}${user.address}`,
    "external-uri": user.externalAddress ? `mongodb://${login}${user.externalAddress}` : null,
    "ca.crt": ca,
  };
}

function authContents({ authSecret }: WantedSecrets, found: SecretsByName, generator: Generator): [string, Contents][] {
  if (!authSecret) return [];
  const { username, password, keyfile } = found.get(authSecret)?.data ?? {};
  const contents = {
    username: username || "admin",
    password: password || generator.text(PASSWORD_LENGTH),
    keyfile: keyfile || generator.text(KEYFILE_LENGTH),
  };
  return [[authSecret, contents]];
}

/**
 * Returns the writes in the order in which to send them. The CA comes before the certificate that it signs. The auth Secret comes last,
 * because new pods wait for it.
 */
export function planSecrets(wanted: WantedSecrets, found: SecretsByName, generator: Generator): Write[] {
  const { tlsSecret } = wanted;
  const tls = new Map(tlsContents(wanted, found, generator));
  const ca = tlsSecret ? (tls.get(tlsSecret)?.["ca.crt"] ?? found.get(tlsSecret)?.data["ca.crt"]) : null;
  const contents = new Map([
    ...tls,
    ...wanted.users.map((user) => [user.secret, userContents(user, ca, found, generator)] as const),
    ...authContents(wanted, found, generator),
  ]);
  const writes = [...contents].map(([name, data]): Write => {
    const stored = found.get(name);
    return {
      name,
      labels: changesTo(stored?.labels, wanted.labels),
      annotations: changesTo(stored?.annotations, { ...wanted.annotations, ...KEEP_ANNOTATIONS }),
      data: changesTo(stored?.data, data),
    };
  });
  return [...keepEarlierSecrets(wanted, found, [...contents.keys()]), ...writes.filter(changesAnything)];
}
